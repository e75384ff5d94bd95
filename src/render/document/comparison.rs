//! A comparison as a document.

use super::{Block, Document, table};
use crate::model::Comparison;
use crate::render::compare::{self, HEADING};

pub fn build(comparison: &Comparison) -> Document {
    let mut blocks = vec![Block::Verdict(compare::verdict(comparison))];
    blocks.extend(
        [("A", &comparison.a), ("B", &comparison.b)]
            .map(|(side, files)| Block::Text(format!("{side}: {}", files.join(", ")))),
    );
    blocks.extend((!comparison.warnings.is_empty()).then(|| Block::Warnings(compare::warnings(comparison))));
    for point in &comparison.points {
        blocks.extend([Block::Heading(compare::title(point)), table(HEADING, compare::rows(point))]);
    }
    if !comparison.differences.is_empty() {
        let rows = comparison.differences.iter().map(|found| [&found.what, &found.a, &found.b].map(String::clone));
        blocks.extend([Block::Heading("What differs".into()), table(["", "A", "B"], rows)]);
    }
    blocks.extend(compare::remarks(comparison).into_iter().map(Block::Text));
    Document { title: "iotoll compare: B against A".to_owned(), blocks }
}
