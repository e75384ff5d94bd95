//! Which disks a device, a kernel thread or an interrupt line works for. The answers are kept for a while.

use std::collections::BTreeMap;

use crate::host::{Host, Served};
use crate::model::units::SECOND_NS;

const KEPT_NS: u64 = 60 * SECOND_NS;
/// Inside the kernel, a device's number has this many bits for its minor.
const MINOR_BITS: u32 = 20;

pub struct Disks {
    host: Host,
    age_ns: u64,
    served: Served,
    of_number: BTreeMap<u32, Vec<String>>,
    of_thread: BTreeMap<String, Vec<String>>,
    /// Each disk that has had requests, with those that it passes them on to.
    slaves: BTreeMap<String, Vec<String>>,
}

impl Disks {
    pub fn new(host: Host) -> Self {
        let (of_number, of_thread, slaves) = Default::default();
        Self { served: host.disks_by_interrupt(), host, age_ns: 0, of_number, of_thread, slaves }
    }

    /// A disk that is new may have new lines, or another's old number.
    pub fn advance<'a>(&mut self, length_ns: u64, active: impl Iterator<Item = &'a str> + Clone) {
        self.age_ns += length_ns;
        let mut known = std::mem::take(&mut self.slaves);
        known.retain(|_, _| self.age_ns <= KEPT_NS);
        if self.age_ns > KEPT_NS || active.clone().any(|disk| !known.contains_key(disk)) {
            *self = Self::new(self.host.clone());
        }
        active.for_each(|disk| _ = known.entry(disk.to_owned()).or_insert_with(|| self.host.slaves(disk)));
        self.slaves = known;
    }

    pub fn of_line(&self, label: &str) -> &[String] {
        self.served.get(label).map_or(&[], Vec::as_slice)
    }

    pub fn of_number(&mut self, number: u32) -> &[String] {
        let find = || self.host.queues_of_number(number >> MINOR_BITS, number % (1 << MINOR_BITS));
        self.of_number.entry(number).or_insert_with(find)
    }

    /// By the device in its name, as in `jbd2/vda1-8`, `md0_raid1`, `kworker/dio/dm-3` and `kworker/kcryptd-253:0-1`.
    pub fn of_thread(&mut self, name: &str) -> &[String] {
        let last = name.rsplit('/').next().unwrap_or(name);
        let by_number = || {
            last.split('-').find_map(|word| {
                let (major, minor) = word.split_once(':')?;
                Some(self.host.queues_of_number(major.parse().ok()?, minor.parse().ok()?))
            })
        };
        let names = [last, last.rsplit_once('-').map_or("", |(start, _)| start), last.split('_').next().unwrap_or("")];
        let by_name = || {
            names
                .iter()
                .filter(|name| name.len() > 2)
                .map(|name| self.host.queues_of_name(name))
                .find(|found| !found.is_empty())
        };
        self.of_thread.entry(name.to_owned()).or_insert_with(|| by_number().or_else(by_name).unwrap_or_default())
    }

    pub fn is_slave(&self, disk: &str) -> bool {
        self.slaves.values().flatten().any(|slave| slave == disk)
    }
}
