//! Doubts about a whole run.

use crate::analysis::estimates::divide;
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::evidence::Pair;
use crate::analysis::toll::ledger::starved_cpus;
use crate::analysis::toll::precision::is_precise;
use crate::model::units::{MILLISECOND_NS, show_cpus, show_micros};
use crate::model::{Disturbance, Ending, Instrument, PointReport, Program, Record, WarningCode as Code, Window};

pub struct Run<'a> {
    pub record: &'a Record,
    pub instrument: &'a Instrument,
    pub rounds: &'a [Rounds<'a>],
    pub points: &'a [PointReport],
}

type Check = fn(&Run<'_>) -> Option<String>;

pub const CHECKS: [(Code, Check); 12] = [
    (Code::Incomplete, incomplete),
    (Code::TargetStalled, stalled),
    (Code::CpuThrottled, throttled),
    (Code::HogsDelayWakeups, wakeups),
    (Code::MachineBusy, busy),
    (Code::PrecisionNotReached, imprecise),
    (Code::ShortWindows, short_windows),
    (Code::RoundsSetAside, set_aside),
    (Code::HogsCannotYield, cannot_yield),
    (Code::CoarseGapThreshold, coarse_threshold),
    (Code::AccountingMissing, accounting_missing),
    (Code::IrqTimeNotAccounted, irq_time),
];

fn incomplete(run: &Run<'_>) -> Option<String> {
    match &run.record.ending {
        Ending::Complete => None,
        Ending::Interrupted => Some("The run was interrupted. This is what it had measured by then.".to_owned()),
        Ending::Failed(_) => Some("The run ended with an error. This is what it had measured by then.".to_owned()),
    }
}

fn stalled(run: &Run<'_>) -> Option<String> {
    let count = run.record.windows.iter().filter(|window| window.disturbance == Some(Disturbance::Stalled)).count();
    (count > 0).then(|| {
        format!(
            "Times that the target stopped answering for seconds: {count}. The latencies include that, and the other \
             figures do not. Check the device and the kernel's log (dmesg)."
        )
    })
}

fn throttled(run: &Run<'_>) -> Option<String> {
    let periods: u64 = run.record.windows.iter().map(|window| window.throttled).sum();
    (periods > 0).then(|| {
        format!(
            "A CPU quota throttled iotoll in {periods} periods, which stops hogs and workers alike, so the figures \
             are not reliable. Lift the quota, or measure fewer --cpus than it allows."
        )
    })
}

fn busy(run: &Run<'_>) -> Option<String> {
    // Under a quota, the hogs' lost time is no sign of other work.
    run.record.hogs.as_ref().filter(|_| throttled(run).is_none())?;
    let pairs: Vec<Pair<'_>> = run.rounds.iter().flat_map(|rounds| &rounds.pairs).copied().collect();
    let mut starved: Vec<_> = run.rounds.iter().flat_map(|rounds| starved_cpus(&rounds.pairs)).collect();
    starved.sort_unstable();
    starved.dedup();
    if !starved.is_empty() {
        return Some(format!(
            "Other work starved the hogs on CPU {}, so the toll there is unknown. Wait for a quieter time, or \
             leave them out with --cpus.",
            show_cpus(&starved)
        ));
    }
    let quiet = pairs.iter().map(|pair| pair.quiet);
    let shares = quiet.flat_map(|window| window.cpus.iter().filter_map(|cpu| Some(window.share(cpu.hog?.running_ns))));
    let busy = 1.0 - crate::stats::mean(&shares.collect::<Vec<_>>())?;
    (busy > 0.1).then(|| {
        format!(
            "Other work used {:.0}% of the measured CPUs. That widens the intervals, and what the I/O took from it \
             is not counted. Try a quieter time, or other --cpus.",
            busy * 100.0
        )
    })
}

fn imprecise(run: &Run<'_>) -> Option<String> {
    let precision = run.record.precision.filter(|&precision| !is_precise(run.points, precision))?;
    Some(format!(
        "The run ended before ten rounds or more had narrowed the interval to ± {}%. Raise --runtime or --precision.",
        (precision * 1e6).round() / 1e4
    ))
}

fn short_windows(run: &Run<'_>) -> Option<String> {
    let settle_ms = run.record.timing.settle_ns / MILLISECOND_NS;
    (run.record.hogs.is_some() && settle_ms < 100).then(|| {
        format!(
            "So short a run leaves {settle_ms} ms between windows. Cost that arrives later falls in the wrong one, \
             and the toll reads low. Raise --runtime."
        )
    })
}

fn set_aside(run: &Run<'_>) -> Option<String> {
    let count: usize = run.rounds.iter().map(|rounds| rounds.set_aside).sum();
    let (unit, effect) = match run.record.program {
        Program::Once { .. } => {
            ("Slices", " A command's totals leave them out, and a phase that had one has no result.")
        }
        _ => ("Rounds", ""),
    };
    let cause =
        if stalled(run).is_some() { "the target stalled" } else { "iotoll was suspended or a CPU came or went" };
    (count > 0).then(|| format!("{unit} set aside because {cause}: {count}.{effect}"))
}

fn cannot_yield(run: &Run<'_>) -> Option<String> {
    let hogs = run.record.hogs.as_ref()?;
    let (reason, remedy) = (hogs.cannot_yield.as_ref()?, hogs.remedy.as_deref().unwrap_or("iotoll doctor"));
    Some(format!("The hogs may have slowed other people's work: {reason}. Try: {remedy}"))
}

fn wakeups(run: &Run<'_>) -> Option<String> {
    let check = run.instrument.wakeups.filter(|check| !check.ok)?;
    Some(format!(
        "The hogs kept woken threads waiting for {}. That slows commits and forks, in this load and in other work, \
         and changes their cost. Spare some CPUs with --cpus.",
        show_micros(check.delay_us)
    ))
}

fn coarse_threshold(run: &Run<'_>) -> Option<String> {
    // Cache hogs have a coarse one by design.
    run.record.hogs.as_ref().filter(|hogs| hogs.working_set_bytes.is_none())?;
    let micros = divide(run.instrument.gap_threshold_ns.filter(|&ns| ns > 2000)? as f64, 1e3)?;
    Some(format!(
        "This machine's clock is slow to read, so interrupts under {micros:.1} µs count as slowdown. The total is \
         unaffected. See `iotoll doctor`."
    ))
}

fn accounting_missing(run: &Run<'_>) -> Option<String> {
    let windows = Some(&run.record.windows).filter(|_| run.record.hogs.is_some())?;
    let often = |lacks: fn(&Window) -> bool| 4 * windows.iter().filter(|window| lacks(window)).count() > windows.len();
    let missing = [
        ("/proc/stat", often(|window| window.cpus.iter().any(|cpu| cpu.times.is_none()))),
        ("/proc/interrupts", often(|window| window.interrupts.is_none())),
        ("the kernel's threads", !run.record.machine.kernel_threads_visible),
    ];
    let missing: Vec<&str> = missing.into_iter().filter_map(|(name, missing)| missing.then_some(name)).collect();
    (!missing.is_empty()).then(|| {
        format!(
            "iotoll cannot see or trust {} here. The total holds, but some of its parts are unknown. Run it outside the \
             container, or as root.",
            missing.join(" or ")
        )
    })
}

fn irq_time(run: &Run<'_>) -> Option<String> {
    let message = "This kernel does not account hard interrupts, so top and Intr miss them. The hogs do not.";
    (!run.instrument.irq_time_accounted && run.record.hogs.is_some()).then(|| message.to_owned())
}
