//! Commands that end by themselves, and victims.

use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::experiment::{Experiment, Point, Role};
use crate::model::load::Load;
use crate::model::report::PointReport;
use crate::model::target::{TargetFacts, TargetKind};
use crate::model::warning::WarningCode;
use crate::model::work::Program;
use crate::model::workload::Workload;

pub fn command(program: Program, lasts_s: f64, cost: Cost) -> World {
    let disks =
        TargetFacts { kind: TargetKind::AllDisks, ..stream(Workload::default()).load.target().cloned().unwrap() };
    let point = Point { name: "backup".into(), load: Load::Command { disks }, io_cpus: vec![0, 1], ..Point::default() };
    World { program, lasts_s: Some(lasts_s), points: vec![(point, cost)], ..World::with(cost) }
}

fn point(world: &World, seed: u64) -> PointReport {
    analyse(&world.record(seed)).points.remove(0)
}

/// The percentage of trials in which `taken` and `total` cover the truth, and their mean margins.
fn coverage(world: World) -> [(usize, f64); 2] {
    let (cost, tolls) = (world.points[0].1, (0..400).map(|seed| toll(&world, seed)).collect::<Vec<_>>());
    let judge = |line: fn(&Toll) -> Option<Estimate>, truth: f64| {
        let found = || tolls.iter().map(|toll| line(toll).unwrap());
        (
            found().filter(|e| (e.low..=e.high).contains(&truth)).count() / 4,
            found().map(|e| e.margin()).sum::<f64>() / 400.0,
        )
    };
    [judge(|toll| toll.taken, cost.taken()), judge(|toll| toll.total, cost.total())]
}

#[test]
fn intervals_hold_for_one_run_however_the_speed_drifts_or_wanders() {
    let once = |lasts_s| command(Program::Once { repeats: 1 }, lasts_s, mixed());
    let worlds = [once(0.1), once(3.0), World { drift: 0.005, ..once(10.0) }, World { wander: 0.01, ..once(30.0) }];
    for world in worlds {
        let [taken, total] = coverage(world.clone());
        assert!(
            taken.0 >= 92 && total.0 >= 92 && taken.1 < 0.03 && total.1 < 0.2,
            "{taken:?} {total:?} {:?}",
            world.lasts_s
        );
    }
}

#[test]
fn what_a_command_left_running_is_not_its_baseline() {
    let mut record = command(Program::Once { repeats: 1 }, 3.0, mixed()).record(0);
    let end = record.windows.iter().position(|window| window.load_ended).unwrap();
    record.windows[end].exit.as_mut().unwrap().left_running = 1;
    for window in record.windows[end..].iter_mut().filter(|window| window.role == Role::Quiet) {
        let hog = window.cpus[0].hog.as_mut().unwrap();
        hog.count /= 2;
        hog.running_ns /= 2;
        window.io_cpu_ns += hog.running_ns;
    }
    let report = analyse(&record);
    assert_near(report.points[0].toll.as_ref().unwrap().taken, mixed().taken(), 0.02);
    assert!(report.warnings.iter().any(|warning| warning.code() == WarningCode::LeftRunning));
}

#[test]
fn intervals_hold_for_repeats_and_for_a_paused_command() {
    for world in
        [command(Program::Once { repeats: 8 }, 0.3, mixed()), command(Program::Paused { repeats: 1 }, 6.0, mixed())]
    {
        let [taken, total] = coverage(world);
        // The allowance for each start and end makes `taken` cautious with short runs.
        assert!(taken.0 >= 92 && taken.1 < 0.01 && (92..=98).contains(&total.0), "{taken:?} {total:?}");
    }
}

#[test]
fn cpu_seconds_take_in_late_cost_and_writeback() {
    for (program, runs) in
        [(Program::Once { repeats: 1 }, 1), (Program::Once { repeats: 3 }, 3), (Program::Paused { repeats: 2 }, 2)]
    {
        let cost = Cost { writeback: 0.3, steal: 0.0, ..mixed() };
        let found = point(&World { noise: 0.0, ..command(program, 4.0, cost) }, 0).runs.unwrap();
        assert_eq!(found.count, runs);
        assert!((found.elapsed_s - 4.0).abs() < 1e-6, "{}", found.elapsed_s);
        assert_near(found.during_cpu_s, 4.0 * cost.total(), 1e-3);
        assert_near(found.aftermath.map(|after| after.cpu_s), 0.3, 0.01);
        assert_near(found.cpu_s, 4.0 * cost.total() + 0.3, 0.01);
    }
    let late = point(&World { noise: 0.0, late_ms: 100, ..command(Program::Once { repeats: 1 }, 1.0, mixed()) }, 0);
    assert_near(late.runs.unwrap().cpu_s, mixed().total(), 1e-3);
    assert_near(late.toll.unwrap().us_per_io, mixed().total() * 1e6 / 20_000.0, 0.1);
}

