//! Which findings went, and which came.

use itertools::Itertools;

use super::pairing::Side;
use crate::model::comparison::FindingChanges;
use crate::model::finding::Finding;

fn are_alike(a: &Finding, b: &Finding) -> bool {
    (a.code, &a.program, a.point) == (b.code, &b.program, b.point)
}

/// Those that most of its results have.
fn of_side(side: &Side) -> Option<Vec<Finding>> {
    let each: Vec<Vec<Finding>> = side.iter().map(|(_, report)| report.findings()).collect::<Option<_>>()?;
    let is_usual = |finding: &&Finding| {
        2 * each.iter().filter(|all| all.iter().any(|other| are_alike(finding, other))).count() > each.len()
    };
    let usual = each.iter().flatten().filter(is_usual);
    Some(usual.unique_by(|finding| (finding.code, &finding.program, finding.point)).cloned().collect())
}

pub fn changes(a: &Side, b: &Side) -> Option<FindingChanges> {
    let (a, b) = (of_side(a)?, of_side(b)?);
    let is_among = |all: &[Finding], finding: &Finding| all.iter().any(|other| are_alike(finding, other));
    let gone = a.iter().filter(|finding| !is_among(&b, finding)).cloned().collect();
    let (kept, new) = b.into_iter().partition(|finding| is_among(&a, finding));
    Some(FindingChanges { gone, new, kept })
}
