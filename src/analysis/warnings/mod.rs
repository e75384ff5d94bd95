//! The honesty checks. Each message says what was seen, why it matters and what to try.

mod foreign;
mod point;
mod run;
mod runs;

use super::rounds::Rounds;
use crate::model::{Instrument, PointReport, Record, Warning, Workload};

pub fn find(record: &Record, instrument: &Instrument, rounds: &[Rounds<'_>], points: &[PointReport]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let run = run::Run { record, instrument, rounds, points };
    for (code, check) in run::CHECKS {
        warnings.extend(check(&run).map(|message| Warning { code, message, point: None }));
    }
    for (index, (rounds, report)) in rounds.iter().zip(points).enumerate().filter(|(_, (_, p))| p.skipped.is_none()) {
        for (code, check) in runs::CHECKS {
            let message = report.runs.as_ref().and_then(|runs| check(rounds, report, runs));
            warnings.extend(message.map(|message| Warning { code, message, point: Some(index) }));
        }
        for (code, check) in foreign::CHECKS {
            let message = check(report, record.cpus.len());
            warnings.extend(message.map(|message| Warning { code, message, point: Some(index) }));
        }
        let Some(target) = &report.target else { continue };
        // A command asks for no rate and no depth, and nor does the default.
        let workload = &report.workload.clone().unwrap_or_else(Workload::default);
        let point = point::Point { rounds, report, workload, target, instrument };
        for (code, check) in point::CHECKS {
            warnings.extend(check(&point).map(|message| Warning { code, message, point: Some(index) }));
        }
    }
    warnings.sort_by_key(|warning| warning.code);
    warnings
}
