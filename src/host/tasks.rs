//! The run time of other processes, kernel threads among them.

use std::collections::BTreeMap;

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
    tasks: BTreeMap<i32, Task>,
    latest_pid: Option<u32>,
    /// When /proc was last looked at before now. A process that is new was born since.
    listed_at_ns: u64,
    marked_at_ns: u64,
}

#[derive(Default)]
struct Task {
    name: String,
    cpu_ns: u64,
    read_at_ns: Option<u64>,
    /// Since the first walk.
    has_run: bool,
}

/// A kworker's name says which pool thread it is, which means nothing, and which queue it served last, which does.
fn group_name(name: &str) -> String {
    match name.strip_prefix("kworker/").map(|rest| rest.split_once(['-', '+'])) {
        Some(Some((_, queue))) => format!("kworker/{queue}"),
        Some(None) => "kworker".to_owned(),
        None => name.to_owned(),
    }
}

/// Whether a thread, by its group's name, may work for I/O that is issued on a measured CPU.
fn serves_io(name: &str, is_near: bool) -> bool {
    const BESIDE_THE_CALLER: [&str; 3] = ["kworker", "ksoftirqd/", "irq/"];
    const QUEUES: [&str; 8] = ["kcryptd", "kverityd", "dm-", "loop", "raid5", "btrfs-endio", "nvme_tcp", "iscsi_q"];
    let is_numbered = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    is_near && BESIDE_THE_CALLER.iter().any(|start| name.starts_with(start))
        || name.strip_prefix("kworker/").is_some_and(|queue| QUEUES.iter().any(|start| queue.starts_with(start)))
        || is_numbered("loop")
        || is_numbered("md") && name.contains("_raid")
        || name == "usb-storage"
}

impl TaskWalker {
    pub fn new(host: Host, excluded: Vec<i32>, only_on: Option<Vec<Cpu>>) -> Self {
        Self { host, excluded, only_on, tasks: BTreeMap::new(), latest_pid: None, listed_at_ns: 0, marked_at_ns: 0 }
    }

    /// Listing /proc is the dearest part of a sample, so it is left out while no process has been born.
    fn refresh_pids(&mut self) {
        let load = self.host.read_often("/proc/loadavg").and_then(|text| LoadAverage::from_read(text.as_bytes()).ok());
        let latest_pid = load.map(|load| load.latest_pid).filter(|&pid| pid != 0);
        if latest_pid.is_none() || latest_pid != self.latest_pid {
            let entries = std::fs::read_dir(self.host.path("/proc")).into_iter().flatten().flatten();
            let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            for pid in pids.filter(|pid| !self.excluded.contains(pid)) {
                self.tasks.entry(pid).or_default();
            }
            self.latest_pid = latest_pid;
        }
    }

    /// Reads the processes' clocks. That is one system call each and no file: far cheaper than /proc,
    /// and to the nanosecond. Most kernel threads never run, and until one does it is read only when `thorough`.
    /// Returns the time, and each process that ran with the time and span of its running.
    fn read_clocks(&mut self, thorough: bool) -> (u64, Vec<(i32, u64, u64)>) {
        let (start_ns, mut ran) = (clock::now_ns(), Vec::new());
        self.tasks.retain(|&pid, task| {
            if !thorough && !task.has_run && task.read_at_ns.is_some() {
                return true;
            }
            let Some(cpu_ns) = CpuClock::of_process(pid).read_ns() else { return false };
            if cpu_ns < task.cpu_ns {
                // A new process with an old number.
                *task = Task::default();
            }
            if cpu_ns > task.cpu_ns {
                ran.push((pid, cpu_ns - task.cpu_ns, start_ns - task.read_at_ns.unwrap_or(self.listed_at_ns)));
                task.has_run = task.read_at_ns.is_some() || self.marked_at_ns > 0;
            }
            (task.cpu_ns, task.read_at_ns) = (cpu_ns, Some(start_ns));
            true
        });
        (start_ns, ran)
    }

    pub fn mark(&mut self) {
        if self.tasks.is_empty() {
            self.refresh_pids();
        }
        self.marked_at_ns = self.read_clocks(false).0;
    }

    /// What ran since the mark, which then moves to now. A process that has ended is missed, and `loads` are left out.
    pub fn since_mark(&mut self, loads: &[i32], thorough: bool) -> Option<TaskTimes> {
        self.refresh_pids();
        let (at_ns, ran) = self.read_clocks(thorough);
        self.listed_at_ns = at_ns;
        let length_ns = at_ns - std::mem::replace(&mut self.marked_at_ns, at_ns);
        let mut by_name = BTreeMap::<String, u64>::new();
        let mut storage_ns = 0;
        for (pid, ran_ns, span_ns) in ran.into_iter().filter(|(pid, ..)| !loads.contains(pid)) {
            let inside_ns = (ran_ns as f64 * length_ns as f64 / span_ns.max(length_ns) as f64) as u64;
            let (is_near, name) = (self.ran_on_measured_cpu(pid), self.name(pid, ran_ns));
            storage_ns += if serves_io(&name, is_near) { inside_ns } else { 0 };
            if is_near {
                *by_name.entry(name).or_default() += inside_ns;
            }
        }
        let total_ns = by_name.values().sum();
        let ksoftirqd_ns = by_name.iter().filter(|(name, _)| name.starts_with("ksoftirqd/")).map(|(_, ns)| ns).sum();
        let mut largest: Vec<_> = by_name.into_iter().collect();
        largest.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let largest_ns = largest.into_iter().take(NAMES_KEPT).collect();
        (!self.tasks.is_empty()).then_some(TaskTimes {
            length_ns,
            total_ns,
            ksoftirqd_ns,
            storage_ns: Some(storage_ns),
            largest_ns,
        })
    }

    /// The kernel only tells where a process ran last, which is exact for the threads that it binds to a CPU.
    fn ran_on_measured_cpu(&self, pid: i32) -> bool {
        let Some(cpus) = &self.only_on else { return true };
        let stat = self.host.read(format!("/proc/{pid}/stat")).and_then(|text| Stat::from_read(text.as_bytes()).ok());
        stat.and_then(|stat| stat.processor).is_some_and(|cpu| cpus.contains(&(cpu as Cpu)))
    }

    fn name(&mut self, pid: i32, ran_ns: u64) -> String {
        let name = &mut self.tasks.entry(pid).or_default().name;
        // A kworker's name changes with its work, so it is read again whenever it has done some.
        if name.is_empty() || (name.starts_with("kworker") && ran_ns >= RENAME_NS) {
            *name = group_name(&self.host.read(format!("/proc/{pid}/comm")).unwrap_or_else(|| "unknown".to_owned()));
        }
        name.clone()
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

    #[test]
    fn only_a_storage_layers_threads_serve_io_from_afar() {
        let names = ["kworker/kcryptd-253:0", "md0_raid5", "kworker/kblockd", "ksoftirqd/1", "md5sum", "postgres"];
        assert_eq!(names.map(|name| serves_io(name, true)), [true, true, true, true, false, false]);
        assert_eq!(names.map(|name| serves_io(name, false)), [true, true, false, false, false, false]);
    }
}
