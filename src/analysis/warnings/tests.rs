//! Each warning shows when its cause is there, and only then.

use crate::analysis::tests::*;
use crate::measure::sim::stream;
use crate::model::experiment::{DiskCounts, Experiment, Role};
use crate::model::load::{EngineFacts, Fallback, Load};
use crate::model::shape::RateLimit;
use crate::model::warning::WarningCode::{self, *};
use crate::model::workload::{EngineKind, Workload};

fn sound() -> World {
    World { irq_accounting: true, noise: 0.005, ..World::with(mixed()) }
}

fn with_workload(workload: Workload) -> World {
    World { points: vec![(stream(workload), mixed())], ..sound() }
}

#[track_caller]
fn expect(world: World, change: impl FnOnce(&mut Experiment), codes: &[WarningCode]) {
    let mut record = world.record(0);
    change(&mut record);
    assert_eq!(analyse(&record).warnings.iter().map(|warning| warning.code()).collect::<Vec<_>>(), codes);
}

#[test]
fn a_sound_run_has_none() {
    expect(sound(), |_| {}, &[]);
    expect(with_workload(Workload { rate: Some(RateLimit::RequestsPerS(20_000)), ..Workload::default() }), |_| {}, &[]);
}

#[test]
fn doubts_about_the_machine() {
    expect(World { irq_accounting: false, ..sound() }, |_| {}, &[IrqTimeNotAccounted]);
    expect(World { foreign: vec![0.3, 0.3], ..sound() }, |_| {}, &[ForeignCpu, MachineBusy]);
    expect(World { foreign: vec![0.0, 1.0], ..sound() }, |_| {}, &[ForeignCpu, MachineBusy]);
    expect(World { blind: true, ..sound() }, |_| {}, &[ReadsUnverified, AccountingMissing]);
    expect(
        World { foreign: vec![0.7, 0.7], ..sound() },
        |record| record.windows[3].throttled = 1,
        &[CpuThrottled, ForeignCpu],
    );
    expect(sound(), |record| record.hogs.as_mut().unwrap().cannot_yield = Some("x".into()), &[HogsCannotYield]);
    expect(
        sound(),
        |record| record.hogs.as_mut().unwrap().calibration[1].gap_threshold_ns = 9000,
        &[CoarseGapThreshold],
    );
}

#[test]
fn a_proc_stat_that_is_stuck_or_runs_fast_gives_unknown() {
    for stat_pace in [0.0, 5.0] {
        let world = World { stat_pace, ..sound() };
        expect(world.clone(), |_| {}, &[AccountingMissing]);
        let point = analyse(&world.record(0)).points.remove(0);
        let toll = point.toll.unwrap();
        assert_eq!((toll.accounted, toll.shown, toll.parts.hypervisor, point.systat), (None, None, None, None));
    }
}

#[test]
fn doubts_about_the_run() {
    expect(World { stop_at_s: Some(5.0), ..sound() }, |_| {}, &[Incomplete]);
    expect(World { runtime_s: 2, ..sound() }, |_| {}, &[ShortWindows]);
    expect(sound(), |record| record.precision = Some(1e-6), &[PrecisionNotReached]);
}

#[test]
fn a_trace_of_a_disk_on_hyper_v_says_what_it_missed() {
    let on_hyper_v = |record: &mut Experiment| {
        let Load::Stream(requests) = &mut record.points[0].load else { panic!("it is a stream") };
        requests.target.device.drivers = vec!["sd".into(), "hv_storvsc".into()];
    };
    expect(sound(), on_hyper_v, &[]);
    expect(World { trace: true, ..sound() }, |_| {}, &[]);
    expect(World { trace: true, ..sound() }, on_hyper_v, &[TraceIncomplete]);
}

#[test]
fn a_disturbed_round_is_set_aside_and_counted() {
    for world in [World { suspend_at_s: Some(2.0), ..sound() }, World { cpus: 3, offline: Some((2, 2.0)), ..sound() }] {
        expect(world.clone(), |_| {}, &[RoundsSetAside]);
        let point = analyse(&world.record(0)).points.remove(0);
        assert_eq!((point.rounds, point.rounds_set_aside), (20, 1));
    }
}

#[test]
fn doubts_about_the_load() {
    expect(World { from_device: 0.9, ..sound() }, |_| {}, &[ReadsNotFromDevice]);
    expect(sound(), |record| record.points[0].load.requests_mut().target.in_memory = true, &[ReadsNotFromDevice]);
    expect(
        with_workload(Workload { rate: Some(RateLimit::RequestsPerS(30_000)), ..Workload::default() }),
        |_| {},
        &[RateNotReached],
    );
    expect(sound(), |record| record.points[0].load.requests_mut().workload.iodepth = 8, &[DepthNotReached]);
    let fallback = Some(Fallback { wanted: EngineKind::IoUring, reason: "x".into() });
    let fallen = EngineFacts { fallback, ..EngineFacts::default() };
    expect(sound(), |record| record.points[0].load.requests_mut().engine = Some(fallen), &[FallbackEngine]);
    expect(sound(), |record| record.cpus = vec![0], &[InterruptsOnUnmeasuredCpu]);
    let on_worker = World::with(Cost { interrupts_on_worker: 0.6, ..mixed() });
    expect(on_worker.clone(), |_| {}, &[IrqTimeNotAccounted]);
    expect(
        on_worker,
        |record| record.points[0].io_cpus = vec![0, 1],
        &[InterruptsInsideIoThreads, IrqTimeNotAccounted],
    );
}

#[test]
fn doubts_about_the_hogs() {
    let alone = |change: fn(&mut crate::model::experiment::Window)| {
        move |record: &mut Experiment| record.windows.iter_mut().filter(|w| w.role == Role::Alone).for_each(change)
    };
    expect(sound(), alone(|window| window.cpus[0].times.as_mut().unwrap().steal_ns = 0), &[StealOnlyUnderLoad]);
    expect(World { speed_beside_hogs: 0.7, ..sound() }, |_| {}, &[HogsChangedIo]);
    expect(World { speed_beside_hogs: 0.3, ..sound() }, |_| {}, &[HogsDelayWakeups, HogsChangedIo]);
}

#[test]
fn a_stack_that_ends_in_no_disk_proves_nothing() {
    expect(sound(), |record| record.points[0].load.requests_mut().target.device.disks.clear(), &[ReadsUnverified]);
}

#[test]
fn writes_that_shrink_on_their_way_to_the_disk() {
    for (written_bytes, codes) in [(1100, &[][..]), (30, &[WritesNotToDevice])] {
        let write = |window: &mut crate::model::experiment::Window| {
            let disks = DiskCounts { written_bytes, read_bytes: window.audit.read_bytes, ..DiskCounts::default() };
            (window.audit.written_bytes, window.audit.disks) = (1000, Some(disks));
        };
        expect(sound(), |record| record.windows.iter_mut().for_each(write), codes);
    }
}

#[test]
fn rounds_in_which_the_workers_had_lost_their_cpus_are_set_aside() {
    let mut record = World { cpus: 3, offline: Some((2, 7.0)), ..sound() }.record(0);
    record.points[0].io_cpus = vec![2];
    let point = analyse(&record).points.remove(0);
    let whole = record.windows.iter().filter(|window| window.role == Role::Loaded && window.cpus.len() == 3).count();
    assert!((whole - 1..=whole).contains(&point.rounds) && point.rounds + point.rounds_set_aside == 21, "{whole}");
}
