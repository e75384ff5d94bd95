//! Who caused a watch's cost: each program in each cgroup, with the place where most of its cost is.

use super::rates::Meter;
use crate::model::watch::cgroups::is_contained;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{By, Cgroup, NAMES_KEPT, Name, Rows, top};
use crate::model::watch::summary::Culprit;

/// Those that were seen, and those that ended too soon to be named.
pub fn processes(members: &Rows) -> u64 {
    let unnamed: Cost = members.iter().filter(|(key, _)| key.owner.pid.is_none()).map(|(_, cost)| cost).sum();
    members.grouped(|key| key.owner.pid).len() as u64 + unnamed.ended_processes.sum().round() as u64
}

pub fn find(meter: &Meter<'_>) -> Vec<Culprit> {
    let mut members = meter.seen.rows.split(|key| Some((key.owner.program.clone()?, key.owner.cgroup.clone())));
    let costs = members.iter().map(|(owner, rows)| (owner.clone(), rows.iter().map(|(_, cost)| cost).sum::<Cost>()));
    let largest = top(costs.filter(|(_, cost)| !cost.is_nothing()).collect(), NAMES_KEPT);
    let culprit = |(owner, cost): ((Name, Option<Cgroup>), Cost)| {
        let rows = members.remove(&owner).unwrap_or_default();
        let (program, cgroup) = owner;
        let table = if cgroup == Some(Cgroup::Unowned) { By::Unowned } else { By::Program };
        let path = if let Some(Cgroup::Path(path)) = cgroup { Some(path) } else { None };
        Culprit {
            program,
            cgroup: path.as_ref().map(|path| meter.seen.name_of_cgroup(path)),
            is_contained: path.is_some_and(|path| is_contained(&path)),
            count: processes(&rows),
            on: rows.main_place(),
            rates: meter.rates(&cost, Some(table)),
        }
    };
    largest.into_iter().map(culprit).collect()
}
