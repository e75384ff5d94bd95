//! Documents, built once from a result or a comparison and then written as HTML or Markdown.

mod chart;
mod comparison;
mod html;
mod markdown;
mod plots;
mod result;
mod status;

pub use self::comparison::build as of_comparison;
pub use self::result::build as of_result;
pub use self::status::build as of_status;
use super::page::percent;
use crate::model::Estimate;

pub struct Document {
    title: String,
    blocks: Vec<Block>,
}

/// All text is plain. Each writer escapes it in its own way.
enum Block {
    Verdict(String),
    Heading(String),
    Text(String),
    Warnings(Vec<String>),
    /// The first row is the heading, and the first column names each row.
    Table(Vec<Vec<String>>),
    Preformatted(String),
    /// These three have a table or text beside them, and so only HTML draws them.
    Bars(Vec<StackedBar>),
    Chart(chart::Chart),
    HeatMap(HeatMap),
}

fn cores(estimate: Option<Estimate>) -> String {
    estimate.map_or("unknown".to_owned(), percent)
}

fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Block {
    Block::Table([heading.map(str::to_owned)].into_iter().chain(rows).map(Vec::from).collect())
}

struct StackedBar {
    name: String,
    figure: String,
    /// Each part's name, and its share of the full width.
    parts: Vec<(&'static str, f64)>,
}

/// Its text, and its heat from 0 to 1.
type Cell = (String, f64);

struct HeatMap {
    title: String,
    columns: Vec<String>,
    rows: Vec<(String, Vec<Option<Cell>>)>,
}

impl Document {
    pub fn html(&self) -> String {
        html::write(self)
    }

    pub fn markdown(&self) -> String {
        markdown::write(self)
    }
}
