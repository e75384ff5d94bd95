//! The self-test can pass, fail and abstain.

use super::*;
use crate::model::{Kind, KnownLoad, Point, Verdict};

fn verdict(load: KnownLoad, cost: Cost, noise: f64) -> Verdict {
    let point = Point { name: load.name(), known: Some(load), io_cpus: vec![0], ..Point::default() };
    let mut record = World { points: vec![(point, cost)], noise, ..World::with(cost) }.record(0);
    record.kind = Kind::Selftest;
    analyse(&record).selftest.unwrap().verdict
}

#[test]
fn verdicts() {
    let (burn, storm, none) = (KnownLoad::Burn { share: 0.2 }, KnownLoad::TimerStorm { per_s: 1 }, Cost::default());
    assert_eq!(verdict(burn, Cost { io_threads: 0.2, ..none }, 0.02), Verdict::Pass);
    assert_eq!(verdict(burn, Cost { io_threads: 0.25, ..none }, 0.02), Verdict::Fail);
    assert_eq!(verdict(burn, Cost { kworker: 0.2, ..none }, 0.02), Verdict::Fail);
    assert_eq!(verdict(burn, Cost { io_threads: 0.2, slowdown: 0.15, ..none }, 0.02), Verdict::Fail);
    assert_eq!(verdict(burn, Cost { io_threads: 0.2, ..none }, 0.45), Verdict::TooNoisy);
    assert_eq!(verdict(KnownLoad::Neighbour { share: 0.2 }, Cost { kworker: 0.2, ..none }, 0.02), Verdict::Pass);
    assert_eq!(verdict(storm, Cost { interrupts: 0.1, io_threads: 0.02, ..none }, 0.02), Verdict::Pass);
    assert_eq!(verdict(storm, Cost { interrupts: 0.01, io_threads: 0.1, ..none }, 0.02), Verdict::Fail);
}
