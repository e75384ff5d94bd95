//! A comparison in words.

use std::collections::BTreeSet;

use super::document::{Block, Document, Table};
use super::format::PLAIN;
use crate::model::comparison::{
    Change, ComparedPoint, Comparison, Direction, Doubt, DoubtReason, FileWarning, FindingChanges, Metric,
};
use crate::model::figures::Verdict;
use crate::model::report::IoUnit;
use crate::model::units::{show_bytes, show_number};
use crate::model::warning::WarningCode;

fn interval(change: &Change) -> String {
    match change.relative_share {
        Some(share) => {
            format!("{:+.0}% ({:+.0} to {:+.0})", share.value * 100.0, share.low * 100.0, share.high * 100.0)
        }
        None => {
            let sign = if change.difference.value >= 0.005 { "+" } else { "" };
            format!("{sign}{} ± {}", show_number(change.difference.value), show_number(change.difference.margin()))
        }
    }
}

/// Outside a table, a difference has no heading to give its unit.
fn with_unit(change: &Change) -> String {
    let figure = interval(change);
    if change.metric == Metric::UsPerAskedMib {
        return format!("{figure}{} for each MiB asked for", if change.relative_share.is_some() { "" } else { " µs" });
    }
    let each = if change.metric == Metric::UsPerIo { " an I/O" } else { "" };
    if change.relative_share.is_some() { figure } else { format!("{figure} {}{each}", change.unit) }
}

fn cells(change: &Change, unit: IoUnit) -> [String; 5] {
    let name = match change.metric {
        Metric::CpuS => "CPU s a run".to_owned(),
        Metric::UsPerIo if unit == IoUnit::DiskRequest => "µs per request".to_owned(),
        Metric::UsPerIo => "CPU µs per I/O".to_owned(),
        Metric::UsPerMib => "CPU µs per MiB".to_owned(),
        Metric::UsPerAskedMib => "µs per MiB asked".to_owned(),
        Metric::UsPerCall => "µs per call".to_owned(),
        Metric::BytesPerS => "throughput".to_owned(),
        Metric::LatencyP99Us => "p99, µs".to_owned(),
        Metric::IoThreads => "  I/O threads".to_owned(),
        Metric::Cores => "cores".to_owned(),
        line => format!("  {}", line.to_string().replace('_', " ")),
    };
    let show = |value: f64| match change.unit {
        "B/s" => format!("{}/s", show_bytes(value)),
        "cores" => format!("{value:.4}"),
        _ => show_number(value),
    };
    let direction = match change.direction {
        Direction::Better => "better",
        Direction::Worse => "worse",
        Direction::Unresolved => "not resolved",
    };
    [name, show(change.a.value), show(change.b.value), interval(change), direction.to_owned()]
}

/// The ledger's lines have a unit of their own, so they get a row that names it.
fn rows(point: &ComparedPoint) -> Vec<[String; 5]> {
    let mut rows: Vec<[String; 5]> = point.changes.iter().map(|change| cells(change, point.io_unit)).collect();
    if let Some(first) = rows.iter().position(|[name, ..]| name.starts_with(' ')) {
        let caption = format!("Ledger, {}", point.changes[first].unit);
        rows.insert(first, [caption.as_str(), "", "", "", ""].map(str::to_owned));
    }
    rows
}

fn title(point: &ComparedPoint) -> String {
    let is_traced = point.changes.iter().any(|change| change.metric == Metric::Cores);
    point
        .cost()
        .filter(|_| !is_traced)
        .map_or(point.name.clone(), |_| format!("{} (CPU from {})", point.name, point.basis))
}

/// A percentage as the user typed it.
fn typed_percent(share: f64) -> f64 {
    (share * 1e4).round() / 100.0
}

fn doubt(Doubt { file, point, reason }: &Doubt) -> String {
    let what = match reason {
        DoubtReason::Skipped => "was skipped",
        DoubtReason::RunFailed => "is from a run that failed",
        DoubtReason::Interrupted => "is from a run that was interrupted",
        DoubtReason::CutShort => "was cut off by --runtime",
        DoubtReason::NoPartner => "was not measured in every result",
        DoubtReason::CommandFailed => "failed",
        DoubtReason::StdinConsumed => "had input in only some of its runs",
        DoubtReason::TargetStalled => "had a target that stalled",
        DoubtReason::NotOnDisk => "did not reach a disk",
        DoubtReason::DiskSaturated => "shared a disk that other work had saturated",
        DoubtReason::OtherIotoll => "ran beside another iotoll",
        DoubtReason::CpuThrottled => "was throttled by a CPU quota",
        DoubtReason::HogsDelayWakeups => "ran beside hogs that delayed its wake-ups",
        DoubtReason::Other => "has a grave warning",
    };
    format!("in {file}, {point} {what}")
}

