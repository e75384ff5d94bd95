use std::process::Command;

use rustix::process::Signal;

use crate::schema::misfit;
use crate::support::*;

fn sweep(place: &Place, second: &str, runtime: &str) -> Command {
    let mut command = place.command(&format!("sweep data --bs 64k --json --runtime {runtime}"));
    command.args(["--setup", "one=printf 1 >> log; echo noise", "--setup", second, "--cleanup", "echo . >> log"]);
    command
}

fn log(place: &Place) -> String {
    std::fs::read_to_string(place.path("log")).unwrap_or_default()
}

#[test]
fn each_visit_has_its_set_up_and_its_clean_up_and_the_sweep_ends_in_advice() {
    let place = Place::new();
    let report = json(&sweep(&place, "two=printf 2 >> log", "1").output().unwrap(), 0);
    assert_eq!(misfit("result", &report), None);
    let windows = report["record"]["windows"].as_array().unwrap();
    let visits = windows.chunk_by(|a, b| (&a["point"], &a["round"]) == (&b["point"], &b["round"]));
    assert_eq!(
        log(&place),
        String::from_iter(visits.map(|visit| format!("{}.\n", visit[0]["point"].as_u64().unwrap() + 1)))
    );
    // Other tests can starve the hogs, and without a cost there is no rival.
    let rival = report["points"][1]["toll"]["us_per_mib"].is_object().then_some(1);
    assert_eq!((&report["points"][1]["name"], &report["sweep"]["advice"]["point"]), (&"two".into(), &rival.into()));
    assert!(report["points"][0]["settings"]["mount options"].as_str().unwrap().contains("rw"));
}

#[test]
fn a_set_up_that_fails_is_named_and_cleaned_up() {
    let place = Place::new();
    assert_refused(
        &sweep(&place, "two=printf 2 >> log; false", "1").output().unwrap(),
        1,
        "--setup two failed with status 1",
    );
    assert!(log(&place).ends_with("2.\n"));
    assert_refused(&sweep(&place, "one=true", "1").output().unwrap(), 2, "two of --setup are named one");
    assert_refused(
        &sweep(&place, "echo a=b > x", "1").arg("--setup=true").output().unwrap(),
        2,
        "expected a short name",
    );
}

#[test]
fn the_clean_up_runs_however_iotoll_ends() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::USR1, Signal::KILL] {
        let place = Place::new();
        let running = Running(Some(sweep(&place, "two=printf 2 >> log", "100").spawn().unwrap()));
        eventually("a visit begins", || log(&place).ends_with(['1', '2']));
        running.signal(signal);
        // The shell that stands by holds standard error, so this waits for it too.
        running.output();
        assert!(
            log(&place).ends_with(".\n") && log(&place).lines().all(|line| line.len() == 2),
            "{signal:?}: {}",
            log(&place)
        );
    }
}
