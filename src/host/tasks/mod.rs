//! The run time of other processes, kernel threads among them.

mod connections;
mod names;
mod placement;
mod rings;
mod table;
#[cfg(test)]
mod tests;
mod usage;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use self::connections::Connections;
pub use self::names::{has_work_of_its_own, serves_disks};
use self::placement::Locator;
pub use self::rings::RingThreads;
use self::table::{ReadClock, Table, Used};
pub use self::usage::{Process, ProcessCounters, ProcessUse};
use super::Host;
use crate::model::Cpu;
use crate::model::tasks::{Family, TaskTimes};
use crate::sys::clock::CpuClock;

/// How many names and families a window keeps.
const NAMES_KEPT: usize = 12;
const FAMILIES_KEPT: usize = 24;
/// A kworker's name is read again when it has done this much work.
const RENAME_NS: u64 = 200_000;
/// A command's connections are looked into once a user process has had this part of a CPU.
const BUSY_PARTS: u64 = 200;

pub struct TaskWalker {
    table: Table,
    /// `None` when all CPUs are measured.
    locator: Option<Locator>,
    connections: Connections,
    /// The eldest of each family that the load has been seen to use.
    connected: BTreeSet<i32>,
    /// iotoll's parent. It and its own ancestors are in no family with their other children.
    launcher: i32,
    marked_at_ns: u64,
}

impl TaskWalker {
    /// `excluded` processes are accounted for elsewhere. `only_on` are the measured CPUs, unless all are.
    pub fn new(host: Host, excluded: Vec<i32>, only_on: Option<Vec<Cpu>>) -> Self {
        Self::with_clock(host, Box::new(|pid| CpuClock::of_process(pid).read_ns()), excluded, only_on)
    }

    fn with_clock(host: Host, read_clock: ReadClock, excluded: Vec<i32>, only_on: Option<Vec<Cpu>>) -> Self {
        Self {
            locator: only_on.map(|cpus| Locator::new(host.clone(), cpus)),
            connections: Connections::new(host.clone()),
            table: Table::new(host, read_clock, excluded),
            connected: BTreeSet::new(),
            launcher: std::os::unix::process::parent_id() as i32,
            marked_at_ns: 0,
        }
    }

    pub fn mark(&mut self, now_ns: u64) {
        self.table.look(now_ns, false);
        self.marked_at_ns = now_ns;
    }

    fn eldest(&self, pid: i32) -> i32 {
        let name = |pid| self.table.tasks.get(&pid).map(|task| &task.name);
        let is_kin =
            |&other: &i32| name(other) == name(pid) && self.table.ancestors(self.launcher).all(|up| up != other);
        self.table.ancestors(pid).skip(1).take_while(is_kin).last().unwrap_or(pid)
    }

    fn note_connections(&mut self, load: &[i32], used: &[Used]) {
        let is_busy = |used: &&Used| used.cpu_ns * BUSY_PARTS > used.span_ns && !self.table.tasks[&used.pid].is_kernel;
        let mut busy: Vec<i32> = used.iter().filter(is_busy).map(|used| used.pid).collect();
        busy.retain(|&pid| !self.connected.contains(&self.eldest(pid)));
        if !load.is_empty() && !busy.is_empty() {
            let servers = self.connections.servers(load, &busy);
            self.connected.extend(Vec::from_iter(servers.into_iter().map(|pid| self.eldest(pid))));
        }
    }

    /// What ran since the mark, which then moves to now. The processes of `load` are left out.
    pub fn since_mark(&mut self, now_ns: u64, load: &[i32], thorough: bool) -> Option<TaskTimes> {
        let mut used = self.table.look(now_ns, thorough);
        // A child may have been born since the load's processes were listed.
        used.retain(|used| !load.contains(&used.pid) && !load.contains(&self.table.parent(used.pid)));
        self.note_connections(load, &used);
        let length_ns = now_ns - std::mem::replace(&mut self.marked_at_ns, now_ns);
        let (mut by_name, mut families) = (BTreeMap::<String, u64>::new(), Vec::new());
        let (mut storage_ns, mut storage_elsewhere_ns, mut user_ns) = (0, 0, 0);
        for Used { pid, span_ns, cpu_ns, storage } in used {
            if cpu_ns >= RENAME_NS && self.table.tasks[&pid].name.starts_with("kworker") {
                self.table.rename(pid);
            }
            let inside_ns = (cpu_ns as f64 * length_ns as f64 / span_ns.max(length_ns) as f64) as u64;
            let share = self.locator.as_mut().map_or(1.0, |locator| locator.measured_share(pid));
            let (task, near_ns) = (&self.table.tasks[&pid], (inside_ns as f64 * share) as u64);
            if near_ns > 0 {
                *by_name.entry(task.name.clone()).or_default() += near_ns;
            }
            if task.is_kernel && !names::has_work_of_its_own(&task.name) {
                if names::serves_io(&task.name, share > 0.0) {
                    storage_ns += inside_ns;
                    storage_elsewhere_ns += inside_ns - near_ns;
                }
            } else {
                let (name, pid, elsewhere_ns) = (task.name.clone(), self.eldest(pid), inside_ns - near_ns);
                let connected = self.connected.contains(&pid);
                Family { name, pid, cpu_ns: near_ns, elsewhere_ns, storage, connected }.add_to(&mut families);
                user_ns += near_ns;
            }
        }
        self.locator.iter_mut().for_each(|locator| locator.retain(|pid| self.table.tasks.contains_key(pid)));
        families.sort_by_key(|family| Reverse((family.connected, family.cpu_ns + family.elsewhere_ns)));
        families.truncate(FAMILIES_KEPT);
        let total_ns = by_name.values().sum();
        let ksoftirqd_ns = by_name.iter().filter(|(name, _)| name.starts_with("ksoftirqd/")).map(|(_, ns)| ns).sum();
        let mut largest: Vec<_> = by_name.into_iter().collect();
        largest.sort_by_key(|&(_, ns)| Reverse(ns));
        (!self.table.tasks.is_empty()).then(|| TaskTimes {
            length_ns,
            total_ns,
            ksoftirqd_ns,
            storage_ns: Some(storage_ns),
            storage_elsewhere_ns: Some(storage_elsewhere_ns),
            largest_ns: largest.into_iter().take(NAMES_KEPT).collect(),
            user_ns: Some(user_ns),
            families,
        })
    }
}
