//! Styles, and figures as text.

use anstyle::{AnsiColor, Style};
use unicode_truncate::UnicodeTruncateStr;

use crate::model::figures::Estimate;
use crate::model::units::show_number;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Names come from outside. They must not drive the terminal, break or reorder a line, or spoil XML.
pub fn clean(text: &str) -> String {
    let sets_direction =
        |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_no_text = |c| matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    text.replace(|c: char| c.is_control() || sets_direction(c) || is_no_text(c), "?")
}

pub fn paint(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

/// The value and its margin, to the last place that the margin leaves a meaning, and at most to `most` decimals.
fn rounded(estimate: Estimate, most: usize) -> (String, String) {
    let places = ((3.0 / estimate.margin()).log10().ceil().max(0.0) as usize).min(most);
    let unit = 10f64.powi(places as i32);
    // Adding zero takes the sign off a zero. No margin shows as none.
    let (value, margin) = ((estimate.value * unit).round() / unit + 0.0, estimate.margin().max(1.0 / unit));
    (format!("{value:.places$}"), format!("{margin:.places$}"))
}

/// Cores as a percentage of one CPU, in a sentence.
pub fn percent(cores: Estimate) -> String {
    let (value, margin) = rounded(cores.times(100.0), 1);
    format!("{value}% ± {margin}")
}

/// The top of an interval as a percentage. It is rounded up, since it is a bound.
pub fn percent_bound(share: Estimate) -> String {
    format!("{:.1}%", (share.high * 1e3).ceil().max(1.0) / 10.0)
}

/// As `percent`, but noise is not shown as a negative cost.
pub fn percent_or_bound(cores: Estimate) -> String {
    if cores.value < 0.0 && cores.high >= 0.0 { format!("under {}", percent_bound(cores)) } else { percent(cores) }
}

/// Cores as a percentage of one CPU. The margin is padded, so that the signs of a column line up.
pub fn percent_cell(cores: Option<Estimate>) -> String {
    match cores {
        None => "unknown".to_owned(),
        Some(cores) if cores.value < -0.0005 && cores.high >= 0.0 => {
            format!("under {:<5}", percent_bound(cores).replace('%', ""))
        }
        Some(cores) => {
            let (value, margin) = rounded(cores.times(100.0), 1);
            format!("{value} ± {margin:<4}")
        }
    }
}

pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or("-".to_owned(), show)
}

/// With three significant digits, or fewer where the margin is wide.
pub fn with_margin(estimate: Estimate) -> String {
    let decimals = show_number(estimate.value).split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let (value, margin) = rounded(estimate, if estimate.value.abs() < 1.0 { 3 } else { decimals });
    format!("{value} ± {margin}")
}

/// A cost, or its bound if it cannot be told from zero. The bound is rounded up to two digits, and is at least `least`.
pub fn resolved(cost: Estimate, least: f64) -> String {
    if cost.is_positive() {
        return with_margin(cost);
    }
    let bound = cost.high.max(least);
    let places = (1.0 - bound.log10().floor()).clamp(0.0, (-least.log10()).ceil().max(0.0));
    format!("under {:.*}", places as usize, (bound * 10f64.powf(places) - 1e-9).ceil() / 10f64.powf(places))
}

/// The unit that suits so many seconds, and its number in a second.
pub fn time_unit(seconds: f64) -> (&'static str, f64) {
    if seconds.abs() < 1.0 { ("ms", 1e3) } else { ("s", 1.0) }
}

pub fn seconds(cost: Estimate) -> String {
    let (unit, factor) = time_unit(cost.high);
    format!("{} {unit}", resolved(cost.times(factor), 0.01))
}

/// The start of a text in at most `width` columns, ending in `mark` if there was more.
pub fn cut_with(mark: &str, text: &str, width: usize) -> String {
    // A control character has no width until it is replaced.
    let text = clean(text);
    if text.unicode_truncate(width).0 == text {
        return text;
    }
    format!("{}{mark}", text.unicode_truncate(width.saturating_sub(mark.chars().count())).0)
}

pub fn cut(text: &str, width: usize) -> String {
    cut_with("..", text, width)
}

/// The end of a path, which says the most, in at most `width` columns.
pub fn tail(text: &str, width: usize) -> String {
    let text = clean(text);
    if text.unicode_truncate_start(width).0 == text {
        return text;
    }
    format!("..{}", text.unicode_truncate_start(width.saturating_sub(2)).0)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_cut_by_its_columns() {
        let texts = ["abcdef", "abcdefg", "日本語の名前", "a\r\r\r\r\r\rb"];
        assert_eq!(texts.map(|text| cut(text, 6)), ["abcdef", "abcd..", "日本..", "a???.."]);
        assert_eq!(texts.map(|text| tail(text, 6)), ["abcdef", "..defg", "..名前", "..???b"]);
    }

    #[test]
    fn digits_follow_the_margin_and_no_cost_is_negative() {
        let of = |value, margin| Estimate::new(value, margin).unwrap();
        assert_eq!(
            [of(0.5271, 0.009), of(0.5271, 0.062), of(0.2, 0.0)].map(percent),
            ["52.7% ± 0.9", "53% ± 6", "20.0% ± 0.1"]
        );
        assert_eq!(
            [of(26.34, 4.2), of(2.634, 0.42), of(0.0263, 0.004)].map(with_margin),
            ["26 ± 4", "2.6 ± 0.4", "0.026 ± 0.004"]
        );
        let bounds = [of(-0.2, 1.41), of(-3.0, 1.0), of(20.0, 101.2)].map(|cost| resolved(cost, 0.1));
        assert_eq!(bounds, ["under 1.3", "under 0.1", "under 122"]);
        assert_eq!(percent_cell(Some(of(-0.002, 0.0141))).trim_end(), "under 1.3");
    }
}
