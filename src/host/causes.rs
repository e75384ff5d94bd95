//! The settings and counters that explain a cost, beyond a disk's and a mount's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::cgroup::NO_MEMORY_LIMIT;
use super::{Host, list, read_text};
use crate::model::trace::MachineCounts;

/// A cgroup's memory limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    pub file: String,
    pub bytes: u64,
    /// Since the cgroup was made, with those below it.
    pub refaulted_bytes: Option<u64>,
}

/// Since boot.
pub struct MachineCounters {
    refaulted_bytes: u64,
    faults: u64,
    flushes: BTreeMap<String, u64>,
}

impl MachineCounters {
    pub fn since(&self, earlier: &Self) -> Option<MachineCounts> {
        let flushes = self.flushes.iter().filter_map(|(disk, now)| now.checked_sub(*earlier.flushes.get(disk)?));
        Some(MachineCounts {
            refaulted_bytes: self.refaulted_bytes.checked_sub(earlier.refaulted_bytes)?,
            faults: self.faults.checked_sub(earlier.faults)?,
            flushes: flushes.max().unwrap_or(0),
        })
    }
}

fn refaulted_bytes(counters: &str) -> Option<u64> {
    let pages = |name: &str| counters.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
    let pages = pages("total_workingset_refault_file ").or_else(|| pages("workingset_refault_file "))?;
    pages.checked_mul(procfs::page_size())
}

impl Host {
    /// Files' pages that were read again after their eviction, since boot.
    pub fn refaulted_bytes(&self) -> Option<u64> {
        refaulted_bytes(&self.read_often("/proc/vmstat")?)
    }

    pub fn machine_counters(&self) -> Option<MachineCounters> {
        let text = self.read_often("/proc/vmstat")?;
        let faults = text.lines().find_map(|line| line.strip_prefix("pgfault ")?.parse().ok())?;
        let flushes = self.disk_stats(|_| true)?.into_iter().filter_map(|disk| Some((disk.name, disk.flushes?)));
        Some(MachineCounters { refaulted_bytes: refaulted_bytes(&text)?, faults, flushes: flushes.collect() })
    }

    fn tightest(&self, directories: &[PathBuf]) -> Option<Limit> {
        let names = ["memory.high", "memory.max", "memory.limit_in_bytes"];
        let files = directories.iter().flat_map(|directory| names.map(|name| directory.join(name)));
        let limits = files.filter_map(|file| Some((read_text(&file)?.parse::<u64>().ok()?, file)));
        let (bytes, file) = limits.filter(|&(bytes, _)| bytes < NO_MEMORY_LIMIT).min_by_key(|&(bytes, _)| bytes)?;
        Some(Limit {
            bytes,
            refaulted_bytes: read_text(&file.with_file_name("memory.stat")).and_then(|text| refaulted_bytes(&text)),
            file: format!("/{}", file.strip_prefix(&self.root).ok()?.display()),
        })
    }

    /// The tightest above a process; or, if that has ended, above the cgroup at `path`.
    pub fn memory_limit(&self, pid: Option<i32>, path: &str) -> Option<Limit> {
        pid.and_then(|pid| self.tightest(&self.memory_cgroups(pid))).or_else(|| {
            let above = Path::new(path.trim_start_matches('/')).ancestors();
            let tops = ["/sys/fs/cgroup/memory", "/sys/fs/cgroup"].map(|top| self.path(top));
            self.tightest(&Vec::from_iter(above.flat_map(|cgroup| tops.each_ref().map(|top| top.join(cgroup)))))
        })
    }

    pub fn clock_source(&self) -> Option<String> {
        self.read("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    }

    /// The largest that a dm-crypt device has, since any of them may be the busy one.
    pub fn crypt_sector_bytes(&self) -> Option<u64> {
        let of_device = |name: String| {
            self.read(format!("/sys/block/{name}/dm/uuid")).filter(|uuid| uuid.starts_with("CRYPT-"))?;
            self.read(format!("/sys/block/{name}/queue/logical_block_size"))?.parse().ok()
        };
        list(&self.path("/sys/block")).into_iter().filter(|name| name.starts_with("dm-")).filter_map(of_device).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_is_found_by_a_process_or_by_its_cgroup() {
        let (_root, host) = crate::host::fixture::host(&[
            ("/proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw"),
            ("/proc/7/cgroup", "0::/pod/app"),
            ("/sys/fs/cgroup/pod/app/memory.max", "max"),
            ("/sys/fs/cgroup/pod/app/memory.high", "9000"),
            ("/sys/fs/cgroup/pod/memory.max", "5000"),
            ("/sys/fs/cgroup/pod/memory.stat", "workingset_refault_anon 1\nworkingset_refault_file 3"),
        ]);
        let file = "/sys/fs/cgroup/pod/memory.max".to_owned();
        let wanted = Some(Limit { file, bytes: 5000, refaulted_bytes: Some(3 * procfs::page_size()) });
        assert_eq!(host.memory_limit(Some(7), "/"), wanted);
        assert_eq!(host.memory_limit(Some(8), "/pod/app"), wanted);
        assert_eq!(host.memory_limit(None, "/other"), None);
    }
}
