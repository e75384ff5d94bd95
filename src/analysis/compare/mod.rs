//! A against B. Separate runs differ by more than the rounds inside one do, and the intervals allow for that.

mod findings;
mod gate;
mod pairing;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeSet;

use self::pairing::{Match, Side};
use super::estimates::divide;
use super::layers::changes::{resolved, us_per_io};
use super::report::analyse_any;
use super::toll::basis;
use crate::model::comparison::{Change, ComparedPoint, Comparison, Direction, FileWarning, Metric};
use crate::model::figures::{Basis, Estimate, Verdict};
use crate::model::record::Record;
use crate::model::report::{FORMAT, FORMAT_VERSION, PointReport, Toll};
use crate::model::units::MIB;
use crate::model::warning::Severity;
use crate::model::watch::summary::{Method, Rates};
use crate::stats;

/// The assumed spread weighs as much as this many runs, so a side's own scatter takes over as it gains files.
const ASSUMED_RUNS: usize = 10;

type Value<'a> = &'a dyn Fn(&PointReport) -> Option<Estimate>;

/// The mean of runs, given the standard deviation to assume between them at that mean.
fn over_runs(runs: &[Estimate], scatter: impl Fn(f64) -> f64) -> Option<Estimate> {
    let values: Vec<f64> = runs.iter().map(|run| run.value).collect();
    let (mean, freedom) = (stats::mean(&values)?, values.len() - 1);
    let t = stats::t_95(ASSUMED_RUNS + freedom);
    let within = stats::mean(&runs.iter().map(|run| (run.margin() / t).powi(2)).collect::<Vec<_>>())?;
    let (assumed, seen) = (within + scatter(mean).powi(2), stats::variance(&values).unwrap_or(0.0));
    let blend = (ASSUMED_RUNS as f64 * assumed + freedom as f64 * seen) / (ASSUMED_RUNS + freedom) as f64;
    // Runs that scatter more than was assumed are believed at once.
    Estimate::new(mean, t * (blend.max(seen) / values.len() as f64).sqrt())
}

/// The mean over a side's runs.
pub(super) fn pooled(runs: &[Estimate], spread: f64) -> Option<Estimate> {
    over_runs(runs, |mean| spread * mean)
}

fn change(points: &Match<'_>, (metric, unit): (Metric, &'static str), spread: f64, value: Value<'_>) -> Option<Change> {
    let runs = |points: &[&PointReport]| points.iter().map(|point| value(point)).collect::<Option<Vec<_>>>();
    let (runs_a, runs_b) = (runs(&points.a)?, runs(&points.b)?);
    let (a, b) = (pooled(&runs_a, spread)?, pooled(&runs_b, spread)?);
    // Of B less `scale` times A. Between neighbours, a drift of the machine cancels.
    let margin = |scale: f64| {
        let Some(turns) = points.turns else { return Some((scale * a.margin()).hypot(b.margin())) };
        let pairs = turns.iter().map(|&(a, b)| (runs_a[a].times(scale), runs_b[b]));
        let excess = pairs.map(|(a, b)| Estimate::new(b.value - a.value, a.margin().hypot(b.margin())));
        let scatter = spread * (scale * a.value).hypot(b.value);
        Some(over_runs(&excess.collect::<Option<Vec<_>>>()?, |_| scatter)?.margin())
    };
    let difference = Estimate::new(b.value - a.value, margin(1.0)?)?;
    let relative = (a.is_positive() && b.is_positive()).then(|| b.value / a.value).and_then(|ratio| {
        let factor = (margin(ratio)? / b.value).exp();
        Some(Estimate { value: ratio - 1.0, low: ratio / factor - 1.0, high: ratio * factor - 1.0 })
    });
    let shown = relative.unwrap_or(difference);
    let direction = match (shown.is_positive(), shown.high < 0.0, metric == Metric::BytesPerS) {
        (true, _, false) | (_, true, true) => Direction::Worse,
        (true, _, true) | (_, true, false) => Direction::Better,
        _ => Direction::Unresolved,
    };
    Some(Change { metric, unit, a, b, difference, relative_share: relative, direction })
}

