//! A spike in a line: what it cost, and whose it was.

use super::rates::sampled_ns;
use crate::analysis::findings;
use crate::model::past::Spike;
use crate::model::stretch::Stretch;
use crate::model::watch::Slice;
use crate::model::watch::rows::{Key, Rows, top};

/// The code of the most expensive one that has a cure, or else of the most expensive.
pub fn first_finding(seen: &Slice) -> Option<String> {
    let all = findings::of_slice(seen, true);
    all.iter().find(|finding| finding.cure.is_some()).or(all.first()).map(|finding| finding.code.to_string())
}

/// It has no finding yet, since that takes much longer.
pub fn describe(seen: &Slice, stretch: Stretch, usual_cores: f64) -> Spike {
    let owner = |key: &Key| Some((key.owner.program.clone(), key.cgroup_path()));
    let largest = top(seen.rows.grouped(owner), 1).pop().map(|(owner, _)| owner).unwrap_or_default();
    let members = seen.rows.split(|key| owner(key).filter(|own| *own == largest)).remove(&largest);
    let (program, cgroup) = largest;
    Spike {
        stretch,
        cores: sampled_ns(seen.total.cpu(), seen.period_ns).times(1.0 / seen.length_ns.max(1) as f64),
        usual_cores,
        program,
        cgroup: cgroup.map(|path| seen.name_of_cgroup(&path)),
        path: members.as_ref().and_then(Rows::main_place),
        finding: None,
    }
}
