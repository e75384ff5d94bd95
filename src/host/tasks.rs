//! The run time of other processes, kernel threads among them.

use std::collections::{BTreeMap, HashMap};

use procfs::process::Stat;
use procfs::{FromRead, LoadAverage};

use super::Host;
use crate::model::{Cpu, TaskTimes};
use crate::sys::clock::{self, CpuClock};

/// How many names a window keeps.
const NAMES_KEPT: usize = 12;
const RENAME_NS: u64 = 200_000;

pub struct TaskWalker {
    host: Host,
    /// Processes that are accounted for elsewhere.
    excluded: Vec<i32>,
    /// The measured CPUs, when they are not all of the machine's.
    only_on: Option<Vec<Cpu>>,
    names: HashMap<i32, String>,
    marked_at_ns: u64,
    marked_clocks: BTreeMap<i32, u64>,
    pids: Vec<i32>,
    latest_pid: Option<u32>,
}

/// A kworker's name says which pool thread it is, which means nothing, and which queue it served last, which does.
fn group_name(name: &str) -> String {
    match name.strip_prefix("kworker/").map(|rest| rest.split_once(['-', '+'])) {
        Some(Some((_, queue))) => format!("kworker/{queue}"),
        Some(None) => "kworker".to_owned(),
        None => name.to_owned(),
    }
}

impl TaskWalker {
    pub fn new(host: Host, excluded: Vec<i32>, only_on: Option<Vec<Cpu>>) -> Self {
        Self {
            host,
            excluded,
            only_on,
            names: HashMap::new(),
            marked_at_ns: 0,
            marked_clocks: BTreeMap::new(),
            pids: Vec::new(),
            latest_pid: None,
        }
    }

    /// Listing /proc is the dearest part of a sample, so it is left out while no process has been born.
    fn refresh_pids(&mut self) {
        let load = self.host.read_often("/proc/loadavg").and_then(|text| LoadAverage::from_read(text.as_bytes()).ok());
        let latest_pid = load.map(|load| load.latest_pid).filter(|&pid| pid != 0);
        if latest_pid.is_none() || latest_pid != self.latest_pid {
            let entries = std::fs::read_dir(self.host.path("/proc")).into_iter().flatten().flatten();
            let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            self.pids = pids.filter(|pid| !self.excluded.contains(pid)).collect();
            self.latest_pid = latest_pid;
        }
    }

    /// One system call for each process, and no file: far cheaper than its /proc entries, and to the nanosecond.
    fn clocks(&mut self) -> (u64, BTreeMap<i32, u64>) {
        self.refresh_pids();
        let start_ns = clock::now_ns();
        let clocks = self.pids.iter().filter_map(|&pid| Some((pid, CpuClock::of_process(pid).read_ns()?))).collect();
        (start_ns.midpoint(clock::now_ns()), clocks)
    }

    pub fn mark(&mut self) {
        (self.marked_at_ns, self.marked_clocks) = self.clocks();
    }

    /// What ran since the mark. A process that has ended by now is missed.
    pub fn since_mark(&mut self) -> Option<TaskTimes> {
        let (at_ns, clocks) = self.clocks();
        self.names.retain(|pid, _| clocks.contains_key(pid));
        let mut by_name = BTreeMap::<String, u64>::new();
        for (&pid, &now_ns) in &clocks {
            // A clock that fell belongs to a new process with an old number.
            let then_ns = self.marked_clocks.get(&pid).copied().filter(|&then_ns| then_ns <= now_ns).unwrap_or(0);
            if now_ns > then_ns && self.ran_on_measured_cpu(pid) {
                *by_name.entry(self.name(pid, now_ns - then_ns)).or_default() += now_ns - then_ns;
            }
        }
        let total_ns = by_name.values().sum();
        let ksoftirqd_ns = by_name.iter().filter(|(name, _)| name.starts_with("ksoftirqd/")).map(|(_, ns)| ns).sum();
        let mut largest: Vec<_> = by_name.into_iter().collect();
        largest.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let largest_ns = largest.into_iter().take(NAMES_KEPT).collect();
        let length_ns = at_ns - self.marked_at_ns;
        (!clocks.is_empty()).then_some(TaskTimes { length_ns, total_ns, ksoftirqd_ns, largest_ns })
    }

    /// The kernel only tells where a process ran last, which is exact for the threads that it binds to a CPU.
    fn ran_on_measured_cpu(&self, pid: i32) -> bool {
        let Some(cpus) = &self.only_on else { return true };
        let stat = self.host.read(format!("/proc/{pid}/stat")).and_then(|text| Stat::from_read(text.as_bytes()).ok());
        stat.and_then(|stat| stat.processor).is_some_and(|cpu| cpus.contains(&(cpu as Cpu)))
    }

    fn name(&mut self, pid: i32, ran_ns: u64) -> String {
        // A kworker's name changes with its work, so it is read again whenever it has done some.
        let is_current = |name: &&String| !name.starts_with("kworker") || ran_ns < RENAME_NS;
        if let Some(name) = self.names.get(&pid).filter(is_current) {
            return name.clone();
        }
        let name = group_name(&self.host.read(format!("/proc/{pid}/comm")).unwrap_or_else(|| "unknown".to_owned()));
        self.names.insert(pid, name.clone());
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kworkers_are_grouped_by_their_queue() {
        let names = ["kworker/u8:2-loop0", "kworker/0:1H+kcryptd-253:0", "kworker/1:0", "jbd2/vda-8"];
        assert_eq!(names.map(group_name), ["kworker/loop0", "kworker/kcryptd-253:0", "kworker", "jbd2/vda-8"]);
    }
}
