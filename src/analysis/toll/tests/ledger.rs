//! Each cost lands in its own line, whatever the kernel's clocks include.

use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::experiment::Role;
use crate::model::figures::Basis;
use crate::model::kinds::HogKind;
use crate::model::shape::RateLimit;
use crate::model::units::SECOND_NS;
use crate::model::workload::Workload;

fn still(cost: Cost) -> World {
    World { noise: 0.0, ..World::with(cost) }
}

#[test]
fn evans_count_of_1995() {
    // Whatever the cause, a count that takes 10.61 s rather than 7.61 s runs at 7.61/10.61 of its speed.
    let mut record = World { cpus: 1, ..still(Cost::default()) }.record(0);
    for window in record.windows.iter_mut().filter(|window| window.role != Role::Alone) {
        window.length_ns = if window.role == Role::Quiet { 7_610_000_000 } else { 10_610_000_000 };
        let hog = window.cpus[0].hog.as_mut().unwrap();
        (hog.count, hog.running_ns, hog.stalled_ns) = (450_000_000, window.length_ns, 0);
    }
    assert_near(analyse(&record).points[0].toll.as_ref().unwrap().total, 0.283, 0.0005);
}

#[test]
fn a_hog_with_half_of_its_cpu_does_not_double_the_toll() {
    let world = World { cpus: 1, foreign: vec![0.5], ..still(Cost { io_threads: 0.1, ..Cost::default() }) };
    assert_near(toll(&world, 0).total, 0.1, 1e-6);
}

#[test]
fn every_kind_of_accounting_gives_the_same_ledger() {
    for (irq_accounting, clocks_include_steal) in [(false, false), (true, false), (false, true), (true, true)] {
        let world = World { irq_accounting, clocks_include_steal, runtime_s: 200, host_steal: 0.03, ..still(mixed()) };
        let report = analyse(&world.record(1));
        let instrument = &report.instrument;
        assert_eq!(
            (instrument.irq_time_accounted, instrument.clocks_include_steal),
            (irq_accounting, clocks_include_steal)
        );
        let toll = report.points[0].toll.clone().unwrap();
        // Hidden steal is shared out by run time, since nothing says which thread it fell on.
        let tolerance = if clocks_include_steal { 0.006 } else { 1e-4 };
        assert_near(toll.parts.io_threads, 0.1, tolerance);
        assert_near(toll.parts.other_threads, 0.06, tolerance);
        assert_near(toll.parts.interrupts, 0.12, 0.006);
        assert_near(toll.parts.hypervisor, 0.2, 0.004);
        assert_near(toll.parts.unexplained, 0.0, 0.006);
        assert_near(toll.slowdown, 0.05, tolerance);
        assert_near(toll.guest, 0.33, 0.004);
        assert_near(toll.accounted, if irq_accounting { 0.28 } else { 0.16 }, 0.004);
        let names: Vec<_> = toll.largest_threads.iter().map(|thread| &*thread.name).collect();
        assert_eq!(names, ["kworker/kblockd", "ksoftirqd/1"]);
    }
}

#[test]
fn each_cpu_pays_for_what_ran_on_it() {
    let toll = toll(&World { foreign: vec![0.2, 0.3], ..still(mixed()) }, 2);
    let [worker, device] = &toll.per_cpu[..] else { panic!() };
    assert_near(worker.taken, 0.1 + 0.04 + 0.2, 1e-4);
    assert_near(worker.total, 0.1 + 0.04 + 0.2 + 0.05, 1e-4);
    assert_near(device.taken, 0.12 + 0.02, 1e-4);
    assert_near(device.interrupts, 0.12, 1e-4);
    assert_near(toll.us_per_io, 26.5, 1e-3);
}

#[test]
fn the_accounting_is_that_of_the_load_alone_niced_or_not_and_is_compared_without_steal() {
    for (niced, speed_beside_hogs) in [(false, 1.0), (true, 1.0), (false, 0.4)] {
        let world = World { niced, speed_beside_hogs, foreign: vec![0.1], runtime_s: 200, ..still(mixed()) };
        let toll = toll(&world, 0);
        assert_near(toll.shown, 0.16, 0.007);
        assert_near(toll.guest_over_shown, 0.33 / 0.16, 0.1);
    }
    let command = runs::command(crate::model::work::Program::Once { repeats: 1 }, 20.0, mixed());
    assert_near(toll(&World { niced: true, noise: 0.0, ..command }, 0).shown, 0.16, 0.01);
}

#[test]
fn the_sharper_line_leads_unless_the_slowdown_is_resolved() {
    let bases = |slowdown| {
        let world = World::with(Cost { io_threads: 0.15, slowdown, iops: 1000.0, ..Cost::default() });
        (0..100).filter(|&seed| toll(&world, seed).basis == Basis::Total).count()
    };
    assert!(bases(0.0) <= 10 && bases(0.1) == 100, "{} {}", bases(0.0), bases(0.1));
}

