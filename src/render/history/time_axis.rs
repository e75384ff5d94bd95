//! The times along a graph of the past.

use jiff::tz::TimeZone;

use crate::model::stretch::{Stretch, zoned};

/// The characters from one time on a line of text to the next.
const APART: usize = 12;

/// As exact as a graph of `whole` in such steps needs.
pub fn label(time_s: i64, step_s: i64, whole: Stretch, zone: &TimeZone) -> String {
    let format = match step_s {
        ..60 => "%T",
        _ if whole.length_s() <= 86_400 + step_s => "%H:%M",
        _ if whole.length_s() <= 6 * 86_400 => "%a %H:%M",
        _ => "%b %-d",
    };
    zoned(time_s, zone).strftime(format).to_string()
}

/// To stand over sparklines, which have a character for each step.
pub fn line(whole: Stretch, step_s: i64, zone: &TimeZone) -> String {
    let times_s = (whole.since_s..whole.until_s).step_by(APART * step_s.max(1) as usize);
    let marks = times_s.map(|time_s| format!("{:APART$}", format!("|{}", label(time_s, step_s, whole, zone))));
    String::from_iter(marks).trim_end().to_owned()
}
