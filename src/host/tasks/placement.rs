//! How much of a process's time was on the measured CPUs, when those are not all of the machine's.

use std::collections::BTreeMap;

use procfs::process::Stat;

use crate::host::{Host, list};
use crate::model::Cpu;

pub struct Locator {
    host: Host,
    cpus: Vec<Cpu>,
    /// The run time of each thread of each process that has several, when it was last read.
    threads_ns: BTreeMap<i32, BTreeMap<String, u64>>,
}

impl Locator {
    pub fn new(host: Host, cpus: Vec<Cpu>) -> Self {
        Self { host, cpus, threads_ns: BTreeMap::new() }
    }

    /// The kernel tells only where a thread ran last. That is exact for one that is bound to a CPU.
    fn is_near(&self, stat: &Stat) -> bool {
        stat.processor.is_some_and(|cpu| self.cpus.contains(&(cpu as Cpu)))
    }

    /// Since the last call for this process.
    pub fn measured_share(&mut self, pid: i32) -> f64 {
        let Some(stat) = self.host.parse::<Stat>(format!("/proc/{pid}/stat")) else { return 0.0 };
        let (mut near_ns, mut all_ns) = (0, 0);
        if stat.num_threads > 1 {
            let before = self.threads_ns.remove(&pid).unwrap_or_default();
            for thread in list(&self.host.path(format!("/proc/{pid}/task"))) {
                let file = |name| format!("/proc/{pid}/task/{thread}/{name}");
                let run_ns = self.host.read(file("schedstat")).and_then(|text| text.split(' ').next()?.parse().ok());
                let ran_ns = run_ns.unwrap_or(0u64).saturating_sub(*before.get(&thread).unwrap_or(&0));
                if ran_ns > 0 && self.host.parse(file("stat")).is_some_and(|stat| self.is_near(&stat)) {
                    near_ns += ran_ns;
                }
                all_ns += ran_ns;
                self.threads_ns.entry(pid).or_default().insert(thread, run_ns.unwrap_or(0));
            }
        }
        if all_ns > 0 { near_ns as f64 / all_ns as f64 } else { f64::from(self.is_near(&stat)) }
    }

    pub fn retain(&mut self, is_alive: impl Fn(&i32) -> bool) {
        self.threads_ns.retain(|pid, _| is_alive(pid));
    }
}
