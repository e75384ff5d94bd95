//! Which disks a device, a kernel thread or an interrupt line works for. The answers are kept for a while.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::host::{Host, MINOR_BITS};
use crate::model::units::SECOND_NS;
use crate::model::watch::rows::Name;
use crate::trace::disk_name;

const KEPT_NS: u64 = 60 * SECOND_NS;

fn names(disks: Vec<String>) -> Vec<Name> {
    disks.iter().map(|disk| disk_name(disk)).unique().collect()
}

pub struct Disks {
    host: Host,
    age_ns: u64,
    of_line: BTreeMap<String, Vec<Name>>,
    on_vmbus: Vec<Name>,
    of_number: BTreeMap<u32, Vec<Name>>,
    of_thread: BTreeMap<String, Vec<Name>>,
    /// Each disk that has had requests, with those that it passes them on to.
    slaves: BTreeMap<Name, Vec<Name>>,
}

impl Disks {
    pub fn new(host: Host) -> Self {
        let (of_number, of_thread, slaves) = Default::default();
        let of_line = host.disks_by_interrupt().into_iter().map(|(label, disks)| (label, names(disks))).collect();
        let on_vmbus = names(host.disks_on_vmbus());
        Self { host, age_ns: 0, of_line, on_vmbus, of_number, of_thread, slaves }
    }

    /// A disk that is new may have new lines, or another's old number.
    pub fn advance<'a>(&mut self, length_ns: u64, active: impl Iterator<Item = &'a Name> + Clone) {
        self.age_ns += length_ns;
        let mut known = std::mem::take(&mut self.slaves);
        known.retain(|_, _| self.age_ns <= KEPT_NS);
        if self.age_ns > KEPT_NS || active.clone().any(|disk| !known.contains_key(disk)) {
            *self = Self::new(self.host.clone());
        }
        for disk in active {
            known.entry(disk.clone()).or_insert_with(|| names(self.host.slaves(disk)));
        }
        self.slaves = known;
    }

    pub fn of_line(&self, label: &str) -> &[Name] {
        self.of_line.get(label).map_or(&[], Vec::as_slice)
    }

    pub fn of_number(&mut self, number: u32) -> &[Name] {
        let find = || names(self.host.queues_of_number(number >> MINOR_BITS, number % (1 << MINOR_BITS)));
        self.of_number.entry(number).or_insert_with(find)
    }

    /// By the device in its name, as in `jbd2/vda1-8`, `md0_raid1`, `kworker/dio/dm-3` and `kworker/kcryptd-253:0-1`.
    pub fn of_thread(&mut self, name: &str) -> &[Name] {
        let last = name.rsplit('/').next().unwrap_or(name);
        let by_number = || {
            last.split('-').find_map(|word| {
                let (major, minor) = word.split_once(':')?;
                Some(self.host.queues_of_number(major.parse().ok()?, minor.parse().ok()?))
            })
        };
        let stems = [last, last.rsplit_once('-').map_or("", |(start, _)| start), last.split('_').next().unwrap_or("")];
        let by_name = || {
            let found = stems.iter().filter(|stem| stem.len() > 2).map(|stem| self.host.queues_of_name(stem));
            found.into_iter().find(|disks| !disks.is_empty())
        };
        self.of_thread.entry(name.to_owned()).or_insert_with(|| names(by_number().or_else(by_name).unwrap_or_default()))
    }

    pub fn is_on_vmbus(&self, disk: &Name) -> bool {
        self.on_vmbus.contains(disk)
    }

    pub fn is_slave(&self, disk: &Name) -> bool {
        self.slaves.values().flatten().any(|slave| slave == disk)
    }
}
