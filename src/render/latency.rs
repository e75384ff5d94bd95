//! Command overhead and transfer speed, for each target.

use super::document::Document;
use super::format::{PLAIN, STRONG, with_margin};
use crate::model::report::Report;
use crate::model::study::CommandLatency;
use crate::model::units::{show_bytes, show_number, show_size};
use crate::model::warning::WarningCode;

const UNRESOLVED: &str = "cannot be resolved";

fn write_entry(page: &mut Document, report: &Report, entry: &CommandLatency) {
    let mut warnings = report.warnings.iter().filter(|warning| warning.code() == WarningCode::ReadsNotFromDevice);
    let in_memory = warnings.any(|warning| warning.point.is_some_and(|point| entry.points.contains(&point)));
    page.wrapped(STRONG, &format!("{}{}", entry.name, if in_memory { " (not a disk)" } else { "" }));
    let over_first = entry.over_first_us.map_or(String::new(), |more| {
        format!(" ({}{} against the first)", if more.value > 0.0 { "+" } else { "" }, with_margin(more))
    });
    let overhead = entry.overhead_us.map(|micros| format!("{} µs a command{over_first}", with_margin(micros)));
    page.field("  overhead", overhead.as_deref().unwrap_or(UNRESOLVED));
    let speed = entry.bytes_per_s.map(|speed| {
        let [value, low, high] = [speed.value, speed.low, speed.high].map(show_bytes);
        format!("{value}/s ({low}/s to {high}/s)")
    });
    page.field("  transfer", speed.as_deref().unwrap_or(UNRESOLVED));
    if let Some(classic) = entry.classic {
        let [small, large, overhead] = [classic.t4096_us, classic.t8192_us, classic.overhead_us]
            .map(|micros| format!("{} µs", show_number(micros)));
        let speed = classic.bytes_per_s.map_or(UNRESOLVED.to_owned(), |speed| format!("{}/s", show_bytes(speed)));
        page.field("  classic", &format!("4096 bytes take {small} and 8192 take {large}:"));
        page.field("", &format!("overhead {overhead}, transfer {speed}"));
    }
    entry.notes.iter().for_each(|note| page.field("  note", note));
}

pub fn write(page: &mut Document, report: &Report) {
    let sizes = || report.points.iter().filter_map(|point| Some(point.load.workload()?.bs));
    let [least, most] = [sizes().min(), sizes().max()].map(|bytes| show_size(bytes.unwrap_or_default()));
    page.wrapped(
        PLAIN,
        &format!("The same block, read again and again. Fits are over {least} to {most}, with 95% intervals."),
    );
    for entry in report.latency().into_iter().flatten() {
        page.gap();
        write_entry(page, report, entry);
    }
    page.gap();
    super::sweep::write_skipped(page, report);
}
