//! Doubts about a whole run.

use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::evidence::Pair;
use crate::analysis::toll::ledger::starved_cpus;
use crate::analysis::toll::precision::is_precise;
use crate::model::blind_spots::BlindSpot;
use crate::model::experiment::{Disturbance, Ending, Experiment, Window};
use crate::model::report::{Instrument, PointReport};
use crate::model::trace::{Lost, Tracing};
use crate::model::units::MILLISECOND_NS;
use crate::model::warning::{Busy, Concern};
use crate::model::work::Program;

pub struct Run<'a> {
    pub record: &'a Experiment,
    pub instrument: &'a Instrument,
    pub rounds: &'a [Rounds<'a>],
    pub points: &'a [PointReport],
}

type Check = fn(&Run<'_>) -> Option<Concern>;

pub const CHECKS: [Check; 16] = [
    incomplete,
    stalled,
    throttled,
    wakeups,
    busy,
    approximated,
    untraced,
    lost,
    blind,
    imprecise,
    short_windows,
    set_aside,
    cannot_yield,
    coarse_threshold,
    accounting_missing,
    irq_time,
];

fn incomplete(run: &Run<'_>) -> Option<Concern> {
    let ending = &run.record.ending;
    (*ending != Ending::Complete).then_some(Concern::Incomplete { failed: *ending != Ending::Interrupted })
}

fn stalled(run: &Run<'_>) -> Option<Concern> {
    let times = run.record.windows.iter().filter(|window| window.disturbance == Some(Disturbance::Stalled)).count();
    (times > 0).then_some(Concern::TargetStalled { times })
}

fn throttled(run: &Run<'_>) -> Option<Concern> {
    let periods: u64 = run.record.windows.iter().map(|window| window.throttled).sum();
    (periods > 0).then_some(Concern::CpuThrottled { periods })
}

fn busy(run: &Run<'_>) -> Option<Concern> {
    // Under a quota, the hogs' lost time is no sign of other work.
    run.record.hogs.as_ref().filter(|_| throttled(run).is_none())?;
    let pairs: Vec<Pair<'_>> = run.rounds.iter().flat_map(|rounds| &rounds.pairs).copied().collect();
    let mut starved: Vec<_> = run.rounds.iter().flat_map(|rounds| starved_cpus(&rounds.pairs)).collect();
    starved.sort_unstable();
    starved.dedup();
    if !starved.is_empty() {
        return Some(Concern::MachineBusy(Busy::Starved(starved)));
    }
    let quiet = pairs.iter().map(|pair| pair.quiet);
    let shares = quiet.flat_map(|window| window.cpus.iter().filter_map(|cpu| Some(window.share(cpu.hog?.running_ns))));
    let busy = 1.0 - crate::stats::mean(&shares.collect::<Vec<_>>())?;
    (busy > 0.1).then_some(Concern::MachineBusy(Busy::Share(busy)))
}

fn approximated(run: &Run<'_>) -> Option<Concern> {
    let all = &run.record.job.as_ref()?.approximated;
    (!all.is_empty()).then(|| Concern::OptionsApproximated(all.clone()))
}

fn untraced(run: &Run<'_>) -> Option<Concern> {
    let Some(Tracing::Unavailable(why)) = &run.record.tracing else { return None };
    Some(Concern::TraceUnavailable(why.clone()))
}

fn lost(run: &Run<'_>) -> Option<Concern> {
    let traced = run.points.iter().flat_map(|point| &point.trace).map(|trace| trace.lost);
    let lost = traced.fold(Lost::default(), Lost::plus);
    (lost != Lost::default()).then_some(Concern::TraceLostData(lost))
}

fn blind(run: &Run<'_>) -> Option<Concern> {
    let mut traced = run.points.iter().filter(|point| point.trace.is_some()).filter_map(|point| point.load.target());
    let is_blind = traced.any(|target| target.device.is_on_vmbus());
    is_blind.then(|| Concern::TraceIncomplete([BlindSpot::HyperVInterrupts].into()))
}

fn imprecise(run: &Run<'_>) -> Option<Concern> {
    run.record
        .precision
        .filter(|&cores| !is_precise(run.points, cores))
        .map(|cores| Concern::PrecisionNotReached { cores })
}

fn short_windows(run: &Run<'_>) -> Option<Concern> {
    let settle_ms = run.record.timing.settle_ns / MILLISECOND_NS;
    (run.record.hogs.is_some() && settle_ms < 100).then_some(Concern::ShortWindows { settle_ms })
}

fn set_aside(run: &Run<'_>) -> Option<Concern> {
    let count: usize = run.rounds.iter().map(|rounds| rounds.set_aside).sum();
    let are_slices = matches!(run.record.program, Program::Once { .. });
    (count > 0).then(|| Concern::RoundsSetAside { count, are_slices, stalled: stalled(run).is_some() })
}

fn cannot_yield(run: &Run<'_>) -> Option<Concern> {
    let hogs = run.record.hogs.as_ref()?;
    Some(Concern::HogsCannotYield { reason: hogs.cannot_yield.clone()?, remedy: hogs.remedy.clone() })
}

fn wakeups(run: &Run<'_>) -> Option<Concern> {
    run.instrument.wakeups.filter(|check| !check.ok).map(|check| Concern::HogsDelayWakeups { delay_us: check.delay_us })
}

fn coarse_threshold(run: &Run<'_>) -> Option<Concern> {
    // Cache hogs have a coarse one by design.
    run.record.hogs.as_ref().filter(|hogs| hogs.working_set_bytes.is_none())?;
    run.instrument.gap_threshold_ns.filter(|&ns| ns > 2000).map(|ns| Concern::CoarseGapThreshold { ns })
}

fn accounting_missing(run: &Run<'_>) -> Option<Concern> {
    let windows = Some(&run.record.windows).filter(|_| run.record.hogs.is_some())?;
    let often = |lacks: fn(&Window) -> bool| 4 * windows.iter().filter(|window| lacks(window)).count() > windows.len();
    let stat = often(|window| window.cpus.iter().any(|cpu| cpu.times.is_none()));
    let interrupts = often(|window| window.interrupts.is_none());
    let kernel_threads = !run.record.machine.kernel_threads_visible;
    (stat || interrupts || kernel_threads).then_some(Concern::AccountingMissing { stat, interrupts, kernel_threads })
}

fn irq_time(run: &Run<'_>) -> Option<Concern> {
    (!run.instrument.irq_time_accounted && run.record.hogs.is_some()).then_some(Concern::IrqTimeNotAccounted)
}
