//! Sweeps over simulated devices whose cost and speed are known.

use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::experiment::{Experiment, Point};
use crate::model::kinds::Kind;
use crate::model::naming::distinctions;
use crate::model::shape::RateLimit;
use crate::model::study::{Axis, Knee, Merit, Sweep};
use crate::model::units::MIB;
use crate::model::workload::Workload;

/// A request takes `(µs, µs a MiB)` of time, and costs `(µs, µs a MiB)` of CPU.
pub fn device(workload: Workload, time: (f64, f64), cpu: (f64, f64)) -> (Point, Cost) {
    let mib = workload.bs as f64 / MIB as f64;
    let iops = 1e6 / (time.0 + time.1 * mib);
    (stream(workload), Cost { io_threads: iops * (cpu.0 + cpu.1 * mib) / 1e6, iops, ..Cost::default() })
}

pub fn sizes(target: &str, time: (f64, f64), cpu: (f64, f64)) -> Vec<(Point, Cost)> {
    let workload = |shift: u32| Workload { target: target.into(), bs: 1 << shift, ..Workload::default() };
    [12, 14, 16, 18, 20, 22].map(|shift| device(workload(shift), time, cpu)).into()
}

pub fn record(kind: Kind, mut points: Vec<(Point, Cost)>, noise: f64, seed: u64) -> Experiment {
    let names = distinctions(&points.iter().map(|(point, _)| point.load.workload().unwrap()).collect::<Vec<_>>());
    points.iter_mut().zip(names).for_each(|((point, _), name)| point.name = name);
    let world =
        World { runtime_s: 8 * points.len() as u64, points, noise, drift: 0.002, ..World::with(Cost::default()) };
    Experiment { kind, ..world.record(seed) }
}

fn sweep(points: Vec<(Point, Cost)>, noise: f64, seed: u64) -> Sweep {
    analyse(&record(Kind::Sweep, points, noise, seed)).sweep().unwrap().to_owned()
}

#[test]
fn the_model_recovers_both_terms_within_its_intervals() {
    let models = (0..300).map(|seed| sweep(sizes("a", (60.0, 1000.0), (40.0, 500.0)), 0.02, seed).models.remove(0));
    let mut covered = [0, 0];
    for model in models {
        assert_near(Some(model.us_per_io), 40.0, 4.0);
        assert_near(Some(model.us_per_mib), 500.0, 50.0);
        assert_eq!(model.fits, Some(true));
        covered[0] += u32::from((model.us_per_io.low..model.us_per_io.high).contains(&40.0));
        covered[1] += u32::from((model.us_per_mib.low..model.us_per_mib.high).contains(&500.0));
    }
    assert!(covered.iter().all(|&count| count >= 276), "{covered:?}");
}

#[test]
fn a_cost_that_is_not_linear_is_said_to_fit_badly() {
    let mut points = sizes("a", (60.0, 1000.0), (20.0, 250.0));
    points[2].1.io_threads *= 2.0;
    assert_eq!(sweep(points, 0.005, 0).models[0].fits, Some(false));
    assert_eq!(sweep(sizes("a", (60.0, 1000.0), (20.0, 250.0))[..2].into(), 0.005, 0).models[0].fits, None);
}

#[test]
fn the_knee_is_where_throughput_levels_off() {
    let knees = |time| sweep(sizes("a", time, (1.0, 1.0)), 0.0, 0).knees;
    assert_eq!(knees((60.0, 1000.0)), [Knee { point: 4, axis: Axis::Bs }]);
    assert_eq!(knees((6000.0, 1000.0)), []);
}

#[test]
fn the_cheapest_is_named_only_when_resolved_and_at_its_rate() {
    let jobs = |numjobs, us_each, rate_iops| {
        device(
            Workload { numjobs, rate: Some(RateLimit::RequestsPerS(rate_iops)), ..Workload::default() },
            (100.0, 0.0),
            (us_each, 0.0),
        )
    };
    assert_eq!(sweep(vec![jobs(1, 40.0, 10_000), jobs(2, 20.0, 10_000)], 0.02, 0).cheapest, Some(1));
    let too_slow = vec![jobs(1, 40.0, 10_000), jobs(2, 20.0, 20_000), jobs(3, 60.0, 10_000)];
    assert_eq!(sweep(too_slow, 0.02, 0).cheapest, Some(0));
    let equal = |seed| sweep(vec![jobs(1, 40.0, 10_000), jobs(2, 40.0, 10_000)], 0.02, seed).cheapest;
    let named = (0..400).filter_map(equal).count();
    assert!((8..=32).contains(&named), "{named} of 400");
}

#[test]
fn one_target_overtakes_another_where_their_lines_cross() {
    // Time is equal at 32 KiB, and CPU at 512 KiB.
    let points = [sizes("a", (100.0, 3000.0), (20.0, 400.0)), sizes("b", (162.5, 1000.0), (120.0, 200.0))].concat();
    let found = sweep(points, 0.002, 0).crossovers;
    let summary: Vec<_> =
        found.iter().map(|c| (c.merit, &*c.below, &*c.above, c.bs.low as u64, c.bs.high as u64)).collect();
    assert_eq!(
        summary,
        [(Merit::Throughput, "a", "b", 16 << 10, 64 << 10), (Merit::Cpu, "a", "b", 256 << 10, 1 << 20)]
    );
    assert_near(Some(found[0].bs), 32_768.0, 4000.0);
    let twins = ["a", "b"].map(|name| sizes(name, (100.0, 3000.0), (20.0, 400.0))).concat();
    assert_eq!(sweep(twins, 0.02, 0).crossovers, []);
}

#[test]
fn a_projection_scales_the_cost_and_says_when_it_reaches_far() {
    let cost = Cost { io_threads: 0.283, iops: 5600.0, ..Cost::default() };
    let world = World {
        points: vec![(stream(Workload { bs: 1000, ..Workload::default() }), cost)],
        noise: 0.0,
        ..World::with(cost)
    };
    let project = |bytes_per_s| {
        let record = Experiment { kind: Kind::Sweep, project_bytes_per_s: Some(bytes_per_s), ..world.record(0) };
        analyse(&record).sweep().unwrap().to_owned().projection.unwrap().points[0]
    };
    assert_near(Some(project(2_600_000).cores), 0.131, 0.0005);
    assert_eq!(
        [2_600_000, 2_900_000, 11_000_000, 11_300_000].map(|rate| project(rate).extrapolated),
        [true, false, false, true]
    );
}