#[test]
fn a_paused_command_that_catches_up_is_measured_whole() {
    let cost = Cost { io_threads: 0.1, interrupts: 0.05, iops: 5000.0, ..Cost::default() };
    let found = point(&World { noise: 0.0, catches_up: true, ..command(Program::Paused { repeats: 1 }, 4.0, cost) }, 0);
    let (runs, requests) = (found.runs.unwrap(), (found.io.audit.read_bytes / 4096) as f64);
    assert!(requests > 1.9 * 4.0 * cost.iops && runs.ops == Some(requests), "{runs:?}");
    assert!((found.io.iops.unwrap() * runs.elapsed_s - requests).abs() < 1e-6);
    assert_near(runs.cpu_s, requests * 30e-6, 1e-3);
}

#[test]
fn a_paused_commands_late_cost_is_not_lost_in_its_pauses() {
    let world = World { noise: 0.0, late_ms: 100, ..command(Program::Paused { repeats: 1 }, 4.0, mixed()) };
    let runs = point(&world, 0).runs.unwrap();
    assert_near(runs.cpu_s, 4.0 * mixed().total(), 1e-3);
    assert_near(runs.hypervisor_cpu_s, 4.0 * mixed().steal, 0.02);
}

#[test]
fn every_figure_of_repeated_runs_is_for_one_run() {
    let mut record = World { noise: 0.0, ..command(Program::Once { repeats: 4 }, 2.0, mixed()) }.record(0);
    record.windows.iter_mut().flat_map(|window| &mut window.exit).for_each(|exit| exit.user_ns = 200_000_000);
    let runs = analyse(&record).points.remove(0).runs.unwrap();
    assert_eq!((runs.ops, runs.read_bytes), (Some(40_000.0), Some(40_000.0 * 4096.0)));
    assert_near(runs.missed_cpu_s, 2.0 * (mixed().total() - mixed().io_threads), 1e-3);
}

#[test]
fn a_command_that_hardly_does_io_has_no_cost_for_each() {
    let cost = Cost { io_threads: 0.96, iops: 10.0, ..Cost::default() };
    let toll = toll(&command(Program::Once { repeats: 1 }, 2.0, cost), 0);
    assert_eq!((toll.us_per_io, toll.us_per_mib), (None, None));
}

#[test]
fn a_command_of_a_millisecond_has_no_toll_and_says_why() {
    let report = analyse(&command(Program::Once { repeats: 1 }, 0.001, mixed()).record(0));
    assert_eq!(
        (report.points[0].toll.as_ref().unwrap().total, report.warnings[0].code()),
        (None, WarningCode::TooShort)
    );
}

#[test]
fn a_day_long_command_makes_a_small_record() {
    assert!(command(Program::Once { repeats: 1 }, 86_400.0, mixed()).record(0).windows.len() < 1000);
}

#[test]
fn a_victim_that_takes_evans_times() {
    let cost = Cost { io_threads: 1.0 - 7.61 / 10.61, iops: 100.0, ..Cost::default() };
    let found = point(&World { victim_s: Some(7.61), noise: 0.0, ..World::with(cost) }, 0);
    let victim = found.victim.unwrap();
    assert_near(victim.slower_share, 0.394, 0.0005);
    assert_near(victim.overhead_share, 0.283, 0.0005);
    assert_eq!((found.toll, found.rounds), (None, 5));
}

#[test]
fn a_commands_rates_are_unknown_where_the_kernel_counts_nothing() {
    let mut record = command(Program::Once { repeats: 1 }, 1.0, mixed()).record(0);
    let known = |record: &Experiment| {
        let io = analyse(record).points.remove(0).io;
        (io.iops.is_some(), io.bytes_per_s.is_some())
    };
    assert_eq!(known(&record), (true, true));
    let Load::Command { disks } = &mut record.points[0].load else { panic!() };
    disks.device.disks.clear();
    assert_eq!(known(&record), (false, true));
    record.windows.iter_mut().for_each(|window| window.audit.process_read_bytes = None);
    assert_eq!(known(&record), (false, false));
}
