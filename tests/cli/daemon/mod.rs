mod fleet;
mod past;
mod probes;
pub mod support;

use std::net::TcpStream;

use rustix::process::Signal;

use self::support::*;
use crate::support::*;

#[test]
fn with_nothing_configured_it_only_watches() {
    let place = Place::new();
    let mut command = place.command("daemon --listen 0 --textfile iotoll.prom");
    command.env("XDG_STATE_HOME", place.path("xdg")).env_remove("STATE_DIRECTORY");
    let daemon = Server::start(command, place.path("log"), "listening on");
    assert_eq!(daemon.get("/healthz"), (200, "ok\n".to_owned()));
    assert!(daemon.get("/metrics").1.contains("\niotoll_history_up 1\n"));
    assert_eq!(daemon.latest()["traced"].is_object(), place.can_trace(), "{}", daemon.log());
    eventually("the history has samples", || place.json("history --state-dir xdg/iotoll")["samples"][1].is_object());
    eventually("the textfile is written", || place.path("iotoll.prom").exists());
    assert!(text(&place.run("history --state-dir xdg/iotoll").stdout).contains("  idle "));
    assert_eq!(daemon.latest()["targets"].as_array().unwrap().len(), 0);
    assert_refused(&place.run("daemon --listen 0 --state-dir xdg/iotoll"), 1, "another iotoll daemon is already using");
    assert_refused(&place.run(&format!("daemon --listen {} --state-dir other", daemon.address)), 1, "cannot listen on");
    daemon.stop();
}

#[test]
fn it_counts_a_disks_traffic_once_and_exactly() {
    let place = Place::new();
    let set = |reads: u64| {
        let line = |name| format!("8 0 {name} {reads} 0 {} 0 0 0 0 0 0 0 0\n", reads * 8);
        let file =
            std::fs::File::options().write(true).create(true).truncate(false).open(place.path("root/proc/diskstats"));
        std::io::Write::write_all(&mut file.unwrap(), (line("sda") + &line("sda1")).as_bytes()).unwrap();
    };
    for directory in ["root/proc", "root/sys/class/block/sda1/partition"] {
        std::fs::create_dir_all(place.path(directory)).unwrap();
    }
    set(2000);
    let daemon = Server::daemon(&place, "--no-trace --sample-root root");
    set(2777);
    eventually("the reads show", || daemon.get("/metrics").1.contains("iotoll_disk_reads_total{disk=\"sda\"} 777\n"));
    assert!(!daemon.get("/metrics").1.contains("tracing_up") && daemon.get("/").1.contains("no cost for running I/O"));
    let latest = daemon.latest();
    assert!(latest["cpu"].is_null() && latest["disks"][1].is_null(), "{latest}");
    let stat = procfs::process::Process::new(daemon.running.pid() as i32).unwrap().stat().unwrap();
    assert_eq!(stat.cminflt, 0, "without tracing or a probe, it starts no process");
    daemon.stop();
    let samples = place.json("history --state-dir state")["samples"].take();
    let bytes = samples.as_array().unwrap().iter().filter_map(|span| span["disks"]["sda"]["read_bytes"].as_f64());
    assert_eq!(bytes.sum::<f64>(), 777.0 * 4096.0);
}

