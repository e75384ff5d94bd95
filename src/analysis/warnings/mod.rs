//! The honesty checks. Each message says what was seen, why it matters and what to try.

mod point;
mod run;

use super::rounds::Rounds;
use crate::model::{Instrument, PointReport, Record, Warning};

pub fn find(record: &Record, instrument: &Instrument, rounds: &[Rounds<'_>], points: &[PointReport]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let run = run::Run { record, instrument, rounds, points };
    for (code, check) in run::CHECKS {
        warnings.extend(check(&run).map(|message| Warning { code, message, point: None }));
    }
    for (index, (rounds, report)) in rounds.iter().zip(points).enumerate().filter(|(_, (_, p))| p.skipped.is_none()) {
        let Some((workload, target)) = report.workload.as_ref().zip(report.target.as_ref()) else { continue };
        let point = point::Point { rounds, report, workload, target, instrument };
        for (code, check) in point::CHECKS {
            warnings.extend(check(&point).map(|message| Warning { code, message, point: Some(index) }));
        }
    }
    warnings.sort_by_key(|warning| warning.code);
    warnings
}
