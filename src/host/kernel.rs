//! What the tracer needs to know of the running kernel.

use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use procfs::ProcessCGroups;
use procfs::sys::kernel::Version;

use super::Host;
use crate::model::Cpu;
use crate::model::units::parse_cpus;

impl Host {
    pub fn kernel_version(&self) -> Option<(u8, u8)> {
        let version: Version = self.read("/proc/sys/kernel/osrelease")?.parse().ok()?;
        Some((version.major, version.minor))
    }

    pub fn is_realtime(&self) -> bool {
        self.read("/proc/sys/kernel/version").is_some_and(|version| version.contains("PREEMPT_RT"))
    }

    /// Where its BTF is.
    pub fn kernel_types(&self) -> PathBuf {
        self.path("/sys/kernel/btf/vmlinux")
    }

    /// The weaker mode, which Secure Boot brings, allows tracing.
    pub fn is_locked_down(&self) -> bool {
        self.read("/sys/kernel/security/lockdown").is_some_and(|modes| modes.contains("[confidentiality]"))
    }

    /// Debian's kernels add a level above 2, at which CAP_PERFMON is not enough.
    pub fn restricts_perf_events(&self) -> bool {
        self.read("/proc/sys/kernel/perf_event_paranoid").and_then(|level| level.trim().parse::<i32>().ok()) > Some(2)
    }

    /// The most samples a second that a perf event may take. The kernel lowers it when samples take long.
    pub fn perf_sample_rate(&self) -> Option<u64> {
        self.read("/proc/sys/kernel/perf_event_max_sample_rate")?.parse().ok()
    }

    pub fn kernel_symbols(&self) -> Option<BufReader<std::fs::File>> {
        Some(BufReader::with_capacity(64 << 10, std::fs::File::open(self.path("/proc/kallsyms")).ok()?))
    }

    pub fn pid_namespace(&self) -> Option<u64> {
        Some(self.path("/proc/self/ns/pid").metadata().ok()?.ino())
    }

    pub fn has_cgroup_v1(&self) -> bool {
        self.parse::<ProcessCGroups>("/proc/self/cgroup").is_some_and(|all| all.0.iter().any(|one| one.hierarchy != 0))
    }

    pub fn online_cpus(&self) -> Vec<Cpu> {
        self.read_often("/sys/devices/system/cpu/online").and_then(|list| parse_cpus(&list).ok()).unwrap_or_default()
    }
}
