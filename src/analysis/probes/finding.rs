//! What a point says about the price of its disk's reads.

use super::price::price;
use crate::analysis::estimates::divide;
use crate::analysis::io::controller;
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::Accounting;
use crate::model::experiment::Experiment;
use crate::model::probe::Finding;
use crate::model::report::{PointReport, Report};
use crate::model::target::{DeviceStack, LayerKind};
use crate::model::warning::{ProbeDoubt, Severity, WarningCode};

/// The disks' counts are the load's own if their bytes agree this well.
const OWN_TRAFFIC: f64 = 0.02;

/// `None` where a file system lies on several devices.
fn priced_disk(device: &DeviceStack) -> Option<String> {
    let is_single = device.layers.iter().filter(|layer| layer.depth == 0).count() == 1;
    device.layers.iter().find(|layer| is_single && layer.kind != LayerKind::Partition).map(|layer| layer.name.clone())
}

fn requests_per_io(point: &PointReport, disk: Option<&str>) -> Option<f64> {
    let (audit, disks) = (&point.io.audit, point.io.audit.disks?);
    let is_counted = point.load.target()?.device.disks.iter().map(String::as_str).eq(disk);
    let share = divide((disks.read_bytes + disks.written_bytes) as f64, audit.read_bytes as f64)?;
    divide(disks.ops as f64, audit.ops as f64)
        .filter(|&each| each > 0.0 && is_counted && (share - 1.0).abs() <= OWN_TRAFFIC)
}

