//! Dirty data, and the CPUs' caches.

use super::{Host, list, read_text};
use crate::model::Cpu;
use crate::model::units::{parse_cpus, parse_size};

impl Host {
    /// The whole machine's data that is waiting to be written, or being written.
    pub fn dirty_bytes(&self) -> Option<u64> {
        let text = self.read_often("/proc/meminfo")?;
        let field = |name: &str| {
            text.lines().find_map(|line| line.strip_prefix(name)?.trim_end_matches("kB").trim().parse::<u64>().ok())
        };
        field("Dirty:")?.checked_add(field("Writeback:")?)?.checked_mul(1024)
    }

    /// One CPU's share of its largest cache.
    pub fn cache_share_bytes(&self, cpu: Cpu) -> Option<u64> {
        let caches = self.path(format!("/sys/devices/system/cpu/cpu{cpu}/cache"));
        let levels = list(&caches).into_iter().filter_map(|name| {
            let read = |file: &str| read_text(&caches.join(&name).join(file));
            Some((parse_size(&read("size")?).ok()?, parse_cpus(&read("shared_cpu_list")?).ok()?.len() as u64))
        });
        levels.max().map(|(bytes, sharers)| bytes / sharers)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dirty_data_and_cache_shares() {
        let (_root, host) = crate::host::fixture::host(&[
            ("/proc/meminfo", "Dirty:   3 kB\nWritebackTmp: 50 kB\nWriteback:  4 kB\n"),
            ("/sys/devices/system/cpu/cpu1/cache/index2/size", "1024K\n"),
            ("/sys/devices/system/cpu/cpu1/cache/index2/shared_cpu_list", "1\n"),
            ("/sys/devices/system/cpu/cpu1/cache/index3/size", "32768K\n"),
            ("/sys/devices/system/cpu/cpu1/cache/index3/shared_cpu_list", "0-7\n"),
        ]);
        assert_eq!(
            (host.dirty_bytes(), host.cache_share_bytes(1), host.cache_share_bytes(0)),
            (Some(7168), Some(4 << 20), None)
        );
    }
}
