//! Other people's work is left out of the cost, and work done for the load is not.

use crate::analysis::tests::{runs::command, *};
use crate::measure::sim::Stranger;
use crate::model::report::Report;
use crate::model::warning::WarningCode;
use crate::model::work::Program;

const ALWAYS: std::ops::Range<f64> = 0.0..1e9;
/// A single run starts after about 1.1 s of baseline.
const MID_RUN: std::ops::Range<f64> = 1.6..3.4;

fn burner(during_s: std::ops::Range<f64>) -> Option<Stranger> {
    Some(Stranger { name: "stress", during_s, cores: 0.7, iops: 0.0, kept_share: 1.0 })
}

fn reader(during_s: std::ops::Range<f64>, iops: f64, kept_share: f64) -> Option<Stranger> {
    Some(Stranger { name: "dd", during_s, cores: 0.02, iops, kept_share })
}

fn once(cost: Cost) -> World {
    World { noise: 0.002, ..command(Program::Once { repeats: 1 }, 3.0, cost) }
}

fn warning(report: &Report, code: WarningCode) -> Option<String> {
    report
        .warnings
        .iter()
        .find(|warning| warning.code() == code)
        .map(|warning| crate::render::warnings::word(&warning.concern, Some(report.kind)))
}

fn named(toll: &Toll) -> Vec<&str> {
    toll.largest_threads.iter().map(|thread| &*thread.name).collect()
}

#[test]
fn a_burst_beside_a_command_is_left_out_and_named() {
    for io_threads in [0.0, 0.2] {
        let report =
            analyse(&World { stranger: burner(MID_RUN), ..once(Cost { io_threads, ..Cost::default() }) }.record(0));
        let toll = report.points[0].toll.as_ref().unwrap();
        assert_near(toll.taken, io_threads, 0.002);
        assert_near(toll.parts.other_threads, 0.0, 0.002);
        assert_near(toll.foreign, 0.42, 1e-3);
        let message = "Unrelated work used 42% of a CPU (stress 42%), which is left out of the cost.";
        assert_eq!((warning(&report, WarningCode::ForeignCpu), named(toll)), (Some(message.into()), Vec::new()));
    }
}

#[test]
fn a_server_is_counted_by_its_connection_by_repeats_or_with_a_warning() {
    let cost = Cost { io_threads: 0.05, server: 0.2, iops: 1000.0, ..Cost::default() };
    let worlds = [
        (World { connected: true, ..once(cost) }, false),
        (World { noise: 0.002, ..command(Program::Once { repeats: 3 }, 1.0, cost) }, false),
        (World { noise: 0.002, ..World::with(cost) }, false),
        (once(cost), true),
    ];
    for (world, is_doubted) in worlds {
        let report = analyse(&World { stranger: burner(MID_RUN), ..world }.record(0));
        let toll = report.points[0].toll.as_ref().unwrap();
        assert_near(toll.taken, 0.25, 0.002);
        assert_eq!(named(toll), ["postgres"]);
        let message = warning(&report, WarningCode::ForeignCpu).unwrap_or_default();
        assert_eq!(message.contains("(postgres 20%) are counted only because"), is_doubted, "{message}");
    }
}

#[test]
fn a_burst_that_spans_an_idle_command_is_not_its_server() {
    let start_s = once(Cost::default())
        .record(0)
        .windows
        .iter()
        .find(|w| w.role == crate::model::experiment::Role::Loaded)
        .unwrap()
        .start_ns as f64
        / 1e9;
    assert_near(
        toll(&World { stranger: burner(start_s..start_s + 3.0), ..once(Cost::default()) }, 0).taken,
        0.0,
        0.002,
    );
}

#[test]
fn a_neighbour_that_the_load_slows_does_not_lower_the_toll() {
    let stranger = Some(Stranger { kept_share: 0.5, ..burner(ALWAYS).unwrap() });
    assert_near(toll(&World { stranger, noise: 0.0, ..World::with(mixed()) }, 0).taken, mixed().taken(), 1e-4);
}

#[test]
fn other_peoples_reads_are_not_a_commands_requests() {
    let requests = |iops, stranger| {
        let report = analyse(&World { stranger, ..once(Cost { iops, ..Cost::default() }) }.record(0));
        let (point, message) = (&report.points[0], warning(&report, WarningCode::ForeignIo).unwrap());
        let interrupts = point.toll.as_ref().unwrap().parts.interrupts.unwrap();
        assert!(message.contains("on the same disk (dd ") && interrupts.low < 0.002, "{message} {interrupts:?}");
        point.runs.as_ref().unwrap().ops
    };
    assert_eq!(requests(0.0, reader(MID_RUN, 4000.0, 1.0)), Some(0.0));
    assert_eq!(requests(1000.0, reader(ALWAYS, 4000.0, 1.0)), Some(3000.0));
    assert_eq!(requests(100.0, reader(MID_RUN, 4000.0, 1.0)), None);
}

#[test]
fn a_disk_is_saturated_when_it_is_always_busy_or_the_load_displaces_other_work() {
    for (iops, kept_share, is_saturated) in [(9500.0, 1.0, true), (6000.0, 0.5, true), (6000.0, 1.0, false)] {
        let report = analyse(&World { stranger: reader(ALWAYS, iops, kept_share), ..World::with(mixed()) }.record(0));
        assert_eq!(report.points[0].foreign.disk_saturated, is_saturated);
        assert_eq!(warning(&report, WarningCode::ForeignIo).unwrap().contains("kept it busy"), is_saturated);
    }
}

#[test]
fn another_iotoll_is_noticed() {
    let stranger = Some(Stranger { name: "iotoll-hogs", ..burner(ALWAYS).unwrap() });
    let report = analyse(&World { stranger, ..World::with(mixed()) }.record(0));
    assert!(warning(&report, WarningCode::ForeignCpu).unwrap().starts_with("Another iotoll"));
}

#[test]
fn named_threads_stay_within_their_line_when_a_kworker_changes_its_name() {
    let mut record =
        World { noise: 0.0, ..World::with(Cost { kworker: 0.04, iops: 10.0, ..Cost::default() }) }.record(0);
    for window in &mut record.windows {
        let name =
            if window.role == crate::model::experiment::Role::Quiet { "kworker/events" } else { "kworker/kblockd" };
        let tasks = window.tasks.as_mut().unwrap();
        *tasks.largest_ns.entry(name.into()).or_default() += tasks.length_ns / 50;
    }
    let toll = analyse(&record).points.remove(0).toll.unwrap();
    assert_eq!(named(&toll), ["kworker/kblockd"]);
    assert_near(Some(toll.largest_threads[0].cost), 0.04, 1e-4);
}
