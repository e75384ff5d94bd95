//! The threads that the kernel adds to this process for io_uring: its pollers and its blocking workers.

use std::collections::BTreeMap;

use procfs::process::Stat;

use crate::host::Host;
use crate::sys::clock::CpuClock;

/// `PF_IO_WORKER`. Unlike their names, it is theirs from birth.
const IO_WORKER: u32 = 0x10;

#[derive(Default)]
pub struct RingThreads {
    /// Each thread of the process, with its last reading if it is one of these.
    seen: BTreeMap<i32, Option<u64>>,
    total_ns: u64,
}

impl RingThreads {
    /// The CPU time of all so far. One that ends has been idle for seconds, so its last reading was final.
    pub fn cpu_ns(&mut self, host: &Host) -> u64 {
        let before = std::mem::take(&mut self.seen);
        for tid in host.ids_in("/proc/self/task") {
            let is_ring = || {
                host.parse::<Stat>(format!("/proc/self/task/{tid}/stat"))
                    .is_some_and(|stat| stat.flags & IO_WORKER != 0)
            };
            let then_ns = before.get(&tid).copied().unwrap_or_else(|| is_ring().then_some(0));
            let now_ns = then_ns.and_then(|_| CpuClock::of_thread(tid).read_ns());
            self.total_ns += now_ns.zip(then_ns).map_or(0, |(now, then)| now.saturating_sub(then));
            self.seen.insert(tid, now_ns);
        }
        self.total_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_threads_with_the_flag_count() {
        // This thread stands in for one of a ring, since only a real thread has a clock.
        let tid = rustix::thread::gettid().as_raw_pid();
        let counted = |flags: u32| {
            let stat = format!("{tid} (name) R 1 1 1 0 -1 {flags}{}", " 0".repeat(43));
            let (_root, host) = crate::host::fixture::host(&[(&format!("/proc/self/task/{tid}/stat"), &stat)]);
            let (mut rings, before_ns) = (RingThreads::default(), crate::sys::clock::thread_cpu_ns());
            let (_, counted_ns) = (rings.cpu_ns(&host), rings.cpu_ns(&host));
            (before_ns..=crate::sys::clock::thread_cpu_ns()).contains(&counted_ns)
        };
        assert_eq!([counted(0x0040_0050), counted(0x0040_0040)], [true, false]);
    }
}
