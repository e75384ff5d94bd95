//! Commands against the first, turn by turn, so that a drift of the machine cancels.

mod ranking;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;

use super::estimates::{estimate, ratio};
use super::layers::changes::SURE_MARGINS;
use super::rounds::Rounds;
use super::rounds::accounting::Accounting;
use super::rounds::evidence::{EDGE_NS, ENOUGH_RUNS, Pair};
use super::toll::ledger;
use crate::model::choice::{PartChange, Ranking, Versus};
use crate::model::figures::{Estimate, Verdict};
use crate::model::report::{PointReport, Report};
use crate::model::trace::LayerCost;
use crate::model::warning::Severity;
use crate::stats;

/// The turns go on until a ratio's interval reaches no further than this share from it.
const PRECISION: f64 = 0.05;
/// With fewer, an interval is too often narrow by luck to stop on.
const FEWEST_TURNS_TO_STOP: usize = 8;

/// One run, with what it left for later. Times are in seconds.
#[derive(Default)]
struct Run {
    wall_s: f64,
    lines: BTreeMap<&'static str, f64>,
    /// Writeback that was left out as other people's, and may be its own.
    disputed_s: f64,
}

impl Run {
    fn cpu_s(&self) -> f64 {
        self.lines.values().sum()
    }
}

/// By turn. A run that was disturbed or cut short lacks a part of its cost.
fn runs(rounds: &Rounds<'_>, point: &PointReport, accounting: Accounting) -> BTreeMap<u32, Run> {
    let whole = rounds.executions.iter().filter(|run| run.set_aside == 0);
    let both = whole.filter_map(|run| {
        let during = Pair { quiet: run.quiet.as_ref()?, loaded: run.during.as_ref()? };
        Some([during, Pair { quiet: run.late_baseline()?, loaded: run.aftermath.as_ref()? }])
    });
    let (basis, mut all) =
        (point.toll.as_ref().map(|toll| toll.basis).unwrap_or_default(), BTreeMap::<u32, Run>::new());
    for row in ledger::rows(rounds, &Vec::from_iter(both.flatten()), &point.involved_cpus, accounting) {
        let seconds = row.pair.loaded.length_ns as f64 / 1e9;
        let run = all.entry(row.pair.loaded.round).or_insert(Run { wall_s: seconds, ..Run::default() });
        row.lines(basis).into_iter().for_each(|(name, cores)| *run.lines.entry(name).or_default() += cores * seconds);
        run.disputed_s += row.disputed * seconds;
    }
    all
}

/// How far the disputed writeback can shift one side against the other. More turns do not reduce it.
fn disputed_s(turns: &[(&Run, &Run)]) -> f64 {
    stats::mean(&Vec::from_iter(turns.iter().map(|(first, own)| first.disputed_s.max(own.disputed_s)))).unwrap_or(0.0)
}

/// The second side's CPU time beyond `factor` times the first's.
fn excess_s(turns: &[(&Run, &Run)], factor: f64) -> Option<Estimate> {
    let excess = estimate(turns.iter().map(|(first, own)| own.cpu_s() - factor * first.cpu_s()))?;
    Some(excess.widened(disputed_s(turns)))
}

fn cpu_times(turns: &[(&Run, &Run)]) -> Option<Estimate> {
    times(turns, Run::cpu_s, disputed_s(turns))
}

/// With an interval that is even on a log scale, as a ratio's error is.
fn times(turns: &[(&Run, &Run)], value: fn(&Run) -> f64, doubt_s: f64) -> Option<Estimate> {
    let first = estimate(turns.iter().map(|(first, _)| value(first))).filter(Estimate::is_positive)?;
    estimate(turns.iter().map(|(_, own)| value(own))).filter(Estimate::is_positive)?;
    let times = ratio(turns.iter().map(|(first, own)| (value(own), value(first))))?;
    // What iotoll spends to start a run and see its end is in both, and draws their ratio towards 1.
    let bias = (times.value - 1.0).abs() * (EDGE_NS / 1e9 / first.value).min(1.0);
    let doubt = times.value.max(1.0) * doubt_s / first.value;
    let factor = (times.margin().hypot(bias).hypot(doubt) / times.value).exp();
    Some(Estimate { value: times.value, low: times.value / factor, high: times.value * factor })
        .filter(|_| factor.is_finite())
}

