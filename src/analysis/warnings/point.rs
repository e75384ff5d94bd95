//! Doubts about one point.

use crate::analysis::estimates::divide;
use crate::analysis::io::provenance::{self, FROM_DEVICE_SHARE};
use crate::analysis::io::{jobs, rate_reached};
use crate::analysis::rounds::Rounds;
use crate::model::experiment::Window;
use crate::model::report::{Instrument, PointReport};
use crate::model::target::{TargetFacts, TargetKind};
use crate::model::warning::{Concern, IoChange, ReadSource};
use crate::model::workload::{EngineKind, Workload};

/// A disk also writes metadata, and the page cache merges a few random writes by chance.
const TO_DEVICE_SHARE: f64 = 0.8;

pub struct Point<'a> {
    pub rounds: &'a Rounds<'a>,
    pub report: &'a PointReport,
    pub workload: &'a Workload,
    pub target: &'a TargetFacts,
    pub instrument: &'a Instrument,
}

type Check = fn(&Point<'_>) -> Option<Concern>;

pub const CHECKS: [Check; 10] = [
    not_from_device,
    not_to_device,
    unverified,
    interrupts_elsewhere,
    rate,
    depth,
    fallback,
    steal,
    changed_io,
    interrupts_on_workers,
];

fn not_from_device(point: &Point<'_>) -> Option<Concern> {
    let target = point.target;
    let share = point.report.io.from_device_share;
    match share {
        Some(_) if point.report.load.phase().is_some() && !point.report.io.is_cached() => return None,
        Some(share) if share >= FROM_DEVICE_SHARE => return None,
        None if !target.has_holes => return None,
        _ => {}
    }
    let source = match () {
        _ if target.kind == TargetKind::Zero => ReadSource::Zero,
        _ if target.in_memory => ReadSource::Memory,
        _ if target.has_holes => ReadSource::Holes,
        _ if point.report.load.workloads().any(|workload| workload.buffered) => ReadSource::PageCache,
        _ if provenance::has_loop(target) => ReadSource::LoopFile,
        _ => ReadSource::Filesystem,
    };
    Some(Concern::ReadsNotFromDevice { share, source, is_direct: is_direct(point) })
}

fn is_direct(point: &Point<'_>) -> bool {
    point.report.load.workloads().map(|workload| !workload.buffered).min() == Some(true)
}

fn not_to_device(point: &Point<'_>) -> Option<Concern> {
    // A command's writes reach the disk after its counts are taken.
    let audit = Some(point.report.io.audit).filter(|_| !point.report.load.is_command())?;
    let share =
        divide(provenance::disk_counts(point.target, &audit)?.written_bytes as f64, audit.written_bytes as f64)?;
    (share < TO_DEVICE_SHARE).then(|| Concern::WritesNotToDevice { share, is_direct: is_direct(point) })
}

fn unverified(point: &Point<'_>) -> Option<Concern> {
    let target = Some(point.target).filter(|target| !target.has_holes && !point.report.load.is_command())?;
    let reason = provenance::from_device(target, &point.report.io.audit)?.err()?;
    let (filesystem, disks) = (target.filesystem.clone().unwrap_or_default(), target.device.disks.clone());
    Some(Concern::ReadsUnverified { reason, filesystem, disks })
}

fn interrupts_elsewhere(point: &Point<'_>) -> Option<Concern> {
    let rates = &point.report.interrupts.as_ref().filter(|_| point.report.toll.is_some())?.cpus;
    let outside: Vec<_> = rates.iter().filter(|rate| !point.instrument.cpus.contains(&rate.cpu)).collect();
    let share = divide(outside.iter().map(|rate| rate.per_s).sum(), rates.iter().map(|rate| rate.per_s).sum())?;
    let mut cpus: Vec<_> = outside.iter().map(|rate| rate.cpu).collect();
    cpus.sort_unstable();
    (share > 0.05).then_some(Concern::InterruptsOnUnmeasuredCpu { share, cpus })
}

fn rate(point: &Point<'_>) -> Option<Concern> {
    if let jobs @ [_, _, ..] = &point.report.jobs[..] {
        let missed = |(job, number)| jobs::missed_rate(job, number, point.rounds).zip(job.iops);
        let (asked, reached) = jobs.iter().zip(0..).find_map(missed)?;
        return Some(Concern::RateNotReached { asked, reached });
    }
    let (asked, reached) = (point.workload.rate_iops()?, point.report.io.iops?);
    (!rate_reached(point.rounds)).then_some(Concern::RateNotReached { asked, reached })
}

fn depth(point: &Point<'_>) -> Option<Concern> {
    let (workload, io) = (point.workload, &point.report.io);
    let asked = workload.iodepth * workload.numjobs;
    if point.report.load.workloads().any(|w| w.iodepth > 1 && w.ioengine == EngineKind::Libaio && w.buffered) {
        return Some(Concern::DepthNotReached { asked, reached: None });
    }
    // A paced load is meant to leave its queue short, and a cache has no queue.
    let fills_queue = workload.iodepth > 1 && !workload.is_paced() && !workload.buffered;
    let on_device = io.device_depth.filter(|_| io.from_device_share.is_none_or(|share| share >= FROM_DEVICE_SHARE));
    let reached = io.depth.filter(|_| fills_queue && io.ops > 0)?.min(on_device.unwrap_or(f64::INFINITY));
    (reached < f64::from(asked) / 3.0).then_some(Concern::DepthNotReached { asked, reached: Some(reached) })
}

fn fallback(point: &Point<'_>) -> Option<Concern> {
    let of_jobs = point.report.load.jobs().iter().map(|job| (job.requests.engine.as_ref(), &job.requests.workload));
    of_jobs.chain([(point.report.load.engine(), point.workload)]).find_map(|(engine, workload)| {
        Some(Concern::FallbackEngine {
            fallback: engine?.fallback.clone()?,
            used: workload.ioengine,
            iodepth: workload.iodepth,
        })
    })
}

fn steal(point: &Point<'_>) -> Option<Concern> {
    let beside_hogs = point.report.toll.as_ref()?.parts.hypervisor.filter(|steal| steal.low > 0.02)?.value;
    let share =
        |window: &&Window| window.share(window.cpus.iter().filter_map(|cpu| cpu.times).map(|t| t.steal_ns).sum());
    let alone = crate::stats::mean(&point.rounds.alone.iter().map(share).collect::<Vec<_>>())?;
    (alone < beside_hogs / 2.0).then_some(Concern::StealOnlyUnderLoad { beside_hogs, alone })
}

fn changed_io(point: &Point<'_>) -> Option<Concern> {
    let io = Some(&point.report.io).filter(|io| point.rounds.has_hogs() && io.ops >= 100)?;
    let (beside_us, alone_us) = (io.latency_us?.p50, io.alone_latency_us?.p50);
    let is_twofold = beside_us.max(alone_us) > 2.0 * beside_us.min(alone_us);
    let latency = is_twofold.then_some(IoChange::MedianLatency { alone_us, beside_us });
    io.hogs_change_share.map(|share| IoChange::Throughput { share }).or(latency).map(Concern::HogsChangedIo)
}

fn interrupts_on_workers(point: &Point<'_>) -> Option<Concern> {
    let interrupts = point.report.interrupts.as_ref().filter(|_| !point.instrument.irq_time_accounted)?;
    let on_hogs = interrupts.gaps_per_interrupt.filter(|share| share.high < 0.75 && share.margin() < 0.25)?;
    // Interrupts that come in bursts make few gaps too, but only those on a worker's CPU can have hit one.
    let near = interrupts.cpus.iter().filter(|rate| point.rounds.point.io_cpus.contains(&rate.cpu));
    let most = divide(near.map(|rate| rate.per_s).sum(), interrupts.cpus.iter().map(|rate| rate.per_s).sum())?;
    let share = (1.0 - on_hogs.value.max(0.0)).min(most);
    (share > 0.25).then_some(Concern::InterruptsInsideIoThreads { share })
}
