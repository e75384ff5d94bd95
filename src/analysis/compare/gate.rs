//! The gate on a change in cost, and the runs that it cannot vouch for.

use crate::model::{Change, Doubt, DoubtReason, Ending, PointReport, Report, Verdict, WarningCode};

fn doubt(report: &Report, index: usize) -> Option<DoubtReason> {
    let point = &report.points[index];
    let has = |code| report.warnings.iter().any(|found| found.code == code && found.point.is_none_or(|at| at == index));
    // A cache is what buffered I/O is meant to use.
    let is_direct = point.workload.as_ref().is_some_and(|workload| !workload.buffered);
    let missed_disk = has(WarningCode::ReadsNotFromDevice) || has(WarningCode::WritesNotToDevice);
    let reasons = [
        (DoubtReason::Skipped, point.skipped.is_some()),
        (DoubtReason::RunFailed, matches!(report.ending, Ending::Failed(_))),
        (DoubtReason::CommandFailed, has(WarningCode::CommandFailed)),
        (DoubtReason::StdinConsumed, has(WarningCode::StdinConsumed)),
        (DoubtReason::TargetStalled, has(WarningCode::TargetStalled)),
        (DoubtReason::NotOnDisk, is_direct && missed_disk),
        (DoubtReason::DiskSaturated, point.foreign.disk_saturated),
        (DoubtReason::OtherIotoll, point.foreign.other_iotoll),
        (DoubtReason::CpuThrottled, has(WarningCode::CpuThrottled)),
        (DoubtReason::HogsDelayWakeups, has(WarningCode::HogsDelayWakeups)),
    ];
    reasons.into_iter().find_map(|(reason, applies)| applies.then_some(reason))
}

pub fn doubts<'a>(files: impl Iterator<Item = &'a (String, Report)>) -> Vec<(&'a PointReport, Doubt)> {
    let of_file = |(file, report): &'a (String, Report)| {
        report.points.iter().enumerate().filter_map(move |(index, point)| {
            Some((point, Doubt { file: file.clone(), point: point.name.clone(), reason: doubt(report, index)? }))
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