/// Those that clearly differ, the largest difference first.
fn resolved(changes: impl Iterator<Item = (&'static str, Option<Estimate>)>) -> Vec<PartChange> {
    let known = changes.filter_map(|(name, more)| Some(PartChange { name, more_cpu_s: more? }));
    let mut clear =
        Vec::from_iter(known.filter(|part| part.more_cpu_s.value.abs() > SURE_MARGINS * part.more_cpu_s.margin()));
    clear.sort_by(|a, b| b.more_cpu_s.value.abs().total_cmp(&a.more_cpu_s.value.abs()));
    clear
}

fn layers(first: &PointReport, own: &PointReport) -> Option<Vec<PartChange>> {
    // Only the cost for each request has the writeback in it.
    let seconds = |point: &PointReport, layer: &LayerCost| {
        let runs = point.runs.as_ref()?;
        let with_writeback = layer.us_per_io.zip(runs.ops).map(|(us, ops)| us.times(ops / 1e6));
        with_writeback.or(layer.cores.map(|cores| cores.times(runs.elapsed_s)))
    };
    let changes = first.layers.as_ref()?.iter().zip(own.layers.as_ref()?).map(|(before, after)| {
        let both = seconds(first, before).zip(seconds(own, after));
        let more = both.and_then(|(a, b)| Estimate::new(b.value - a.value, a.margin().hypot(b.margin())));
        (after.name.into_str(), more)
    });
    Some(resolved(changes))
}

fn judge(cpu_ratio: Option<Estimate>, excess_s: Option<Estimate>, limit: f64) -> Verdict {
    match (cpu_ratio, excess_s) {
        (Some(ratio), _) if ratio.low > 1.0 + limit => Verdict::Fail,
        (Some(ratio), _) if ratio.high <= 1.0 + limit => Verdict::Pass,
        // One of the two is too cheap to measure.
        (None, Some(excess_s)) if excess_s.low > EDGE_NS / 1e9 => Verdict::Fail,
        (None, Some(excess_s)) if excess_s.high < -EDGE_NS / 1e9 => Verdict::Pass,
        _ => Verdict::TooNoisy,
    }
}

pub fn study(report: &Report, rounds: &[Rounds<'_>], accounting: Accounting) -> (Vec<Versus>, Option<Ranking>) {
    let all = Vec::from_iter(rounds.iter().zip(&report.points).map(|(rounds, point)| runs(rounds, point, accounting)));
    let is_doubted = |point| report.concerns(point).any(|concern| concern.severity() >= Severity::Disturbed);
    let against_first = |point: usize| {
        let mut turns = Vec::from_iter(all[0].iter().filter_map(|(turn, first)| Some((first, all[point].get(turn)?))));
        let (count, limit) = (turns.len(), rounds[0].record.fail_above_share);
        turns.retain(|_| count >= ENOUGH_RUNS);
        let more = |name: &str| estimate(turns.iter().map(|(first, own)| own.lines[name] - first.lines[name]));
        let names = turns.iter().take(1).flat_map(|(first, _)| first.lines.keys());
        let cpu_ratio = cpu_times(&turns);
        let verdict = limit.map(|limit| match is_doubted(0) || is_doubted(point) {
            true => Verdict::TooNoisy,
            false => judge(cpu_ratio, excess_s(&turns, 1.0 + limit), limit),
        });
        Versus {
            point,
            turns: count,
            cpu_ratio,
            more_cpu_s: excess_s(&turns, 1.0),
            wall_ratio: times(&turns, |run| run.wall_s, 0.0),
            lines: resolved(names.map(|&name| (name, more(name)))),
            layers: layers(&report.points[0], &report.points[point]),
            verdict,
            fail_above_share: limit,
        }
    };
    ((1..all.len()).map(against_first).collect(), ranking::rank(&all))
}

/// Whether there is a winner, or nothing that matters between the contenders.
pub fn is_decided(ranking: &Ranking) -> bool {
    ranking.cheapest.is_some() || ranking.ruled_out_share.is_some_and(|share| share <= PRECISION)
}

/// Whether more turns would add nothing that was asked for.
pub fn is_settled(rival: &Versus) -> bool {
    let is_precise = rival.cpu_ratio.is_some_and(|ratio| ratio.high <= ratio.value * (1.0 + PRECISION));
    rival.turns >= FEWEST_TURNS_TO_STOP && is_precise && rival.verdict != Some(Verdict::TooNoisy)
}
