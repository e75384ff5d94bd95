//! Where a probe may run, and when it must give way.

use crate::model::Cpu;
use crate::model::experiment::Placement;
use crate::model::probe::{Footprint, Obstacle, Pressure, Reason};
use crate::model::settings::Limits;
use crate::stats;

/// What a probe knows of the machine before it starts.
#[derive(Default)]
pub struct Site {
    /// The best first, each with what makes it so.
    pub allowed: Vec<(Cpu, Placement)>,
    pub smt_cores: Vec<Vec<Cpu>>,
    /// A worker on one of these gets its interrupts there, whether the device has one queue or one for each CPU.
    pub queue_cpus: Vec<Cpu>,
    /// Where interrupts went last time, if that was not only to the worker.
    pub also: Vec<Cpu>,
    pub devices: Vec<String>,
}

fn over(reason: Reason, what: String, busy: f64, limit: f64) -> Option<Obstacle> {
    let message = format!("{what} was {:.0}% busy, above the limit of {:.0}%", busy * 100.0, limit * 100.0);
    (busy > limit).then_some(Obstacle { reason, message })
}

fn busy(pressure: &Pressure, cpu: Cpu) -> f64 {
    pressure.cpus.get(&cpu).copied().unwrap_or(0.0)
}

fn busy_sibling(siblings: &[Cpu], pressure: &Pressure, limits: &Limits) -> Option<Obstacle> {
    let check =
        |&cpu| over(Reason::SiblingBusy, format!("the SMT sibling CPU {cpu}"), busy(pressure, cpu), limits.sibling);
    siblings.iter().find_map(check)
}

/// The first limit that is passed.
pub fn obstacle(footprint: &Footprint, pressure: &Pressure, limits: &Limits) -> Option<Obstacle> {
    let machine = stats::mean(&pressure.cpus.values().copied().collect::<Vec<_>>()).unwrap_or(0.0);
    let disk = |name: &String| over(Reason::DiskBusy, name.clone(), *pressure.disks.get(name)?, limits.disk);
    over(Reason::CpuBusy, "the machine's CPU".to_owned(), machine, limits.cpu)
        .or_else(|| footprint.devices.iter().find_map(disk))
        .or_else(|| busy_sibling(&footprint.siblings, pressure, limits))
}

pub fn place(site: &Site, pressure: &Pressure, limits: &Limits) -> Result<Footprint, Obstacle> {
    let siblings_of = |cpus: &[Cpu]| -> Vec<Cpu> {
        let cores = site.smt_cores.iter().filter(|core| core.iter().any(|cpu| cpus.contains(cpu)));
        cores.flatten().copied().filter(|cpu| !cpus.contains(cpu)).collect()
    };
    let unfit = |cpu: Cpu| {
        over(Reason::CpuBusy, format!("CPU {cpu}"), busy(pressure, cpu), limits.cpu)
            .or_else(|| busy_sibling(&siblings_of(&[cpu]), pressure, limits))
    };
    let mut ranked = site.allowed.clone();
    let merit = |placement: &Placement| (placement.full_speed, placement.near_device);
    ranked.sort_by(|a, b| merit(&b.1).cmp(&merit(&a.1)).then(busy(pressure, a.0).total_cmp(&busy(pressure, b.0))));
    let ranked: Vec<Cpu> = ranked.into_iter().map(|(cpu, _)| cpu).collect();
    let fit: Vec<Cpu> = ranked.iter().copied().filter(|&cpu| unfit(cpu).is_none()).collect();
    let worker = fit.iter().find(|cpu| site.queue_cpus.contains(cpu)).or(fit.first());
    let mut cpus = Vec::from_iter(worker.copied());
    cpus.extend(fit.iter().filter(|&cpu| site.also.contains(cpu) && Some(cpu) != worker));
    let footprint = Footprint { siblings: siblings_of(&cpus), cpus, devices: site.devices.clone() };
    let nowhere = || ranked.iter().filter(|_| fit.is_empty()).find_map(|&cpu| unfit(cpu));
    obstacle(&footprint, pressure, limits).or_else(nowhere).map_or(Ok(footprint), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two cores of two threads, and one disk.
    fn placed(cpus: [f64; 4], disk: f64, queue_cpus: &[Cpu], also: &[Cpu]) -> Result<Vec<Cpu>, Reason> {
        let site = Site {
            allowed: [3, 2, 1, 0].map(|cpu| (cpu, Placement::default())).into(),
            smt_cores: vec![vec![0, 2], vec![1, 3]],
            queue_cpus: queue_cpus.into(),
            also: also.into(),
            devices: vec!["sda".into()],
        };
        let pressure =
            Pressure { cpus: (0..).zip(cpus).collect(), disks: [("sda".into(), disk), ("sdb".into(), 1.0)].into() };
        let limits = crate::daemon::policy::config::Settings::default().limits();
        place(&site, &pressure, &limits).map(|footprint| footprint.cpus).map_err(|obstacle| obstacle.reason)
    }

    #[test]
    fn a_half_loaded_server_gets_its_probe_on_the_involved_cpus_only() {
        assert_eq!(placed([0.5; 4], 0.5, &[1], &[]), Ok(vec![1]));
        assert_eq!(placed([0.5, 0.5, 0.4, 0.55], 0.5, &[0, 1, 2, 3], &[]), Ok(vec![2]));
        assert_eq!(placed([0.5; 4], 0.5, &[1], &[0, 1]), Ok(vec![1, 0]));
        assert_eq!(placed([0.0, 1.0, 0.0, 1.0], 0.5, &[1], &[1]), Ok(vec![2]));
    }

    #[test]
    fn each_limit_keeps_a_probe_away() {
        assert_eq!(placed([1.0, 1.0, 1.0, 0.5], 0.0, &[1], &[]), Err(Reason::CpuBusy));
        assert_eq!(placed([1.0, 1.0, 0.0, 0.0], 0.0, &[2], &[]), Err(Reason::SiblingBusy));
        assert_eq!(placed([0.0; 4], 0.95, &[1], &[]), Err(Reason::DiskBusy));
    }
}
