//! Colours, characters and frames, as far as the terminal has them.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Style};
use ratatui::symbols::merge::MergeStrategy;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use crate::render::bar::style_of;
use crate::render::format::cut_with;

/// Text that is written over a frame must shed its faintness.
pub const PLAIN: Style = Style::new().not_dim();
pub const STRONG: Style = PLAIN.bold();
pub const FAINT: Style = Style::new().dim();
pub const NOTICE: Style = PLAIN.yellow();

#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub unicode: bool,
    pub colour: bool,
}

impl Look {
    pub fn either<T>(self, unicode: T, ascii: T) -> T {
        if self.unicode { unicode } else { ascii }
    }

    /// Names come from outside, so only printable ASCII, letters and digits pass: no control, and no mark that
    /// reorders a line.
    pub fn text(self, text: &str) -> String {
        let text = if self.unicode { text.to_owned() } else { text.replace('±', "+/-").replace('µ', "u") };
        let passes = |c: char| matches!(c, ' '..='~' | '±') || self.unicode && c.is_alphanumeric();
        text.chars().map(|c| if passes(c) { c } else { '?' }).collect()
    }

    /// The same, and a text that is cut says so.
    pub fn fit(self, text: &str, width: usize) -> String {
        cut_with(self.either("…", ".."), &self.text(text), width)
    }
}

/// The colour that a category has in every bar.
pub fn colour_of(symbol: char) -> Color {
    match style_of(symbol).get_fg_color() {
        None => Color::Reset,
        Some(anstyle::Color::Ansi(colour)) => Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).index()),
        Some(anstyle::Color::Ansi256(colour)) => Color::Indexed(colour.index()),
        Some(anstyle::Color::Rgb(anstyle::RgbColor(red, green, blue))) => Color::Rgb(red, green, blue),
    }
}

/// A bar of exactly `cells`, which stand for 100 %. Rounding is cumulative, so that the whole is right.
pub fn bar(percents: &[(char, f64)], cells: usize) -> Vec<Span<'static>> {
    let (mut sum, mut drawn) = (0.0, 0);
    let mut spans = Vec::from_iter(percents.iter().map(|&(symbol, percent)| {
        sum += percent.max(0.0);
        let end = ((sum * cells as f64 / 100.0).round() as usize).min(cells);
        Span::styled(symbol.to_string().repeat(end - std::mem::replace(&mut drawn, end)), colour_of(symbol))
    }));
    spans.push(" ".repeat(cells - drawn).into());
    spans
}

/// What lies within a panel's frame.
pub fn inside(panel: Rect) -> Rect {
    panel.inner(Margin::new(1, 1))
}

pub struct Canvas {
    pub buffer: Buffer,
    pub look: Look,
}

impl Canvas {
    /// Neighbours share an edge, so draw all frames before any title.
    pub fn frames(&mut self, panels: impl IntoIterator<Item = Rect>) {
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(FAINT);
        let block = block.merge_borders(MergeStrategy::Fuzzy);
        panels.into_iter().for_each(|panel| (&block).render(panel, &mut self.buffer));
    }

    pub fn lines<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
        area.rows().zip(lines).for_each(|(row, line)| line.render(row, &mut self.buffer));
    }

    /// In the top edge. The `aside` stands at the right, if there is room for it.
    pub fn title(&mut self, panel: Rect, title: &str, aside: &str) {
        let room = usize::from(panel.width - 4);
        let title = format!(" {} ", self.look.fit(title, room));
        let (end, _) = self.buffer.set_stringn(panel.x + 1, panel.y, title, room + 2, STRONG);
        let start = (panel.right() - 3).saturating_sub(Span::raw(aside).width() as u16);
        if !aside.is_empty() && start + 1 >= end {
            self.buffer.set_string(start, panel.y, format!(" {aside} "), PLAIN);
        }
    }

    pub fn finish(mut self) -> Buffer {
        for cell in &mut self.buffer.content {
            if !self.look.colour {
                (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
            }
            // Only the frames are still not ASCII.
            if !self.look.unicode && !cell.symbol().is_ascii() {
                cell.set_char(match cell.symbol() {
                    "─" => '-',
                    "│" => '|',
                    _ => '+',
                });
            }
        }
        self.buffer
    }
}
