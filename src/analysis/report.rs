//! Puts a report together.

use super::io::{self, controller, traffic};
use super::rounds::accounting::Accounting;
use super::rounds::{Rounds, executions};
use super::sweep::{self, latency};
use super::toll::{basis, idle, ledger, work};
use super::verdicts::{fs, selftest};
use super::{findings, layers, versus, warnings, watch};
use crate::model::choice::Rivals;
use crate::model::experiment::{CpuTimes, Experiment};
use crate::model::figures::Basis;
use crate::model::kinds::Kind;
use crate::model::record::Record;
use crate::model::report::{Answer, CpuSplit, FORMAT, FORMAT_VERSION, Instrument, PointReport, Report};

pub fn analyse(record: &Experiment) -> Report {
    analyse_on(record, None)
}

/// With a `basis`, every cost of an experiment is from that line of the ledger.
pub fn analyse_any(record: &Record, basis: Option<Basis>) -> Report {
    match record {
        Record::Experiment(experiment) => analyse_on(experiment, basis),
        Record::Watch(watched) => watch::analyse(watched),
    }
}

pub fn analyse_on(record: &Experiment, basis: Option<Basis>) -> Report {
    let accounting = Accounting::detect(record);
    let executions: Vec<_> = (0..record.points.len()).map(|point| executions::of(record, point)).collect();
    let rounds: Vec<_> = executions.iter().enumerate().map(|(point, runs)| Rounds::of(record, point, runs)).collect();
    let points_on = |basis| Vec::from_iter(rounds.iter().map(|rounds| analyse_point(rounds, accounting, basis)));
    let mut points = points_on(basis);
    // Points stand side by side in one table.
    let common = basis::common(points.iter().flat_map(|point| &point.toll));
    if points.iter().flat_map(|point| &point.toll).any(|toll| toll.total.is_some() && toll.basis != common) {
        points = points_on(Some(common));
    }
    let instrument = instrument(record, accounting);
    let warnings = warnings::find(record, &instrument, &rounds, &points);
    let mut report = Report {
        format: FORMAT,
        version: FORMAT_VERSION,
        kind: record.kind,
        started: record.started.clone(),
        ending: record.ending.clone(),
        answer: Answer::Points {},
        warnings,
        points,
        instrument,
        machine: record.machine.clone(),
    };
    let points = &report.points;
    report.answer = match (record.kind, &record.fs, &record.job) {
        (Kind::Selftest, ..) => {
            Answer::Selftest { selftest: selftest::judge(record, points, &report.warnings, report.instrument.wakeups) }
        }
        (Kind::Sweep, ..) => Answer::Sweep { sweep: sweep::study(record, &rounds, points, accounting, common).into() },
        (Kind::Latency, ..) => Answer::Latency { latency: latency::study(record, &rounds) },
        (Kind::Versus, ..) => {
            let (versus, ranking) = versus::study(&report, &rounds, accounting);
            Answer::Versus { versus, ranking }
        }
        (_, Some(facts), _) => {
            Answer::Fs { fs: fs::judge(facts, record.points.first().map(|point| &point.alone_latency)) }
        }
        (.., Some(facts)) => Answer::Job { job: facts.clone() },
        _ => Answer::Points {},
    };
    report
}

/// The points of a sweep that are to run again.
pub fn rivals(record: &Experiment) -> Option<Rivals> {
    let rounds = Vec::from_iter((0..record.points.len()).map(|point| Rounds::of(record, point, &[])));
    sweep::advice::rivals(&analyse(record).points, &rounds)
}

fn analyse_point(rounds: &Rounds<'_>, accounting: Accounting, basis: Option<Basis>) -> PointReport {
    let point = rounds.point;
    let involved_cpus = controller::involved_cpus(rounds);
    let alone_cpus = rounds.alone.iter().flat_map(|window| &window.cpus);
    let times = alone_cpus.filter(|cpu| involved_cpus.contains(&cpu.cpu)).filter_map(|cpu| cpu.times);
    let split = traffic::Split::of(rounds);
    let (io, doubt_share) = (io::summarise(rounds, split.as_ref()), split.as_ref().map_or(0.0, |s| s.doubt_share()));
    let mut toll =
        rounds.record.hogs.as_ref().map(|_| ledger::toll(rounds, &involved_cpus, accounting, doubt_share, basis));
    let mut report = PointReport {
        layers: None,
        watched: None,
        findings: None,
        trace: None,
        stacks: Default::default(),
        runs: work::runs(rounds, &io, split.as_ref(), toll.as_mut(), &involved_cpus, accounting),
        victim: work::victim(rounds),
        jobs: io::jobs::of(rounds),
        settings: point.settings.clone(),
        name: point.name.clone(),
        skipped: point.skipped.clone(),
        load: point.load.clone(),
        rounds: rounds.main().len(),
        rounds_set_aside: rounds.set_aside,
        io,
        toll,
        systat: CpuSplit::of(&times.fold(CpuTimes::default(), |sum, times| sum.plus(&times))),
        interrupts: controller::interrupts(rounds, accounting),
        involved_cpus,
        io_cpus: point.io_cpus.clone(),
        placement: point.placement,
        foreign: traffic::foreign(rounds, split.as_ref()),
    };
    if let Some(toll) = &mut report.toll {
        toll.with_idle_cpus = idle::cost(rounds, toll, report.runs.as_ref());
    }
    layers::add(&mut report, rounds, accounting);
    report.findings = findings::of_point(rounds, &report);
    report
}

fn instrument(record: &Experiment, accounting: Accounting) -> Instrument {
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
        yield_every_ns: record.hogs.as_ref().and_then(|hogs| hogs.yield_every_ns()),
        wakeups: record.hogs.as_ref().and_then(|hogs| hogs.wakeup_check()),
        own_cost: (span_ns > 0).then(|| own_ns as f64 / span_ns as f64),
        irq_time_accounted: accounting.irq_time,
        clocks_include_steal: accounting.clocks_include_steal,
    }
}
