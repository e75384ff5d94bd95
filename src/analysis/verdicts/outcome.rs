//! How a run went, which its exit status says.

use crate::analysis::toll::precision::is_precise;
use crate::model::{Ending, Outcome, Program, Record, Report, Verdict};

pub fn outcome(report: &Report, record: &Record) -> Outcome {
    let exits: Vec<u8> = record.windows.iter().filter_map(|window| Some(window.exit?.status)).collect();
    if let (Some(&status), Program::Once { repeats } | Program::Paused { repeats }) = (exits.last(), record.program) {
        // Success would hide the repeats that were never run.
        return if status == 0 && exits.len() < repeats as usize {
            Outcome::Interrupted
        } else {
            Outcome::Command(status)
        };
    }
    let gate = report.fs.as_ref().and_then(|fs| fs.verdict);
    match report.selftest.as_ref().map(|selftest| selftest.verdict).or(gate) {
        _ if record.ending == Ending::Interrupted => Outcome::Interrupted,
        Some(Verdict::Fail) => Outcome::LimitNotMet,
        Some(Verdict::TooNoisy | Verdict::Skipped) => Outcome::TooNoisy,
        _ if record.precision.is_some_and(|precision| !is_precise(&report.points, precision)) => Outcome::TooNoisy,
        _ => Outcome::Done,
    }
}
