//! Which user processes work for the load, and which are other people's.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::{ENOUGH_RUNS, Pair};
use crate::analysis::estimates::estimate;
use crate::model::experiment::Window;
use crate::model::foreign::{ForeignProcess, HOGS_NAME};
use crate::model::tasks::{Family, StorageBytes};

/// With less of a CPU than this, and no I/O, the load was only waiting.
const ACTIVE_SHARE: f64 = 0.002;
/// A process that is in step with the load may be out of step for this part of the time.
const SLACK: f64 = 0.1;
const NAMED: usize = 5;

type Id<'a> = (i32, &'a str);

fn family<'a>(window: &'a Window, id: Id<'_>) -> Option<&'a Family> {
    window.tasks.as_ref()?.families.iter().find(|family| family.id() == id)
}

/// In cores, on any CPU.
fn share(window: &Window, id: Id<'_>) -> f64 {
    family(window, id).zip(window.tasks.as_ref()).map_or(0.0, |(own, all)| all.share(own.cpu_ns + own.elsewhere_ns))
}

/// The mean of a level over windows of unequal length.
fn level(windows: &[&Window], of: impl Fn(&Window) -> f64) -> f64 {
    let sum: f64 = windows.iter().map(|window| of(window) * window.length_ns as f64).sum();
    sum / windows.iter().map(|window| window.length_ns as f64).sum::<f64>().max(1.0)
}

/// Whether a process ran whenever the load was active, and hardly at any other time.
fn is_in_step(id: Id<'_>, loaded: &[&Window], quiet: &[&Window]) -> bool {
    let is_active = |window: &Window| window.io.bytes > 0 || window.share(window.io_cpu_ns) >= ACTIVE_SHARE;
    let (active, usual) = (level(loaded, |w| is_active(w).into()), level(loaded, |w| share(w, id)));
    let absent = level(loaded, |w| (is_active(w) && share(w, id) < SLACK * usual).into());
    let apart = level(loaded, |w| if is_active(w) { 0.0 } else { share(w, id) });
    absent <= SLACK * active && apart.max(level(quiet, |w| share(w, id))) < SLACK * usual
}

#[derive(Default)]
pub struct Neighbours<'a> {
    /// Those that work for the load, each with whether there is more evidence of that than one coincidence.
    servers: BTreeMap<Id<'a>, bool>,
    others: BTreeSet<Id<'a>>,
}

impl<'a> Neighbours<'a> {
    /// `loaded` and `quiet` are the finest windows that there are, and `pairs` each round or run.
    pub fn judge(loaded: &[&'a Window], quiet: &[&'a Window], pairs: &[Pair<'_>]) -> Self {
        let families = || loaded.iter().chain(quiet).flat_map(|window| &window.tasks).flat_map(|tasks| &tasks.families);
        let connected: BTreeSet<Id<'a>> = families().filter(|family| family.connected).map(Family::id).collect();
        let (mut found, is_repeated) = (Self::default(), pairs.len() >= ENOUGH_RUNS);
        for id in families().map(Family::id).collect::<BTreeSet<_>>() {
            let rise = || estimate(pairs.iter().map(|pair| share(pair.loaded, id) - share(pair.quiet, id)));
            if connected.contains(&id) || is_repeated && rise().is_some_and(|rise| rise.is_positive()) {
                found.servers.insert(id, true);
            } else if is_in_step(id, loaded, quiet) {
                found.servers.insert(id, is_repeated);
            } else {
                found.others.insert(id);
            }
        }
        found
    }

    pub fn servers_in<'w>(&self, window: &'w Window) -> impl Iterator<Item = &'w Family> {
        let families = window.tasks.iter().flat_map(|tasks| &tasks.families);
        families.filter(|family| self.servers.contains_key(&family.id()))
    }

    /// The servers' part of the measured CPUs, in cores.
    pub fn served(&self, window: &Window) -> f64 {
        window.tasks.as_ref().map_or(0.0, |tasks| tasks.share(self.servers_in(window).map(|own| own.cpu_ns).sum()))
    }

    /// The part of all other user processes.
    pub fn foreign(&self, window: &Window) -> Option<f64> {
        let tasks = window.tasks.as_ref()?;
        Some(tasks.share(tasks.user_ns?) - self.served(window))
    }

    pub fn mean_foreign(&self, windows: &[&Window]) -> Option<f64> {
        self.foreign(windows.first()?).map(|_| level(windows, |window| self.foreign(window).unwrap_or(0.0)))
    }

    /// What the other processes moved, as far as can be seen.
    pub fn foreign_storage(&self, window: &Window) -> StorageBytes {
        let others =
            window.tasks.iter().flat_map(|tasks| &tasks.families).filter(|own| self.others.contains(&own.id()));
        others.filter_map(|family| family.storage).fold(StorageBytes::default(), |sum, bytes| sum.plus(&bytes))
    }

    pub fn is_server(&self, name: &str) -> bool {
        self.servers.keys().any(|&(_, own)| own == name)
    }

    pub fn is_user_process(&self, name: &str) -> bool {
        self.servers.keys().chain(&self.others).any(|&(_, own)| own == name)
    }

    pub fn has_other_iotoll(&self, windows: &[&Window]) -> bool {
        let mut all = self.servers.keys().chain(&self.others);
        all.any(|&id| id.1.as_bytes() == HOGS_NAME.to_bytes() && level(windows, |window| share(window, id)) > 0.01)
    }

    /// The largest in CPU and in I/O, among those that are left out of the cost.
    pub fn largest_others(&self, windows: &[&Window]) -> Vec<ForeignProcess> {
        largest(self.others.iter().copied(), windows)
    }

    /// The same among those that are counted on a coincidence.
    pub fn largest_unsure(&self, windows: &[&Window]) -> Vec<ForeignProcess> {
        largest(self.servers.iter().filter(|&(_, is_sure)| !is_sure).map(|(&id, _)| id), windows)
    }
}

fn largest<'a>(ids: impl Iterator<Item = Id<'a>>, windows: &[&Window]) -> Vec<ForeignProcess> {
    let described = ids.map(|id| {
        let bytes = |window: &Window| Some(family(window, id)?.storage?.sum());
        let is_visible = windows.iter().any(|window| bytes(window).is_some());
        ForeignProcess {
            name: id.1.to_owned(),
            pid: id.0,
            cores: level(windows, |window| window.share(family(window, id).map_or(0, |family| family.cpu_ns))),
            bytes_per_s: is_visible.then(|| level(windows, |window| window.per_s(bytes(window).unwrap_or(0)))),
        }
    });
    let mut all: Vec<_> = described.filter(|found| found.cores >= 0.001 || found.bytes_per_s > Some(0.0)).collect();
    all.sort_by(|a, b| b.cores.total_cmp(&a.cores));
    let mut rest = all.split_off(all.len().min(NAMED));
    rest.sort_by(|a, b| b.bytes_per_s.unwrap_or(0.0).total_cmp(&a.bytes_per_s.unwrap_or(0.0)));
    all.extend(rest.into_iter().filter(|found| found.bytes_per_s > Some(0.0)).take(NAMED));
    all
}
