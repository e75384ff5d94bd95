//! Which CPUs suit a worker: those that run at full speed, near the device.

use super::{Host, read_text};
use crate::model::Cpu;
use crate::model::experiment::Placement;
use crate::model::units::parse_cpus;

/// Cores of one kind differ by a few percent in their top speed, and efficiency cores by a quarter or more.
const FULL_SPEED_SHARE: f64 = 0.85;

impl Host {
    fn speeds(&self, cpus: &[Cpu]) -> Option<Vec<f64>> {
        let all = |file: &str| -> Option<Vec<f64>> {
            let speed = |cpu| self.read(format!("/sys/devices/system/cpu/cpu{cpu}/{file}"))?.parse().ok();
            cpus.iter().map(speed).collect()
        };
        // Some kernels give every core the same capacity, whatever its kind.
        let (capacities, frequencies) = (all("cpu_capacity"), all("cpufreq/cpuinfo_max_freq"));
        let differs = |speeds: &Vec<f64>| speeds.iter().any(|&speed| speed != speeds[0]);
        capacities.clone().filter(differs).or(frequencies).or(capacities)
    }

    fn cpus_near(&self, disk: &str) -> Option<Vec<Cpu>> {
        let block = self.block_directory(disk).canonicalize().ok()?;
        parse_cpus(&block.ancestors().find_map(|node| read_text(&node.join("local_cpulist")))?).ok()
    }

    pub fn isolated_cpus(&self) -> Vec<Cpu> {
        self.read("/sys/devices/system/cpu/isolated").and_then(|list| parse_cpus(&list).ok()).unwrap_or_default()
    }

    /// `cpus`, the best first for workers that use `disks`.
    pub fn rank_cpus(&self, cpus: &[Cpu], disks: &[String]) -> Vec<(Cpu, Placement)> {
        let (speeds, cores) = (self.speeds(cpus), self.smt_cores());
        let fastest = speeds.iter().flatten().copied().fold(0.0, f64::max);
        let near: Vec<Cpu> = disks.iter().filter_map(|disk| self.cpus_near(disk)).flatten().collect();
        let place = |(at, &cpu): (usize, &Cpu)| {
            let full_speed = speeds.as_ref().map(|speeds| speeds[at] >= FULL_SPEED_SHARE * fastest);
            (cpu, Placement { full_speed, near_device: (!near.is_empty()).then(|| near.contains(&cpu)) })
        };
        let mut ranked: Vec<_> = cpus.iter().enumerate().map(place).collect();
        // One thread of each core before any second one; and from the top, since CPU 0 does the kernel's housekeeping.
        ranked.sort_by_cached_key(|&(cpu, Placement { full_speed, near_device })| {
            let siblings = cores.iter().filter(|core| core.contains(&cpu)).flatten();
            let is_last_of_core = siblings.filter(|other| cpus.contains(other)).all(|&other| other <= cpu);
            std::cmp::Reverse((full_speed, near_device, is_last_of_core, cpu))
        });
        ranked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn isolated_cpus_are_found() {
        let found = |list| crate::host::fixture::host(&[("/sys/devices/system/cpu/isolated", list)]).1.isolated_cpus();
        assert_eq!([found("2-3,6\n"), found("\n")], [vec![2, 3, 6], Vec::new()]);
    }

    #[test]
    fn full_speed_comes_first_then_the_devices_node_then_a_core_of_ones_own() {
        let mut files = vec![
            ("/sys/block/cciss!c0d0".to_owned(), "->/sys/devices/pci/block/cciss!c0d0".to_owned()),
            ("/sys/devices/pci/local_cpulist".to_owned(), "0-3,7".to_owned()),
        ];
        for (cpu, megahertz) in [5000, 5000, 5200, 5200, 5000, 5000, 3900, 3900].into_iter().enumerate() {
            let file = |name| format!("/sys/devices/system/cpu/cpu{cpu}/{name}");
            files.push((file("cpufreq/cpuinfo_max_freq"), format!("{megahertz}000")));
            files.push((file("cpu_capacity"), "1024".to_owned()));
            files.extend(
                (cpu < 6).then(|| (file("topology/thread_siblings_list"), format!("{}-{}", cpu & !1, cpu | 1))),
            );
        }
        let (_root, host) = crate::host::fixture::host(&Vec::from_iter(files.iter().map(|(a, b)| (&**a, &**b))));
        let ranked = host.rank_cpus(&Vec::from_iter(0..8), &["cciss/c0d0".to_owned()]);
        assert_eq!(Vec::from_iter(ranked.iter().map(|&(cpu, _)| cpu)), [3, 1, 2, 0, 5, 4, 7, 6]);
        assert_eq!(ranked[0].1, Placement { full_speed: Some(true), near_device: Some(true) });
        let (_root, silent) = crate::host::fixture::host(&[]);
        assert_eq!(silent.rank_cpus(&[0, 9], &[]), [(9, Placement::default()), (0, Placement::default())]);
    }
}
