//! Command overhead and transfer speed, from reads of known time.

use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::experiment::Experiment;
use crate::model::kinds::{HogKind, Kind};
use crate::model::study::CommandLatency;
use crate::model::workload::Workload;

/// For each target, the µs that reads of 4096 bytes, 8192 bytes and so on take. Each round adds up to `scatter_us`.
pub fn record(targets: &[(&str, &[f64])], scatter_us: f64) -> Experiment {
    let reads =
        targets.iter().flat_map(|&(target, times)| times.iter().enumerate().map(move |(at, &us)| (target, at, us)));
    let points = reads.map(|(target, at, us)| {
        let workload = Workload { target: target.into(), bs: 4096 << at, hog: HogKind::None, ..Workload::default() };
        (stream(workload), Cost { iops: 1e6 / us, ..Cost::default() })
    });
    let points: Vec<_> = points.collect();
    let mut record = curves::record(Kind::Latency, points.clone(), 0.0, 0);
    let mut rng = fastrand::Rng::with_seed(0);
    for window in &mut record.windows {
        let us = 1e6 / points[window.point].1.iops + scatter_us * rng.f64();
        window.io.in_flight_ns = (us * 1e3 * window.io.ops as f64).round() as u64;
    }
    record
}

fn latency(times: &[f64], scatter_us: f64) -> CommandLatency {
    analyse(&record(&[("a", times)], scatter_us)).latency().unwrap().to_owned().remove(0)
}

#[test]
fn known_answers() {
    let found = latency(&[1223.0, 1689.0], 0.0);
    let classic = found.classic.unwrap();
    assert_eq!((classic.overhead_us.round(), (classic.bytes_per_s.unwrap() / 1e4).round()), (757.0, 879.0));
    assert_near(found.overhead_us, 757.0, 1e-6);
    assert_near(found.bytes_per_s, 8.79e6, 5e3);
    assert_eq!(found.notes, [""; 0]);

    let found = latency(&[13_943.0, 14_108.0], 0.0);
    assert_eq!(found.classic.unwrap().overhead_us.round(), 13_778.0);
    assert!(found.notes[0].ends_with("probably waiting for a rotation (drive cache off?)."));
}

#[test]
fn no_speed_unless_larger_reads_are_clearly_slower() {
    for (times, scatter_us) in [([100.0, 100.0], 0.0), ([100.0, 90.0], 0.0), ([100.0, 101.0], 10.0)] {
        let found = latency(&times, scatter_us);
        assert_eq!((found.bytes_per_s, found.classic.unwrap().bytes_per_s), (None, None));
        assert!(found.notes[0].contains("cannot be resolved"));
    }
}

#[test]
fn a_layer_costs_the_difference_in_overhead() {
    let found = analyse(&record(&[("disk", &[54.0, 58.0, 66.0]), ("loop", &[74.0, 78.0, 86.0])], 0.0))
        .latency()
        .unwrap()
        .to_owned();
    assert_eq!((&*found[1].target, found[0].over_first_us), ("loop", None));
    assert_near(found[1].over_first_us, 20.0, 1e-6);
    assert_near(found[1].bytes_per_s, 1.024e9, 1.0);
}
