//! A comparison as a document.

use super::{Block, Document};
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
        let rows = std::iter::once(HEADING.map(str::to_owned)).chain(point.changes.iter().map(compare::cells));
        blocks.extend([Block::Heading(compare::title(point)), Block::Table(rows.map(Vec::from).collect())]);
    }
    if !comparison.differences.is_empty() {
        let rows = comparison.differences.iter().map(|found| [&*found.what, &found.a, &found.b]);
        let rows = std::iter::once(["", "A", "B"]).chain(rows).map(|cells| cells.map(str::to_owned).into());
        blocks.extend([Block::Heading("What differs".into()), Block::Table(rows.collect())]);
    }
    blocks.extend(compare::remarks(comparison).into_iter().map(Block::Text));
    Document { title: "iotoll compare: B against A".to_owned(), blocks }
}
