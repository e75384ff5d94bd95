//! Each of the device's interrupt lines by the hooks, and an interrupt's entry and exit by the hogs.

use super::Level;
use crate::analysis::estimates::{divide, ratio};
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::Accounting;
use crate::analysis::rounds::evidence::{Evidence, Pair};
use crate::model::experiment::Window;
use crate::model::figures::Estimate;
use crate::model::target::InterruptLine;
use crate::model::trace::{LineCost, LineCounts};

/// With a smaller share of the device's interrupts on the hogs, the price would be that of other interrupts.
const ON_HOGS_SHARE: f64 = 0.25;

/// In cores: the ledger's interrupts, less what the hooks timed of them.
pub fn entry_exit(window: &Window, accounting: Accounting) -> Option<f64> {
    let trace = window.trace.as_ref()?;
    // The irq columns hold every interrupt, and a hog's clock only those that hit it.
    let timed_ns = if accounting.irq_time { trace.interrupts_ns } else { trace.on_hogs_ns };
    let in_ledger = window.cpus.iter().map(|cpu| accounting.interrupts(window, cpu)).sum::<f64>();
    Some(in_ledger - trace.share(timed_ns))
}

/// The ratio of two rises. One run has no scatter, so it has that of the upper one alone.
fn quotient(evidence: &Evidence<Pair<'_>>, above: Level<'_>, below: Level<'_>) -> Option<Estimate> {
    if evidence.is_single() {
        let below = evidence.mean(|pair| pair.rise(below)).filter(Estimate::is_positive)?;
        return Some(evidence.mean(|pair| pair.rise(above))?.times(1.0 / below.value));
    }
    ratio(evidence.main.iter().filter_map(|(pair, ns)| Some((pair.rise(above)? * ns, pair.rise(below)? * ns))))
}

pub fn entry_exit_us(evidence: &Evidence<Pair<'_>>, entry_exit: Level<'_>) -> Option<Estimate> {
    let on_hogs = |window: &Window| window.trace.as_ref().map(|trace| trace.share(trace.on_hogs_count) * 1e3);
    let device = |window: &Window| {
        window.trace.as_ref().map(|trace| trace.share(trace.lines.values().map(|line| line.count).sum()) * 1e3)
    };
    quotient(evidence, &on_hogs, &device).filter(|share| share.value >= ON_HOGS_SHARE)?;
    // Timers and wake-ups from another CPU have no handler that the hooks see, but they cost an entry and an exit too.
    let all = |window: &Window| {
        window
            .interrupts
            .as_ref()
            .and_then(|counts| divide(counts.all.values().sum::<u64>() as f64 * 1e3, counts.length_ns as f64))
    };
    let priced = |window: &Window| Some(on_hogs(window)? + all(window)? - device(window)?);
    quotient(evidence, entry_exit, &priced).filter(Estimate::is_positive)
}

/// Those that the load used, the busiest first.
pub fn lines(rounds: &Rounds<'_>, evidence: &Evidence<Pair<'_>>) -> Vec<LineCost> {
    let cost = |line: &InterruptLine| {
        let counts = |window: &Window| Some(window.trace.as_ref()?.lines.get(&line.label).copied().unwrap_or_default());
        let level = |part: fn(LineCounts) -> u64, scale: f64| {
            move |window: &Window| Some(window.trace.as_ref()?.share(part(counts(window)?)) * scale)
        };
        let per_us = level(|counts| counts.count, 1e3);
        let by_round = Vec::from_iter(evidence.main.iter().filter_map(|(pair, _)| Some(counts(pair.loaded)?.count)));
        // A line that was used in one round or two shows no scatter.
        let has_scatter = evidence.is_single() || by_round.iter().filter(|&&count| count > 0).count() > 2;
        let each = |part| quotient(evidence, &level(part, 1.0), &per_us).filter(|_| has_scatter);
        LineCost {
            label: line.label.clone(),
            name: line.name.clone(),
            count: by_round.iter().sum(),
            per_s: evidence.mean(|pair| pair.rise(level(|counts| counts.count, 1e9))),
            handler_us: each(|counts| counts.handler_ns),
            softirq_us: each(|counts| counts.softirq_ns),
        }
    };
    let device = rounds.point.load.target().into_iter().flat_map(|target| &target.device.interrupts);
    let mut lines = Vec::from_iter(device.map(cost).filter(|line| line.count > 0));
    lines.sort_by_key(|line| std::cmp::Reverse(line.count));
    lines
}
