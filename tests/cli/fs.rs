use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

fn column<'a>(report: &'a Value, pointer: &str) -> Vec<&'a Value> {
    report["points"].as_array().unwrap().iter().map(|point| point.pointer(pointer).unwrap()).collect()
}

#[test]
fn bonnie_has_its_six_phases_and_three_more_for_each_depth() {
    let place = Place::new();
    let report = place.json("fs bonnie . --size 1M --iodepth 2 --hog none");
    let phases = [
        "write_char",
        "write_block",
        "rewrite",
        "read_char",
        "read_block",
        "seek",
        "write_block",
        "read_block",
        "seek",
    ];
    assert_eq!(column(&report, "/phase"), phases);
    let whole_passes = |bytes: &&Value| bytes.as_u64().is_some_and(|bytes| bytes > 0 && bytes % (1 << 20) == 0);
    assert!(column(&report, "/io/bytes")[..5].iter().all(whole_passes));
    assert!(!place.is_on_a_disk() || column(&report, "/io/from_device_share")[3..5] == [1.0, 1.0]);
    assert!(report["fs"]["used_share"].as_f64().is_some_and(|share| (0.0..=1.0).contains(&share)));
    assert_eq!(place.names(), ["data"]);
}

#[test]
fn iozone_marks_the_cells_that_the_cache_served() {
    let place = Place::new();
    let page = |flags: &str| text(&place.run(&format!("fs iozone . --size 64k --bs 64k,1M --hog none {flags}")).stdout);
    assert_eq!(page("").matches('*').count(), 2);
    assert!(!place.is_on_a_disk() || !page("--direct").contains('*'));
}

#[test]
fn files_are_counted_and_gone_afterwards() {
    let place = Place::new();
    let report = place.json("fs files . --nrfiles 150 --hog none");
    let ops: Vec<u64> = column(&report, "/io/ops").iter().map(|ops| ops.as_u64().unwrap()).collect();
    assert_eq!([ops[0], ops[1] % 150, ops[2], ops[3], ops[4]], [150, 0, 150, 150, 300]);
    assert_eq!(place.names(), ["data"]);
    assert_refused(&place.run("fs files data"), 2, "is not a directory");
}

#[test]
fn an_interrupted_run_clears_its_area_and_a_killed_one_is_cleared_by_the_next() {
    let place = Place::new();
    let running = place.start("fs files . --nrfiles 300");
    running.signal(Signal::INT);
    assert_eq!((running.output().status.code(), place.names().len()), (Some(130), 1));

    let running = place.start("fs files . --nrfiles 300");
    let area = place.path(&place.names()[0]);
    eventually("files are made", || area.join("a0/f0").exists());
    running.signal(Signal::KILL);
    running.output();
    assert!(text(&place.run("fs commit . --hog none --runtime 100ms").stderr).starts_with("Removed"));
    assert_eq!(place.names(), ["data"]);
}

#[test]
fn a_limit_that_no_commit_can_meet_fails() {
    let report = json(&Place::new().run("fs commit . --hog none --runtime 1 --max-p99 1ns --json"), 3);
    assert_eq!(
        (&report["fs"]["verdict"], &report["points"][0]["io"]["syncs"]),
        (&"fail".into(), &report["points"][0]["io"]["ops"])
    );
}