#[test]
fn the_server_only_reads_and_idle_clients_cannot_fill_it() {
    let place = Place::new();
    let daemon = Server::daemon(&place, "--no-trace");
    let _idle: Vec<_> = (0..400).map(|_| TcpStream::connect(&daemon.address).unwrap()).collect();
    let requests = [
        "GET /metrics?a=b HTTP/1.1\r\n\r\n",
        "POST /metrics HTTP/1.1\r\n\r\n",
        "GET /../state/history.sqlite HTTP/1.1\r\n\r\n",
        &format!("GET / HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(40_000)),
        "nonsense\r\n\r\n",
    ];
    assert_eq!(requests.map(|request| daemon.ask(request).0), [200, 405, 404, 431, 400]);
    assert!(names_in(format!("/proc/{}/fd", daemon.running.pid()).as_ref()).len() < 300);
    daemon.stop();
}

#[test]
fn it_answers_only_to_loopback_names_and_those_configured() {
    let place = Place::new();
    let daemon = Server::daemon(&place, "--no-trace --allow-host db1.example");
    for path in ["/", "/metrics", "/api/v1/latest", "/healthz"] {
        let status = |host| daemon.ask(&format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n")).0;
        assert_eq!(
            [&*daemon.address, "localhost", "db1.example:443", "evil.example"].map(status),
            [200, 200, 200, 403]
        );
    }
    assert_eq!(daemon.ask("GET http://evil.example/ HTTP/1.1\r\nHost: localhost\r\n\r\n").0, 403);
    daemon.stop();
}

#[test]
fn it_serves_processes_only_when_configured_to() {
    let place = Place::new();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    std::fs::write(place.path("iotoll.toml"), "serve_private = true").unwrap();
    let daemon = Server::daemon(&place, "--config iotoll.toml");
    let processes = || daemon.latest()["traced"]["watch"]["processes"].as_array().unwrap().len();
    eventually("a process is served", || {
        std::fs::write(place.path("written"), Place::data()).unwrap();
        std::fs::File::open(place.path("written")).unwrap().sync_all().unwrap();
        processes() > 0
    });
    std::fs::write(place.path("iotoll.toml"), "").unwrap();
    daemon.running.signal(Signal::HUP);
    daemon.wait_for("reloaded");
    assert_eq!(processes(), 0);
    assert!(!daemon.get("/").1.contains("Processes"));
    daemon.stop();
}

#[test]
fn a_reload_takes_a_good_configuration_and_keeps_the_old_over_a_bad_one() {
    let place = Place::new();
    let write = |text: &str| std::fs::write(place.path("iotoll.toml"), text).unwrap();
    write("\u{feff}# nothing yet\r\n");
    let daemon = Server::daemon(&place, "--config iotoll.toml");
    write("\u{feff}[[probe]]\r\ntarget = 'gone'\r\n");
    daemon.running.signal(Signal::HUP);
    let failed = daemon.probe(0, |probe| probe["outcome"] == "failed");
    assert!(failed["message"].as_str().unwrap().starts_with("cannot find /"), "{failed}");
    write("\nlisen = 1\n");
    daemon.running.signal(Signal::HUP);
    daemon.wait_for("kept the old configuration: iotoll.toml, line 2, key `lisen`");
    assert!(daemon.get("/metrics").1.contains("\niotoll_config_last_reload_successful 0\n"));
    assert_eq!(daemon.latest()["targets"][0]["target"], failed["target"]);
    daemon.stop();
    assert_refused(&place.run("daemon --config iotoll.toml"), 2, "line 2, key `lisen`");
    write("\n\n textfile = 'gone/a.prom'\n");
    assert_refused(&place.run("daemon --config iotoll.toml"), 1, "line 3, key `textfile`: cannot save to gone");
}

#[test]
fn bad_input_is_named_and_loses_nothing() {
    let place = Place::new();
    let cases = [
        ("daemon --state-dir state --textfile data", 1, "--textfile: data holds something other"),
        ("daemon --state-dir state --textfile gone/a.prom", 1, "cannot save to gone/a.prom"),
        ("daemon --state-dir data", 1, "cannot use data as the state directory"),
        ("daemon --config /dev/zero", 2, "too large"),
        ("daemon --config gone.toml", 1, "cannot read gone.toml"),
        ("daemon --probe data --probe-every 2s", 2, "`probe_every` is shorter than the runtime of 5s"),
        ("history --state-dir .", 1, "there is no history in ."),
        ("history --step 1m", 2, "--json"),
    ];
    for (arguments, status, cause) in cases {
        assert_refused(&place.run(arguments), status, cause);
    }
    assert!(place.names() == ["data"] && std::fs::read(place.path("data")).unwrap() == Place::data());
}

#[test]
fn a_history_that_is_damaged_or_has_no_room_keeps_metrics_flowing() {
    let place = Place::new();
    std::fs::create_dir(place.path("state")).unwrap();
    std::fs::copy(place.path("data"), place.path("state/history.sqlite")).unwrap();
    let daemon = Server::daemon(&place, "--probe gone --probe-every 1s --probe-runtime 1s");
    assert!(std::fs::read(place.path("state/damaged-1.sqlite")).unwrap() == Place::data());
    daemon.probe(0, |probe| probe["id"].is_number());
    let pid = rustix::process::Pid::from_raw(daemon.running.pid() as i32);
    let limit = |current| {
        let limit = rustix::process::Rlimit { current, ..rustix::process::getrlimit(rustix::process::Resource::Fsize) };
        rustix::process::prlimit(pid, rustix::process::Resource::Fsize, limit).unwrap()
    };
    let before = limit(Some(0));
    let unsaved = daemon.probe(0, |probe| probe["id"].is_null());
    assert!(daemon.get("/metrics").1.contains("\niotoll_history_up 0\n") && daemon.get("/healthz").0 == 200);
    limit(before.current);
    daemon.probe(0, |probe| probe["id"].is_number());
    let probes = place.json("history --state-dir state")["probes"].take();
    assert!(
        probes[0]["id"] == 1 && probes.as_array().unwrap().iter().any(|probe| probe["time_s"] == unsaved["time_s"])
    );
    std::fs::rename(place.path("state"), place.path("old")).unwrap();
    eventually("a removed directory is made again", || place.path("state/history.sqlite").exists());
    assert_refused(&place.run("daemon --listen 0 --state-dir state"), 1, "another iotoll daemon");
    daemon.stop();
}
