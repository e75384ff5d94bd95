//! The CPU time of the hogs, as the kernel accounts it.

use std::collections::BTreeMap;

use procfs::process::Stat;

use super::Host;
use crate::model::Cpu;

impl Host {
    /// So far, by CPU. Of the helper's threads only the hogs are niced.
    pub fn hog_times_ns(&self, helper: i32) -> BTreeMap<Cpu, u64> {
        let (threads, tick_ns) = (format!("/proc/{helper}/task"), 1_000_000_000 / procfs::ticks_per_second());
        let stats =
            self.ids_in(&threads).into_iter().filter_map(|tid| self.parse::<Stat>(format!("{threads}/{tid}/stat")));
        let time = |stat: Stat| Some((Cpu::try_from(stat.processor?).ok()?, (stat.utime + stat.stime) * tick_ns));
        stats.filter(|stat| stat.nice > 0 && stat.pid != helper).filter_map(time).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::host::fixture::host;

    #[test]
    fn only_the_niced_threads_are_hogs() {
        let ticks = procfs::ticks_per_second();
        let threads = [(70, 19, 0), (71, 19, 0), (72, 19, 3), (73, 0, 1)].map(|(tid, nice, cpu)| {
            let (times, [before, after]) =
                (format!("{} {ticks}", (tid - 69) * ticks), [19, 13].map(|n| " 0".repeat(n)));
            let stat = format!("{tid} (hog) R 1 1 1 0 -1 0 0 0 0 0 {times} 0 0 39 {nice}{before} {cpu}{after}");
            (format!("/proc/70/task/{tid}/stat"), stat)
        });
        let (_root, host) = host(&threads.each_ref().map(|(path, stat)| (path.as_str(), stat.as_str())));
        assert_eq!(host.hog_times_ns(70), [(0, 3_000_000_000), (3, 4_000_000_000)].into());
    }
}
