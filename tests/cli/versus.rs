use std::process::Output;

use rustix::process::Signal;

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
    let later = "mkdir twice 2>/dev/null || { seq 1 9999 >&2; exit 7; }";
    let named = versus(&place, &[later, "true", "--command-name", "counter"]);
    assert_refused(&named, 1, "`counter` failed with status 7; 9996 | 9997 | 9998 | 9999\n");
    assert_refused(&versus(&place, &["true"]), 2, "give 2 to 10 commands");
}

#[test]
fn a_signal_ends_the_whole_tree_of_a_command_or_a_preparation_but_not_a_server_that_was_left() {
    let tree = "(setsid sleep 100 & echo $! >> pids); echo $$ >> pids; sleep 100";
    let server = "while [ -e data ]; do sleep 0.05; done >/dev/null 2>&1 & echo $! > server";
    for signal in [Signal::TERM, Signal::KILL] {
        for words in [[tree, tree, "--prepare", server], ["true", "true", "--prepare", tree]] {
            let place = Place::new();
            let are_alive = |file: &str| {
                let pids = std::fs::read_to_string(place.path(file)).unwrap_or_default();
                Vec::from_iter(pids.lines().map(|pid| !threads(pid.parse().unwrap()).is_empty()))
            };
            let running = Running(Some(place.command("versus").args(words).spawn().unwrap()));
            eventually("the tree runs", || are_alive("pids") == [true; 2]);
            running.signal(signal);
            running.output();
            eventually("it is ended", || are_alive("pids") == [false; 2]);
            assert!(words[3] != server || are_alive("server") == [true]);
        }
    }
}

#[test]
fn a_commands_bytes_are_its_own_and_are_flushed_after_each_run() {
    let place = Place::new();
    let commands = ["cat data > $$", "cat data > $$; cat data > gone; rm gone", "--prepare", "cat data data > other$$"];
    let report = json(&versus(&place, &[&commands[..], &["--runtime", "100ms", "--json"]].concat()), 0);
    if !place.is_on_a_disk() {
        return;
    }
    let windows = report["record"]["windows"].as_array().unwrap();
    let dirtied_mib = windows.iter().filter_map(|window| Some(window["exit"]["dirtied_bytes"].as_u64()? >> 20));
    // Somebody else's flush can write the second file before it is deleted.
    assert_eq!(dirtied_mib.filter(|mib| [4, 8].contains(mib)).count(), 6, "{windows:?}");
    let written = windows.iter().filter_map(|window| window["traffic"]["bytes"]["written"].as_u64());
    assert!(written.sum::<u64>() >= 6 * (4 << 20));
}
