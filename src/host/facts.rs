//! The machine's description.

use std::collections::BTreeSet;

use procfs::FromRead;
use procfs::process::{Stat, StatFlags};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::{Host, list};
use crate::model::Cpu;
use crate::model::machine::{MIN_INTERRUPT_NS, MachineFacts};
use crate::model::units::parse_cpus;

fn memory() -> Option<System> {
    System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram())).ok()
}

impl Host {
    pub fn facts(&self) -> MachineFacts {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).ok();
        let cpus = system.as_ref().map_or(&[][..], System::cpus);
        let stat = self.stat().unwrap_or_default();
        let steal_reported = stat.all.steal_ns > 0;
        MachineFacts {
            hostname: System::host_name().ok(),
            os: System::long_os_version().ok(),
            kernel: System::kernel_version().ok(),
            arch: System::cpu_arch(),
            cpu_model: cpus.first().map(|cpu| cpu.brand().trim().to_owned()).filter(|name| !name.is_empty()),
            online_cpu_count: cpus.len(),
            memory_bytes: memory().map_or(0, |system| system.total_memory()),
            virtual_machine: steal_reported || self.has_hypervisor(),
            steal_reported,
            irq_time_accounted: stat.all.irq_ns > 0 && stat.all.irq_ns / MIN_INTERRUPT_NS >= stat.interrupts,
            kernel_threads_visible: self.kernel_threads_visible(),
            lacks: self.lacks(),
            cpu_quota: self.cpu_group().quota(),
            smt_cores: self.smt_cores(),
            mitigations: self.mitigations(),
        }
    }

    /// What can be allocated without pushing anybody's memory out. `None` when unknown.
    pub fn available_memory_bytes(&self) -> Option<u64> {
        let machine = memory().map(|system| system.available_memory()).filter(|&bytes| bytes > 0);
        machine.into_iter().chain(self.memory_left_bytes()).min()
    }

    pub fn boot_id(&self) -> Option<String> {
        self.read("/proc/sys/kernel/random/boot_id")
    }

    fn has_hypervisor(&self) -> bool {
        let cpuinfo = self.read("/proc/cpuinfo").unwrap_or_default();
        let flags = cpuinfo.lines().find(|line| line.starts_with("flags")).unwrap_or_default();
        flags.split(' ').any(|flag| flag == "hypervisor") || self.read("/sys/hypervisor/type").is_some()
    }

    fn kernel_threads_visible(&self) -> bool {
        let kthreadd = self.read("/proc/2/stat").and_then(|text| Stat::from_read(text.as_bytes()).ok());
        kthreadd.is_some_and(|stat| stat.flags & StatFlags::PF_KTHREAD.bits() != 0)
    }

    pub fn smt_cores(&self) -> Vec<Vec<Cpu>> {
        let cpus = self.path("/sys/devices/system/cpu");
        let lists = list(&cpus).into_iter().filter_map(|name| {
            parse_cpus(&super::read_text(&cpus.join(name).join("topology/thread_siblings_list"))?).ok()
        });
        lists.filter(|siblings| siblings.len() > 1).collect::<BTreeSet<_>>().into_iter().collect()
    }
}
