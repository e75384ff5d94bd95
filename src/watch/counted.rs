//! Bounds from counters, for when nothing can be traced. The kernel's time holds the I/O's, and more.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::filter::Filter;
use super::source::Source;
use crate::host::{Counters, Host, Part, ProcessCounters, ProcessUse, Served};
use crate::model::activity::DiskRate;
use crate::model::experiment::CpuTimes;
use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{Cgroup, Key, Owner};
use crate::sys::clock::now_ns;

const OTHER_TIME: &str = "other kernel time";
const INTERRUPTS: &str = "all interrupts";

/// What the counters moved by.
#[derive(Default)]
pub struct Moved {
    pub length_ns: u64,
    /// Each with its cgroup, if that is needed.
    pub processes: Vec<(ProcessUse, Option<String>)>,
    /// Each with whether it is at the bottom of its stack.
    pub disks: Vec<(DiskRate, bool)>,
    /// `None` unless the kernel accounts them.
    pub interrupts_ns: Option<u64>,
    /// Sys and Intr, over all CPUs.
    pub kernel_ns: u64,
}

fn exact(count: u64) -> Amount {
    Amount::exact(count as f64)
}

fn unowned(name: &str) -> Key {
    Key { owner: Owner::unowned(name), ..Key::default() }
}

pub fn attribute(moved: &Moved, filter: &Filter) -> Slice {
    let mut seen = Slice { length_ns: moved.length_ns, ..Slice::default() };
    for (process, cgroup) in &moved.processes {
        let bytes = process.storage.unwrap_or_default();
        // Cache hits leave no trace, so a narrow watch takes every process that it admits.
        if process.is_kernel || bytes.sum() == 0 && (!filter.is_narrow() || process.system_ns == 0) {
            continue;
        }
        let is_of_process = filter.process.as_ref().is_some_and(|own| process.ancestors.contains(&own.pid));
        let is_of_cgroup = filter.cgroup.as_ref().zip(cgroup.as_ref()).is_some_and(|(own, path)| own.holds(path));
        if filter.admits(is_of_process, is_of_cgroup) {
            let [own, read_bytes, written_bytes] = [process.system_ns, bytes.read, bytes.written].map(exact);
            let owner = Owner {
                cgroup: Some(cgroup.as_deref().map_or(Cgroup::Unowned, |path| Cgroup::Path(path.into()))),
                program: Some(process.name.as_str().into()),
                pid: Some(process.pid),
                ..Owner::default()
            };
            seen.bill(Key { owner, ..Key::default() }, &Cost { own, read_bytes, written_bytes, ..Cost::default() });
        }
    }
    if filter.is_narrow() {
        return seen;
    }
    let mut bottom = Cost::default();
    for (disk, is_bottom) in &moved.disks {
        let [requests, read_bytes, written_bytes] =
            [disk.reads_per_s + disk.writes_per_s, disk.read_bytes_per_s, disk.written_bytes_per_s]
                .map(|per_s| Amount::exact((per_s * moved.length_ns as f64 / 1e9).round()));
        let traffic = Cost { requests, read_bytes, written_bytes, ..Cost::default() };
        if requests.sum() > 0.0 {
            seen.rows.add(Key::of_disk(disk.name.as_str().into()), &traffic);
        }
        if *is_bottom {
            bottom += &traffic;
        }
    }
    for (process, _) in moved.processes.iter().filter(|(process, _)| process.is_kernel) {
        seen.bill(unowned(&process.name), &Cost { workers: exact(process.system_ns), ..Cost::default() });
    }
    if let Some(ns) = moved.interrupts_ns {
        seen.bill(unowned(INTERRUPTS), &Cost { interrupts: exact(ns), ..Cost::default() });
    }
    // Any of it may be cache hits, other users' I/O or a network disk's.
    let other_ns = moved.kernel_ns.saturating_sub(seen.total.cpu().sum() as u64);
    seen.bill(unowned(OTHER_TIME), &Cost { own: exact(other_ns), ..Cost::default() });
    // A process counts its writes when it makes them, and a disk when they arrive.
    seen.total = Cost { own: seen.total.own, interrupts: seen.total.interrupts, workers: seen.total.workers, ..bottom };
    seen
}

pub struct Counted {
    host: Host,
    filter: Filter,
    processes: ProcessCounters,
    disks: Counters,
    bottom: Vec<String>,
    is_partition: BTreeMap<String, bool>,
    accounts_interrupts: bool,
    times: Option<CpuTimes>,
}

impl Counted {
    pub fn new(host: Host, filter: Filter) -> Self {
        let (processes, accounts_interrupts) =
            (ProcessCounters::new(host.clone(), now_ns()), host.facts().irq_time_accounted);
        let (disks, bottom, is_partition, times) = Default::default();
        let mut counted = Self { host, filter, processes, disks, bottom, is_partition, accounts_interrupts, times };
        counted.slice();
        counted
    }

    fn slice(&mut self) -> Option<Slice> {
        let (now_ns, served) = (now_ns(), Served::new());
        let length_ns = now_ns - self.disks.last_ns;
        let mut disks = self.disks.advance(self.host.reading(Part::Disks, &served), now_ns, &served).disks;
        if disks.iter().any(|disk| !self.is_partition.contains_key(&disk.name)) {
            self.is_partition =
                disks.iter().map(|disk| (disk.name.clone(), self.host.is_partition(&disk.name))).collect();
            self.bottom = self.host.all_disks().disks;
        }
        disks.retain(|disk| !self.is_partition[&disk.name]);
        let times = self.host.stat().map(|stat| stat.all).filter(|times| times.total_ns() > 0);
        let before = std::mem::replace(&mut self.times, times);
        let times = times?.since(&before?);
        let hierarchy = self.filter.cgroup.as_ref().map(|cgroup| cgroup.id.hierarchy);
        let with_cgroup = |process: ProcessUse| {
            let is_needed = process.storage.is_some_and(|bytes| bytes.sum() > 0) || self.filter.is_narrow();
            let cgroup = is_needed.then(|| self.host.cgroup_of(process.pid, hierarchy)).flatten();
            (process, cgroup)
        };
        let moved = Moved {
            length_ns,
            processes: self.processes.look(now_ns).into_iter().map(with_cgroup).collect(),
            disks: disks
                .into_iter()
                .map(|disk| (self.bottom.contains(&disk.name), disk))
                .map(|(is_bottom, disk)| (disk, is_bottom))
                .collect(),
            interrupts_ns: self.accounts_interrupts.then(|| times.intr_ns()),
            kernel_ns: times.system_ns + times.intr_ns(),
        };
        Some(attribute(&moved, &self.filter))
    }
}

impl Source for Counted {
    fn read(&mut self) -> Result<Slice> {
        self.slice().context("/proc/stat cannot be read, or stands still")
    }
}
