//! What a sweep's points say together: the knee, the cheapest, crossovers and projections.

pub mod advice;
mod cost_model;
pub mod latency;
mod series;
#[cfg(test)]
pub mod tests;

use self::series::{Measured, Quotient, Series};
use super::rounds::Rounds;
use super::rounds::accounting::Accounting;
use super::toll::ledger;
use super::{io, layers};
use crate::model::experiment::Experiment;
use crate::model::figures::{Basis, Estimate};
use crate::model::report::PointReport;
use crate::model::study::{Axis, Crossover, Knee, Merit, Projected, Projection, Sweep};
use crate::model::units::MIB;
use crate::model::workload::Workload;

/// A gain below this is none worth having. Its interval must also rule out a large one.
const NO_GAIN: f64 = 0.1;
const LARGE_GAIN: f64 = 0.5;
/// Many sizes are compared, so at one margin two equal targets would often seem to cross.
const CROSSING_MARGINS: f64 = 1.5;

fn measured(rounds: &Rounds<'_>, point: &PointReport, basis: Basis, accounting: Accounting) -> Measured {
    let rows = ledger::rows(rounds, &rounds.pairs, &point.involved_cpus, accounting);
    let costs = rows.iter().map(|row| {
        let window = row.pair.loaded;
        (window.round, (row.cost(basis) * 1e6, window.per_s(window.io.bytes) / MIB as f64))
    });
    let rates = rounds.main().into_iter().map(|window| (window.round, (window.per_s(window.io.bytes), 1.0)));
    Measured { bytes_per_s: Quotient(rates.collect()), us_per_mib: Quotient(costs.collect()) }
}

pub fn study(
    record: &Experiment,
    rounds: &[Rounds<'_>],
    points: &[PointReport],
    accounting: Accounting,
    basis: Basis,
) -> Sweep {
    let all: Vec<Measured> =
        rounds.iter().zip(points).map(|(r, point)| measured(r, point, basis, accounting)).collect();
    let by_size = series::along(Axis::Bs, &record.points);
    let eligible: Vec<usize> = (0..all.len()).filter(|&point| io::rate_reached(&rounds[point])).collect();
    let contenders = contenders(&all, &eligible);
    let knees = [Axis::Bs, Axis::Iodepth, Axis::Numjobs].into_iter().flat_map(|axis| {
        let found = series::along(axis, &record.points).into_iter().filter_map(|series| knee(&series, &all));
        found.map(move |point| Knee { point, axis })
    });
    Sweep {
        basis,
        knees: knees.collect(),
        cheapest: contenders.first().copied().filter(|_| contenders.len() == 1),
        contenders,
        crossovers: crossovers(&by_size, &all),
        models: by_size.iter().filter_map(|series| cost_model::fit(series, &all)).collect(),
        projection: record.project_bytes_per_s.map(|bytes_per_s| project(bytes_per_s, &all)),
        layer_changes: layers::changes::of_sweep(points),
        advice: advice::of(record, points, basis, accounting),
    }
}

/// The first point that no later one beats by much. A paced series has none: its throughput was chosen.
fn knee(series: &Series, all: &[Measured]) -> Option<usize> {
    let points = series.shared.rate.is_none().then_some(&series.points)?;
    (0..points.len() - 1).find_map(|at| {
        let own = &all[points[at].1].bytes_per_s;
        let level = own.estimate()?.value;
        let gains_little = |&(_, later): &(u64, usize)| {
            all[later]
                .bytes_per_s
                .less(own)
                .is_some_and(|gain| gain.value < NO_GAIN * level && gain.high < LARGE_GAIN * level)
        };
        points[at + 1..].iter().all(gains_little).then_some(points[at].1)
    })
}

fn contenders(all: &[Measured], eligible: &[usize]) -> Vec<usize> {
    let costs = eligible.iter().filter_map(|&point| Some((point, all[point].us_per_mib.estimate()?.value)));
    let mut ranked: Vec<(usize, f64)> = costs.collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    let Some(&(lowest, _)) = ranked.first() else { return Vec::new() };
    let is_dearer =
        |point: usize| all[point].us_per_mib.less(&all[lowest].us_per_mib).is_some_and(|more| more.is_positive());
    ranked.into_iter().map(|(point, _)| point).filter(|&point| !is_dearer(point)).collect()
}

fn crossovers(by_size: &[Series], all: &[Measured]) -> Vec<Crossover> {
    let without_target = |series: &Series| Workload { target: String::new(), ..series.shared.clone() };
    let mut found = Vec::new();
    for (at, first) in by_size.iter().enumerate() {
        for second in by_size[at + 1..].iter().filter(|second| without_target(second) == without_target(first)) {
            found.extend(
                [Merit::Throughput, Merit::Cpu].into_iter().flat_map(|merit| crossings(first, second, merit, all)),
            );
        }
    }
    found
}

fn crossings(first: &Series, second: &Series, merit: Merit, all: &[Measured]) -> Vec<Crossover> {
    // The first's lead at each size where it is resolved either way, as a share of the two together.
    let leads = first.points.iter().filter_map(|&(bs, own)| {
        let (own, other) = (&all[own], &all[second.points.iter().find(|&&(size, _)| size == bs)?.1]);
        let (more, less) = match merit {
            Merit::Throughput => (&own.bytes_per_s, &other.bytes_per_s),
            Merit::Cpu => (&other.us_per_mib, &own.us_per_mib),
        };
        let lead = more.less(less).filter(|lead| lead.value.abs() > CROSSING_MARGINS * lead.margin())?;
        Some((bs as f64, lead.value / (more.estimate()?.value.abs() + less.estimate()?.value.abs())))
    });
    let leads: Vec<(f64, f64)> = leads.collect();
    let turns = leads.windows(2).filter(|pair| pair[0].1 * pair[1].1 < 0.0).map(|pair| {
        let ((low, before), (high, after)) = (pair[0], pair[1]);
        let (below, above) = if before > 0.0 { (first, second) } else { (second, first) };
        let value = low * (high / low).powf(before / (before - after));
        Crossover { merit, below: below.name.clone(), above: above.name.clone(), bs: Estimate { value, low, high } }
    });
    turns.collect()
}

fn project(bytes_per_s: u64, all: &[Measured]) -> Projection {
    let rate = bytes_per_s as f64;
    let points = all.iter().enumerate().filter_map(|(point, measured)| {
        let cores = measured.us_per_mib.estimate()?.times(rate / MIB as f64 / 1e6);
        let extrapolated = !(0.5..=2.0).contains(&(rate / measured.bytes_per_s.estimate()?.value));
        Some(Projected { point, cores, extrapolated })
    });
    Projection { bytes_per_s, points: points.collect() }
}
