//! Who caused a watch's cost: each program in each cgroup, with the place where most of its cost is.

use super::rates::Meter;
use crate::model::watch::cost::Cost;
use crate::model::watch::directories::ancestor;
use crate::model::watch::rows::{By, Cgroup, Key, NAMES_KEPT, Name, Rows, top};
use crate::model::watch::summary::Culprit;

/// A path stands for an owner's files if it has this share of their cost.
const MOST_SHARE: f64 = 0.7;

/// Those that were seen, and those that ended too soon to be named.
pub fn processes(members: &Rows) -> u64 {
    let unnamed: Cost = members.iter().filter(|(key, _)| key.owner.pid.is_none()).map(|(_, cost)| cost).sum();
    members.grouped(|key| key.owner.pid).len() as u64 + unnamed.ended_processes.sum().round() as u64
}

fn largest(members: &Rows, name: impl Fn(&Key) -> Option<Name>) -> Option<(Name, f64)> {
    top(members.grouped(name), 1).pop().map(|(name, cost)| (name, cost.cpu_s()))
}

/// The deepest path that has most of the cost; or else the most expensive file, mount or disk.
pub fn main_place(members: &Rows) -> Option<Name> {
    let all_s: f64 = members.iter().map(|(_, cost)| cost.cpu_s()).sum();
    let files_s: f64 = members.grouped(|key| key.object.file.clone()).values().map(Cost::cpu_s).sum();
    if files_s < all_s / 4.0 {
        let mount = largest(members, |key| Some(key.object.mount.clone()?.path));
        let places = mount.into_iter().chain(largest(members, |key| key.object.disk.clone()));
        return places.filter(|&(_, seconds)| seconds >= all_s / 2.0).map(|(name, _)| name).next();
    }
    let (file, file_s) = largest(members, |key| key.object.file.clone())?;
    if file_s >= MOST_SHARE * files_s {
        return Some(file);
    }
    let at_depth = |depth| largest(members, |key| Some(ancestor(key.object.file.as_ref()?, depth)?.into()));
    let directories = (1..).map_while(at_depth).take_while(|&(_, seconds)| seconds >= MOST_SHARE * files_s);
    Some(directories.last().map_or_else(|| format!("{file} +").into(), |(directory, _)| directory))
}

pub fn find(meter: &Meter<'_>) -> Vec<Culprit> {
    let mut members = meter.seen.rows.split(|key| Some((key.owner.program.clone()?, key.owner.cgroup.clone())));
    let costs = members.iter().map(|(owner, rows)| (owner.clone(), rows.iter().map(|(_, cost)| cost).sum::<Cost>()));
    let largest = top(costs.filter(|(_, cost)| !cost.is_nothing()).collect(), NAMES_KEPT);
    let culprit = |(owner, cost): ((Name, Option<Cgroup>), Cost)| {
        let rows = members.remove(&owner).unwrap_or_default();
        let (program, cgroup) = owner;
        let table = if cgroup == Some(Cgroup::Unowned) { By::Unowned } else { By::Program };
        let cgroup = if let Some(Cgroup::Path(path)) = cgroup { Some(meter.seen.name_of_cgroup(&path)) } else { None };
        Culprit {
            program,
            cgroup,
            count: processes(&rows),
            on: main_place(&rows),
            rates: meter.rates(&cost, Some(table)),
        }
    };
    largest.into_iter().map(culprit).collect()
}
