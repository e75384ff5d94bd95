//! Why the I/O is expensive, and what would cure it.

use super::document::Document;
use super::format::{PLAIN, STRONG, cut};
use crate::model::finding::Finding;
use crate::model::report::Report;

fn write_one(page: &mut Document, finding: &Finding, subject: &str) {
    page.hanging(STRONG, "Why:  ", &format!("{subject}{}", finding.message));
    if let Some(cure) = &finding.cure {
        page.hanging(PLAIN, "Cure: ", cure);
    }
}

pub fn write_all(page: &mut Document, findings: &[Finding]) {
    findings.iter().for_each(|finding| write_one(page, finding, ""));
}

/// Those that have a cure come first, and of those the most expensive.
pub fn in_order(report: &Report) -> Vec<Finding> {
    let mut all = report.findings().unwrap_or_default();
    all.sort_by_key(|finding| finding.cure.is_none());
    all
}

pub fn write(page: &mut Document, report: &Report, most: usize) {
    let all = in_order(report);
    for finding in all.iter().take(most) {
        let point = finding.point.map(|point| cut(&report.points[point].name, 40));
        write_one(page, finding, &point.map_or(String::new(), |name| format!("({name}) ")));
    }
    if all.len() > most {
        page.hanging(PLAIN, "      ", &format!("--verbose has {} more.", all.len() - most));
    }
}