/// The finding of one point, and the reason not to trust it, if there is one.
pub fn finding(record: &Experiment, report: &Report, index: usize) -> (Finding, Option<ProbeDoubt>) {
    let point = &report.points[index];
    let (iops, toll) = (point.io.iops.unwrap_or(0.0), point.toll.as_ref());
    let disk = point.load.target().and_then(|target| priced_disk(&target.device));
    let rounds = Rounds::of(record, index, &[]);
    let (cores, price_source) = price(&rounds, point, Accounting::detect(record)).unzip();
    let us_per_io = cores.zip(divide(1e6, iops)).map(|(cores, us)| cores.times(us));
    // What merely disturbs a run, the daemon's own limits deal with.
    let doubt =
        report.concerns(index).find(|concern| matches!(concern.severity(), Severity::Partial | Severity::Invalid));
    let mut interrupt_cpus = Vec::from_iter(point.interrupts.iter().flat_map(|lines| &lines.cpus).map(|rate| rate.cpu));
    let mut unseen = None;
    if interrupt_cpus.is_empty() && record.cpus.len() < record.machine.online_cpu_count {
        let suspects = controller::unhogged_suspects(&rounds);
        let doubt = ProbeDoubt::UnseenInterrupts { cpus_are_known: suspects.is_some() };
        unseen = suspects.as_ref().is_none_or(|cpus| !cpus.is_empty()).then_some(doubt);
        // The hogs that this probe had are needed again.
        interrupt_cpus = suspects
            .into_iter()
            .flatten()
            .chain(record.cpus.iter().copied().filter(|_| record.cpus.len() > 1))
            .collect();
    }
    let unknown =
        us_per_io.map_or(Some(ProbeDoubt::NoToll), |cost| (!cost.is_positive()).then_some(ProbeDoubt::LostInNoise));
    let finding = Finding {
        requests_per_io: requests_per_io(point, disk.as_deref()),
        disk,
        cpus: report.instrument.cpus.clone(),
        interrupt_cpus,
        iops,
        rate_reached: report.concerns(index).all(|concern| concern.code() != WarningCode::RateNotReached),
        us_per_io,
        price_source,
        steal: toll.and_then(|toll| toll.parts.hypervisor),
        entry_exit_us: point.trace.as_ref().and_then(|trace| trace.entry_exit_us),
        warnings: report.concerns(index).map(|concern| concern.code().name()).collect(),
        ..Finding::default()
    };
    (finding, doubt.cloned().map(ProbeDoubt::Warning).or(unknown).or(unseen))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{analyse, tests::mixed};
    use crate::measure::sim::{Cost, World};
    use crate::model::target::Layer;

    fn price_us(record: &Experiment) -> crate::model::figures::Estimate {
        let (found, doubt) = finding(record, &analyse(record), 0);
        assert_eq!(doubt, None);
        found.us_per_io.unwrap()
    }

    #[test]
    fn the_price_holds_neither_steal_nor_slowdown() {
        for (steal, irq_accounting) in [(0.0, false), (0.4, false), (0.4, true)] {
            let price = price_us(&World { irq_accounting, ..World::with(Cost { steal, ..mixed() }) }.record(1));
            assert!((price.value - 14.0).abs() < 0.5, "{price:?}");
        }
    }

    #[test]
    fn the_price_holds_no_pacing_timer() {
        let cost = Cost { io_threads: 0.72, pacing: 0.28, iops: 8000.0, ..Cost::default() };
        let paced = crate::measure::sim::stream(crate::model::workload::Workload {
            rate: Some(crate::model::shape::RateLimit::RequestsPerS(8000)),
            ..Default::default()
        });
        for is_probe in [true, false] {
            let world = World { points: vec![(paced.clone(), cost)], runtime_s: 5, is_probe, ..World::with(cost) };
            let price = price_us(&world.record(1));
            assert!((price.value - 55.0).abs() < 0.5, "{price:?}");
        }
    }

    #[test]
    fn bursts_of_other_work_are_not_in_the_price() {
        let (mut record, mut rng) =
            (World::with(Cost { steal: 0.0, ..mixed() }).record(1), fastrand::Rng::with_seed(1));
        // Other work takes up to 80% of the hogs' time, with the interrupts that fall in it.
        for window in &mut record.windows {
            let kept = 0.2 + 0.8 * rng.f64();
            for hog in window.cpus.iter_mut().flat_map(|cpu| &mut cpu.hog) {
                window.tasks.as_mut().unwrap().total_ns +=
                    ((1.0 - kept) * (hog.running_ns as i64 + hog.stalled_ns) as f64) as u64;
                [hog.count, hog.running_ns] = [hog.count, hog.running_ns].map(|amount| (amount as f64 * kept) as u64);
                hog.stalled_ns = (hog.stalled_ns as f64 * kept) as i64;
            }
        }
        let (price, taken) = (price_us(&record), analyse(&record).points[0].toll.as_ref().unwrap().taken.unwrap());
        assert!(
            (price.value - 14.0).abs() < 1.0 && price.margin() < 2.0 && taken.margin() * 50.0 > 8.0,
            "{price:?} {taken:?}"
        );
    }

    #[test]
    fn other_peoples_io_on_other_queues_is_not_taken_for_stray_interrupts() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut record = World { runtime_s: 5, ..World::with(Cost { iops: 1000.0, ..mixed() }) }.record(1);
        for counts in record.windows.iter_mut().flat_map(|window| &mut window.interrupts) {
            (0..128).for_each(|cpu| *counts.device.entry(cpu).or_default() += rng.u64(130..170));
        }
        let (found, doubt) = finding(&record, &analyse(&record), 0);
        assert_eq!((found.interrupt_cpus, doubt), (vec![1], None));
    }

    /// A probe with one hog, on the worker's CPU, of a disk whose lines are unknown.
    fn on_one_cpu(world: World) -> Experiment {
        let mut record = World { is_probe: true, ..world }.record(1);
        record.cpus = vec![0];
        record.points[0].load.requests_mut().target.device.interrupts.clear();
        record.windows.iter_mut().for_each(|window| (window.all_times, _) = (None, window.cpus.pop()));
        record
    }

    #[test]
    fn interrupts_that_may_have_gone_to_a_cpu_without_a_hog_make_it_doubtful() {
        let paced = crate::model::workload::Workload {
            rate: Some(crate::model::shape::RateLimit::RequestsPerS(20_000)),
            ..Default::default()
        };
        let mut record =
            on_one_cpu(World { points: vec![(crate::measure::sim::stream(paced), mixed())], ..World::with(mixed()) });
        let judged = |record: &Experiment| {
            let (found, doubt) = finding(record, &analyse(record), 0);
            (found.interrupt_cpus, matches!(doubt, Some(ProbeDoubt::UnseenInterrupts { .. })))
        };
        assert_eq!(judged(&record), (vec![1], true));
        record
            .windows
            .iter_mut()
            .flat_map(|window| &mut window.interrupts)
            .for_each(|counts| _ = counts.all.insert(1, 50));
        assert_eq!(judged(&record), (Vec::new(), false));
        record.windows.iter_mut().for_each(|window| window.interrupts = None);
        assert_eq!(judged(&record), (Vec::new(), true));
    }

    #[test]
    fn storage_threads_on_a_cpu_without_a_hog_are_in_the_price() {
        for irq_accounting in [false, true] {
            let cost = Cost { io_threads: 0.1, iops: 20_000.0, ..Cost::default() };
            let mut record = World { irq_accounting, noise: 0.0, ..World::with(cost) }.record(1);
            for window in &mut record.windows {
                let tasks = window.tasks.as_mut().unwrap();
                let endio_ns =
                    if window.role == crate::model::experiment::Role::Loaded { tasks.length_ns / 5 } else { 0 };
                (tasks.storage_ns, tasks.storage_elsewhere_ns) = (Some(endio_ns), Some(endio_ns));
            }
            assert!((price_us(&record).value - 15.0).abs() < 0.1, "{irq_accounting}");
        }
    }

    #[test]
    fn a_partition_is_priced_as_its_disk_and_a_mapping_as_itself() {
        let disk = |layers: &[(&str, &str, usize)]| {
            let layers = layers.iter().map(|&(name, kind, depth)| Layer {
                name: name.into(),
                kind: serde_json::from_value(kind.into()).unwrap(),
                depth,
            });
            priced_disk(&DeviceStack { layers: layers.collect(), ..DeviceStack::default() })
        };
        assert_eq!(disk(&[("sda1", "partition", 0), ("sda", "disk", 1)]).unwrap(), "sda");
        assert_eq!(disk(&[("dm-0", "dm-crypt", 0), ("sda", "disk", 1)]).unwrap(), "dm-0");
        assert_eq!(disk(&[("sda", "disk", 0), ("sdb", "disk", 0)]), None);
    }
}
