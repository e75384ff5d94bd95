//! A stacked graph over time, in eighths of a row, with the newest column at the right.

use ratatui::buffer::Cell;
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::text::{Line, Span};

use super::look::{Canvas, FAINT, Look, inside};

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The axis's labels, and a gap.
const AXIS: u16 = 6;

/// A part of the stack. An ASCII terminal draws it with its symbol.
#[derive(Clone, Copy)]
pub struct Series {
    pub symbol: char,
    pub colour: Color,
}

impl Series {
    /// Its entry in a legend.
    pub fn key(self, look: Look, text: &str) -> [Span<'static>; 2] {
        let sample =
            look.either(if look.colour { "■ ".to_owned() } else { String::new() }, format!("{} ", self.symbol));
        [Span::styled(sample, self.colour), format!("{text} ").into()]
    }
}

pub struct Graph<'a> {
    pub title: String,
    pub legend: Line<'static>,
    /// From the bottom up.
    pub series: Vec<Series>,
    /// Newest first, each with a value for every series. An unknown one stays blank.
    pub columns: Box<dyn Iterator<Item = Option<Vec<f64>>> + 'a>,
    /// The time that a column stands for, if they are evenly spaced.
    pub column_s: Option<f64>,
    /// The axis reaches at least this far, so that noise is not magnified.
    pub least_top: f64,
    pub unit: &'static str,
}

/// The first round number that is at least `value`, but for an error of rounding.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    let steps = [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|step| step * power);
    steps.into_iter().find(|&top| top >= value * (1.0 - 1e-9)).unwrap_or(10.0 * power)
}

fn label(value: f64, unit: &str) -> String {
    let (value, prefix) = if value >= 1e4 { (value / 1e3, "k") } else { (value, "") };
    format!("{:>5}", format!("{}{prefix}{unit}", (value * 100.0).round() / 100.0))
}

/// Fills the cell that starts `floor` eighths up. `tops` are where the series end, in eighths.
fn fill(cell: &mut Cell, look: Look, series: &[Series], tops: &[usize], floor: usize) {
    let within = |eighths: usize| eighths.saturating_sub(floor).min(8);
    let share = |index: usize| within(tops[index]) - index.checked_sub(1).map_or(0, |below| within(tops[below]));
    let largest = |except: Option<usize>| {
        (0..tops.len()).filter(|&index| Some(index) != except && share(index) > 0).max_by_key(|&index| share(index))
    };
    let (Some(main), height) = (largest(None), tops.last().map_or(0, |&top| within(top))) else { return };
    cell.set_fg(series[main].colour);
    match largest(Some(main)) {
        _ if !look.unicode => cell.set_char(if height >= 4 { series[main].symbol } else { '_' }),
        // A full cell can show two series, the upper one as its background, unless that has the text's own colour.
        Some(other) if look.colour && height == 8 && series[main.max(other)].colour != Color::Reset => {
            let (lower, upper) = (main.min(other), main.max(other));
            cell.set_char(EIGHTHS[within(tops[lower])]).set_fg(series[lower].colour).set_bg(series[upper].colour)
        }
        _ => cell.set_char(EIGHTHS[height]),
    };
}

impl Graph<'_> {
    pub fn draw(self, canvas: &mut Canvas, panel: Rect) {
        let area = inside(panel);
        let plot = Rect { x: area.x + AXIS, y: area.y + 1, width: area.width - AXIS, height: area.height - 1 };
        let span = self.column_s.map(|seconds| format!("{:.0} s", seconds * f64::from(plot.width)));
        canvas.title(panel, &self.title, &span.filter(|text| text != "0 s").unwrap_or_default());
        canvas.lines(Rect { x: area.x + 1, width: area.width - 1, ..area }, [self.legend]);

        let columns = Vec::from_iter(self.columns.take(plot.width.into()));
        let sums = columns.iter().flatten().map(|values| values.iter().map(|value| value.max(0.0)).sum());
        let top = round_up(sums.fold(self.least_top, f64::max));
        canvas.buffer.set_string(area.x, plot.bottom() - 1, label(0.0, ""), FAINT);
        canvas.buffer.set_string(area.x, plot.y, label(top, self.unit), FAINT);
        for (x, values) in (plot.x..plot.right()).rev().zip(columns) {
            let (Some(values), mut sum) = (values, 0.0) else { continue };
            let tops = Vec::from_iter(values.iter().map(|value| {
                sum += value.max(0.0);
                (sum / top * f64::from(plot.height) * 8.0).round() as usize
            }));
            if tops.last() == Some(&0) {
                canvas.buffer[(x, plot.bottom() - 1)].set_char('.').set_style(FAINT);
            }
            for (row, y) in (plot.y..plot.bottom()).rev().enumerate() {
                fill(&mut canvas.buffer[(x, y)], canvas.look, &self.series, &tops, row * 8);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_ends_at_a_round_number() {
        assert_eq!(
            [1.0, 1.01, 13.0, 81.0, 100.000_000_000_01, 477.0].map(round_up),
            [1.0, 1.5, 15.0, 100.0, 100.0, 500.0]
        );
        assert_eq!([label(1.5, "%"), label(8000.0, "%"), label(15_000.0, "")], [" 1.5%", "8000%", "  15k"]);
    }

    #[test]
    fn a_cell_shows_two_series_only_in_colour() {
        let series = [('=', Color::Blue), ('+', Color::Red)].map(|(symbol, colour)| Series { symbol, colour });
        let cell = |unicode, colour, floor| {
            let mut cell = Cell::default();
            fill(&mut cell, Look { unicode, colour }, &series, &[3, 10], floor);
            (cell.symbol().to_owned(), cell.fg, cell.bg)
        };
        assert_eq!(cell(true, true, 0), ("▃".into(), Color::Blue, Color::Red));
        assert_eq!(cell(true, true, 8), ("▂".into(), Color::Red, Color::Reset));
        assert_eq!([cell(true, false, 0).0, cell(false, true, 0).0, cell(true, true, 16).0], ["█", "+", " "]);
    }
}
