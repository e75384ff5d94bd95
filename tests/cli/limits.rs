//! Limits of the process, its cgroups and its file system: they are kept to, and the one that was hit is named.

use std::process::Command;

use crate::cgroups::Cgroup;
use crate::support::*;

const MANY: &str = "data --numjobs 1000 --bs 4k --runtime 100ms";

/// Runs a shell script in `place`, with iotoll as `$0`.
fn script(mut shell: Command, place: &Place, text: &str) -> std::process::Output {
    shell.args(["-c", text, env!("CARGO_BIN_EXE_iotoll")]).current_dir(place.path("")).output().unwrap()
}

#[test]
fn too_many_jobs_name_the_limit() {
    let place = Place::new();
    let output = script(Command::new("sh"), &place, &format!("ulimit -v 1048576; exec $0 {MANY}"));
    assert_refused(&output, 1, "ulimit -v of 1 GiB");
    if let Some(cgroup) = Cgroup::new("pids") {
        cgroup.set(("pids.max", "50"), ("pids.max", "50"));
        assert_refused(&cgroup.command(&place, MANY).output().unwrap(), 1, "pids.max of 50");
    }
}

#[test]
fn a_memory_limit_on_an_ancestor_is_seen() {
    let (place, Some(cgroup)) = (Place::new(), Cgroup::new("memory")) else { return };
    cgroup.set(("memory.limit_in_bytes", "200M"), ("memory.max", "200M"));
    let output = cgroup.command(&place, "/dev/shm --buffered --size 300m").output().unwrap();
    assert_refused(&output, 2, "more than a quarter of the");
}

#[test]
fn targets_together_keep_to_the_reserve_and_so_do_inodes() {
    let place = Place::new();
    let on_a_small_disk = |line: &str| {
        let mut shell = Command::new("unshare");
        shell.args(["--map-root-user", "--mount", "sh"]);
        script(shell, &place, &format!("mkdir -p m; mount -t tmpfs -o size=100m,nr_inodes=1000 none m && {line}"))
    };
    if !on_a_small_disk("true").status.success() {
        return skipped("the reserves, which need a mount of the test's own");
    }
    let sweep = |size| format!("mkdir m/a m/b; $0 sweep m/a m/b --buffered --bs 4k --size {size} --runtime 200ms");
    assert!(on_a_small_disk(&sweep("40m")).status.success());
    assert_refused(&on_a_small_disk(&sweep("48m")), 1, "m/b: 52.0 MiB is free");
    assert_refused(&on_a_small_disk("$0 fs files m --nrfiles 980"), 1, "not enough inodes");
}
