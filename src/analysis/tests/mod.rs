//! What the tests of each subject share. They run the loop and the analysis together, on the simulated machine.

mod properties;

pub use super::analyse;
pub use super::compare::tests::side;
pub use super::sweep::tests::{advice, curves, latency};
pub use super::toll::tests::runs;
pub use super::versus::tests as versus;
pub use crate::measure::sim::{Cost, World};
pub use crate::model::figures::Estimate;
pub use crate::model::report::Toll;

/// A load with something in every line of the ledger.
pub fn mixed() -> Cost {
    Cost {
        io_threads: 0.1,
        kworker: 0.04,
        ksoftirqd: 0.02,
        interrupts: 0.12,
        steal: 0.2,
        slowdown: 0.05,
        iops: 20_000.0,
        ..Cost::default()
    }
}

pub fn toll(world: &World, seed: u64) -> Toll {
    analyse(&world.record(seed)).points.remove(0).toll.unwrap()
}

#[track_caller]
pub fn assert_near(found: Option<Estimate>, truth: f64, tolerance: f64) {
    let found = found.expect("an estimate");
    assert!((found.value - truth).abs() <= tolerance, "{found:?} should be {truth}");
}
