//! A document is built once, and then written as text, Markdown or HTML.

pub mod axis;
pub mod chart;
mod html;
mod legend;
mod markdown;
mod text;
pub mod timeline;

use anstyle::Style;

use super::format::{PLAIN, clean};
use super::palette::Category;

#[derive(Default)]
pub struct Document {
    /// Text has none.
    title: String,
    blocks: Vec<Block>,
    /// Text leaves out its blank lines.
    pub is_dense: bool,
}

/// Names from outside go in as they are. Each writer cleans them, and escapes them in its own way.
pub enum Block {
    Verdict(String),
    Heading(String),
    Text(Style, String),
    /// A label, padded to its column, and a fact.
    Field(Style, String, String),
    Warnings(Vec<String>),
    Table(Table),
    /// Lines that are laid out: cleaned, or drawn and painted by iotoll.
    Preformatted(String),
    /// These two are only for text.
    Gap,
    Sketch(Table),
    /// These have a table or text beside them, and so only HTML draws them.
    Bars(Vec<StackedBar>),
    Chart(chart::Chart),
    HeatMap(HeatMap),
    Timeline(timeline::Timeline),
    /// Each with the words that follow it.
    Links(Vec<(timeline::Link, String)>),
    /// A wide picture.
    Svg(maud::Markup),
}

pub struct Cell(pub Style, pub String);

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(PLAIN, text.into())
    }
}

pub struct Table {
    /// A character for each column: `>` for figures, `<` for words, which may wrap, and `=` for what must not.
    columns: String,
    /// The first is the heading.
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: &str, heading: impl IntoIterator<Item: Into<Cell>>) -> Self {
        let heading: Vec<Cell> = heading.into_iter().map(Into::into).collect();
        Self { columns: columns.chars().take(heading.len()).collect(), rows: vec![heading] }
    }

    pub fn with(mut self, rows: impl IntoIterator<Item: IntoIterator<Item: Into<Cell>>>) -> Self {
        self.rows.extend(rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()));
        self
    }
}

pub struct StackedBar {
    pub name: String,
    pub figure: String,
    /// Each with its share of the full width.
    pub parts: Vec<(Category, f64)>,
}

/// Its text, and its heat from 0 to 1.
type HeatCell = (String, f64);

pub struct HeatMap {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<(String, Vec<Option<HeatCell>>)>,
}

impl Document {
    pub fn titled(title: String) -> Self {
        Self { title, ..Self::default() }
    }

    /// Whether it is meant for a page, which has more room than a screen.
    pub fn is_titled(&self) -> bool {
        !self.title.is_empty()
    }

    pub fn add(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.blocks.extend(blocks);
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.drawing(clean(line.as_ref()));
    }

    /// A painted line, which must hold no name from outside.
    pub fn drawing(&mut self, line: impl AsRef<str>) {
        match self.blocks.last_mut() {
            Some(Block::Preformatted(lines)) => lines.extend(["\n", line.as_ref().trim_end()]),
            _ => self.blocks.push(Block::Preformatted(line.as_ref().trim_end().to_owned())),
        }
    }

    pub fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }

    pub fn wrapped(&mut self, style: Style, text: &str) {
        self.blocks.push(Block::Text(style, text.to_owned()));
    }

    pub fn hanging(&mut self, style: Style, label: &str, text: &str) {
        self.blocks.push(Block::Field(style, label.to_owned(), text.to_owned()));
    }

    /// All of these labels share one column.
    pub fn field(&mut self, label: &str, text: &str) {
        self.hanging(PLAIN, &format!("{label:<14}"), text);
    }

    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    pub fn warnings(&mut self, all: Vec<String>) {
        self.blocks.extend((!all.is_empty()).then_some(Block::Warnings(all)));
    }

    pub fn text(&self) -> String {
        text::write(self)
    }

    pub fn html(&self) -> String {
        html::write(self)
    }

    pub fn markdown(&self) -> String {
        markdown::write(self)
    }
}
