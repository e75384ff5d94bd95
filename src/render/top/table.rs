//! A table that can be sorted and scrolled. Its headings stand in the panel's top edge.

use std::cmp::Ordering;

use ratatui::layout::{Alignment, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{self, Row, Widget};

use super::controls::Order;
use super::look::{Canvas, FAINT, PLAIN, STRONG, inside};
use crate::render::format::tail;

/// A column of text takes at most one in so many cells, and any column at least one in so many.
const WIDEST_TEXT: usize = 5;
const NARROWEST: usize = 14;

pub enum Value {
    Text(String),
    /// Text whose end says the most, as a path's does.
    Name(String),
    /// As shown, and as sorted. An unknown one comes last in either direction.
    Number(String, Option<f64>),
}

impl Value {
    fn text(&self) -> &str {
        let (Self::Text(text) | Self::Name(text) | Self::Number(text, _)) = self;
        text
    }

    /// Text from A to Z, and numbers from the largest.
    fn compare(&self, other: &Self, inverted: bool) -> Ordering {
        let order = match (self, other) {
            (Self::Number(_, Some(own)), Self::Number(_, Some(other))) => other.total_cmp(own),
            (Self::Number(_, own), Self::Number(_, other)) => return own.is_none().cmp(&other.is_none()),
            _ if self.text().is_empty() || other.text().is_empty() => {
                return other.text().len().cmp(&self.text().len());
            }
            _ => self.text().cmp(other.text()),
        };
        if inverted { order.reverse() } else { order }
    }
}

pub struct Table {
    /// The first is the title, and heads the names.
    pub headings: Vec<&'static str>,
    /// The column that it is sorted by at first.
    pub usual: usize,
    pub rows: Vec<Vec<Value>>,
    pub when_empty: &'static str,
    /// Up and Down then move that, and the table follows it.
    pub has_cursor: bool,
}

impl Table {
    /// Returns the row under the cursor, by its place before sorting.
    pub fn draw(mut self, canvas: &mut Canvas, panel: Rect, order: &mut Order, is_selected: bool) -> Option<usize> {
        let (area, look) = (inside(panel), canvas.look);
        let sorted = (self.usual as isize + order.steps).rem_euclid(self.headings.len() as isize) as usize;
        let mut numbered = Vec::from_iter(std::mem::take(&mut self.rows).into_iter().enumerate());
        numbered.sort_by(|(_, a), (_, b)| a[sorted].compare(&b[sorted], order.inverted));
        let places: Vec<usize>;
        (places, self.rows) = numbered.into_iter().unzip();
        order.cursor = order.cursor.min(self.rows.len().saturating_sub(1));
        if self.has_cursor {
            let highest = (order.cursor + 1).saturating_sub(area.height.max(1).into());
            order.first_row = order.first_row.clamp(highest, order.cursor);
        }
        order.first_row = order.first_row.min(self.rows.len().saturating_sub(area.height.into()));
        let shown = &self.rows[order.first_row..self.rows.len().min(order.first_row + usize::from(area.height))];
        let is_text =
            |column: usize| shown.first().map_or(column == 0, |row| !matches!(row[column], Value::Number(..)));

        // Each width includes one gap. Numbers are never cut: the names get what is left.
        let width_of = |column: usize| {
            let widest = shown.iter().map(|row| Span::raw(row[column].text()).width()).max().unwrap_or(0);
            let most = if is_text(column) { usize::from(area.width) / WIDEST_TEXT } else { usize::MAX };
            (widest.min(most) + 1)
                .max(self.headings[column].chars().count() + 2)
                .max(usize::from(area.width) / NARROWEST)
        };
        let mut widths = Vec::from_iter((1..self.headings.len()).map(width_of));
        widths.insert(0, usize::from(area.width).saturating_sub(widths.iter().sum()));

        let align = |column: usize| if is_text(column) { Alignment::Left } else { Alignment::Right };
        let heading = |column: usize| {
            let mark = match is_text(column) == order.inverted {
                _ if column != sorted => " ",
                true => look.either("▼", ">"),
                false => look.either("▲", "<"),
            };
            let mut text = format!("{mark}{} ", look.text(self.headings[column]));
            if column == 0 && shown.len() < self.rows.len() {
                let range = format!("{}-{}/{} ", order.first_row + 1, order.first_row + shown.len(), self.rows.len());
                text.extend((text.chars().count() + range.len() <= widths[0]).then_some(range));
            }
            let style = match column {
                _ if is_selected && column == sorted => STRONG.reversed(),
                _ if column == 0 || column == sorted => STRONG,
                _ => PLAIN,
            };
            Line::from(Span::styled(text, style)).alignment(align(column))
        };
        let cell = |(column, value): (usize, &Value)| {
            // The names also keep clear of the numbers to their right.
            let width = widths[column].saturating_sub(if column == 0 { 2 } else { 1 });
            let text = match value {
                Value::Text(text) => format!(" {}", look.fit(text, width)),
                Value::Name(text) => format!(" {}", look.fit(&tail(text, width), width)),
                Value::Number(text, _) => format!("{text} "),
            };
            Line::from(text).alignment(align(column))
        };
        let cursor = (self.has_cursor && is_selected).then_some(order.cursor);
        let rows = shown.iter().zip(order.first_row..).map(|(row, place)| {
            let style = if cursor == Some(place) { PLAIN.reversed() } else { PLAIN };
            Row::new(row.iter().enumerate().map(cell)).style(style)
        });
        widgets::Table::new(rows, widths.iter().map(|&width| width as u16))
            .header(Row::new((0..widths.len()).map(heading)))
            .column_spacing(0)
            .render(Rect { y: panel.y, height: area.height + 1, ..area }, &mut canvas.buffer);
        if shown.is_empty() {
            canvas.lines(area, [Line::styled(format!(" {}", self.when_empty), FAINT)]);
        }
        places.get(cursor?).copied()
    }
}
