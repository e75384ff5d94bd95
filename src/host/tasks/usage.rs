//! The system time and the storage traffic of each process that ran, as far as counters show them.

use std::collections::BTreeMap;

use procfs::process::{Stat, StatFlags, Status};

use super::names::serves_disks;
use super::table::{Table, Used};
use crate::host::Host;
use crate::model::tasks::StorageBytes;
use crate::sys::clock::CpuClock;

#[derive(Clone, Debug, Default)]
pub struct ProcessUse {
    pub pid: i32,
    pub name: String,
    /// A kernel thread of a file system or the block layer. No other kernel threads are listed.
    pub is_kernel: bool,
    pub ancestors: Vec<i32>,
    /// With children that it reaped before they were seen.
    pub system_ns: u64,
    /// `None` for another user's, without privilege.
    pub storage: Option<StorageBytes>,
}

pub struct ProcessCounters {
    host: Host,
    table: Table,
    system_ns: BTreeMap<i32, u64>,
}

impl ProcessCounters {
    pub fn new(host: Host, now_ns: u64) -> Self {
        let mut table = Table::new(host.clone(), Box::new(|pid| CpuClock::of_process(pid).read_ns()), Vec::new());
        table.look(now_ns, true);
        let users = table.tasks.iter().filter(|(_, task)| !task.is_kernel);
        Self { system_ns: users.filter_map(|(&pid, _)| Some((pid, host.system_ns(pid)?))).collect(), host, table }
    }

    /// Since the last look.
    pub fn look(&mut self, now_ns: u64) -> Vec<ProcessUse> {
        let used = self.table.look(now_ns, true);
        self.system_ns.retain(|pid, _| self.table.tasks.contains_key(pid));
        let described = used.into_iter().filter_map(|Used { pid, cpu_ns, storage, .. }| {
            if self.table.tasks[&pid].name.starts_with("kworker") {
                self.table.rename(pid);
            }
            let task = &self.table.tasks[&pid];
            let system_ns = match task.is_kernel {
                true => serves_disks(&task.name).then_some(cpu_ns)?,
                false => {
                    let now_ns = self.host.system_ns(pid)?;
                    // A child that was seen is in its parent's count again once it is reaped, but not in `cpu_ns`.
                    now_ns.saturating_sub(self.system_ns.insert(pid, now_ns).unwrap_or(0)).min(cpu_ns + tick_ns())
                }
            };
            let (name, ancestors) = (task.name.clone(), self.table.ancestors(pid).collect());
            Some(ProcessUse { pid, name, is_kernel: task.is_kernel, ancestors, system_ns, storage })
        });
        described.collect()
    }
}

fn tick_ns() -> u64 {
    1_000_000_000 / procfs::ticks_per_second()
}

/// A process that is running.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: i32,
    pub name: String,
    pub is_kernel: bool,
    /// In ticks since boot, which tells it from a later one with the same id.
    pub started: u64,
}

impl Host {
    fn system_ns(&self, pid: i32) -> Option<u64> {
        let stat = self.parse::<Stat>(format!("/proc/{pid}/stat"))?;
        Some((stat.stime + stat.cstime as u64) * tick_ns())
    }

    /// By its own id or that of one of its threads.
    pub fn process(&self, id: i32) -> Option<Process> {
        let pid = self.parse::<Status>(format!("/proc/{id}/status"))?.tgid;
        let stat =
            self.parse::<Stat>(format!("/proc/{pid}/stat")).filter(|stat| stat.state != 'Z' || stat.num_threads > 1)?;
        Some(Process {
            pid,
            is_kernel: stat.flags & StatFlags::PF_KTHREAD.bits() != 0,
            started: stat.starttime,
            name: stat.comm,
        })
    }
}
