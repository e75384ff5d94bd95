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

fn row<'a>(report: &'a Value, list: &str, field: &str, name: &str) -> &'a Value {
    let rows = report["watch"][list].as_array().unwrap();
    rows.iter().find(|row| row[field] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"))
}

/// Watches a Python program until it has had a second of kernel time, however busy the machine is.
fn watch_python(place: &Place, setup: &str, round: &str) -> Value {
    let program = format!("import mmap, os\n{setup}\nwhile os.times().system < 1:\n  for _ in range(20): {round}\n");
    std::fs::write(place.path("load.py"), program).unwrap();
    let shell = Waiting::new(place, "python3 load.py");
    let watch = start(place, &format!("--pid {} --save saved.json", shell.0.pid()));
    shell.finish();
    json(&watch.output(), 0)
}

fn io_share(report: &Value) -> f64 {
    let cores = |pointer: &str| report.pointer(pointer).unwrap()["value"].as_f64().unwrap();
    cores("/watch/total/own") / cores("/watch/kernel/cores")
}

#[test]
fn a_walker_of_proc_is_not_billed() {
    let place = Place::new();
    if place.can_trace() {
        let report = watch_python(&place, "", "os.stat('/proc/self/fd'); os.close(os.open('/proc/sys/fs/nr_open', 0))");
        assert!(io_share(&report) < 0.25, "{}", report["watch"]);
    }
}

#[test]
fn a_mapped_file_is_billed_and_any_name_leaves_every_output_valid() {
    let place = Place::new();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    let setup = r"name = b'a\n<b>\x1b\xff'; os.rename(b'data', name); file = os.open(name, os.O_RDWR); os.unlink(name)";
    let report = watch_python(&place, setup, "mapping = mmap.mmap(file, 0); mapping[::4096]; mapping.close()");
    assert!(io_share(&report) > 0.6, "{}", report["watch"]);
    let path = format!("{}/a\n<b>\u{1b}\u{fffd} (deleted)", place.path("").canonicalize().unwrap().display());
    assert_eq!((&report["watch"]["files"][0]["path"], misfit("result", &report)), (&path.into(), None));
    for (form, shown) in [("--by file", "a?<b>?"), ("--markdown", "(deleted)"), ("--html -", "a?&lt;b&gt;?")] {
        let output = text(&place.run(&format!("report saved.json {form}")).stdout);
        assert!(output.contains(shown) && !output.contains('\u{1b}'), "{output}");
    }
}

#[test]
fn short_lived_descendants_are_counted_exactly_and_the_end_of_the_process_ends_the_watch() {
    let place = Place::new();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    // The first reading of the file brings its extents into memory.
    Waiting::new(&place, READS).finish();
    let shell = Waiting::new(&place, &format!("{READS}; {READS}; head -c 50M /dev/zero >/dev/null"));
    let watch = start(&place, &format!("--pid {} --save saved.json --flamegraph stacks.svg", shell.0.pid()));
    shell.finish();
    let report = json(&watch.output(), 0);
    assert_eq!((misfit("result", &report), warnings(&report)), (None, vec!["watched_ended"]));
    let file = row(&report, "files", "path", &place.path("data").canonicalize().unwrap().to_string_lossy());
    let counts = ["ios_per_s", "read_bytes_per_s"].map(|rate| count(&report, file, rate));
    assert_eq!((counts, &file["program"], &report["method"]), ([600, 600 * 4096], &"dd".into(), &"traced".into()));
    assert_eq!(row(&report, "programs", "name", "dd")["count"], 2);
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
