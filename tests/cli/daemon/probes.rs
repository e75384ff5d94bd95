use std::os::unix::fs::MetadataExt;

use rustix::process::{Pid, Signal};

use super::support::*;
use crate::support::*;

#[test]
fn a_served_probe_outlives_a_kill_and_is_exported_for_report_and_compare() {
    let place = Place::new();
    let daemon = Server::daemon(&place, &format!("--probe data {EAGER}"));
    let served = daemon.probe(0, measured);
    drop(daemon);
    let probes = place.json("history --state-dir state --probes")["probes"].take();
    assert!(probes.as_array().unwrap().contains(&served), "{served} {probes}");
    assert!(place.run(&format!("history --state-dir state --export {} --save a.json", served["id"])).status.success());
    let point = place.json("report a.json")["points"][0].take();
    assert_eq!((&point["io"]["iops"], &point["workload"]["rate_iops"]), (&served["result"]["iops"], &200.into()));
    assert!(text(&place.run("compare a.json a.json").stdout).contains("randread 4 KiB"));
    assert_refused(
        &place.run("history --state-dir state --export last --save state/history.sqlite"),
        2,
        "would replace",
    );
    let again = Server::daemon(&place, "--probe data");
    assert_eq!(&again.latest()["targets"][0]["last_probe"], probes.as_array().unwrap().last().unwrap());
    again.stop();
    assert!(std::fs::read(place.path("data")).unwrap() == Place::data());
}

#[test]
fn a_directory_gets_one_probe_file_which_is_kept() {
    let place = Place::new();
    if !place.is_on_a_disk() {
        return;
    }
    std::fs::create_dir(place.path("disk")).unwrap();
    let daemon = Server::daemon(&place, &format!("--probe disk {EAGER}"));
    let identity =
        || place.path("disk/iotoll-probe.dat").metadata().map(|m| (m.len(), m.ino(), m.mtime_nsec())).unwrap();
    let (first, made) = (daemon.probe(0, measured), identity());
    daemon.probe(0, |probe| measured(probe) && probe["id"] != first["id"]);
    daemon.stop();
    assert_eq!((identity(), made.0, names_in(&place.path("disk")).len()), (made, 64 << 20, 1));
}

#[test]
fn a_probe_that_hangs_fails_alone() {
    let place = Place::new();
    let daemon = Server::daemon(&place, &format!("--probe data {EAGER}"));
    let mut frozen = None;
    eventually("a probe is frozen while it measures", || {
        let is_measuring = |&pid: &u32| threads(pid).iter().any(|(name, _)| name == "iotoll-sampler");
        frozen = daemon.running.child("iotoll-probe").filter(is_measuring);
        frozen
            .is_some_and(|pid| rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::STOP).is_ok())
    });
    assert_eq!(daemon.probe(0, |probe| probe["outcome"] == "failed")["reason"], "hung");
    assert_eq!((threads(frozen.unwrap()), daemon.get("/healthz").0), (Vec::new(), 200));
    daemon.probe(0, measured);
    daemon.stop();
}

#[test]
fn a_busy_machine_cuts_a_probe_short_and_skips_the_next() {
    let place = Place::new();
    std::fs::create_dir_all(place.path("root/proc")).unwrap();
    std::fs::write(place.path("root/proc/stat"), "cpu 1 0 0 1\ncpu0 1 0 0 1\n").unwrap();
    std::fs::copy(place.path("data"), place.path("next")).unwrap();
    // The first probe lasts until it is cut short, and the other is due by then.
    let flags = "--no-trace --sample-root root --probe data --probe next --probe-every 5m --probe-runtime 5m --max-cpu-busy 10 --allow-unyielding-hogs";
    let daemon = Server::daemon(&place, flags);
    let is_measuring = |pid| threads(pid).iter().any(|(name, _)| name == "iotoll-sampler");
    eventually("a probe measures", || daemon.running.child("iotoll-probe").is_some_and(is_measuring));
    let stat = std::fs::File::options().write(true).open(place.path("root/proc/stat")).unwrap();
    let start = std::time::Instant::now();
    eventually("both are counted", || {
        let ticks = 1 + start.elapsed().as_millis() / 10;
        std::os::unix::fs::FileExt::write_at(&stat, format!("cpu {ticks} 0 0 1\ncpu0 {ticks} 0 0 1\n").as_bytes(), 0)
            .unwrap();
        let metrics = daemon.get("/metrics").1;
        ["cut_short", "skipped"].iter().all(|outcome| {
            let labels = format!("outcome=\"{outcome}\",reason=\"cpu_busy\"");
            metrics.lines().any(|line| line.contains(&labels) && line.ends_with("} 1"))
        })
    });
    daemon.stop();
}

#[test]
fn any_name_is_probed_and_stays_text_in_labels_json_and_the_page() {
    use std::os::unix::ffi::OsStrExt;
    let (place, name) = (Place::new(), std::ffi::OsStr::from_bytes(b"a\xff\"b\\\n\x1b\xe2\x80\xae<i>"));
    std::fs::create_dir(place.path("").join(name)).unwrap();
    let mut command = place.command(&format!("daemon --listen 0 --state-dir state {EAGER} --probe"));
    command.arg(name);
    let daemon = Server::start(command, place.path("log"), "listening on");
    assert!(daemon.probe(0, measured)["target"].as_str().unwrap().ends_with("a\u{fffd}\"b\\\n\u{1b}\u{202e}<i>"));
    let (metrics, page) = (daemon.get("/metrics").1, daemon.get("/").1);
    assert!(metrics.contains("a\u{fffd}\\\"b\\\\???<i>\""), "{metrics}");
    assert!(metrics.lines().all(|line| line.starts_with("iotoll_") || line.starts_with("# ")));
    daemon.wait_for("a\u{fffd}\"b\\???<i>");
    assert!(page.contains("&lt;i&gt;") && !page.contains("<i>\n"));
    daemon.stop();
}
