//! Sweeps of alternatives, which end in a retest.

use crate::analysis::rivals;
use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::choice::Advice;
use crate::model::experiment::{Experiment, Point};
use crate::model::kinds::Kind;
use crate::model::workload::Workload;

/// Each set-up with the cores that it takes, and its IOPS.
pub fn record(setups: &[(&str, f64, f64)], noise: f64, seed: u64) -> Experiment {
    let point = |&(name, io_threads, iops): &(&str, f64, f64)| {
        let point = stream(Workload { setup: Some(name.to_owned()), ..Workload::default() });
        (Point { name: name.to_owned(), ..point }, Cost { io_threads, iops, ..Cost::default() })
    };
    let points = setups.iter().map(point).collect();
    World {
        points,
        noise,
        runtime_s: 60,
        kind: Some(Kind::Sweep),
        choose_rivals: rivals,
        ..World::with(Cost::default())
    }
    .record(seed)
}

fn advice(record: &Experiment) -> Advice {
    analyse(record).sweep().unwrap().to_owned().advice.unwrap()
}

#[test]
fn a_true_saving_is_confirmed_in_rounds_of_its_own_within_the_runtime() {
    let record = record(&[("old", 0.4, 1000.0), ("worse", 0.5, 1000.0), ("new", 0.375, 1250.0)], 0.02, 0);
    let found = advice(&record);
    assert_eq!(
        (found.point, found.against, found.led, found.held, found.p99_us),
        (2, 0, true, true, Some([1000.0, 800.0]))
    );
    assert_near(found.saving_share, 0.25, 0.02);
    assert_near(found.throughput_change_share, 0.25, 0.001);
    let fresh = Vec::from_iter(record.windows.iter().filter(|window| record.is_in_retest(window)));
    assert!(fresh.len() == 4 * found.rounds && found.rounds > 10 && fresh.iter().all(|window| window.point != 1));
    let points = analyse(&record).points;
    assert_eq!([points[0].rounds, points[2].rounds], [points[1].rounds; 2]);
    assert!((58..=62).contains(&(fresh.last().unwrap().start_ns / 1_000_000_000)));
}

#[test]
fn the_luck_of_the_cheapest_among_equals_does_not_hold() {
    let equals = ["a", "b", "c", "d", "e", "f"].map(|name| (name, 0.3, 1000.0));
    let all = Vec::from_iter((0..100).map(|seed| advice(&record(&equals, 0.1, seed))));
    let (led, held) = (all.iter().filter(|found| found.led).count(), all.iter().filter(|found| found.held).count());
    assert!(led >= 75 && held <= 6, "{led} {held}");
}

#[test]
fn points_that_do_other_work_get_no_advice() {
    let points = curves::sizes("a", (60.0, 1000.0), (40.0, 500.0));
    let record =
        World { points, kind: Some(Kind::Sweep), choose_rivals: rivals, ..World::with(Cost::default()) }.record(0);
    assert_eq!((&record.retest, analyse(&record).sweep().unwrap().to_owned().advice), (&None, None));
}
