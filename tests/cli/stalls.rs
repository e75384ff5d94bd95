//! Targets and output files that stop answering.

use std::io::{BufRead, BufReader, Read};
use std::process::Command;

use rustix::process::{Pid, Signal};

use crate::cgroups::Cgroup;
use crate::support::*;

/// Throttles the reads of a running measurement to almost nothing, in a cgroup of its own. Returns
/// its exit status, its report, and what it told the user.
fn stalled(runtime: &str, when_told: impl FnOnce(&Running)) -> Option<(Option<i32>, serde_json::Value, String)> {
    let (place, cgroup) = (Place::new(), Cgroup::new("io")?);
    // A device of its own: on a shared disk, a page of a program that had left the cache would be throttled too.
    let attached = Command::new("losetup").args(["--find", "--show", "--read-only"]).arg(place.path("data")).output();
    let Some(device) = attached.ok().filter(|done| done.status.success()).map(|done| text(&done.stdout)) else {
        skipped("a stall, which needs a loop device");
        return None;
    };
    let device = device.trim();
    // Detaching waits for the last user, so the device goes however the test ends.
    let _held = std::fs::File::open(device).unwrap();
    assert!(Command::new("losetup").args(["--detach", device]).status().unwrap().success());
    std::os::unix::fs::symlink(device, place.path("loop-data")).unwrap();
    let number = std::fs::read_to_string(device.replace("/dev/", "/sys/block/") + "/dev").unwrap();
    let throttle = |v1: &str, v2: &str| {
        let [v1, v2] = [v1, v2].map(|limit| format!("{} {limit}", number.trim()));
        cgroup.set(("child/blkio.throttle.read_bps_device", &v1), ("io.max", &v2));
    };
    let mut running = Running(cgroup.command(&place, &format!("loop-data --json --runtime {runtime}")).spawn().ok());
    let child = running.0.as_mut().unwrap();
    let (stdout, mut stderr, mut told) = (child.stdout.take()?, BufReader::new(child.stderr.take()?), String::new());
    eventually("it measures", || threads(running.pid()).iter().any(|(name, _)| name == "iotoll-sampler"));
    std::thread::sleep(std::time::Duration::from_secs(2));
    let hogs = running.child("iotoll-hogs").unwrap();
    throttle("1024", "rbps=1024");
    while !told.contains("stopped answering") && stderr.read_line(&mut told).unwrap() > 0 {}
    eventually("the hogs rest", || threads(hogs).iter().all(|&(_, state)| state != 'R'));
    when_told(&running);
    let report = serde_json::Deserializer::from_reader(BufReader::new(stdout)).into_iter().next();
    // The kernel keeps a process until its reads have ended.
    throttle("0", "rbps=max");
    stderr.read_to_string(&mut told).unwrap();
    Some((running.output().status.code(), report.expect(&told).unwrap(), told))
}

#[test]
fn it_prints_what_it_has_and_fails() {
    let Some((status, report, told)) = stalled("4", |_| {}) else { return };
    assert!(status == Some(1) && told.contains("data has stopped answering"), "{told}");
    let ending = &report["record"]["ending"];
    assert!(warnings(&report).contains(&"incomplete") && ending.to_string().contains("answer"), "{ending}");
}

#[test]
fn ctrl_c_prints_without_waiting_for_it() {
    let Some((status, report, told)) = stalled("1000", |running| running.signal(Signal::INT)) else { return };
    assert!(status == Some(130) && warnings(&report).contains(&"incomplete"), "{told}");
}

/// Opening a FIFO blocks as a dead file system does.
#[test]
fn a_save_that_hangs_does_not_withhold_the_report() {
    let place = Place::new();
    let running = place.start("data --json --save a.json");
    rustix::fs::mkfifoat(rustix::fs::CWD, place.path("a.json"), 0o600.into()).unwrap();
    running.signal(Signal::INT);
    let output = running.output();
    assert_eq!(json(&output, 130)["kind"], "measure");
    assert_refused(&output, 130, "a.json has not answered");
}

#[test]
fn a_textfile_that_hangs_does_not_hold_the_daemon_or_its_port() {
    let place = Place::new();
    let daemon = crate::daemon::support::Server::daemon(&place, "--textfile a.prom");
    eventually("the textfile is written", || place.path("a.prom").exists());
    let writer = daemon.running.child("iotoll-textfile").and_then(|pid| Pid::from_raw(pid as i32)).unwrap();
    rustix::process::kill_process(writer, Signal::STOP).unwrap();
    daemon.wait_for("does not answer");
    let address = daemon.address.clone();
    daemon.stop();
    let _ = rustix::process::kill_process(writer, Signal::KILL);
    assert!(std::net::TcpStream::connect(address).is_err());
}
