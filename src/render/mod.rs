//! From a report to what users see. Text carries ANSI styles, which the output stream drops where they do not belong.

mod bar;
pub mod compare;
pub mod csv;
pub mod doctor;
pub mod document;
mod fs;
pub mod history;
pub mod json;
mod latency;
mod ledger;
mod measure;
pub mod metrics;
mod page;
pub mod progress;
mod run;
#[cfg(test)]
mod schema;
mod selftest;
mod sweep;
mod target;
#[cfg(test)]
mod tests;
pub mod top;
pub mod warnings;

use self::page::Page;
pub use self::page::{clean, paragraph};
use crate::model::{Kind, Report};

pub fn text(report: &Report, per_cpu: bool) -> String {
    let mut page = body(report, per_cpu);
    page.gap();
    warning_lines(report).iter().for_each(|line| page.hanging(page::WARNING, "! ", line));
    page.finish()
}

fn body(report: &Report, per_cpu: bool) -> Page {
    let mut page = Page::default();
    match report.kind {
        Kind::Measure => report.points.iter().for_each(|point| measure::write(&mut page, report, point, per_cpu)),
        Kind::Sweep => sweep::write(&mut page, report),
        Kind::Latency => latency::write(&mut page, report),
        Kind::Run => run::write(&mut page, report, per_cpu),
        Kind::Fs => fs::write(&mut page, report, per_cpu),
        Kind::Selftest => selftest::write(&mut page, report),
    }
    page
}

/// One entry for each kind, however many points it concerns.
fn warning_lines(report: &Report) -> Vec<String> {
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
