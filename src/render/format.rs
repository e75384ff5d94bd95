//! Styles, and figures as text.

use anstyle::{AnsiColor, Style};

use crate::model::Estimate;
use crate::model::units::show_number;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Paths and thread names come from outside, and must not drive the terminal or spoil XML.
pub fn clean(text: &str) -> String {
    text.chars().map(|c| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { '?' } else { c }).collect()
}

pub fn paint(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

/// One decimal, and no sign on a zero.
fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0 + 0.0
}

/// Cores as a percentage of one CPU, in a sentence.
pub fn percent(cores: Estimate) -> String {
    format!("{:.1}% ± {:.1}", tenths(cores.value * 100.0), cores.margin() * 100.0)
}

/// The top of an interval as a percentage. It is rounded up, since it is a bound.
pub fn percent_bound(share: Estimate) -> String {
    format!("{:.1}%", (share.high * 1e3).ceil() / 10.0)
}

/// Cores as a percentage of one CPU. The margin is padded, so that the signs of a column line up.
pub fn percent_cell(cores: Option<Estimate>) -> String {
    cores.map_or("unknown".to_owned(), |cores| {
        format!("{:.1} ± {:<4.1}", tenths(cores.value * 100.0), cores.margin() * 100.0)
    })
}

pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or("-".to_owned(), show)
}

/// Both get the same decimals: the value's usual ones, or more if the margin would show as zero.
pub fn with_margin(estimate: Estimate) -> String {
    let value = show_number(estimate.value);
    let decimals = value.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let margin = estimate.margin();
    let decimals =
        (decimals..=decimals + 1).find(|&places| margin * 10f64.powi(places as i32) >= 0.5).unwrap_or(decimals + 1);
    format!("{:.decimals$} ± {margin:.decimals$}", estimate.value)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
