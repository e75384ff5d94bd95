use std::io::Write;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::support::*;

fn shell(place: &Place, flags: &str, script: &str) -> Command {
    let mut command = place.command(&format!("run {flags} -- sh -c"));
    command.arg(script);
    command
}

fn pid_in(place: &Place, name: &str) -> u32 {
    let read = || std::fs::read_to_string(place.path(name)).ok()?.trim().parse().ok();
    eventually("the command says who it is", || read().is_some());
    read().unwrap()
}

#[test]
fn the_command_keeps_its_streams_and_its_status() {
    let place = Place::new();
    let mut child = shell(&place, "", "cat; exit 7").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"through").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_refused(&output, 7, "The command failed with status 7");
    assert_eq!(text(&output.stdout), "through");

    let output =
        shell(&place, "--json --hog none --repeat 3 --prepare pwd", "echo moved; kill -9 $$").output().unwrap();
    let runs = &json(&output, 137)["points"][0]["runs"];
    assert_eq!((&runs["count"], &runs["exit"]["signal"]), (&1.into(), &9.into()));
    assert!(text(&output.stderr).ends_with("\nmoved\n"));
}

#[test]
fn iotolls_own_failures_have_their_own_statuses() {
    let place = Place::new();
    let cases = [
        ("run --hog none -- no-such-program", 127, "cannot run no-such-program"),
        ("run --hog none -- ./data", 126, "Permission denied"),
        ("run --prepare false -- true", 125, "--prepare failed with status 1"),
        ("run --cpus 60000 -- true", 125, "not allowed"),
        ("run --repeat 0 -- true", 125, "--repeat"),
        ("run", 125, "COMMAND"),
    ];
    cases.into_iter().for_each(|(arguments, status, cause)| assert_refused(&place.run(arguments), status, cause));
}

#[test]
fn each_repeat_is_prepared() {
    let place = Place::new();
    let mut command = place.command("run --hog none --repeat 3 --json --prepare");
    let report = json(&command.args(["printf p >> log", "--", "sh", "-c", "printf r >> log"]).output().unwrap(), 0);
    assert_eq!(
        (std::fs::read_to_string(place.path("log")).unwrap().as_str(), &report["points"][0]["runs"]["count"]),
        ("prprpr", &3.into())
    );
}

#[test]
fn an_orphan_in_a_session_of_its_own_is_counted() {
    let place = Place::new();
    // The orphan burns until the kernel has charged it 20 ticks, and reads the data file from its disk.
    let orphan = "dd if=data of=/dev/null iflag=direct bs=1M; \
                  while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ u s _ < /proc/$$/stat && [ $((u + s)) -lt 20 ]; do :; done; : > finished";
    let script = format!("setsid -f sh -c '{orphan}'; until [ -e finished ]; do sleep 0.1; done");
    let report = json(&shell(&place, "--json --hog none", &script).output().unwrap(), 0);
    let windows = report["record"]["windows"].as_array().unwrap();
    assert!(windows.iter().map(|window| window["io_cpu_ns"].as_u64().unwrap()).sum::<u64>() >= 200_000_000);
    assert!(!place.is_on_a_disk() || report["points"][0]["io"]["bytes"].as_u64() >= Some(4 << 20));
}

#[test]
fn a_signal_to_iotoll_goes_to_the_command() {
    let place = Place::new();
    let script = "trap 'exit 9' TERM; echo $$ > pid; while :; do sleep 0.05; done";
    let running = Running(Some(shell(&place, "--json --repeat 5", script).spawn().unwrap()));
    pid_in(&place, "pid");
    running.signal(Signal::TERM);
    assert_eq!(json(&running.output(), 9)["points"][0]["runs"]["count"], 1);
}

#[test]
fn a_paused_tree_is_continued_when_iotoll_is_killed_or_suspended() {
    for signal in [Signal::KILL, Signal::STOP] {
        let place = Place::new();
        let script =
            "setsid sh -c 'echo $$ > pid; until [ -e go ] || [ ! -e data ]; do sleep 0.02; done; : > finished'";
        let running = Running(Some(shell(&place, "--interleave", script).spawn().unwrap()));
        let pid = pid_in(&place, "pid");
        eventually("the tree is paused", || threads(pid).iter().any(|&(_, state)| state == 'T'));
        running.signal(signal);
        std::fs::write(place.path("go"), "").unwrap();
        eventually("the command finishes", || place.path("finished").exists());
    }
}

#[test]
fn a_victim_runs_once_to_warm_up_and_twice_in_each_round() {
    let place = Place::new();
    let output = place.command("data --runtime 100ms --json --victim").arg("printf . >> log").output().unwrap();
    let point = &json(&output, 0)["points"][0];
    assert_eq!(std::fs::read(place.path("log")).unwrap().len() as u64, 1 + 2 * point["rounds"].as_u64().unwrap());
    assert!(point["victim"]["slower_share"]["low"].is_number() && point["toll"].is_null());
    assert_refused(&place.run("data --victim false"), 1, "--victim failed with status 1");
}

#[test]
fn cache_hogs_count_too() {
    let report = Place::new().json("data --hog cache --hog-size 1M --runtime 500ms");
    assert_eq!(
        (&report["points"][0]["workload"]["hog"], &report["record"]["hogs"]["working_set_bytes"]),
        (&"cache".into(), &(1 << 20).into())
    );
    assert!(
        report["record"]["windows"].as_array().unwrap().iter().any(|window| window["cpus"]
            .as_array()
            .unwrap()
            .iter()
            .any(|cpu| cpu["hog"]["count"].as_u64() > Some(0)))
    );
}

#[test]
fn what_prepare_left_running_is_not_the_commands() {
    let place = Place::new();
    let mut command = place.command("run --hog none --json --prepare");
    command.args(["(while [ -e data ]; do sleep 0.05; done) >/dev/null 2>&1 &", "--", "true"]);
    assert_eq!(json(&command.output().unwrap(), 0)["points"][0]["runs"]["exit"]["left_running"], 0);
}

#[test]
fn a_command_that_ends_well_on_a_signal_is_not_started_again() {
    let place = Place::new();
    let script = "trap 'exit 0' TERM; echo $$ >> pid; while :; do sleep 0.05; done";
    let running = Running(Some(shell(&place, "--json --hog none --repeat 5", script).spawn().unwrap()));
    let pid = pid_in(&place, "pid");
    running.signal(Signal::TERM);
    json(&running.output(), 130);
    assert_eq!(pid_in(&place, "pid"), pid);
}
