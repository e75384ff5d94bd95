//! Bounds from counters, for when nothing can be traced. A process's system time holds its I/O's, and more.

use std::collections::BTreeMap;

use super::bill::Payer;
use super::filter::Filter;
use crate::host::{Counters, Host, Part, ProcessCounters, ProcessUse, Served};
use crate::model::{DiskRate, Sampled, Spent, Watched};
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

fn time(ns: u64) -> Sampled {
    Sampled { ns, ms_squared: 0.0 }
}

pub fn attribute(moved: &Moved, filter: &Filter) -> Watched {
    let mut seen = Watched { length_ns: moved.length_ns, ..Watched::default() };
    for (process, cgroup) in &moved.processes {
        let Some(bytes) = process.storage.filter(|bytes| bytes.sum() > 0) else { continue };
        let is_of_process = filter.process.as_ref().is_some_and(|own| process.ancestors.contains(&own.pid));
        let is_of_cgroup = filter.cgroup.as_ref().zip(cgroup.as_ref()).is_some_and(|(own, path)| own.holds(path));
        if filter.admits(is_of_process, is_of_cgroup) {
            let spent = Spent {
                own: time(process.system_ns),
                read_bytes: bytes.read,
                written_bytes: bytes.written,
                ..Spent::default()
            };
            Payer { name: &process.name, pid: Some(process.pid), cgroup: cgroup.as_deref() }.bill(&mut seen, &spent);
        }
    }
    if filter.is_narrow() {
        return seen;
    }
    let mut bottom = Spent::default();
    for (disk, is_bottom) in &moved.disks {
        let [requests, read_bytes, written_bytes] =
            [disk.reads_per_s + disk.writes_per_s, disk.read_bytes_per_s, disk.written_bytes_per_s]
                .map(|per_s| (per_s * moved.length_ns as f64 / 1e9).round() as u64);
        let traffic = Spent { requests, read_bytes, written_bytes, ..Spent::default() };
        (requests > 0).then(|| seen.disks.add(&disk.name, &traffic));
        is_bottom.then(|| bottom.add(&traffic));
    }
    let bytes = |spent: &Spent| (spent.read_bytes + spent.written_bytes) as f64;
    let has_unseen = bytes(&seen.total) < (1.0 - UNSEEN_SHARE) * bytes(&bottom);
    for (process, _) in &moved.processes {
        match process {
            ProcessUse { is_kernel: true, name, system_ns, .. } => {
                Payer::unowned(name).bill(&mut seen, &Spent { workers: time(*system_ns), ..Spent::default() })
            }
            ProcessUse { storage: None, system_ns: ns @ 1.., .. } if has_unseen => {
                Payer::unowned(OTHER_USERS).bill(&mut seen, &Spent { own: time(*ns), ..Spent::default() })
            }
            _ => {}
        }
    }
    if let Some(interrupts_ns) = moved.interrupts_ns.filter(|_| bottom.requests > 0) {
        Payer::unowned(INTERRUPTS).bill(&mut seen, &Spent { interrupts_ns, ..Spent::default() });
    }
    // A process counts its writes when it makes them, and a disk when they arrive.
    (seen.total.requests, seen.total.read_bytes, seen.total.written_bytes) =
        (bottom.requests, bottom.read_bytes, bottom.written_bytes);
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
        counted.read();
        counted
    }

    /// Since the last reading.
    pub fn read(&mut self) -> Watched {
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