#[test]
fn a_resolved_part_is_a_floor_under_a_toll_that_is_lost_in_noise() {
    let toll =
        toll(&World { host_steal: 0.3, ..World::with(Cost { io_threads: 0.01, iops: 1.0, ..Cost::default() }) }, 0);
    assert!(!toll.headline().unwrap().is_positive() && (toll.at_least.unwrap() - 0.01).abs() < 1e-6, "{toll:?}");
}

#[test]
fn what_cannot_be_seen_is_unknown_and_unexplained() {
    let report = analyse(&World { blind: true, ..still(mixed()) }.record(0));
    let (point, toll) = (&report.points[0], report.points[0].toll.clone().unwrap());
    assert_eq!(
        (toll.accounted, toll.parts.hypervisor, toll.parts.other_threads, point.systat),
        (None, None, None, None)
    );
    assert_near(toll.total, mixed().total(), 1e-4);
    assert_near(toll.parts.unexplained, 0.26, 1e-4);
}

#[test]
fn a_starved_hog_gives_no_toll_unless_its_cpu_is_not_involved() {
    let starved = toll(&World { foreign: vec![0.0, 1.0], ..still(mixed()) }, 0);
    assert_eq!((starved.total, starved.taken, starved.us_per_io), (None, None, None));
    let bystander = toll(&World { cpus: 16, foreign: vec![0.0, 0.0, 1.0], ..still(mixed()) }, 0);
    assert_near(bystander.total, mixed().total(), 1e-4);
    assert_eq!(bystander.per_cpu[2].total, None);
}

#[test]
fn a_worker_that_takes_a_whole_cpu_costs_one() {
    assert_near(toll(&still(Cost { io_threads: 1.0, ..Cost::default() }), 0).total, 1.0, 1e-6);
}

#[test]
fn a_negative_estimate_stays_negative() {
    assert_near(toll(&still(Cost { slowdown: -0.05, ..Cost::default() }), 0).total, -0.05, 1e-4);
}

#[test]
fn a_small_cost_is_priced_from_the_time_taken() {
    let toll =
        toll(&World { noise: 0.03, ..World::with(Cost { io_threads: 0.012, iops: 1000.0, ..Cost::default() }) }, 1);
    assert_eq!((toll.basis, toll.total.unwrap().is_positive()), (Basis::Taken, false));
    assert_near(toll.us_per_io, toll.taken.unwrap().value * 1e3, 1e-6);
}

#[test]
fn an_interrupt_has_one_price_wherever_it_lands_or_none() {
    let price = |interrupts_on_worker, irq_accounting| {
        let cost = Cost { io_threads: 0.3, interrupts: 0.12, iops: 20_000.0, interrupts_on_worker, ..Cost::default() };
        let world = World { cpus: 1, irq_accounting, runtime_s: 100, ..still(cost) };
        let interrupts = analyse(&world.record(0)).points.remove(0).interrupts.unwrap();
        assert_near(interrupts.per_io, 1.0, 1e-9);
        interrupts.us_per_interrupt
    };
    assert_near(price(0.0, false), 6.0, 0.1);
    assert_near(price(0.5, false), 6.0, 0.1);
    assert_near(price(1.0, true), 6.0, 0.25);
    assert_eq!(price(1.0, false), None);
}

#[test]
fn the_pacing_timer_is_priced_apart() {
    let cost = Cost { io_threads: 0.1, pacing: 0.03, iops: 5000.0, ..Cost::default() };
    let paced = stream(Workload { rate: Some(RateLimit::RequestsPerS(5000)), ..Workload::default() });
    let toll = toll(&World { points: vec![(paced, cost)], ..still(cost) }, 0);
    assert_near(toll.pacing, 0.03, 1e-4);
    assert_near(toll.total, 0.1, 1e-4);
}

#[test]
fn without_hogs_there_is_throughput_but_no_toll() {
    let plain = stream(Workload { hog: HogKind::None, ..Workload::default() });
    let point = analyse(&World { points: vec![(plain, mixed())], ..still(mixed()) }.record(0)).points.remove(0);
    assert_eq!(
        (point.toll, point.io.iops.map(f64::round), point.io.latency_us.map(|l| l.p99)),
        (None, Some(20_000.0), Some(50.0))
    );
}

#[test]
fn a_run_keeps_to_its_runtime_and_its_record_is_bounded() {
    for (runtime_s, least_rounds) in [(1, 5), (15, 20), (86_400, 500)] {
        let record = World { runtime_s, ..still(mixed()) }.record(0);
        let last = record.windows.last().unwrap();
        let used = (last.start_ns + last.length_ns) as f64 / (runtime_s * SECOND_NS) as f64;
        assert!((0.9..=1.05).contains(&used) && record.windows.len() <= 1402, "{used} {}", record.windows.len());
        assert!(analyse(&record).points[0].rounds >= least_rounds);
    }
}

#[test]
fn precision_takes_ten_rounds_and_a_narrow_interval() {
    let points = |runtime_s| analyse(&World { runtime_s, ..World::with(mixed()) }.record(0)).points;
    let is_precise = crate::analysis::toll::precision::is_precise;
    assert_eq!(
        [is_precise(&points(5), 0.5), is_precise(&points(15), 0.5), is_precise(&points(15), 0.001)],
        [false, true, false]
    );
}
