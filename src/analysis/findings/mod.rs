//! Why the I/O is expensive. Each cause in turn may claim rows that no earlier one has, so a sample counts once at most.

mod case;
mod causes;
mod part;
mod points;
mod stacks;
#[cfg(test)]
pub mod tests;

use self::case::{Case, Cause, Claim, Scope};
use self::part::Part;
pub use self::points::of_point;
use super::estimates::sampled_ns;
use crate::model::finding::{Code, Fact, Finding};
use crate::model::watch::Slice;
use crate::model::watch::rows::{Key, Object};

/// A finding has at least so many cores, surely has half of that, and has this share of all the cost.
const LEAST_CORES: f64 = 0.02;
const LEAST_SHARE: f64 = 0.05;
/// In a brief result, less than this could be no more than programs starting.
const LEAST_NS: f64 = 1e8;

fn finding(code: Code, case: &Case<'_>, claim: &Claim<'_>) -> Option<Finding> {
    let seen = case.seen;
    let cores = sampled_ns(claim.rows.cost().cpu(), seen.period_ns).times(1.0 / seen.length_ns as f64);
    let share = claim.rows.ns() / seen.total.cpu().sum();
    (cores.value >= LEAST_CORES && cores.low >= LEAST_CORES / 2.0 && share >= LEAST_SHARE).then_some(())?;
    (claim.rows.ns() >= LEAST_NS).then_some(())?;
    let mut evidence = claim.evidence.clone();
    evidence.insert("share_of_cost", Fact::Figure(share.min(1.0)));
    let culprit = claim.culprit.as_ref().unwrap_or(&claim.rows);
    Some(Finding {
        code,
        cores,
        program: case.program(culprit).map(|name| name.to_string()),
        cgroup: case.cgroup(culprit).map(|path| path.to_string()),
        cgroup_name: case.cgroup(culprit).map(|path| seen.name_of_cgroup(&path).to_string()),
        volume: culprit.main(0.3, |key| key.object.mount.as_ref()?.volume.clone()).map(|name| name.to_string()),
        path: case.path(culprit).map(|path| path.to_string()),
        evidence,
        message: format!(
            "{}: {:.0}% ± {:.0} of a CPU.",
            claim.seen,
            100.0 * cores.value,
            (100.0 * cores.margin()).max(1.0)
        ),
        cure: claim.cure.clone(),
        point: None,
        trial: claim.trial.clone(),
        stacks: Default::default(),
    })
}

fn of_rows(seen: &Slice, stacks: &[stacks::Stack<'_>], is_private: bool) -> Vec<Finding> {
    let everything = Part::of(&seen.rows);
    let knows_cgroups = seen.rows.iter().any(|(key, _)| key.cgroup_path().is_some());
    let mut taken = Part::default();
    let mut findings = Vec::new();
    let mut claims = Vec::new();
    for Cause { code, scope, judge } in causes::ALL {
        for (name, all) in everything.split(|key| scope.name(key)) {
            // Rows whose cgroups were forgotten are those of many cheap owners, and not of one expensive one.
            if knows_cgroups && matches!(scope, Scope::Program | Scope::Cgroup) && name.owner.cgroup.is_none() {
                continue;
            }
            // Most of a machine's programs are far too cheap to be looked at.
            if all.ns() < LEAST_CORES / 4.0 * seen.length_ns as f64 {
                continue;
            }
            let unowned = everything.that(Key::is_unowned).less(&taken);
            let case = Case { seen, stacks, is_private, free: all.less(&taken), all, unowned };
            let Some(claim) = judge(&case) else { continue };
            if let Some(found) = finding(code, &case, &claim) {
                findings.push(found);
                taken = taken.plus(&claim.rows);
                claims.push(claim.rows);
            }
        }
    }
    if is_private && !claims.is_empty() {
        for (stack, claim) in stacks::claims_of(stacks, &everything, &claims) {
            findings[claim].stacks.insert(stack.to_owned());
        }
    }
    findings.sort_by(|a, b| b.cores.value.total_cmp(&a.cores.value));
    findings
}

/// Of a traced slice, the most expensive first. Unless it `is_private`, they name no program and no file.
pub fn of_slice(seen: &Slice, is_private: bool) -> Vec<Finding> {
    if seen.length_ns == 0 || seen.total.cpu().sum() < LEAST_CORES * seen.length_ns as f64 {
        return Vec::new();
    }
    let stacks = stacks::parse(&seen.stacks);
    if seen.rows.iter().any(|(key, _)| !key.doings.is_empty()) {
        return of_rows(seen, &stacks, is_private);
    }
    // The rows of an old record do not say what they were doing.
    let mut rebuilt = Slice { length_ns: seen.length_ns, period_ns: seen.period_ns, ..Slice::default() };
    stacks::add_rows(&mut rebuilt, &stacks, None, &Object::default());
    of_rows(&rebuilt, &stacks, is_private)
}
