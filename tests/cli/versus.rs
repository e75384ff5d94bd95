use std::process::Output;

use crate::schema::misfit;
use crate::support::*;

fn versus(place: &Place, words: &[&str]) -> Output {
    place.command("versus").args(words).output().unwrap()
}

#[test]
fn each_command_runs_once_in_each_turn_after_a_warm_up_and_its_own_preparation() {
    let place = Place::new();
    let commands =
        ["echo A >> log; echo noise", "echo B >> log", "--prepare", "printf a >> log", "--prepare", "printf b >> log"];
    let report =
        json(&versus(&place, &[&commands[..], &["--runtime", "100ms", "--json", "--save", "out.json"]].concat()), 0);
    let log = std::fs::read_to_string(place.path("log")).unwrap();
    let runs = Vec::from_iter(log.lines());
    assert!(runs.len() == 8 && runs.chunks(2).all(|turn| turn == ["aA", "bB"] || turn == ["bB", "aA"]), "{log}");
    assert_eq!((&report["kind"], &report["points"][1]["name"]), (&"versus".into(), &commands[1].into()));
    assert_eq!((&report["versus"][0]["point"], &report["points"][0]["runs"]["count"]), (&1.into(), &3.into()));
    assert_eq!(place.json("report out.json"), report);
    assert_eq!(misfit("result", &report), None);
    assert!(text(&place.run("report out.json --html -").stdout).contains("echo B &gt;&gt; log"));
}

#[test]
fn a_command_that_fails_ends_it_by_name() {
    let place = Place::new();
    assert_refused(&versus(&place, &["true", "exit 7"]), 1, "`exit 7` failed with status 7");
    assert_refused(&versus(&place, &["true", "echo no way >&2; exit 7"]), 1, "with status 7; no way");
    assert_refused(&versus(&place, &["mkdir once", "true"]), 1, "`mkdir once` failed with status 1");
    assert_refused(&versus(&place, &["true"]), 2, "give 2 to 10 commands");
}
