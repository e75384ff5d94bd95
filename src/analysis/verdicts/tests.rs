//! The self-test can pass, fail and abstain.

use crate::analysis::tests::*;
use crate::model::experiment::{Experiment, Point};
use crate::model::figures::Verdict;
use crate::model::kinds::{Kind, KnownLoad};

fn record(load: KnownLoad, cost: Cost, change: impl FnOnce(&mut World)) -> Experiment {
    let point =
        Point { name: load.name(), load: crate::model::load::Load::Known(load), io_cpus: vec![0], ..Point::default() };
    let mut world = World { points: vec![(point, cost)], ..World::with(cost) };
    change(&mut world);
    Experiment { kind: Kind::Selftest, ..world.record(0) }
}

fn verdict_of(record: &Experiment) -> Verdict {
    analyse(record).selftest().unwrap().to_owned().verdict
}

fn verdict(load: KnownLoad, cost: Cost, noise: f64) -> Verdict {
    verdict_of(&record(load, cost, |world| world.noise = noise))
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

#[test]
fn expensive_timer_interrupts_excuse_their_own_cost_and_no_other() {
    let woken = Cost { io_threads: 0.2, interrupts: 0.05, ..Cost::default() };
    let costs =
        [woken, Cost { io_threads: 0.15, ..woken }, Cost { kworker: 0.05, ..woken }, Cost { slowdown: 0.15, ..woken }];
    let verdicts = costs.map(|cost| verdict(KnownLoad::Burn { share: 0.2 }, cost, 0.02));
    assert_eq!(verdicts, [Verdict::TooNoisy, Verdict::Fail, Verdict::Fail, Verdict::Fail]);
}

#[test]
fn it_abstains_under_a_quota_and_beside_other_work() {
    let (burn, short) = (KnownLoad::Burn { share: 0.2 }, Cost { io_threads: 0.05, ..Cost::default() });
    let mut throttled = record(burn, short, |_| {});
    assert_eq!(verdict_of(&throttled), Verdict::Fail);
    throttled.windows[0].throttled = 1;
    let busy = record(burn, short, |world| world.foreign = vec![0.5, 0.5]);
    assert_eq!([throttled, busy].each_ref().map(verdict_of), [Verdict::TooNoisy; 2]);
}

#[test]
fn hogs_that_delay_wakeups_fail_it_however_well_they_measure() {
    let mut record = record(KnownLoad::Burn { share: 0.2 }, Cost { io_threads: 0.2, ..Cost::default() }, |_| {});
    record.hogs.as_mut().unwrap().wakeups = Some(crate::model::hogs::Wakeups { count: 54, delay_ns: 57_000_000 });
    assert_eq!(verdict_of(&record), Verdict::Fail);
}
