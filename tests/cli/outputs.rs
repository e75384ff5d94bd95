//! One rule for every file that iotoll writes: it is judged by its contents, and nobody's data is lost.

use rustix::process::Signal;

use crate::daemon::support::Server;
use crate::support::*;

const SHORT: &str = "data --runtime 100ms";

fn bytes(place: &Place, name: &str) -> Vec<u8> {
    std::fs::read(place.path(name)).unwrap()
}

#[test]
fn a_file_of_another_kind_is_refused_unless_forced() {
    let place = Place::new();
    place.with_saved_results();
    std::fs::copy(place.path("data"), place.path("disk.img")).unwrap();
    std::fs::copy(place.path("measure.json"), place.path("first.json")).unwrap();
    let names = place.names();
    for (arguments, status) in [
        ("report --html first.json measure.json", 2),
        ("compare --html first.json measure.json --vs measure.json", 2),
        ("data --save disk.img", 2),
        ("sweep data --save disk.img", 2),
        ("run --save disk.img -- touch ran", 125),
        ("fs commit . --save disk.img", 2),
        ("selftest --save disk.img", 2),
    ] {
        assert_refused(&place.run(arguments), status, "holds something other than");
    }
    assert_eq!(place.names(), names);
    assert_refused(&place.run("daemon --listen 0 --state-dir state --textfile disk.img"), 1, "other than metrics");
    assert!(bytes(&place, "disk.img") == Place::data() && bytes(&place, "first.json") == bytes(&place, "measure.json"));
    place.json(&format!("{SHORT} --save disk.img --force"));
    assert_eq!(read_json(&place.path("disk.img"))["kind"], "measure");
}

#[test]
fn its_own_files_and_empty_ones_are_replaced_without_a_word() {
    let place = Place::new();
    std::fs::write(place.path("a.json"), "").unwrap();
    for arguments in [&format!("{SHORT} --save a.json"), "report a.json --html a.html"] {
        for _ in 0..2 {
            let output = place.run(arguments);
            assert!(output.status.success() && !text(&output.stderr).contains("kept"), "{output:?}");
        }
    }
    assert_eq!(place.names(), ["a.html", "a.json", "data"]);
}

#[test]
fn other_peoples_files_of_the_same_kind_are_kept() {
    let place = Place::new();
    let theirs = [("a.json", "{\"fio version\": 3}"), ("a.html", "<html>Mine</html>"), ("a.prom", "backup_age 7\n")];
    theirs.iter().for_each(|(name, contents)| std::fs::write(place.path(name), contents).unwrap());
    assert_refused(&place.run(&format!("{SHORT} --save a.json")), 0, "a.json.bak");
    assert_refused(&place.run("report a.json --html a.html"), 0, "a.html.bak");
    let daemon = Server::daemon(&place, "--textfile a.prom");
    daemon.wait_for("a.prom.bak");
    daemon.stop();
    for (name, contents) in theirs {
        assert_eq!(text(&bytes(&place, &format!("{name}.bak"))), contents);
        assert!(text(&bytes(&place, name)).contains("iotoll"), "{name}");
    }
}

#[test]
fn an_interrupted_result_does_not_cost_a_complete_one() {
    let place = Place::new();
    place.json(&format!("{SHORT} --save a.json"));
    let (complete, running) = (bytes(&place, "a.json"), place.start("data --save a.json"));
    let pid = running.pid() as i32;
    eventually("rounds have passed", || procfs::process::Process::new(pid).unwrap().io().unwrap().rchar > 100 << 20);
    std::thread::sleep(std::time::Duration::from_secs(2));
    running.signal(Signal::INT);
    assert_refused(&running.output(), 130, "a.json.bak");
    assert!(bytes(&place, "a.json.bak") == complete && bytes(&place, "a.json") != complete);
}

#[test]
fn a_dangling_link_is_followed() {
    let place = Place::new();
    std::fs::create_dir(place.path("results")).unwrap();
    std::os::unix::fs::symlink("new.json", place.path("results/latest.json")).unwrap();
    place.json(&format!("{SHORT} --save results/latest.json"));
    assert!(place.path("results/latest.json").is_symlink());
    assert_eq!(read_json(&place.path("results/new.json"))["kind"], "measure");
}

#[test]
fn root_makes_no_file_through_another_users_link() {
    if !rustix::process::geteuid().is_root() {
        return skipped("another user's links, which need root");
    }
    let place = Place::new();
    place.with_saved_results();
    ["theirs", "theirs/state", "private"].iter().for_each(|name| std::fs::create_dir(place.path(name)).unwrap());
    let links = [
        ("theirs/dir", "../private"),
        ("theirs/file", "../private/new"),
        ("theirs/state/history.sqlite", "../../private/new"),
    ];
    for (name, target) in links {
        std::os::unix::fs::symlink(target, place.path(name)).unwrap();
        std::os::unix::fs::lchown(place.path(name), Some(65534), Some(65534)).unwrap();
    }
    std::os::unix::fs::symlink("theirs/file", place.path("own")).unwrap();
    for arguments in [
        "data --save theirs/file",
        "data --save theirs/dir/a.json --force",
        "data --save own",
        "report measure.json --html theirs/file",
        "report watch.json --folded theirs/dir/a",
        "daemon --listen 0 --state-dir state --textfile theirs/file",
        "daemon --listen 0 --state-dir theirs/dir/state",
        "history --state-dir theirs/state",
        "manual theirs/dir",
        "theirs/dir --size 1m",
        "fs files theirs/dir",
        "--name=x --rw=write --size=1m --directory=theirs/dir",
    ] {
        assert_refused(&place.run(arguments), 1, "another user's symbolic link");
    }
    let planted = place.command("run --save theirs/late -- sh -c").arg("mv theirs/file theirs/late").output().unwrap();
    assert_refused(&planted, 125, "another user's symbolic link");
    assert_eq!(names_in(&place.path("private")), [""; 0]);
}
