//! A document as Markdown, for a ticket or a pull request.

use super::{Block, Cell, Document, Table};
use crate::render::format::clean;

/// Paths and names come from outside, and must stay text.
fn escape(text: &str) -> String {
    clean(text).chars().flat_map(|c| "\\`*_[]<>|&~#$@!".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn row(cells: &[Cell]) -> String {
    format!("| {} |\n", cells.iter().map(|Cell(_, text)| escape(text.trim_end())).collect::<Vec<_>>().join(" | "))
}

pub fn write(document: &Document) -> String {
    let blocks = document.blocks.iter().filter_map(|block| match block {
        Block::Verdict(text) => Some(format!("**{}**\n", escape(text))),
        Block::Heading(text) => Some(format!("## {}\n", escape(text))),
        Block::Text(_, text) => Some(format!("{}\n", escape(text))),
        Block::Field(_, label, text) => Some(match label.trim_matches([' ', ':', '-']) {
            "" => format!("{}\n", escape(text)),
            label => format!("**{}:** {}\n", escape(label), escape(text)),
        }),
        Block::Warnings(all) => Some(all.iter().map(|text| format!("- {}\n", escape(text))).collect()),
        Block::Table(Table { columns, rows }) => {
            let rule = String::from_iter(columns.chars().map(|kind| if kind == '>' { "|--:" } else { "|---" }));
            Some(format!("{}{rule}|\n{}", row(&rows[0]), String::from_iter(rows[1..].iter().map(|cells| row(cells)))))
        }
        // Indented, since no text can close that as it could a fence.
        Block::Preformatted(text) => {
            let text = anstream::adapter::strip_str(text).to_string();
            Some(text.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect())
        }
        Block::Gap | Block::Sketch(_) | Block::Bars(_) | Block::Chart(_) | Block::HeatMap(_) | Block::Svg(_) => None,
        Block::Timeline(_) | Block::Links(_) => None,
    });
    std::iter::once(format!("# {}\n", escape(&document.title))).chain(blocks).collect::<Vec<String>>().join("\n")
}
