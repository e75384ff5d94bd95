//! Bounds from counters, for when nothing can be traced. A process's system time holds its I/O's, and more.

use std::collections::BTreeMap;

use anyhow::Result;

use super::feed::Source;
use super::filter::Filter;
use crate::host::{Counters, Host, Part, ProcessCounters, ProcessUse, Served};
use crate::model::DiskRate;
use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{Cgroup, Key, Owner};
use crate::sys::clock::now_ns;

/// Other users' processes count once this share of the disks' bytes is from no process that can be seen.
const UNSEEN_SHARE: f64 = 0.1;
const OTHER_USERS: &str = "other users' processes";
const INTERRUPTS: &str = "all interrupts";

/// What the counters moved by.
#[derive(Default)]
pub struct Moved {
    pub length_ns: u64,
    /// Each with its cgroup, if it did disk I/O.
    pub processes: Vec<(ProcessUse, Option<String>)>,
    /// Each with whether it is at the bottom of its stack.
    pub disks: Vec<(DiskRate, bool)>,
    /// `None` unless the kernel accounts them.
    pub interrupts_ns: Option<u64>,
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
        let Some(bytes) = process.storage.filter(|bytes| bytes.sum() > 0) else { continue };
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
    let has_unseen = seen.total.bytes() < (1.0 - UNSEEN_SHARE) * bottom.bytes();
    for (process, _) in &moved.processes {
        let time = exact(process.system_ns);
        if process.is_kernel {
            seen.bill(unowned(&process.name), &Cost { workers: time, ..Cost::default() });
        } else if process.storage.is_none() && process.system_ns > 0 && has_unseen {
            seen.bill(unowned(OTHER_USERS), &Cost { own: time, ..Cost::default() });
        }
    }
    if let Some(ns) = moved.interrupts_ns.filter(|_| bottom.requests.sum() > 0.0) {
        seen.bill(unowned(INTERRUPTS), &Cost { interrupts: exact(ns), ..Cost::default() });
    }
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
    interrupts_ns: Option<u64>,
}

impl Counted {
    pub fn new(host: Host, filter: Filter) -> Self {
        let (processes, accounts_interrupts) =
            (ProcessCounters::new(host.clone(), now_ns()), host.facts().irq_time_accounted);
        let (disks, bottom, is_partition, interrupts_ns) = Default::default();
        let mut counted =
            Self { host, filter, processes, disks, bottom, is_partition, accounts_interrupts, interrupts_ns };
        counted.slice();
        counted
    }

    fn slice(&mut self) -> Slice {
        let (now_ns, served) = (now_ns(), Served::new());
        let length_ns = now_ns - self.disks.last_ns;
        let mut disks = self.disks.advance(self.host.reading(Part::Disks, &served), now_ns, &served).disks;
        if disks.iter().any(|disk| !self.is_partition.contains_key(&disk.name)) {
            self.is_partition =
                disks.iter().map(|disk| (disk.name.clone(), self.host.is_partition(&disk.name))).collect();
            self.bottom = self.host.all_disks().disks;
        }
        disks.retain(|disk| !self.is_partition[&disk.name]);
        let interrupts_ns = self.accounts_interrupts.then(|| Some(self.host.stat()?.all.intr_ns())).flatten();
        let interrupts = interrupts_ns.zip(std::mem::replace(&mut self.interrupts_ns, interrupts_ns));
        let hierarchy = self.filter.cgroup.as_ref().map(|cgroup| cgroup.id.hierarchy);
        let with_cgroup = |process: ProcessUse| {
            let cgroup = process
                .storage
                .filter(|bytes| bytes.sum() > 0)
                .and_then(|_| self.host.cgroup_of(process.pid, hierarchy));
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
            interrupts_ns: interrupts.map(|(now, then)| now.saturating_sub(then)),
        };
        attribute(&moved, &self.filter)
    }
}

impl Source for Counted {
    fn read(&mut self) -> Result<Slice> {
        Ok(self.slice())
    }
}
