//! Text that fits an 80-column screen.

use anstyle::{AnsiColor, Style};

use crate::model::Estimate;
use crate::model::units::show_number;

pub const WIDTH: usize = 80;
pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Paths and thread names come from outside, and must not drive the terminal.
pub fn clean(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { '?' } else { c }).collect()
}

pub fn paint(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

/// One cleaned and wrapped paragraph.
pub fn paragraph(text: &str) -> String {
    let mut page = Page::default();
    page.wrapped(PLAIN, text);
    page.finish()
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

/// Cores as a percentage of one CPU, in a column 14 wide.
pub fn percent_cell(cores: Option<Estimate>) -> String {
    match cores {
        Some(cores) => format!("{:>6.1} ± {:<5.1}", tenths(cores.value * 100.0), cores.margin() * 100.0),
        None => format!("{:<14}", "   unknown"),
    }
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

#[derive(Default)]
pub struct Page(String);

impl Page {
    /// A line that its caller has laid out.
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0 += text.as_ref().trim_end();
        self.0.push('\n');
    }

    /// One empty line between sections.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn wrapped(&mut self, style: Style, text: &str) {
        self.hanging(style, "", text);
    }

    /// Wraps `text` to the right of `label`.
    pub fn hanging(&mut self, style: Style, label: &str, text: &str) {
        let indent = " ".repeat(label.chars().count());
        let options = textwrap::Options::new(WIDTH).initial_indent(label).subsequent_indent(&indent);
        for line in textwrap::wrap(&clean(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)) {
            self.line(paint(style, &line));
        }
    }

    /// A table's row. A name too long for its column gets a line of its own.
    pub fn row(&mut self, name: &str, width: usize, cells: &str) {
        let fits = textwrap::core::display_width(name) < width;
        if !fits {
            self.wrapped(PLAIN, name);
        }
        self.line(format!("{:width$}{cells}", if fits { clean(name) } else { String::new() }));
    }

    /// A labelled fact. All labels share one column.
    pub fn field(&mut self, label: &str, text: &str) {
        self.hanging(PLAIN, &format!("{label:<14}"), text);
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.0.trim_end())
    }
}
