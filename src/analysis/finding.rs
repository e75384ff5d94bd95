//! What a point says about the price of its disk's reads.

use super::divide;
use crate::model::{DeviceStack, Estimate, Finding, PointReport, Report, Toll, WarningCode};

/// With any of these, the figure is not the cost of the disk's reads.
const DISQUALIFYING: [WarningCode; 3] =
    [WarningCode::ReadsNotFromDevice, WarningCode::CpuThrottled, WarningCode::InterruptsOnUnmeasuredCpu];
/// The disks' counts are the load's own if their bytes agree this well.
const OWN_TRAFFIC: f64 = 0.02;

/// Steal is counted in steps of 10 ms, which would drown a light load. The other parts of `taken` are not, so where
/// there is steal they are added up in its place.
fn taken_less_steal(toll: &Toll) -> Option<Estimate> {
    let parts = &toll.parts;
    match parts.hypervisor.filter(|steal| steal.value != 0.0 || steal.margin() > 0.0) {
        None => toll.taken,
        Some(steal) => match (parts.io_threads, parts.interrupts, parts.other_threads) {
            (Some(own), Some(interrupts), Some(others)) => Some(own.plus(&interrupts).plus(&others)),
            _ => toll.taken.and_then(|taken| Estimate::new(taken.value - steal.value, taken.margin() + steal.margin())),
        },
    }
}

/// `None` where a file system lies on several devices.
fn priced_disk(device: &DeviceStack) -> Option<String> {
    let is_single = device.layers.iter().filter(|layer| layer.depth == 0).count() == 1;
    device.layers.iter().find(|layer| is_single && layer.kind != "partition").map(|layer| layer.name.clone())
}

fn requests_per_io(point: &PointReport, disk: Option<&str>) -> Option<f64> {
    let (audit, disks) = (&point.io.audit, point.io.audit.disks?);
    let is_counted = point.target.as_ref()?.device.disks.iter().map(String::as_str).eq(disk);
    let share = divide((disks.read_bytes + disks.written_bytes) as f64, audit.read_bytes as f64)?;
    divide(disks.ops as f64, audit.ops as f64)
        .filter(|&each| each > 0.0 && is_counted && (share - 1.0).abs() <= OWN_TRAFFIC)
}

/// The finding of one point, and the reason not to trust it, if there is one.
pub fn finding(report: &Report, index: usize) -> (Finding, Option<String>) {
    let point = &report.points[index];
    let warnings = || report.warnings.iter().filter(|warning| warning.point.is_none_or(|point| point == index));
    let (iops, toll) = (point.io.iops.unwrap_or(0.0), point.toll.as_ref());
    let disk = point.target.as_ref().and_then(|target| priced_disk(&target.device));
    let us_per_io = toll.and_then(taken_less_steal).zip(divide(1e6, iops)).map(|(cores, us)| cores.times(us));
    let doubt = warnings().find(|warning| DISQUALIFYING.contains(&warning.code)).map(|warning| warning.message.clone());
    let unknown = || us_per_io.is_none().then(|| "Its hogs were starved, or it had too few rounds.".to_owned());
    let finding = Finding {
        requests_per_io: requests_per_io(point, disk.as_deref()).unwrap_or(1.0),
        disk,
        cpus: report.instrument.cpus.clone(),
        interrupt_cpus: point.interrupts.iter().flat_map(|lines| &lines.cpus).map(|rate| rate.cpu).collect(),
        iops,
        rate_reached: warnings().all(|warning| warning.code != WarningCode::RateNotReached),
        us_per_io,
        hypervisor: toll.and_then(|toll| toll.parts.hypervisor),
        warnings: warnings().map(|warning| warning.code.name()).collect(),
        ..Finding::default()
    };
    (finding, doubt.or_else(unknown))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{analyse, tests::mixed};
    use crate::measure::sim::{Cost, World};
    use crate::model::Layer;

    #[test]
    fn the_price_holds_neither_steal_nor_slowdown() {
        for steal in [0.0, 0.4] {
            let (found, doubt) = finding(&analyse(&World::with(Cost { steal, ..mixed() }).record(1)), 0);
            let price = found.us_per_io.unwrap();
            assert!((price.value - 14.0).abs() < 0.5 && doubt.is_none(), "{price:?} {doubt:?}");
        }
    }

    #[test]
    fn a_partition_is_priced_as_its_disk_and_a_mapping_as_itself() {
        let disk = |layers: &[(&str, &str, usize)]| {
            let layers =
                layers.iter().map(|&(name, kind, depth)| Layer { name: name.into(), kind: kind.into(), depth });
            priced_disk(&DeviceStack { layers: layers.collect(), ..DeviceStack::default() })
        };
        assert_eq!(disk(&[("sda1", "partition", 0), ("sda", "disk", 1)]).unwrap(), "sda");
        assert_eq!(disk(&[("dm-0", "dm-crypt", 0), ("sda", "disk", 1)]).unwrap(), "dm-0");
        assert_eq!(disk(&[("sda", "disk", 0), ("sdb", "disk", 0)]), None);
    }
}
