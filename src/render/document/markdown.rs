//! A document as Markdown, for a ticket or a pull request.

use super::{Block, Document};
use crate::render::clean;

/// Paths and names come from outside, and must stay text.
fn escape(text: &str) -> String {
    clean(text).chars().flat_map(|c| "\\`*_[]<>|&~#$@!".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn row(cells: &[String]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
}

pub fn write(document: &Document) -> String {
    let blocks = document.blocks.iter().filter_map(|block| match block {
        Block::Verdict(text) => Some(format!("**{}**\n", escape(text))),
        Block::Heading(text) => Some(format!("## {}\n", escape(text))),
        Block::Text(text) => Some(format!("{}\n", escape(text))),
        Block::Warnings(all) => Some(all.iter().map(|text| format!("- {}\n", escape(text))).collect()),
        Block::Table(rows) => {
            let (heading, body) = rows.split_first()?;
            Some(format!(
                "{}{}|\n{}",
                row(heading),
                "|---".repeat(heading.len()),
                body.iter().map(|cells| row(cells)).collect::<String>()
            ))
        }
        // Indented, since no text can close that as it could a fence.
        Block::Preformatted(text) => {
            Some(text.lines().map(|line| format!("    {}", clean(line)).trim_end().to_owned() + "\n").collect())
        }
        Block::Bars(_) | Block::Chart(_) | Block::HeatMap(_) => None,
    });
    std::iter::once(format!("# {}\n", escape(&document.title))).chain(blocks).collect::<Vec<String>>().join("\n")
}
