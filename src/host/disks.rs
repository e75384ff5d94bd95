//! The kernel's counts of disk traffic.

use std::collections::BTreeMap;

use procfs::process::Io;
use procfs::{DiskStat, FromRead};

use super::{Host, counter_step};
use crate::model::DiskCounts;

/// diskstats counts in these whatever the disk's own sector size.
pub(super) const SECTOR_BYTES: u64 = 512;

pub(super) fn parse_disks(text: &str, wanted: impl Fn(&str) -> bool) -> Vec<DiskStat> {
    let lines = text.lines().filter(|line| line.split_ascii_whitespace().nth(2).is_some_and(&wanted));
    lines.filter_map(|line| DiskStat::from_line(line).ok()).collect()
}

/// The requests of several disks, in a count that never jumps when one of them goes or comes back.
#[derive(Default)]
pub struct RequestCounter {
    latest: BTreeMap<String, [u64; 2]>,
    sum: u64,
}

impl RequestCounter {
    pub fn read(&mut self, host: &Host, disks: &[String]) -> u64 {
        let stats = host.disk_stats(|name| disks.iter().any(|disk| disk == name)).unwrap_or_default();
        let now: BTreeMap<_, _> = stats.into_iter().map(|disk| (disk.name, [disk.reads, disk.writes])).collect();
        let pairs = now.iter().filter_map(|(name, now)| Some(now.iter().zip(self.latest.get(name)?))).flatten();
        self.sum += pairs.filter_map(|(&now, &then)| counter_step(now, then)).sum::<u64>();
        self.latest = now;
        self.sum
    }
}

impl Host {
    pub fn disk_stats(&self, wanted: impl Fn(&str) -> bool) -> Option<Vec<DiskStat>> {
        Some(parse_disks(&self.read_often("/proc/diskstats")?, wanted)).filter(|disks| !disks.is_empty())
    }

    /// The sum over `disks`, none of which may lie on another. `None` unless all are listed.
    pub fn disk_counts(&self, disks: &[String]) -> Option<DiskCounts> {
        let stats = self.disk_stats(|name| disks.iter().any(|disk| disk == name))?;
        disks.iter().try_fold(DiskCounts::default(), |sum, name| {
            let disk = stats.iter().find(|disk| &disk.name == name)?;
            Some(DiskCounts {
                ops: disk.reads.checked_add(disk.writes)?.checked_add(sum.ops)?,
                read_bytes: disk.sectors_read.checked_mul(SECTOR_BYTES)?.checked_add(sum.read_bytes)?,
                written_bytes: disk.sectors_written.checked_mul(SECTOR_BYTES)?.checked_add(sum.written_bytes)?,
                in_flight_ms: disk.time_reading.checked_add(disk.time_writing)?.checked_add(sum.in_flight_ms)?,
            })
        })
    }

    pub fn is_partition(&self, name: &str) -> bool {
        self.path(format!("/sys/class/block/{}/partition", name.replace('/', "!"))).exists()
    }

    pub fn max_request_bytes(&self, disk: &str) -> Option<u64> {
        let kib: u64 = self.read(format!("/sys/block/{disk}/queue/max_sectors_kb"))?.parse().ok()?;
        kib.checked_mul(1024).filter(|&bytes| bytes > 0)
    }

    pub fn io_scheduler(&self, disk: &str) -> Option<String> {
        let all = self.read(format!("/sys/block/{disk}/queue/scheduler"))?;
        Some(all.split(['[', ']']).nth(1).unwrap_or(&all).to_owned())
    }

    /// The bytes that the kernel has fetched from storage for this process.
    pub fn process_read_bytes(&self) -> Option<u64> {
        Io::from_read(self.read_often("/proc/self/io")?.as_bytes()).ok().map(|io| io.read_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_disks_are_added_up() {
        let text = "8 0 sda 1 0 8 2 3 0 16 4 0 0 0\n8 1 sda1 1 0 8 2 3 0 16 4 0 0 0 0 0 0 0\n8 2 sda2 1 2 3 4\n\
                    8 16 sdb 10 0 8589934592 1 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
        let (_root, host) = crate::host::fixture::host(&[("/proc/diskstats", text)]);
        let counts = DiskCounts { ops: 14, read_bytes: (1 << 42) + 4096, written_bytes: 8192, in_flight_ms: 7 };
        assert_eq!(host.disk_counts(&["sda".into(), "sdb".into()]), Some(counts));
        assert_eq!(host.disk_counts(&["sda".into(), "gone".into()]), None);
        assert_eq!(host.disk_counts(&[]), None);
    }

    #[test]
    fn requests_are_still_counted_when_another_disk_goes_and_comes_back() {
        let (mut counter, disks) = (RequestCounter::default(), ["sda".to_owned(), "sdb".to_owned()]);
        let counts = [
            &[("sda", 10), ("sdb", 900)][..],
            &[("sda", 15)],
            &[("sda", 17), ("sdb", 70)],
            &[("sda", 17), ("sdb", 71)],
        ]
        .map(|rows| {
            let lines: Vec<_> =
                rows.iter().map(|(name, reads)| format!("8 0 {name} {reads} 0 0 0 0 0 0 0 0 0 0\n")).collect();
            counter.read(&crate::host::fixture::host(&[("/proc/diskstats", &lines.concat())]).1, &disks)
        });
        assert_eq!(counts, [0, 5, 7, 8]);
    }
}
