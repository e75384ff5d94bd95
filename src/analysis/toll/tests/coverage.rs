//! Over many trials, estimates centre on the truth and their intervals cover it as often as they claim to.

use crate::analysis::has_enough;
use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::figures::Basis;
use crate::model::workload::{Rw, Workload};

fn check(world: World, trials: u64) {
    let cost = world.points[0].1;
    let tolls: Vec<Toll> = (0..trials).map(|seed| toll(&world, seed)).collect();
    let per_io = |toll: &Toll| if toll.basis == Basis::Total { cost.total() } else { cost.taken() } * 1e6 / cost.iops;
    type Line<'a> = (&'a str, &'a dyn Fn(&Toll) -> (Option<Estimate>, f64));
    let lines: [Line<'_>; 4] = [
        ("total", &|toll| (toll.total, cost.total())),
        ("taken", &|toll| (toll.taken, cost.taken())),
        ("slowdown", &|toll| (toll.slowdown, cost.slowdown)),
        ("us_per_io", &|toll| (toll.us_per_io, per_io(toll))),
    ];
    // The cost of an I/O is from `total` just when the slowdown is resolved. Where that is a matter of luck, as with no
    // slowdown or in much noise, the choice adds its own misses, however long the run.
    let is_basis_sure = cost.slowdown > 0.0 && world.noise <= 0.02;
    for (name, line) in lines.into_iter().filter(|&(name, _)| name != "us_per_io" || is_basis_sure) {
        let found: Vec<_> = tolls.iter().map(line).map(|(found, truth)| (found.unwrap(), truth)).collect();
        let covered = found.iter().filter(|(found, truth)| (found.low..=found.high).contains(truth)).count();
        let percent = 100.0 * covered as f64 / trials as f64;
        assert!((92.0..=98.0).contains(&percent), "{name} is covered in {percent}% at noise {}", world.noise);
        let bias = found.iter().map(|(found, truth)| found.value - truth).sum::<f64>();
        let margin = found.iter().map(|(found, _)| found.margin()).sum::<f64>();
        assert!(bias.abs() < 0.15 * margin, "{name} is off by {} margins", bias / margin);
    }
}

#[test]
fn a_steady_machine() {
    check(World::with(mixed()), 1000);
}

#[test]
fn no_cost_at_all() {
    check(World::with(no_load()), 1000);
}

#[test]
fn drift() {
    check(World { drift: 0.03, ..World::with(mixed()) }, 1000);
}

#[test]
fn bursts() {
    check(World::with(Cost { bursts: 0.08, steal: 0.0, ..mixed() }), 1000);
}

#[test]
fn late_cost() {
    check(World { late_ms: 100, ..World::with(mixed()) }, 1000);
}

#[test]
fn a_cpu_going_offline() {
    check(World { cpus: 4, offline: Some((3, 6.1)), ..World::with(mixed()) }, 1000);
}

#[test]
fn a_busy_host_and_busy_neighbours() {
    check(World { host_steal: 0.1, foreign: vec![0.3, 0.4], ..World::with(mixed()) }, 1000);
}

#[test]
fn interrupt_accounting() {
    check(World { irq_accounting: true, ..World::with(mixed()) }, 1000);
}

#[test]
fn one_cpu() {
    check(World { cpus: 1, ..World::with(mixed()) }, 1000);
}

#[test]
fn five_hundred_and_twelve_cpus() {
    check(World { cpus: 512, runtime_s: 8, ..World::with(mixed()) }, 400);
}

#[test]
fn a_fifth_of_a_core_is_resolved_among_128() {
    let cost = Cost { io_threads: 0.1, interrupts: 0.07, slowdown: 0.03, iops: 5000.0, ..Cost::default() };
    for seed in 0..50 {
        let point = analyse(&World { cpus: 128, ..World::with(cost) }.record(seed)).points.remove(0);
        let toll = point.toll.unwrap();
        assert_eq!(point.involved_cpus, [0, 1]);
        assert!(toll.total.unwrap().low > 0.1 && toll.total.unwrap().high < 0.3, "{:?}", toll.total);
        assert!(toll.other_cpus_slowdown.unwrap().margin() > 2.0 * toll.total.unwrap().margin());
    }
}

fn quick(cost: Cost, noise: f64) -> World {
    World {
        is_quick: true,
        has_enough: |record| record.is_at_checkpoint() && has_enough(&analyse(record), record),
        noise,
        ..World::with(cost)
    }
}

fn no_load() -> Cost {
    Cost { iops: 10.0, ..Cost::default() }
}

fn light_load() -> Cost {
    Cost { io_threads: 0.03, interrupts: 0.02, iops: 2000.0, ..Cost::default() }
}

fn rounds(world: &World, seed: u64) -> usize {
    analyse(&world.record(seed)).points[0].rounds
}

// Stopping early does most harm where the noise lets some runs stop and not others. Each load has such a level.
#[test]
fn stopping_early_without_a_load() {
    for noise in [0.004, 0.007, 0.012] {
        check(quick(no_load(), noise), 1500);
    }
}

#[test]
fn stopping_early_with_a_light_load() {
    for noise in [0.004, 0.007, 0.012] {
        check(quick(light_load(), noise), 1500);
    }
}

#[test]
fn stopping_early_with_a_heavy_load() {
    for noise in [0.02, 0.04, 0.06] {
        check(quick(mixed(), noise), 1500);
    }
}

#[test]
fn a_quick_run_stops_once_its_cost_is_known_and_at_its_runtime_at_the_latest() {
    let length_s = |world: &World| {
        let last = world.record(0).windows.pop().unwrap();
        (last.start_ns + last.length_ns) as f64 / 1e9
    };
    for world in [quick(mixed(), 0.02), quick(no_load(), 0.005)] {
        assert_eq!(rounds(&world, 0), 6);
        assert!(length_s(&world) < 5.0);
    }
    let noisy = quick(light_load(), 0.3);
    assert!((14.0..=15.5).contains(&length_s(&noisy)), "{}", length_s(&noisy));
}

#[test]
fn writes_and_traced_runs_take_their_full_time() {
    let writes = vec![(stream(Workload { rw: Rw::RandWrite, ..Workload::default() }), mixed())];
    for world in [World { points: writes, ..quick(mixed(), 0.02) }, World { trace: true, ..quick(mixed(), 0.02) }] {
        assert_eq!(rounds(&world, 0), rounds(&World { is_quick: false, ..world.clone() }, 0));
    }
}
