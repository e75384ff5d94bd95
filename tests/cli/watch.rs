//! `watch`, and the same in `top` and the daemon. Other tests use the disk too, so these look only at their own I/O.

use std::io::Write;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use crate::cgroups::Cgroup;
use crate::daemon::support::Server;
use crate::schema::misfit;
use crate::support::*;

const READS: &str = "dd if=data of=/dev/null bs=4k count=300 iflag=direct status=none";

/// A shell that waits for a line, runs `script` and ends.
struct Waiting(Running);

impl Waiting {
    fn new(place: &Place, script: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read go; {script}; true")]).current_dir(place.path("")).stdin(Stdio::piped());
        Self(Running(Some(shell.spawn().unwrap())))
    }

    fn finish(mut self) {
        writeln!(self.0.0.as_mut().unwrap().stdin.as_mut().unwrap()).unwrap();
        assert!(self.0.output().status.success());
    }
}

/// Returns once its programs are attached and it sleeps.
fn start(place: &Place, arguments: &str) -> Running {
    let running = Running(Some(place.command(&format!("watch --runtime 100 --json {arguments}")).spawn().unwrap()));
    let is_sampling = || {
        let fds = format!("/proc/{}/fd", running.pid());
        let is_link = |fd: String| {
            std::fs::read_link(format!("{fds}/{fd}")).is_ok_and(|to| to.to_string_lossy().contains("link"))
        };
        let call = || std::fs::read_to_string(format!("/proc/{}/syscall", running.pid())).unwrap_or_default();
        names_in(fds.as_ref()).into_iter().any(is_link) && call().starts_with(&format!("{} ", libc::SYS_futex))
    };
    eventually("the watch starts", is_sampling);
    running
}

fn count(report: &Value, cost: &Value, rate: &str) -> u64 {
    (cost[rate].as_f64().unwrap() * report["watch"]["elapsed_s"].as_f64().unwrap()).round() as u64
}

#[test]
fn short_lived_descendants_are_counted_exactly_and_the_end_of_the_process_ends_the_watch() {
    let place = Place::new();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    let shell = Waiting::new(&place, &format!("{READS}; {READS}; head -c 50M /dev/zero >/dev/null"));
    let watch = start(&place, &format!("--pid {} --save saved.json --flamegraph stacks.svg", shell.0.pid()));
    shell.finish();
    let report = json(&watch.output(), 0);
    assert_eq!((misfit("result", &report), warnings(&report)), (None, vec!["watched_ended"]));
    let readers =
        Vec::from_iter(report["watch"]["processes"].as_array().unwrap().iter().filter(|row| row["name"] == "dd"));
    // Its program and the file's extents may have to be read too.
    let reads = Vec::from_iter(readers.iter().map(|row| count(&report, row, "ios_per_s").clamp(299, 340) / 50));
    assert_eq!((reads, &report["method"]), (vec![6, 6], &"traced".into()), "{readers:?}");
    assert!(readers.iter().all(|row| count(&report, row, "read_bytes_per_s") >= 300 * 4096));
    assert_eq!(place.json("report saved.json")["watch"], report["watch"]);
    assert!(place.json("compare saved.json saved.json")["points"][0]["layers"].is_array());
    for form in ["", "--csv", "--markdown", "--html -"] {
        assert!(text(&place.run(&format!("report saved.json {form}")).stdout).contains("process "), "{form}");
    }
}

#[test]
fn a_cgroup_has_its_childs_io_and_nobody_elses_and_ctrl_c_gives_the_result() {
    let (place, Some(cgroup)) = (Place::new(), Cgroup::new("pids")) else { return };
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    let child = cgroup.path.join("child");
    std::fs::create_dir(&child).unwrap();
    let shell = Waiting::new(&place, &format!("{READS}; echo $$ >{}/cgroup.procs; {READS}", child.display()));
    let watch = start(&place, &format!("--cgroup {}", cgroup.path.display()));
    shell.finish();
    watch.signal(Signal::INT);
    let report = json(&watch.output(), 130);
    let [row] = &report["watch"]["cgroups"].as_array().unwrap()[..] else { panic!("{}", report["watch"]) };
    let path = format!("/{}/child", cgroup.path.file_name().unwrap().display());
    assert_eq!(
        (&row["path"], count(&report, &report["watch"]["total"], "read_bytes_per_s")),
        (&path.into(), 300 * 4096)
    );
}

#[test]
fn without_privilege_it_gives_bounds() {
    let place = Place::new();
    let report = json(&place.unprivileged("watch --runtime 200ms --json").output().unwrap(), 0);
    assert_eq!((misfit("result", &report), warnings(&report)), (None, vec!["trace_unavailable"]));
    assert_eq!((&report["method"], &report["watch"]["total"]["cores"]["low"]), (&"counters".into(), &0.0.into()));
}

#[test]
fn what_does_not_exist_is_named() {
    let place = Place::new();
    for (flag, name) in [("--pid", "2147483647"), ("--cgroup", "/no/such/group"), ("--unit", "no-such-unit")] {
        assert_refused(&place.run(&format!("watch {flag} {name}")), 1, name);
    }
}

#[test]
fn the_daemon_serves_and_stores_what_it_traced_or_says_why_not() {
    let place = Place::new();
    let daemon = Server::start(
        place.unprivileged("daemon --listen 0 --state-dir state --trace"),
        place.path("log"),
        "listening on",
    );
    assert!(daemon.log().contains("CAP_BPF") && daemon.get("/metrics").1.contains("\niotoll_tracing_up 0\n"));
    daemon.stop();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    std::fs::write(place.path("iotoll.toml"), "trace = true").unwrap();
    let daemon = Server::daemon(&place, "--config iotoll.toml");
    Waiting::new(&place, READS).finish();
    let has_a_disk =
        |cpu: &Value| cpu["disks"].as_object().is_some_and(|disks| disks.keys().any(|disk| disk != "other"));
    eventually("a disk has a cost", || has_a_disk(&daemon.latest()["traced"]["cpu"]));
    assert_eq!(misfit("latest", &daemon.latest()), None);
    assert!(
        daemon.get("/metrics").1.contains(r#"iotoll_cgroup_io_cpu_seconds_total{cgroup="unowned",part="workers"}"#)
    );
    daemon.stop();
    let history = place.json("history --state-dir state");
    assert!(history["samples"].as_array().unwrap().iter().any(|span| has_a_disk(&span["io_cpu"])), "{history}");
    assert_eq!(misfit("history", &history), None);
}
