//! Looking back: `watch --since`, and the daemon's page of a stretch.

use rustix::process::Signal;
use serde_json::Value;

use super::support::*;
use crate::schema::misfit;
use crate::support::*;

/// The spike in the stored history.
const SINCE: &str = "2026-03-29T00:59:50Z";
const UNTIL: &str = "2026-03-29T01:00:10Z";

fn with_a_stored_history() -> Place {
    let place = Place::new();
    std::fs::create_dir(place.path("state")).unwrap();
    std::fs::write(place.path("state/history.sqlite"), include_bytes!("../../fixtures/daemon-v3/history.sqlite"))
        .unwrap();
    place
}

#[test]
fn the_command_that_history_prints_opens_the_spike_in_every_form() {
    let place = with_a_stored_history();
    let listed = text(&place.run("history --state-dir state --since all").stdout);
    let command = listed.lines().find_map(|line| line.trim().strip_prefix("iotoll watch")).expect(&listed);
    let result = place.json(&format!("watch{command} --save spike.json --flamegraph spike.svg"));
    assert_eq!((misfit("result", &result), warnings(&result)), (None, vec![]));
    let watch = &result["watch"];
    assert_eq!((&watch["elapsed_s"], &watch["files"][0]["path"]), (&20.0.into(), &"/var/log/app.log".into()));
    assert_eq!(place.json("report spike.json")["watch"], *watch);
    assert!(std::fs::read_to_string(place.path("spike.svg")).unwrap().contains("applog"));
    let by_file = text(&place.run(&format!("watch{command} --unit db --by file")).stdout);
    assert!(by_file.contains("orders.tbl") && !by_file.contains("app.log"), "{by_file}");
    assert_refused(&place.run(&format!("watch{command} --force --save state/history.sqlite")), 2, "being read");
}

#[test]
fn times_are_local_and_a_bad_one_is_named() {
    let place = with_a_stored_history();
    let watch = |arguments: &str| {
        let mut command = place.command(&format!("watch --state-dir state {arguments}"));
        command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3").output().unwrap()
    };
    let shown = text(&watch("--since 2026-03-29T01:59:50 --until 03:00:10").stdout);
    assert!(shown.contains("2026-03-29 01:59:50 CET to 03:00:10 CEST") && shown.contains("over 20.0 s"), "{shown}");
    let longer = json(&watch(&format!("--since {SINCE} --until 2026-03-29T02:00:00Z --json")), 0);
    assert_eq!(
        (warnings(&longer), &longer["watch"]["recalled"]["unrecorded_s"]),
        (vec!["not_recorded"], &3480.0.into())
    );
    let cases = [
        ("--since noon", 2, "`noon`"),
        ("--since 5m --until 10m", 2, "is not after the start `5m`"),
        ("--since 2026-03-29T02:30", 2, "the clocks skipped that time"),
        ("--since 1m --pid 1", 2, "--pid"),
        ("--until 1m", 2, "--since"),
        ("--since 2026-01-01 --until 2026-01-02", 1, "nothing was recorded"),
        ("--since 2026-03-29 --unit none", 1, "no I/O of unit none"),
    ];
    for (arguments, status, cause) in cases {
        assert_refused(&watch(arguments), status, cause);
    }
}

#[test]
fn the_page_of_a_stretch_names_programs_and_files_only_when_configured_to() {
    let place = with_a_stored_history();
    std::fs::write(place.path("iotoll.toml"), "").unwrap();
    let daemon = Server::daemon(&place, "--no-trace --config iotoll.toml");
    let names = || {
        let (status, page) = daemon.get(&format!("/watch?since={SINCE}&until={UNTIL}"));
        assert!(status == 200 && page.contains("logs.service") && page.contains("vfs_write"), "{page}");
        ["applog", "app.log", "db &lt;writer&gt;", "orders.tbl", "sudo iotoll watch"].map(|name| page.contains(name))
    };
    assert_eq!(names(), [false, false, false, false, true]);
    std::fs::write(place.path("iotoll.toml"), "serve_private = true").unwrap();
    daemon.running.signal(Signal::HUP);
    daemon.wait_for("reloaded");
    assert_eq!(names(), [true, true, true, true, false]);
    let queries = ["", "since=noon", "since=1m&until=2m", "since=1m&by=file", "since=1m", "since=@0&unit=db"];
    assert_eq!(queries.map(|query| daemon.get(&format!("/watch?{query}")).0), [400, 400, 400, 400, 404, 200]);
    daemon.stop();
}

#[test]
fn what_the_daemon_wrote_before_it_was_killed_has_each_request() {
    let place = Place::new();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    std::fs::copy("/bin/dd", place.path("past-reader")).unwrap();
    std::fs::File::open(place.path("data")).unwrap().sync_all().unwrap();
    let daemon = Server::daemon(&place, "");
    let mut reads = std::process::Command::new(place.path("past-reader"));
    reads.current_dir(place.path("")).args("if=data of=/dev/null bs=4k count=300 iflag=direct status=none".split(' '));
    assert!(reads.status().unwrap().success());
    let requests = || {
        let result: Value =
            serde_json::from_slice(&place.run("watch --state-dir state --since 1h --json").stdout).ok()?;
        let row = result["watch"]["programs"].as_array()?.iter().find(|row| row["name"] == "past-reader")?;
        Some((row["ios_per_s"].as_f64()? * result["watch"]["elapsed_s"].as_f64()?).round())
    };
    eventually("its step is written", || requests() >= Some(300.0));
    daemon.running.signal(Signal::KILL);
    daemon.running.output();
    assert_eq!(requests(), Some(300.0));
}
