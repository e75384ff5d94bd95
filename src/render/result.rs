//! All figures of a result, whatever its kind.

use super::document::Document;
use super::{fs, latency, measure, run, selftest, sweep, warnings, watch};
use crate::model::{Kind, Report};

pub fn text(report: &Report, per_cpu: bool) -> String {
    let mut page = Document::default();
    write(&mut page, report, per_cpu);
    page.warnings(warning_lines(report));
    page.text()
}

pub fn write(page: &mut Document, report: &Report, per_cpu: bool) {
    match report.kind {
        Kind::Measure => report.points.iter().for_each(|point| measure::write(page, report, point, per_cpu)),
        Kind::Sweep => sweep::write(page, report),
        Kind::Latency => latency::write(page, report),
        Kind::Run => run::write(page, report, per_cpu),
        Kind::Fs => fs::write(page, report, per_cpu),
        Kind::Selftest => selftest::write(page, report),
        Kind::Watch => watch::write(page, report, page.is_titled()),
    }
}

/// One entry for each kind, however many points it concerns.
pub fn warning_lines(report: &Report) -> Vec<String> {
    let lines = report.warnings.chunk_by(|a, b| a.code() == b.code()).map(|alike| {
        let first = &alike[0];
        let name = first.point.filter(|_| report.points.len() > 1).map(|index| &report.points[index].name);
        let about = match (name, alike.len() - 1) {
            (None, _) => String::new(),
            (Some(name), 0) => format!("{name}: "),
            (Some(name), more) => format!("{name} and {more} more: "),
        };
        format!("{about}{}", warnings::word(&first.concern, Some(report.kind)))
    });
    lines.collect()
}
