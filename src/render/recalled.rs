//! What a watch from the daemon's history covers, and what it does not.

use super::format::count;
use crate::model::stretch::{Recalled, Stretch};

const LISTED_GAPS: usize = 3;

/// Its ends are those of stored steps.
pub fn origin(Recalled { asked, covered, gaps, .. }: &Recalled) -> String {
    let is_recorded_at = |time_s: i64| !gaps.iter().any(|gap| (gap.since_s..=gap.until_s).contains(&time_s));
    let start_has_moved = covered.since_s != asked.since_s && is_recorded_at(asked.since_s);
    let end_has_moved = covered.until_s != asked.until_s && is_recorded_at(asked.until_s);
    let why = if start_has_moved || end_has_moved { ", the nearest that its steps allow" } else { "" };
    format!("{covered}{why}")
}

pub fn not_recorded(seconds: f64, gaps: &[Stretch]) -> String {
    let mut parts = Vec::from_iter(gaps.iter().take(LISTED_GAPS).map(Stretch::to_string));
    if gaps.len() > LISTED_GAPS {
        parts.push(count(gaps.len() - LISTED_GAPS, "more gap"));
    }
    let within_s = seconds - gaps.iter().map(|gap| gap.length_s()).sum::<i64>() as f64;
    if within_s >= 1.0 {
        parts.push(format!("{within_s:.0} s within longer steps"));
    }
    format!("No figure covers {seconds:.0} s that were not recorded: {}.", parts.join("; "))
}
