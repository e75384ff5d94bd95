//! The gate on a change in cost, and the runs that it cannot vouch for.

use super::pairing::Match;
use crate::model::comparison::{Change, Doubt, DoubtReason};
use crate::model::experiment::Ending;
use crate::model::figures::Verdict;
use crate::model::report::{PointReport, Report};
use crate::model::warning::{Concern, Severity, WarningCode};

fn doubt(report: &Report, index: usize, has_partner: bool) -> Option<DoubtReason> {
    let gravest = report.concerns(index).find(|concern| concern.severity() >= Severity::Disturbed);
    Some(match gravest {
        _ if report.points[index].skipped.is_some() => DoubtReason::Skipped,
        _ if matches!(report.ending, Ending::Failed(_)) => DoubtReason::RunFailed,
        _ if report.ending == Ending::Interrupted => DoubtReason::Interrupted,
        None if report.concerns(index).any(|concern| concern.code() == WarningCode::CutShort) => DoubtReason::CutShort,
        None if !has_partner => DoubtReason::NoPartner,
        None => return None,
        Some(Concern::ReadsNotFromDevice { .. } | Concern::WritesNotToDevice { .. }) => DoubtReason::NotOnDisk,
        Some(Concern::CommandFailed(_)) => DoubtReason::CommandFailed,
        Some(Concern::StdinConsumed) => DoubtReason::StdinConsumed,
        Some(Concern::TargetStalled { .. }) => DoubtReason::TargetStalled,
        Some(Concern::ForeignIo { .. }) => DoubtReason::DiskSaturated,
        Some(Concern::ForeignCpu { .. }) => DoubtReason::OtherIotoll,
        Some(Concern::CpuThrottled { .. }) => DoubtReason::CpuThrottled,
        Some(Concern::HogsDelayWakeups { .. }) => DoubtReason::HogsDelayWakeups,
        Some(_) => DoubtReason::Other,
    })
}

pub fn doubts<'a>(
    files: impl Iterator<Item = &'a (String, Report)>,
    matches: &[Match<'_>],
) -> Vec<(&'a PointReport, Doubt)> {
    let matched = || matches.iter().flat_map(|found| found.a.iter().chain(&found.b));
    let of_file = |(file, report): &'a (String, Report)| {
        report.points.iter().enumerate().filter_map(move |(index, point)| {
            let reason = doubt(report, index, matched().any(|&other| std::ptr::eq(other, point)))?;
            Some((point, Doubt { file: file.clone(), point: point.name.clone(), reason }))
        })
    };
    files.flat_map(of_file).collect()
}

pub fn judge(cost: Option<&Change>, limit: f64) -> Verdict {
    let Some(cost) = cost else { return Verdict::TooNoisy };
    match cost.relative_share {
        Some(relative) if relative.low > limit => Verdict::Fail,
        Some(relative) if relative.high <= limit => Verdict::Pass,
        // A cost that was too small to measure, and now is clearly more than it can have been.
        None if cost.b.is_positive() && cost.b.low > cost.a.high * (1.0 + limit) => Verdict::Fail,
        None if cost.a.is_positive() && cost.b.high <= cost.a.low * (1.0 + limit) => Verdict::Pass,
        _ => Verdict::TooNoisy,
    }
}