fn verdict(comparison: &Comparison) -> String {
    let costs = comparison.points.iter().filter_map(ComparedPoint::cost);
    let count = |direction| costs.clone().filter(|cost| cost.direction == direction).count();
    let summary = match (&comparison.points[..], costs.clone().next()) {
        (_, None) => "A side has no CPU cost, so that cannot be compared.".to_owned(),
        ([_], Some(cost)) if cost.direction == Direction::Worse => {
            format!("B costs more CPU than A: {}.", with_unit(cost))
        }
        ([_], Some(cost)) if cost.direction == Direction::Better => {
            format!("B costs less CPU than A: {}.", with_unit(cost))
        }
        ([_], Some(cost)) => format!("No change in CPU cost was resolved: {}.", with_unit(cost)),
        (all, _) => {
            format!(
                "B costs more CPU at {} of {} points, and less at {}.",
                count(Direction::Worse),
                all.len(),
                count(Direction::Better)
            )
        }
    };
    let limit = typed_percent(comparison.fail_above_share.unwrap_or_default());
    match comparison.verdict {
        None => summary,
        Some(Verdict::Pass) => format!("{summary} That is within the limit of {limit}%."),
        Some(Verdict::Fail) => format!("{summary} That is a regression beyond {limit}%."),
        Some(_) if let [first, rest @ ..] = &comparison.doubts[..] => {
            let more = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
            format!("{summary} That cannot be judged against {limit}%: {}{more}.", doubt(first))
        }
        Some(_) => format!("{summary} That is too noisy to judge against {limit}%: give more files a side."),
    }
}

fn remarks(comparison: &Comparison) -> Vec<String> {
    let spread = typed_percent(comparison.run_spread_share);
    let mut remarks =
        vec![format!("Intervals assume that separate runs scatter by {spread}% (--run-spread), or as these did.")];
    remarks.push(String::from(if comparison.paired {
        "The sides took turns, so each run is compared with its neighbour."
    } else {
        "A drift of the machine between the sides counts as a change. To cancel it, run them in turns: A, B, A, B."
    }));
    if comparison.hogs_differ {
        remarks.push(String::from(
            "The runs were measured with different hogs. Those that never yield slow commits and forks, and \
             raise their cost. Measure both sides with one version of iotoll.",
        ));
    }
    if !comparison.unmatched.is_empty() {
        remarks.push(format!("Without a like on the other side: {}.", comparison.unmatched.join("; ")));
    }
    remarks
}

/// Points of one file that have the same to say, say it once.
pub fn worded(comparison: &Comparison) -> BTreeSet<(WarningCode, String, &str)> {
    let word = |warning: &FileWarning| super::warnings::word(&warning.concern, Some(warning.kind));
    comparison.warnings.iter().map(|warning| (warning.concern.code(), word(warning), &*warning.file)).collect()
}

pub fn document(comparison: &Comparison) -> Document {
    let mut page = Document::titled("iotoll compare: B against A".to_owned());
    page.add([Block::Verdict(verdict(comparison))]);
    page.hanging(PLAIN, "A: ", &comparison.a.join(", "));
    page.hanging(PLAIN, "B: ", &comparison.b.join(", "));
    if let Some(FindingChanges { gone, new, kept }) = &comparison.findings {
        page.gap();
        for (label, findings) in [("Gone in B:  ", gone), ("New in B:   ", new), ("Still in B: ", kept)] {
            findings
                .iter()
                .for_each(|finding| page.hanging(PLAIN, label, &format!("{}. {}", finding.code, finding.message)));
        }
    }
    for point in &comparison.points {
        page.add([Block::Heading(title(point))]);
        page.table(Table::new("=>><<", ["", "A", "B", "change, 95% interval", "B is"]).with(rows(point)));
        point.layers.iter().for_each(|changes| page.field("Layers", &super::layers::changes(changes, point.io_unit)));
    }
    page.gap();
    for found in &comparison.differences {
        page.field("Differs", &format!("{}: {} in A, {} in B", found.what, found.a, found.b));
    }
    remarks(comparison).iter().for_each(|remark| page.wrapped(PLAIN, remark));
    page.warnings(worded(comparison).into_iter().map(|(_, message, file)| format!("{file}: {message}")).collect());
    page
}

#[cfg(test)]
mod tests {
    use crate::analysis::{compare, tests::side};
    use crate::model::figures::Estimate;
    use crate::model::workload::Workload;

    #[test]
    fn a_difference_that_has_no_percentage_has_its_unit() {
        let [a, b] = [1.0, 3.0].map(|factor| side(&Workload::default(), factor, 1, 0));
        let mut comparison = compare(&a, &b, 0.08, None).unwrap();
        let cost = &mut comparison.points[0].changes[0];
        (cost.relative_share, cost.difference) = (None, Estimate::new(481.0, 414.0).unwrap());
        assert_eq!(super::verdict(&comparison), "B costs more CPU than A: +481 ± 414 µs an I/O.");
    }
}
