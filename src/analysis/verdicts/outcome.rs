//! How a run went, which its exit status says.

use crate::analysis::toll::precision::{is_known, is_precise};
use crate::analysis::versus;
use crate::model::Outcome;
use crate::model::experiment::{Ending, Experiment};
use crate::model::figures::Verdict;
use crate::model::report::Report;
use crate::model::work::Program;

/// Whether a run may end before its runtime is up.
pub fn has_enough(report: &Report, record: &Experiment) -> bool {
    match report.versus() {
        Some(all) => all.iter().all(versus::is_settled) && report.ranking().is_some_and(versus::is_decided),
        None if record.is_at_checkpoint() => report.points.iter().all(is_known),
        None => record.precision.is_some_and(|wanted| is_precise(&report.points, wanted)),
    }
}

pub fn outcome(report: &Report, record: &Experiment) -> Outcome {
    let exits: Vec<u8> = record.windows.iter().filter_map(|window| Some(window.exit?.status)).collect();
    if let (Some(&status), Program::Once { repeats } | Program::Paused { repeats }) = (exits.last(), record.program)
        && report.versus().is_none()
    {
        // Success would hide the repeats that were never run.
        return if status == 0 && exits.len() < repeats as usize {
            Outcome::Interrupted
        } else {
            Outcome::Command(status)
        };
    }
    let gates = report.versus().into_iter().flatten().filter_map(|rival| rival.verdict);
    let gate = gates.chain(report.fs().and_then(|fs| fs.verdict)).max();
    match report.selftest().map(|selftest| selftest.verdict).or(gate) {
        _ if record.ending == Ending::Interrupted => Outcome::Interrupted,
        Some(Verdict::Fail) => Outcome::LimitNotMet,
        Some(Verdict::TooNoisy | Verdict::Skipped) => Outcome::TooNoisy,
        _ if record.precision.is_some_and(|precision| !is_precise(&report.points, precision)) => Outcome::TooNoisy,
        _ => Outcome::Done,
    }
}