/// `None` where the work is not in reads and writes, but in mappings or lookups.
fn us_per_asked_mib(cost: Rates) -> Option<Estimate> {
    let asked_per_s = cost.asked_read_bytes_per_s? + cost.asked_written_bytes_per_s?;
    let bytes_a_call = divide(asked_per_s, cost.calls_per_s?)?;
    (bytes_a_call >= 1.0 && asked_per_s >= 0.1 * (cost.read_bytes_per_s + cost.written_bytes_per_s)).then_some(())?;
    Some(cost.us_per_call?.times(MIB as f64 / bytes_a_call))
}

/// Counters give only bounds, whose changes say nothing of the cost.
fn watched_changes(points: &Match<'_>, spread: f64) -> Vec<Change> {
    type Part = (Metric, &'static str, fn(Rates) -> Option<Estimate>);
    let parts: [Part; 8] = [
        (Metric::UsPerAskedMib, "µs", us_per_asked_mib),
        (Metric::UsPerCall, "µs", |cost| cost.us_per_call),
        (Metric::UsPerIo, "µs", |cost| cost.us_per_io),
        (Metric::Cores, "cores", |cost| cost.cores),
        (Metric::Own, "cores", |cost| cost.own),
        (Metric::Interrupts, "cores", |cost| cost.interrupts),
        (Metric::Workers, "cores", |cost| cost.workers),
        (Metric::BytesPerS, "B/s", |cost| Estimate::new(cost.read_bytes_per_s + cost.written_bytes_per_s, 0.0)),
    ];
    let of_part = |(metric, unit, part): Part| {
        let is_known = |&(_, method): &(Rates, Method)| method == Method::Traced || metric == Metric::BytesPerS;
        change(points, (metric, unit), spread, &|point| part(point.watched.filter(is_known)?.0))
    };
    parts.into_iter().filter_map(of_part).collect()
}

fn changes(points: &Match<'_>, spread: f64) -> Vec<Change> {
    if points.a[0].watched.is_some() {
        return watched_changes(points, spread);
    }
    // A ledger line for each unit of work, so that sides of different speed compare. A command's unit is one run.
    let is_command = points.a[0].load.is_command();
    let per = |point: &PointReport, part: &dyn Fn(&Toll) -> Option<Estimate>, rate: Option<f64>| {
        Some(part(point.toll.as_ref()?)?.times(divide(1e6, rate?)?))
    };
    let per_unit = |point: &PointReport, part: &dyn Fn(&Toll) -> Option<Estimate>| {
        let runs_per_s = point.runs.as_ref().map(|runs| 1.0 / runs.elapsed_s);
        per(point, part, if is_command { runs_per_s } else { point.io.iops })
    };
    let exact = |value: Option<f64>| Estimate::new(value?, 0.0);
    let mut all = vec![
        change(points, (Metric::CpuS, "s a run"), spread, &|p| p.runs.as_ref().filter(|_| is_command)?.cpu_s),
        change(points, (Metric::UsPerIo, "µs"), spread, &|p| p.toll.as_ref()?.us_per_io),
        change(points, (Metric::UsPerMib, "µs"), spread, &|p| p.toll.as_ref()?.us_per_mib),
    ];
    type Part = (Metric, fn(&Toll) -> Option<Estimate>);
    let parts: [Part; 8] = [
        (Metric::Total, |toll| toll.total),
        (Metric::Taken, |toll| toll.taken),
        (Metric::IoThreads, |toll| toll.parts.io_threads),
        (Metric::Interrupts, |toll| toll.parts.interrupts),
        (Metric::OtherThreads, |toll| toll.parts.other_threads),
        (Metric::Hypervisor, |toll| toll.parts.hypervisor),
        (Metric::Unexplained, |toll| toll.parts.unexplained),
        (Metric::Slowdown, |toll| toll.slowdown),
    ];
    let unit = if is_command { "µs a run" } else { "µs an I/O" };
    all.extend(parts.map(|(name, part)| change(points, (name, unit), spread, &|point| per_unit(point, &part))));
    // A disk's speed varies more than its cost does, and its tail more still. A chosen rate hardly varies.
    let is_paced = points.a[0].load.requests_per_s().is_some();
    let speed_spread = if is_paced { 0.01 } else { 2.0 * spread };
    all.push(change(points, (Metric::BytesPerS, "B/s"), speed_spread, &|point| {
        point.io.throughput_bytes_per_s.or(exact(point.io.bytes_per_s))
    }));
    all.push(change(points, (Metric::LatencyP99Us, "µs"), 3.0 * spread, &|point| {
        exact(point.io.latency_us.map(|latency| latency.p99))
    }));
    all.into_iter().flatten().collect()
}

/// The error says why the sides are unlike work.
pub fn compare(
    a: &[(String, Record)],
    b: &[(String, Record)],
    run_spread: f64,
    fail_above: Option<f64>,
) -> Result<Comparison, String> {
    let analysed = |side: &[(String, Record)], basis| {
        Vec::from_iter(side.iter().map(|(name, record)| (name.clone(), analyse_any(record, basis))))
    };
    let own = [analysed(a, None), analysed(b, None)].concat();
    let basis = basis::common(own.iter().flat_map(|(_, report)| &report.points).flat_map(|point| &point.toll));
    compare_reports(&analysed(a, Some(basis)), &analysed(b, Some(basis)), basis, run_spread, fail_above)
}

fn compare_reports(
    a: &Side,
    b: &Side,
    basis: Basis,
    run_spread: f64,
    fail_above: Option<f64>,
) -> Result<Comparison, String> {
    let turns = pairing::turns(a, b);
    let (matches, unmatched) = pairing::match_points(a, b, turns.as_deref())?;
    let doubted = gate::doubts(a.iter().chain(b), &matches);
    let compared = matches.iter().map(|points| {
        let (name, io_unit) = (points.a[0].name.clone(), points.a[0].io.unit);
        let layer = |name| {
            Some(change(points, (Metric::UsPerIo, "µs"), run_spread, &|point| us_per_io(point, name))?.difference)
        };
        let layers = points.a.iter().chain(&points.b).all(|point| point.layers.is_some()).then(|| resolved(layer));
        let point = ComparedPoint { name, basis, io_unit, changes: changes(points, run_spread), layers, verdict: None };
        let is_doubted = |own: &&PointReport| doubted.iter().any(|&(point, _)| std::ptr::eq(point, *own));
        let cost = point.cost().filter(|_| !points.a.iter().chain(&points.b).any(is_doubted));
        ComparedPoint { verdict: fail_above.map(|limit| gate::judge(cost, limit)), ..point }
    });
    let points: Vec<ComparedPoint> = compared.collect();
    // A point without a partner has no verdict of its own.
    let unjudged = fail_above.filter(|_| !doubted.is_empty()).map(|_| Verdict::TooNoisy);
    let differences = pairing::differences(a, b, &matches);
    let grave = a.iter().chain(b).flat_map(|(name, report)| {
        let warnings = report.warnings.iter().filter(|warning| warning.concern.severity() >= Severity::Doubt);
        warnings.map(move |warning| FileWarning {
            concern: warning.concern.clone(),
            kind: report.kind,
            file: name.clone(),
        })
    });
    let names = |side: &Side| side.iter().map(|(name, _)| name.clone()).collect();
    Ok(Comparison {
        format: FORMAT,
        version: FORMAT_VERSION,
        kind: "compare",
        a: names(a),
        b: names(b),
        run_spread_share: run_spread,
        paired: turns.is_some(),
        fail_above_share: fail_above,
        verdict: points.iter().filter_map(|point| point.verdict).chain(unjudged).max(),
        doubts: doubted.into_iter().map(|(_, doubt)| doubt).collect(),
        hogs_differ: a.iter().chain(b).filter_map(|(_, report)| pairing::hogs(report)).collect::<BTreeSet<_>>().len()
            > 1,
        differences,
        findings: findings::changes(a, b),
        warnings: grave.collect(),
        points,
        unmatched,
    })
}
