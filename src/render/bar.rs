//! The systat bar: fifty cells of 2 %.

use anstyle::{AnsiColor, Style};

use super::format::paint;
use crate::model::figures::Estimate;
use crate::model::report::{CpuSplit, Toll};

pub const CELLS: usize = 50;
pub const RULER: &str = "|    |    |    |    |    |    |    |    |    |    |";

pub fn style_of(symbol: char) -> Style {
    let colour = match symbol {
        '=' => AnsiColor::Blue,
        '+' => AnsiColor::Red,
        '>' => AnsiColor::Green,
        '-' => AnsiColor::Cyan,
        '*' => AnsiColor::Yellow,
        '#' => AnsiColor::Magenta,
        '~' => AnsiColor::Cyan,
        _ => return Style::new(),
    };
    colour.on_default()
}

/// Symbols and their widths in cells.
#[derive(Debug, Default)]
pub struct Bar(pub Vec<(char, usize)>);

impl Bar {
    /// Rounding is cumulative, so that small segments add up and the whole is right.
    pub fn new(percents: &[(char, f64)]) -> Self {
        let (mut sum, mut drawn) = (0.0, 0);
        let widths = percents.iter().map(|&(symbol, percent)| {
            sum += percent.max(0.0);
            // The nudge keeps a sum such as 0.1 + 0.9 from falling a hair short of its cell.
            let end = (((sum + 1.0) / 2.0 + 1e-9) as usize).min(CELLS);
            (symbol, end - std::mem::replace(&mut drawn, end))
        });
        Self(widths.collect())
    }

    pub fn segments(split: &CpuSplit) -> [(char, f64); 5] {
        [('=', split.sys), ('+', split.intr), ('>', split.user), ('-', split.nice), ('#', split.steal)]
    }

    pub fn systat(split: &CpuSplit) -> Self {
        Self::new(&Self::segments(split))
    }

    pub fn cells(&self) -> usize {
        self.0.iter().map(|(_, cells)| cells).sum()
    }

    pub fn shown(toll: &Toll, cpus: usize) -> Self {
        Self::new(&[('=', toll.shown.map_or(0.0, |cores| cores.value * 100.0 / cpus as f64))])
    }

    pub fn toll(toll: &Toll, cpus: usize) -> Self {
        Self::new(&toll_parts(toll, cpus).map(|(symbol, _, percent)| (symbol, percent)))
    }

    pub fn painted(&self) -> String {
        self.0.iter().map(|&(symbol, cells)| paint(style_of(symbol), &symbol.to_string().repeat(cells))).collect()
    }

    /// With a caption to the right of the ruler.
    pub fn captioned(&self, caption: &str) -> String {
        format!("{}{}{caption}", self.painted(), " ".repeat(RULER.len() + 2 - self.cells()))
    }
}

/// Each part's symbol, name and percentage of `cpus`. Together they are as long as the headline: parts that came out
/// negative cannot be drawn, so the others shrink to make up for them.
pub fn toll_parts(toll: &Toll, cpus: usize) -> [(char, &'static str, f64); 6] {
    let percent = |cores: Option<Estimate>| cores.map_or(0.0, |cores| cores.value.max(0.0) * 100.0 / cpus as f64);
    let parts = [
        ('=', "I/O threads", toll.parts.io_threads),
        ('+', "interrupts", toll.parts.interrupts),
        ('*', "other threads", toll.parts.other_threads),
        ('#', "hypervisor", toll.parts.hypervisor),
        ('?', "unexplained", toll.parts.unexplained),
        ('~', "slowdown", toll.slowdown.filter(|_| toll.basis == crate::model::figures::Basis::Total)),
    ];
    let sum: f64 = parts.iter().map(|&(.., cores)| percent(cores)).sum();
    let scale = if sum > 0.0 { percent(toll.headline()) / sum } else { 0.0 };
    parts.map(|(symbol, name, cores)| (symbol, name, percent(cores) * scale))
}

/// The figures that stand above the ruler.
pub fn figures(split: &CpuSplit) -> String {
    let CpuSplit { sys, intr, user, nice, idle, steal, .. } = split;
    let stolen = if *steal >= 0.05 { format!(" {steal:4.1}%Stl") } else { String::new() };
    format!("{sys:4.1}%Sys  {intr:4.1}%Intr {user:4.1}%User {nice:4.1}%Nice {idle:4.1}%Idle{stolen}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(bar: &Bar) -> String {
        anstream::adapter::strip_str(&bar.painted()).to_string()
    }

    fn split(sys: f64, intr: f64, user: f64) -> CpuSplit {
        CpuSplit { sys, intr, user, ..CpuSplit::default() }
    }

    #[test]
    fn known_answers() {
        assert_eq!(plain(&Bar::systat(&split(2.0, 82.0, 0.5))), format!("={}", "+".repeat(41)));
        assert_eq!(plain(&Bar::systat(&split(5.6, 20.6, 0.2))), "===++++++++++");
        assert_eq!(plain(&Bar::systat(&split(0.9, 0.2, 0.0))), "+");
        let figures = figures(&CpuSplit { idle: 15.6, ..split(2.0, 82.0, 0.5) });
        assert_eq!(figures, " 2.0%Sys  82.0%Intr  0.5%User  0.0%Nice 15.6%Idle");
    }

    #[test]
    fn a_bar_never_passes_the_ruler() {
        assert_eq!(plain(&Bar::new(&[('=', 90.0), ('+', -5.0), ('#', 90.0)])), "=".repeat(45) + "#####");
    }

    #[test]
    fn the_true_bar_is_as_long_as_the_headline() {
        let cores = |value| Estimate::new(value, 0.0);
        let mut toll = Toll { total: cores(0.2), slowdown: cores(-0.2), ..Toll::default() };
        (toll.parts.io_threads, toll.parts.interrupts) = (cores(0.2), cores(0.2));
        assert_eq!(plain(&Bar::toll(&toll, 1)), "=====+++++");
    }
}
