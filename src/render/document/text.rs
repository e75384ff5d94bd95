//! A document as text for an 80-column screen.

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};

use super::{Block, Cell, Document, Table};
use crate::render::format::{STRONG, WARNING, clean, paint};

const WIDTH: u16 = 80;

/// Wraps `text` to the right of `label`.
fn hanging(style: Style, label: &str, text: &str) -> String {
    let label = clean(label);
    let indent = " ".repeat(label.chars().count());
    let options = textwrap::Options::new(WIDTH.into()).initial_indent(&label).subsequent_indent(&indent);
    let (text, options) = (clean(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation));
    textwrap::wrap(&text, options).iter().map(|line| paint(style, line.trim_end()) + "\n").collect()
}

fn table(Table { columns, rows }: &Table) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH);
    table.add_rows(rows.iter().enumerate().map(|(at, row)| {
        Vec::from_iter(row.iter().map(|Cell(style, text)| paint(if at == 0 { STRONG } else { *style }, &clean(text))))
    }));
    for (column, kind) in table.column_iter_mut().zip(columns.chars()) {
        column.set_padding((if column.index == 0 { 0 } else { 2 }, 0));
        column.set_cell_alignment(if kind == '>' { CellAlignment::Right } else { CellAlignment::Left });
        if kind != '<' {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt() + "\n"
}

pub fn write(document: &Document) -> String {
    let mut out = String::new();
    for block in &document.blocks {
        if matches!(block, Block::Gap | Block::Heading(_) | Block::Warnings(_))
            && !document.is_dense
            && !out.is_empty()
            && !out.ends_with("\n\n")
        {
            out.push('\n');
        }
        out += &match block {
            Block::Verdict(text) | Block::Heading(text) => hanging(STRONG, "", text),
            Block::Text(style, text) => hanging(*style, "", text),
            Block::Field(style, label, text) => hanging(*style, label, text),
            Block::Warnings(all) => all.iter().map(|text| hanging(WARNING, "! ", text)).collect(),
            Block::Table(found) | Block::Sketch(found) => table(found),
            Block::Preformatted(lines) => format!("{lines}\n"),
            Block::Gap | Block::Bars(_) | Block::Chart(_) | Block::HeatMap(_) | Block::Svg(_) => continue,
            Block::Timeline(_) | Block::Links(_) => continue,
        };
    }
    format!("{}\n", out.trim_end())
}
