//! /proc/stat. `procfs` drops the CPUs' numbers, which have gaps and change, so the lines are read here.

use std::collections::BTreeMap;

use super::Host;
use crate::model::Cpu;
use crate::model::experiment::CpuTimes;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stat {
    pub all: CpuTimes,
    /// The online CPUs.
    pub cpus: BTreeMap<Cpu, CpuTimes>,
    /// Since boot.
    pub interrupts: u64,
}

impl Stat {
    pub fn parse(text: &str, tick_ns: u64) -> Self {
        let mut stat = Self::default();
        for line in text.lines() {
            let mut words = line.split_ascii_whitespace();
            let label = words.next().unwrap_or_default();
            // Old kernels have fewer columns. One that is no number spoils its line.
            let mut next = || words.next().map_or(Some(0), |word| word.parse::<u64>().ok());
            if label == "intr" {
                stat.interrupts = next().unwrap_or(0);
            } else if let Some(number) = label.strip_prefix("cpu")
                && let ticks = std::array::from_fn(|_| next())
                && !ticks.contains(&None)
            {
                // Wrapping, because the sum over a large machine's uptime can pass 2^64 ns.
                let times = CpuTimes::from_columns(ticks.map(|ticks| ticks.unwrap_or(0).wrapping_mul(tick_ns)));
                match number.parse() {
                    Ok(cpu) => drop(stat.cpus.insert(cpu, times)),
                    Err(_) if number.is_empty() => stat.all = times,
                    Err(_) => {}
                }
            }
        }
        stat
    }
}

impl Host {
    /// `None` also where a sandbox shows only zeros.
    pub fn stat(&self) -> Option<Stat> {
        let stat = Stat::parse(&self.read_often("/proc/stat")?, 1_000_000_000 / procfs::ticks_per_second());
        (stat.all.total_ns() > 0).then_some(stat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_keep_their_numbers_and_old_kernels_their_seven_columns() {
        let text = "cpu  9 8 7 6 5 4 3 2 1 1\ncpu0 1 2 3 4 5 6 7\n\ncpu5 1 0 0 0 0 0 0 8 1 0\nintr 42 1 2\n\
                    procs_blocked 18446744073709551615\n";
        let stat = Stat::parse(text, 10);
        assert_eq!(stat.all, CpuTimes::from_columns([90, 80, 70, 60, 50, 40, 30, 20]));
        assert_eq!(stat.cpus.keys().collect::<Vec<_>>(), [&0, &5]);
        assert_eq!(stat.cpus[&0], CpuTimes::from_columns([10, 20, 30, 40, 50, 60, 70, 0]));
        assert_eq!((stat.cpus[&5].total_ns(), stat.interrupts), (90, 42));
    }

    #[test]
    fn zeros_are_unknown() {
        let (_root, host) = crate::host::fixture::host(&[("/proc/stat", "cpu 0 0 0 0\ncpu0 0 0 0 0\n")]);
        assert_eq!(host.stat(), None);
    }
}
