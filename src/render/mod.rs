//! From a report to what users see. Text carries ANSI styles, which the output stream drops where they do not belong.

mod bar;
pub mod csv;
pub mod doctor;
mod fs;
pub mod json;
mod latency;
mod ledger;
mod measure;
mod page;
pub mod progress;
mod run;
mod selftest;
mod sweep;
mod target;
#[cfg(test)]
mod tests;

use self::page::Page;
pub use self::page::{clean, paragraph};
use crate::model::{Kind, Report};

pub fn text(report: &Report, per_cpu: bool) -> String {
    let mut page = Page::default();
    match report.kind {
        Kind::Measure => report.points.iter().for_each(|point| measure::write(&mut page, report, point, per_cpu)),
        Kind::Sweep => sweep::write(&mut page, report),
        Kind::Latency => latency::write(&mut page, report),
        Kind::Run => run::write(&mut page, report, per_cpu),
        Kind::Fs => fs::write(&mut page, report, per_cpu),
        Kind::Selftest => selftest::write(&mut page, report),
    }
    write_warnings(&mut page, report);
    page.finish()
}

/// One entry for each kind, however many points it concerns.
fn write_warnings(page: &mut Page, report: &Report) {
    page.gap();
    for alike in report.warnings.chunk_by(|a, b| a.code == b.code) {
        let first = &alike[0];
        let name = first.point.filter(|_| report.points.len() > 1).map(|index| &report.points[index].name);
        let about = match (name, alike.len() - 1) {
            (None, _) => String::new(),
            (Some(name), 0) => format!("{name}: "),
            (Some(name), more) => format!("{name} and {more} more: "),
        };
        page.hanging(page::WARNING, "! ", &format!("{about}{}", first.message));
    }
}
