//! `--trace` on the real kernel. Without privilege these say that they skip.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::Value;

use crate::schema::misfit;
use crate::support::*;

#[test]
fn traced_windows_have_interrupts_and_the_stacks_can_be_drawn_later() {
    let place = Place::new();
    if !place.can_trace() || !place.is_on_a_disk() {
        return;
    }
    let report = place.json("data --bs 4k --runtime 3 --flamegraph new.svg --folded new.txt --save saved.json");
    assert_eq!(misfit("result", &report), None);
    let names = report["points"][0]["layers"].as_array().unwrap().iter().map(|layer| layer["name"].as_str().unwrap());
    let all = "user syscall filesystem page_cache block mapper crypto driver hardirq softirq scheduler other";
    assert_eq!(Vec::from_iter(names).join(" "), all);

    let sum = |counts: &Value, count: fn(&Value) -> &Value| -> u64 {
        counts.as_object().into_iter().flatten().map(|(_, each)| count(each).as_u64().unwrap()).sum()
    };
    let (mut hooks, mut kernel) = (0, 0);
    for window in report["record"]["windows"].as_array().unwrap() {
        assert_eq!(window["trace"].is_object(), window["role"].as_str().unwrap().starts_with("traced"));
        if window["role"] == "traced" {
            hooks += sum(&window["trace"]["lines"], |line| &line["count"]);
            kernel += sum(&window["interrupts"]["device"], |count| count);
        }
    }
    // /proc/interrupts is read just outside the tracer's window. `trace::tracer` has the exact test.
    assert!((1..=kernel).contains(&hooks), "{hooks} of {kernel}");

    let read = |name: &str| std::fs::read_to_string(place.path(name)).unwrap();
    assert!(read("new.txt").contains("submit_bio") && !read("new.txt").contains("iotoll-hog"));
    assert!(!read("saved.json").contains("ffffffff") && !read("saved.json").contains("184467"));
    let again =
        place.unprivileged("report saved.json --flamegraph again.svg --folded again.txt --html page.html").output();
    assert!(again.unwrap().status.success());
    assert!(read("again.svg") == read("new.svg") && read("again.txt") == read("new.txt"));
    assert!(read("page.html").contains(read("new.svg").trim_end()) && read("page.html").contains("all layers"));
}

#[test]
fn a_command_and_its_children_are_traced_and_the_tracer_is_priced() {
    let place = Place::new();
    if !place.can_trace() {
        return;
    }
    let mut run = place.command("run --folded stacks --json -- sh -c");
    let report = json(&run.arg("head -c 400M /dev/zero | cksum >&2").output().unwrap(), 0);
    assert!(report["points"][0]["trace"]["tracer"]["sampling"].is_object(), "{}", report["points"][0]["trace"]);
    assert!(std::fs::read_to_string(place.path("stacks")).unwrap().contains("iotoll;head;"));
}

#[test]
fn without_privilege_it_measures_and_warns_but_promises_no_file() {
    let place = Place::new();
    let report = json(&place.unprivileged("data --trace --runtime 300ms --json").output().unwrap(), 0);
    assert!(warnings(&report).contains(&"trace_unavailable") && report["points"][0]["layers"].is_null());
    assert!(report["points"][0]["io"]["ops"].as_u64() > Some(0));
    for command in ["data", "watch", "fs commit", "sweep"] {
        assert_refused(&place.unprivileged(&format!("{command} --flamegraph f.svg")).output().unwrap(), 1, "CAP_BPF");
    }
    assert_eq!(place.names(), ["data"]);
}

#[test]
fn the_files_of_stacks_follow_the_rule_for_outputs() {
    let place = Place::new();
    place.with_saved_results();
    assert_refused(&place.run("report measure.json --folded out"), 1, "holds no stacks");
    assert_refused(&place.run("data --flamegraph run.json"), 2, "something other than an SVG image");
    assert_refused(&place.run("data --folded data --force"), 2, "what is being read");
    assert_refused(&place.run("data --folded out --save ./out"), 2, "two outputs");
}

#[test]
fn sigkill_leaves_nothing_loaded() {
    let place = Place::new();
    if !place.can_trace() {
        return;
    }
    let running = place.start("data --trace");
    let files = names_in(format!("/proc/{}/fdinfo", running.pid()).as_ref()).into_iter();
    let text = String::from_iter(
        files.filter_map(|fd| std::fs::read_to_string(format!("/proc/{}/fdinfo/{fd}", running.pid())).ok()),
    );
    let own =
        BTreeSet::<u32>::from_iter(text.lines().filter_map(|line| line.strip_prefix("prog_id:")?.trim().parse().ok()));
    let loaded = || aya::programs::loaded_programs().flatten().filter(|program| own.contains(&program.id())).count();
    assert_eq!(loaded(), 5);
    running.signal(Signal::KILL);
    eventually("the programs are gone", || loaded() == 0);
}
