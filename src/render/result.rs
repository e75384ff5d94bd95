//! A result as text, whatever its kind.

use super::document::Document;
use super::{brief, findings, fs, job, latency, ledger, measure, run, selftest, sweep, versus, warnings, watch};
use crate::model::kinds::Kind;
use crate::model::plan::Detail;
use crate::model::record::Record;
use crate::model::report::Report;

pub fn text(report: &Report, record: &Record, detail: Detail) -> String {
    let mut page = Document::default();
    if let Some((found, by)) = report.watch().zip(detail.by) {
        watch::write_by(&mut page, found, by);
        page.warnings(warnings::lines(report, warnings::is_pressing));
    } else if detail.verbose {
        write(&mut page, report, detail);
        page.warnings(warnings::lines(report, |_| true));
    } else if let Some(answer) = brief::of(report, record) {
        page = answer;
        let tolls = report.points.iter().filter(|_| detail.per_cpu).flat_map(|point| &point.toll);
        tolls.for_each(|toll| ledger::write_per_cpu(&mut page, toll));
    } else {
        write(&mut page, report, detail);
        page.warnings(warnings::lines(report, warnings::is_pressing));
    }
    page.text()
}

/// All of its figures.
pub fn write(page: &mut Document, report: &Report, detail: Detail) {
    match report.kind {
        Kind::Measure => report.points.iter().for_each(|point| measure::write(page, report, point, detail.per_cpu)),
        Kind::Sweep => sweep::write(page, report),
        Kind::Latency => latency::write(page, report),
        Kind::Run => report.points.iter().for_each(|point| run::write(page, report, point, detail.per_cpu)),
        Kind::Fs => fs::write(page, report, detail.per_cpu),
        Kind::Selftest => selftest::write(page, report),
        Kind::Watch => {
            watch::write(page, report, 25, usize::MAX);
            report.watch().into_iter().for_each(|found| watch::write_parts(page, found, 25));
        }
        Kind::Job => job::write(page, report, detail),
        Kind::Versus => {
            versus::write(page, report, usize::MAX);
            for point in &report.points {
                page.gap();
                run::write(page, report, point, false);
            }
        }
    }
    if report.kind != Kind::Watch {
        page.gap();
        findings::write(page, report, if detail.verbose { usize::MAX } else { 2 });
    }
    if detail.verbose {
        super::settings::write(page, report);
    }
}
