//! Over many trials, estimates centre on the truth and their intervals cover it as often as they claim to.

use crate::analysis::tests::*;
use crate::model::figures::Basis;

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
    // Where there is no cost, the basis is `taken` exactly when that is wrongly resolved, which adds its misses.
    for (name, line) in lines.into_iter().filter(|&(name, _)| name != "us_per_io" || cost.total() > 0.0) {
        let found: Vec<_> = tolls.iter().map(line).map(|(found, truth)| (found.unwrap(), truth)).collect();
        let covered = found.iter().filter(|(found, truth)| (found.low..=found.high).contains(truth)).count();
        let percent = 100.0 * covered as f64 / trials as f64;
        assert!((92.0..=98.0).contains(&percent), "{name} is covered in {percent}% of trials");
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
    check(World::with(Cost { iops: 10.0, ..Cost::default() }), 1000);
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
