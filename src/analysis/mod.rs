//! From a record to a report. Nothing here does I/O or reads a clock.

mod accounting;
mod compare;
mod controller;
mod cost_model;
mod disk_model;
mod evidence;
mod executions;
mod finding;
mod fs;
mod io;
mod latency;
mod ledger;
mod pairing;
mod price;
mod rounds;
mod selftest;
mod series;
mod sweep;
#[cfg(test)]
pub mod tests;
mod warnings;
mod work;

use self::accounting::Accounting;
pub use self::compare::compare;
pub use self::disk_model::{Cell, DiskModel};
pub use self::finding::finding;
use self::rounds::Rounds;
use crate::model::{
    Basis, CpuSplit, CpuTimes, Estimate, FORMAT, FORMAT_VERSION, Instrument, Kind, PointReport, Record, Report,
};
use crate::stats;

/// With fewer rounds, an interval is too often narrow by luck to stop on.
const MIN_ROUNDS_FOR_PRECISION: usize = 10;

pub fn analyse(record: &Record) -> Report {
    let accounting = Accounting::detect(record);
    let executions: Vec<_> = (0..record.points.len()).map(|point| executions::of(record, point)).collect();
    let rounds: Vec<_> = executions.iter().enumerate().map(|(point, runs)| Rounds::of(record, point, runs)).collect();
    let points: Vec<PointReport> = rounds.iter().map(|rounds| analyse_point(rounds, accounting)).collect();
    let instrument = instrument(record, accounting);
    let warnings = warnings::find(record, &instrument, &rounds, &points);
    Report {
        format: FORMAT,
        version: FORMAT_VERSION,
        kind: record.kind,
        started: record.started.clone(),
        ending: record.ending.clone(),
        selftest: (record.kind == Kind::Selftest).then(|| selftest::judge(record, &points, &warnings)),
        sweep: (record.kind == Kind::Sweep).then(|| sweep::study(record, &rounds, &points, accounting)),
        latency: (record.kind == Kind::Latency).then(|| latency::study(record, &rounds)),
        fs: record.fs.as_ref().map(|facts| fs::judge(facts, record.points.first().map(|point| &point.alone_latency))),
        warnings,
        points,
        instrument,
        machine: record.machine.clone(),
    }
}

/// Whether every point's toll is known to within `precision` cores.
pub fn is_precise(points: &[PointReport], precision: f64) -> bool {
    points.iter().filter(|point| point.skipped.is_none()).all(|point| {
        let total = point.toll.as_ref().and_then(|toll| toll.total);
        point.rounds >= MIN_ROUNDS_FOR_PRECISION && total.is_some_and(|total| total.margin() <= precision)
    })
}

fn analyse_point(rounds: &Rounds<'_>, accounting: Accounting) -> PointReport {
    let point = rounds.point;
    let involved_cpus = controller::involved_cpus(rounds);
    let alone_cpus = rounds.alone.iter().flat_map(|window| &window.cpus);
    let times = alone_cpus.filter(|cpu| involved_cpus.contains(&cpu.cpu)).filter_map(|cpu| cpu.times);
    let io = io::summarise(rounds);
    let mut toll = rounds.record.hogs.as_ref().map(|_| ledger::toll(rounds, &involved_cpus, accounting));
    PointReport {
        runs: work::runs(rounds, &io, toll.as_mut(), &involved_cpus, accounting),
        victim: work::victim(rounds),
        phase: point.phase.clone(),
        name: point.name.clone(),
        skipped: point.skipped.clone(),
        workload: point.workload.clone(),
        target: point.target.clone(),
        engine: point.engine.clone(),
        rounds: rounds.main().len(),
        rounds_set_aside: rounds.set_aside,
        io,
        toll,
        systat: CpuSplit::of(&times.fold(CpuTimes::default(), |sum, times| sum.plus(&times))),
        interrupts: controller::interrupts(rounds, accounting),
        involved_cpus,
    }
}

fn instrument(record: &Record, accounting: Accounting) -> Instrument {
    // A window's own cost counts from the end of the one before, so the first is left out.
    let ends = record.windows.first().zip(record.windows.last());
    let span_ns = ends
        .map_or(0, |(first, last)| (last.start_ns + last.length_ns).saturating_sub(first.start_ns + first.length_ns));
    let own_ns: u64 = record.windows.iter().skip(1).map(|window| window.own_cpu_ns).sum();
    let calibration = record.hogs.iter().flat_map(|hogs| &hogs.calibration);
    Instrument {
        program: record.program,
        cpus: record.cpus.clone(),
        gap_threshold_ns: calibration.map(|hog| hog.gap_threshold_ns).max(),
        own_cost: (span_ns > 0).then(|| own_ns as f64 / span_ns as f64),
        irq_time_accounted: accounting.irq_time,
        clocks_include_steal: accounting.clocks_include_steal,
    }
}

/// Points are compared on one line of the toll, so it must be one that all of them have resolved.
fn common_basis<'a>(mut points: impl Iterator<Item = &'a PointReport>) -> Basis {
    let any_taken = points.any(|point| point.toll.as_ref().is_some_and(|toll| toll.basis == Basis::Taken));
    if any_taken { Basis::Taken } else { Basis::Total }
}

/// The mean of one value from each round.
fn estimate(values: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let (value, margin) = stats::mean_interval(&values.into_iter().collect::<Vec<_>>())?;
    Estimate::new(value, margin)
}

/// The ratio of the means of two values from each round.
fn ratio(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Estimate> {
    let (above, below): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
    let (value, margin) = stats::ratio_interval(&above, &below)?;
    Estimate::new(value, margin)
}

/// `None` rather than infinity or NaN.
fn divide(above: f64, below: f64) -> Option<f64> {
    Some(above / below).filter(|quotient| quotient.is_finite())
}
