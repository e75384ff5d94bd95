//! The kernel's counts of disk traffic.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use procfs::process::Io;
use procfs::{DiskStat, FromRead};

use super::{Host, counter_step, read_text};
use crate::model::experiment::{DiskCounts, Traffic};
use crate::model::tasks::StorageBytes;

/// diskstats counts in these whatever the disk's own sector size.
pub(super) const SECTOR_BYTES: u64 = 512;

/// Everywhere in iotoll a disk has the name that /proc/diskstats gives it. sysfs spells a `/` in that as `!`.
pub(super) fn sysfs_name(disk: &str) -> String {
    disk.replace('/', "!")
}

pub(super) fn disk_name(block: &Path) -> String {
    block.file_name().unwrap_or_default().to_string_lossy().replace('!', "/")
}

pub(super) fn parse_disks(text: &str, wanted: impl Fn(&str) -> bool) -> Vec<DiskStat> {
    let lines = text.lines().filter(|line| line.split_ascii_whitespace().nth(2).is_some_and(&wanted));
    lines.filter_map(|line| DiskStat::from_line(line).ok()).collect()
}

/// The milliseconds in which a disk had requests in flight. Before Linux 6.10 the kernel's own figure can be far too
/// high, but it cannot truly exceed the sum of the requests' times.
pub(super) fn busy_ms(now: &DiskStat, then: &DiskStat) -> Option<u64> {
    let step = |counter: fn(&DiskStat) -> u64| counter_step(counter(now), counter(then));
    let (busy, summed) = (step(|disk| disk.time_in_progress)?, step(|disk| disk.weighted_time_in_progress)?);
    // That sum grows only when a request completes, and a disk that hangs completes none.
    let has_completed = step(|disk| disk.reads)? + step(|disk| disk.writes)? > 0;
    Some(if has_completed && summed > 0 { busy.min(summed) } else { busy })
}

/// What disks did between readings. One that goes or comes back makes no jump.
#[derive(Default)]
pub struct TrafficCounter(BTreeMap<String, DiskStat>);

impl TrafficCounter {
    /// Since the last reading. `None` unless a disk was in both.
    pub fn read(&mut self, host: &Host, disks: &[String]) -> Option<Traffic> {
        let stats = host.disk_stats(|name| disks.iter().any(|disk| disk == name)).unwrap_or_default();
        let before = std::mem::replace(&mut self.0, stats.into_iter().map(|disk| (disk.name.clone(), disk)).collect());
        let moved = self.0.iter().filter_map(|(name, now)| {
            let then = before.get(name)?;
            let step = |counter: fn(&DiskStat) -> u64| counter_step(counter(now), counter(then));
            let bytes = |sectors| step(sectors)?.checked_mul(SECTOR_BYTES);
            Some(Traffic {
                reads: step(|disk| disk.reads)?,
                writes: step(|disk| disk.writes)?,
                bytes: StorageBytes { read: bytes(|disk| disk.sectors_read)?, written: bytes(|d| d.sectors_written)? },
                busy_ms: busy_ms(now, then)?,
            })
        });
        moved.reduce(|sum, disk| Traffic { busy_ms: sum.busy_ms.max(disk.busy_ms), ..sum.plus(&disk) })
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

    pub(super) fn block_directory(&self, disk: &str) -> PathBuf {
        self.path("/sys/block").join(sysfs_name(disk))
    }

    fn queue_setting(&self, disk: &str, name: &str) -> Option<String> {
        read_text(&self.block_directory(disk).join("queue").join(name))
    }

    pub fn is_partition(&self, name: &str) -> bool {
        self.path("/sys/class/block").join(sysfs_name(name)).join("partition").exists()
    }

    pub fn counts_traffic(&self, disk: &str) -> bool {
        self.queue_setting(disk, "iostats").is_none_or(|setting| setting != "0")
    }

    pub fn can_poll(&self, disk: &str) -> Option<bool> {
        Some(self.queue_setting(disk, "io_poll")? != "0")
    }

    pub fn io_scheduler(&self, disk: &str) -> Option<String> {
        let all = self.queue_setting(disk, "scheduler")?;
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
    fn a_disk_with_a_slash_has_one_name_everywhere() {
        let (_root, host) = crate::host::fixture::host(&[
            ("/sys/block/cciss!c0d0", "->/sys/devices/pci/block/cciss!c0d0"),
            ("/sys/devices/pci/block/cciss!c0d0/device", "->/sys/devices/pci"),
            ("/sys/devices/pci/block/cciss!c0d0/queue/scheduler", "none [bfq]"),
            ("/sys/devices/pci/block/cciss!c0d0/queue/io_poll", "0"),
            ("/sys/devices/pci/driver", "->/sys/bus/cciss"),
            ("/sys/devices/pci/irq", "9"),
            ("/sys/class/block/cciss!c0d0p1/partition", "1"),
            ("/proc/interrupts", "CPU0\n9: 1 IO-APIC 9-edge cciss0\n"),
            ("/proc/diskstats", "104 0 cciss/c0d0 7 0 0 0 0 0 0 0 0 0 0\n"),
        ]);
        let disks = host.all_disks().disks;
        assert_eq!((&disks[..], &host.disks_by_interrupt()["9"]), (&["cciss/c0d0".to_owned()][..], &disks));
        assert_eq!((host.disk_counts(&disks).unwrap().ops, host.is_partition("cciss/c0d0p1")), (7, true));
        let settings = (host.io_scheduler(&disks[0]), host.can_poll(&disks[0]));
        assert_eq!(settings, (Some("bfq".to_owned()), Some(false)));
    }

    #[test]
    fn requests_are_still_counted_when_another_disk_goes_and_comes_back() {
        let (mut counter, disks) = (TrafficCounter::default(), ["sda".to_owned(), "sdb".to_owned()]);
        let counts = [
            &[("sda", 10), ("sdb", 900)][..],
            &[("sda", 15)],
            &[("sda", 17), ("sdb", 70)],
            &[("sda", 17), ("sdb", 71)],
        ]
        .map(|rows| {
            let lines: Vec<_> =
                rows.iter().map(|(name, reads)| format!("8 0 {name} {reads} 0 0 0 0 0 0 0 0 0 0\n")).collect();
            counter
                .read(&crate::host::fixture::host(&[("/proc/diskstats", &lines.concat())]).1, &disks)
                .map(|moved| moved.reads)
        });
        assert_eq!(counts, [None, Some(5), Some(2), Some(1)]);
    }
}
