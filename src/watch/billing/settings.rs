//! Reads the settings and counters that findings need, for the rows of a slice that are expensive.

use std::collections::BTreeMap;

use crate::host::Host;
use crate::model::doings::Doing;
use crate::model::machine::Tuning;
use crate::model::units::SECOND_NS;
use crate::model::watch::Slice;
use crate::model::watch::rows::{Key, Name, top};
use crate::model::watch::settings::{MemoryLimit, Settings};

/// A name is expensive with so many cores, and if it is among so many.
const EXPENSIVE_CORES: f64 = 0.01;
const MOST_NAMES: usize = 8;
/// A setting is read again after this time.
const KEPT_NS: u64 = 10 * SECOND_NS;

fn expensive(seen: &Slice, name: impl Fn(&Key) -> Option<Name>) -> impl Iterator<Item = Name> {
    let least_ns = EXPENSIVE_CORES * seen.length_ns as f64;
    let largest = top(seen.rows.grouped(name), MOST_NAMES).into_iter();
    largest.filter(move |(_, cost)| cost.cpu().sum() >= least_ns).map(|(name, _)| name)
}

pub struct SettingsReader {
    host: Host,
    age_ns: u64,
    disks: BTreeMap<Name, Tuning>,
    mounts: BTreeMap<Name, Option<String>>,
    /// The counts at the last reading: the machine's, and by the file of each limit.
    refaulted_bytes: Option<u64>,
    refaulted_by_limit: BTreeMap<String, u64>,
}

impl SettingsReader {
    pub fn new(host: Host) -> Self {
        let (disks, mounts, refaulted_by_limit) = Default::default();
        Self { refaulted_bytes: host.refaulted_bytes(), host, age_ns: 0, disks, mounts, refaulted_by_limit }
    }

    fn limits(&mut self, seen: &Slice) -> BTreeMap<Name, MemoryLimit> {
        let earlier = std::mem::take(&mut self.refaulted_by_limit);
        let reclaiming = seen.rows.grouped(|key| key.cgroup_path().filter(|_| key.doings.has(Doing::LimitReclaim)));
        if reclaiming.is_empty() {
            return BTreeMap::new();
        }
        let costs = seen.rows.grouped(Key::cgroup_path);
        let mut limits = BTreeMap::new();
        for (cgroup, _) in top(reclaiming, MOST_NAMES) {
            let reclaims = |key: &Key| key.doings.has(Doing::LimitReclaim) && key.cgroup_path() == Some(cgroup.clone());
            let pid = top(seen.rows.grouped(|key| key.owner.pid.filter(|_| reclaims(key))), 1).pop();
            let Some(found) = self.host.memory_limit(pid.map(|(pid, _)| pid), &cgroup) else { continue };
            let mut limit = MemoryLimit { file: found.file.clone(), bytes: found.bytes, ..MemoryLimit::default() };
            if let Some(now) = found.refaulted_bytes {
                if let Some(step) = earlier.get(&found.file).and_then(|&then| now.checked_sub(then)) {
                    limit.refaulted_bytes = step;
                    limit.read_bytes = costs[&cgroup].read_bytes.sum() as u64;
                    limit.written_bytes = costs[&cgroup].written_bytes.sum() as u64;
                }
                self.refaulted_by_limit.insert(found.file, now);
            }
            limits.insert(cgroup, limit);
        }
        limits
    }

    pub fn read(&mut self, seen: &Slice) -> Settings {
        self.age_ns += seen.length_ns;
        if self.age_ns > KEPT_NS {
            self.age_ns = 0;
            self.disks.clear();
            self.mounts.clear();
        }
        let mut settings = Settings { limits: self.limits(seen), ..Settings::default() };
        for disk in expensive(seen, |key| key.object.disk.clone()) {
            let queue = self.disks.entry(disk.clone()).or_insert_with(|| self.host.queue_settings(&disk));
            settings.disks.insert(disk, queue.clone());
        }
        // Reading the table of mounts takes long on a host with many.
        let has_options = |key: &Key| key.doings.has_any(&[Doing::Compression, Doing::CopyUp, Doing::Fuse]);
        for mount in expensive(seen, |key| Some(key.object.mount.clone().filter(|_| has_options(key))?.path)) {
            let options = self.mounts.entry(mount.clone()).or_insert_with(|| self.host.options_of_mount(&mount));
            settings.mounts.extend(options.clone().map(|options| (mount, options)));
        }
        let shows = |doing| seen.rows.iter().any(|(key, _)| key.doings.has(doing));
        if shows(Doing::Clock) {
            settings.clock_source = self.host.clock_source();
        }
        if shows(Doing::Encryption) {
            settings.crypt_sector_bytes = self.host.crypt_sector_bytes();
        }
        let earlier = std::mem::replace(&mut self.refaulted_bytes, self.host.refaulted_bytes());
        settings.refaulted_bytes = self.refaulted_bytes.zip(earlier).and_then(|(now, then)| now.checked_sub(then));
        settings
    }
}
