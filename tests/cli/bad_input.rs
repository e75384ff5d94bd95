use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::support::*;

#[test]
fn each_mistake_gets_its_cause_and_status_and_harms_nothing() {
    let place = Place::new();
    std::fs::write(place.path("empty"), "").unwrap();
    std::fs::write(place.path("small"), "text").unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, place.path("fifo"), rustix::fs::Mode::RUSR).unwrap();
    std::os::unix::fs::symlink("data", place.path("link")).unwrap();
    let cases = [
        ("missing", 1, "cannot open missing: No such file"),
        ("doctor missing", 1, "cannot open missing: No such file"),
        ("empty", 1, "empty is empty"),
        ("small", 1, "less than one block of 1 MiB"),
        ("data --size 5M", 1, "less than --size"),
        ("fifo", 1, "is a FIFO"),
        ("/dev/tty", 1, "is a terminal"),
        ("/dev/shm", 1, "is in memory (tmpfs)"),
        ("/dev/zero", 1, "does not support direct I/O"),
        (". --size 4000T", 1, "not enough space"),
        ("data --bs 0", 2, "at least 1 byte"),
        ("data --bs 2G", 2, "at most 1 GiB"),
        ("data --size 4k", 2, "less than one block"),
        ("data --bs 4M --iodepth 4096 --numjobs 1024", 2, "of memory available"),
        ("data --cpus 60000", 2, "CPU 60000, which is not allowed"),
        ("data --io-cpus 60000", 2, "CPU 60000, which is not allowed"),
        ("data --rate-iops 0", 2, "from 1 to"),
        ("data --runtime soon", 2, "expected a duration"),
        ("data --ioengine psync --iodepth 2", 2, "one request in flight"),
        ("data --ioengine libaio --sqpoll", 2, "need --ioengine io_uring"),
        ("data --fdatasync 1", 2, "needs writes"),
        ("data --rw write", 2, "refusing to write to data"),
        ("link --rw randrw --buffered", 2, "refusing to write to link"),
        ("data --save link", 2, "would replace what is being read"),
        ("data --save fifo", 1, "not a regular file"),
        ("data --save missing/result.json", 1, "cannot save to missing/result.json"),
    ];
    for (arguments, status, cause) in cases {
        let output = place.run(arguments);
        assert_refused(&output, status, cause);
        assert!(output.stdout.is_empty(), "{arguments}");
    }
    if place.is_on_a_disk() {
        assert_refused(&place.run("data --bs 1000"), 2, "is not aligned");
    }
    assert_eq!(place.names(), ["data", "empty", "fifo", "link", "small"]);
    assert!(std::fs::read(place.path("data")).unwrap() == Place::data());
}

#[test]
fn an_unreadable_target() {
    let place = Place::new();
    std::fs::set_permissions(place.path("data"), PermissionsExt::from_mode(0o0)).unwrap();
    // Root can read anything, until it gives up the right.
    let unprivileged = std::thread::spawn(move || {
        use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
        let _ = [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH].map(remove_capability_from_bounding_set);
        place.run("data")
    });
    assert_refused(&unprivileged.join().unwrap(), 1, "Permission denied");
}

#[test]
fn a_limit_on_file_size() {
    let place = Place::new();
    let script = format!("ulimit -f 64; exec '{}' .", env!("CARGO_BIN_EXE_iotoll"));
    assert_refused(
        &Command::new("sh").args(["-c", &script]).current_dir(place.path("")).output().unwrap(),
        1,
        "ulimit -f",
    );
}

#[test]
fn a_file_truncated_in_mid_run() {
    let place = Place::new();
    for engine in engines(&place) {
        std::fs::write(place.path("data"), Place::data()).unwrap();
        let running = place.start(&format!("data --ioengine {engine}"));
        std::fs::File::create(place.path("data")).unwrap();
        assert_refused(&running.output(), 1, "it was truncated");
    }
}

#[test]
fn io_uring_refused_as_in_a_container() {
    let next_best = engines(&Place::new()).into_iter().rfind(|&engine| engine != "io_uring").unwrap();
    let refused = std::thread::spawn(move || {
        let (calls, denied) = ([(libc::SYS_io_uring_setup, vec![])].into(), SeccompAction::Errno(libc::EPERM as u32));
        let filter =
            SeccompFilter::new(calls, SeccompAction::Allow, denied, std::env::consts::ARCH.try_into().unwrap());
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let place = Place::new();
        assert_refused(&place.run("data --ioengine io_uring"), 1, "io_uring is not available: Operation not permitted");
        let report = place.json("data --iodepth 2 --hog none --runtime 100ms");
        assert_eq!(report["points"][0]["workload"]["ioengine"], next_best);
        assert!(warnings(&report).contains(&"fallback_engine"));
    });
    refused.join().unwrap();
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_one_is_not_and_both_still_save() {
    let place = Place::new();
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let output = place.command("data --runtime 100ms --json --save a.json").stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    assert_refused(
        &place.command("data --runtime 100ms --save b.json").stdout(full).output().unwrap(),
        1,
        "No space left",
    );
    assert_eq!(place.names(), ["a.json", "b.json", "data"]);
}

#[test]
fn a_log_that_the_output_goes_to_is_not_saved_over() {
    let place = Place::new();
    let log = std::fs::File::options().append(true).open(place.path("data")).unwrap();
    assert_refused(&place.command(". --save /dev/stdout").stdout(log).output().unwrap(), 2, "is where the output goes");
    assert!(std::fs::read(place.path("data")).unwrap() == Place::data());
}
