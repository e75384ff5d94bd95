//! The honesty checks.

mod foreign;
mod point;
mod run;
mod runs;
#[cfg(test)]
mod tests;

use super::rounds::Rounds;
use crate::model::experiment::Experiment;
use crate::model::report::{Instrument, PointReport};
use crate::model::warning::Warning;

pub fn find(
    record: &Experiment,
    instrument: &Instrument,
    rounds: &[Rounds<'_>],
    points: &[PointReport],
) -> Vec<Warning> {
    let run = run::Run { record, instrument, rounds, points };
    let of_run = run::CHECKS.iter().filter_map(|check| check(&run));
    let mut warnings = Vec::from_iter(of_run.map(|concern| Warning { concern, point: None }));
    for (index, (rounds, report)) in rounds.iter().zip(points).enumerate().filter(|(_, (_, p))| p.skipped.is_none()) {
        // A command asks for no rate and no depth, and nor does the default.
        let workload = &report.load.workload().cloned().unwrap_or_default();
        let point = report.load.target().map(|target| point::Point { rounds, report, workload, target, instrument });
        let concerns = (runs::CHECKS.iter().map(|check| check(rounds, report, report.runs.as_ref()?)))
            .chain([foreign::cpu(report, record.cpus.len()), foreign::io(report)])
            .chain(point::CHECKS.iter().map(|check| check(point.as_ref()?)));
        warnings.extend(concerns.flatten().map(|concern| Warning { concern, point: Some(index) }));
    }
    warnings.sort_by_key(Warning::code);
    warnings
}
