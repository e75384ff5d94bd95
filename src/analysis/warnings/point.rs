//! Doubts about one point.

use crate::analysis::estimates::divide;
use crate::analysis::io::provenance::{self, Unproven};
use crate::analysis::io::rate_reached;
use crate::analysis::rounds::Rounds;
use crate::model::units::{show_cpus, show_micros, show_number};
use crate::model::{
    EngineKind, Fallback, Instrument, LayerKind, PointReport, TargetFacts, TargetKind, WarningCode as Code, Window,
    Workload,
};

/// Counts from start to stop are exact, so little needs to be allowed for.
const FROM_DEVICE_SHARE: f64 = 0.98;
/// A disk also writes metadata, and the page cache merges a few random writes by chance.
const TO_DEVICE_SHARE: f64 = 0.8;

pub struct Point<'a> {
    pub rounds: &'a Rounds<'a>,
    pub report: &'a PointReport,
    pub workload: &'a Workload,
    pub target: &'a TargetFacts,
    pub instrument: &'a Instrument,
}

type Check = fn(&Point<'_>) -> Option<String>;

pub const CHECKS: [(Code, Check); 10] = [
    (Code::ReadsNotFromDevice, not_from_device),
    (Code::WritesNotToDevice, not_to_device),
    (Code::ReadsUnverified, unverified),
    (Code::InterruptsOnUnmeasuredCpu, interrupts_elsewhere),
    (Code::RateNotReached, rate),
    (Code::DepthNotReached, depth),
    (Code::FallbackEngine, fallback),
    (Code::StealOnlyUnderLoad, steal),
    (Code::HogsChangedIo, changed_io),
    (Code::InterruptsInsideIoThreads, interrupts_on_workers),
];

fn not_from_device(point: &Point<'_>) -> Option<String> {
    let Point { target, workload, .. } = point;
    let seen = match point.report.io.from_device_share {
        Some(_) if point.report.phase.is_some() && !point.report.io.is_cached() => return None,
        Some(share) if share >= FROM_DEVICE_SHARE => return None,
        Some(0.0) => "None of the I/O reached a disk".to_owned(),
        Some(share) => format!("Only {:.0}% of the bytes read came from a disk", (share * 100.0).floor()),
        None if target.has_holes => "Some reads cannot have come from a disk".to_owned(),
        None => return None,
    };
    let (cause, remedy) = if target.kind == TargetKind::Zero {
        ("the target is /dev/zero", "Name a directory on a disk.")
    } else if target.in_memory {
        ("the target is in memory", "Name a directory on a disk.")
    } else if target.has_holes {
        ("the file is sparse or preallocated", "Name its directory instead.")
    } else if workload.buffered && point.report.phase.is_some() {
        ("the page cache served them", "`fs iozone --direct` bypasses it.")
    } else if workload.buffered {
        ("the page cache served them", "Leave out --buffered.")
    } else if target.device.layers.iter().any(|layer| layer.kind == LayerKind::Loop) {
        ("the loop device's file is cached or sparse", "Use losetup --direct-io on a written file.")
    } else {
        ("the file system cached, compressed or made them up", "Try the block device.")
    };
    Some(format!("{seen}: {cause}. This is not a disk's cost. {remedy}"))
}

fn not_to_device(point: &Point<'_>) -> Option<String> {
    // A command's writes reach the disk after its counts are taken.
    let audit = Some(point.report.io.audit).filter(|_| point.target.kind != TargetKind::AllDisks)?;
    let share =
        divide(provenance::disk_counts(point.target, &audit)?.written_bytes as f64, audit.written_bytes as f64)?;
    (share < TO_DEVICE_SHARE).then(|| {
        format!(
            "Only {:.0}% of the bytes written reached a disk: they were compressed, or overwritten in a cache. This \
             is not a disk's cost. Try a larger --size or --bs, or a file system without compression.",
            (share * 100.0).floor()
        )
    })
}

fn unverified(point: &Point<'_>) -> Option<String> {
    let target = Some(point.target).filter(|target| !target.has_holes && target.kind != TargetKind::AllDisks)?;
    let kind = target.filesystem.as_deref().unwrap_or_default();
    let (reason, remedy) = match provenance::from_device(target, &point.report.io.audit)?.err()? {
        Unproven::Zfs => ("ZFS counts hits in its own cache as reads".to_owned(), "Check with `zpool iostat`."),
        Unproven::Remote => (format!("on {kind}, a server may answer from its cache"), "Measure on the server too."),
        Unproven::Fuse => (format!("on {kind}, they are served outside this kernel"), "Try the disk under it."),
        Unproven::DiskUncounted => {
            let disks = target.device.disks.join(", ");
            (format!("/proc/diskstats stays at zero for {disks}"), "Check queue/iostats; some drivers count nothing.")
        }
        Unproven::ProcessUncounted => ("/proc/self/io stays at zero".to_owned(), "Run iotoll outside the sandbox."),
        Unproven::NoCounts => ("the kernel does not show it".to_owned(), "Try the disk's own block device."),
    };
    Some(format!(
        "Whether these reads reached a disk is not verified: {reason}. This may be the cost of a cache. {remedy}"
    ))
}

fn interrupts_elsewhere(point: &Point<'_>) -> Option<String> {
    let rates = &point.report.interrupts.as_ref().filter(|_| point.report.toll.is_some())?.cpus;
    let outside: Vec<_> = rates.iter().filter(|rate| !point.instrument.cpus.contains(&rate.cpu)).collect();
    let share = divide(outside.iter().map(|rate| rate.per_s).sum(), rates.iter().map(|rate| rate.per_s).sum())?;
    let mut cpus: Vec<_> = outside.iter().map(|rate| rate.cpu).collect();
    cpus.sort_unstable();
    (share > 0.05).then(|| {
        format!(
            "{:.0}% of the device's interrupts went to CPU {}, which had no hog, so the toll leaves them out. Add \
             it to --cpus.",
            share * 100.0,
            show_cpus(&cpus)
        )
    })
}

fn rate(point: &Point<'_>) -> Option<String> {
    let (asked, reached) = (point.workload.rate_iops?, point.report.io.iops?);
    (!rate_reached(point.rounds)).then(|| {
        format!(
            "The load reached {} of the {asked} IOPS asked for, and its latency includes the backlog. Lower \
             --rate-iops, or raise --iodepth.",
            show_number(reached)
        )
    })
}

fn depth(point: &Point<'_>) -> Option<String> {
    let (workload, io) = (point.workload, &point.report.io);
    if workload.iodepth > 1 && workload.ioengine == EngineKind::Libaio && workload.buffered {
        return Some("libaio blocks on buffered I/O, so the depth was 1. Use io_uring, or direct I/O.".to_owned());
    }
    // A paced load is meant to leave its queue short, and a cache has no queue.
    let fills_queue = workload.iodepth > 1 && workload.rate_iops.is_none() && !workload.buffered;
    let on_device = io.device_depth.filter(|_| io.from_device_share.is_none_or(|share| share >= FROM_DEVICE_SHARE));
    let reached = io.depth.filter(|_| fills_queue && io.ops > 0)?.min(on_device.unwrap_or(f64::INFINITY));
    let asked = workload.iodepth * workload.numjobs;
    (reached < f64::from(asked) / 3.0).then(|| {
        format!(
            "On average {} of {asked} requests were at the device: they were merged, or the workers could not keep \
             its queue full. Try --rw randread, or more --numjobs.",
            show_number(reached)
        )
    })
}

fn fallback(point: &Point<'_>) -> Option<String> {
    let Fallback { wanted, reason } = point.report.engine.as_ref()?.fallback.as_ref()?;
    let Workload { ioengine, iodepth, .. } = point.workload;
    Some(format!("{wanted} is not available: {reason}. This is the cost of {ioengine} at depth {iodepth} instead."))
}

fn steal(point: &Point<'_>) -> Option<String> {
    let beside_hogs = point.report.toll.as_ref()?.parts.hypervisor.filter(|steal| steal.low > 0.02)?.value;
    let share =
        |window: &&Window| window.share(window.cpus.iter().filter_map(|cpu| cpu.times).map(|t| t.steal_ns).sum());
    let alone = crate::stats::mean(&point.rounds.alone.iter().map(share).collect::<Vec<_>>())?;
    (alone < beside_hogs / 2.0).then(|| {
        format!(
            "The hypervisor took {:.0}% of a CPU beside the hogs, but {:.0}% without them. That part is paid only \
             while the guest is busy, as under a host's quota. Fewer --cpus show the other case.",
            beside_hogs * 100.0,
            alone * 100.0
        )
    })
}

fn changed_io(point: &Point<'_>) -> Option<String> {
    let io = Some(&point.report.io).filter(|io| point.rounds.has_hogs() && io.ops >= 100)?;
    let (median_with, median_without) = (io.latency_us?.p50, io.alone_latency_us?.p50);
    let seen = if let Some(share) = io.hogs_change_share {
        format!("throughput by {:+.0}%", 100.0 * share)
    } else if median_with.max(median_without) > 2.0 * median_with.min(median_without) {
        format!("the median latency from {} to {}", show_micros(median_without), show_micros(median_with))
    } else {
        return None;
    };
    Some(format!(
        "The hogs changed {seen}. The toll is that of a busy machine: compare cost per I/O, at one --rate-iops."
    ))
}

fn interrupts_on_workers(point: &Point<'_>) -> Option<String> {
    let interrupts = point.report.interrupts.as_ref().filter(|_| !point.instrument.irq_time_accounted)?;
    let on_hogs = interrupts.gaps_per_interrupt.filter(|share| share.high < 0.75 && share.margin() < 0.25)?;
    // Interrupts that come in bursts make few gaps too, but only those on a worker's CPU can have hit one.
    let near = interrupts.cpus.iter().filter(|rate| point.rounds.point.io_cpus.contains(&rate.cpu));
    let most = divide(near.map(|rate| rate.per_s).sum(), interrupts.cpus.iter().map(|rate| rate.per_s).sum())?;
    let missed = Some((1.0 - on_hogs.value.max(0.0)).min(most)).filter(|&missed| missed > 0.25)?;
    Some(format!(
        "About {:.0}% of the device's interrupts came in bursts or hit a busy worker, and then their time is under I/O \
         threads. To see it apart, lower --rate-iops or choose other --io-cpus.",
        missed * 100.0
    ))
}
