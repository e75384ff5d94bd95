//! Throughput and latency, and whether the reads were real.

pub mod controller;
pub mod jobs;
pub mod provenance;
pub mod traffic;

use self::traffic::Split;
use super::estimates::{divide, estimate, ratio};
use super::rounds::Rounds;
use crate::model::experiment::{Audit, IoCounts, Role, Window};
use crate::model::figures::Latency;
use crate::model::histogram::Histogram;
use crate::model::report::{Io, IoUnit};

const REACHED_SHARE: f64 = 0.95;

fn sum(windows: &[&Window], part: fn(&IoCounts) -> u64) -> u64 {
    windows.iter().map(|window| part(&window.io)).sum()
}

/// For each nanosecond of the windows.
fn density(windows: &[&Window], part: fn(&IoCounts) -> u64) -> Option<f64> {
    divide(sum(windows, part) as f64, windows.iter().map(|window| window.length_ns as f64).sum())
}

pub fn per_s(windows: &[&Window], part: fn(&IoCounts) -> u64) -> Option<f64> {
    density(windows, part).map(|per_ns| per_ns * 1e9)
}

fn latency(histogram: &Histogram) -> Option<Latency> {
    let at = |share| histogram.quantile_ns(share).map(|ns| ns as f64 / 1e3);
    Some(Latency {
        min: at(0.0)?,
        mean: divide(histogram.sum_ns as f64 / 1e3, histogram.count() as f64)?,
        p50: at(0.5)?,
        p90: at(0.9)?,
        p99: at(0.99)?,
        p99_9: at(0.999)?,
        p99_99: at(0.9999)?,
        max: at(1.0)?,
    })
}

fn audit<'a>(windows: impl IntoIterator<Item = &'a &'a Window>) -> Audit {
    let with_io = windows.into_iter().filter(|window| matches!(window.role, Role::Loaded | Role::Alone | Role::Traced));
    with_io.fold(Audit::default(), |sum, window| sum.plus(&window.audit))
}

fn hogs_change(rounds: &Rounds<'_>) -> Option<f64> {
    let main = Some(rounds.main()).filter(|main| rounds.record.hogs.is_some() && sum(main, |io| io.ops) >= 100)?;
    let iops = |windows: &[&Window]| estimate(windows.iter().map(|window| window.per_s(window.io.ops)));
    let (with, without) = (iops(&main)?, iops(&rounds.alone)?);
    let difference = with.value - without.value;
    divide(difference, without.value)
        .filter(|share| share.abs() > 0.2 && difference.abs() > with.margin().hypot(without.margin()))
}

pub fn summarise(rounds: &Rounds<'_>, split: Option<&Split>) -> Io {
    let (main, alone, point) = (rounds.main(), &rounds.alone, rounds.point);
    let (whole_run, beside_main) = (audit(&rounds.all), audit(&main));
    let disks = point.load.target().and_then(|target| provenance::disk_counts(target, &beside_main));
    let device_ns = disks.map(|disks| disks.in_flight_ms as f64 * 1e6);
    // A command's requests and bytes are the kernel's counts, which a sandbox may not show.
    let command = point.load.target().filter(|_| point.load.is_command());
    let (ops, is_known) = split.filter(|_| command.is_some()).map_or((sum(&main, |io| io.ops), true), Split::requests);
    let has_ops = is_known && command.is_none_or(|target| !target.device.disks.is_empty());
    let iops = divide(ops as f64 * 1e9, main.iter().map(|window| window.length_ns as f64).sum()).filter(|_| has_ops);
    let own_target = point.load.target().filter(|_| command.is_none());
    let has_bytes = command.is_none() || whole_run.process_read_bytes.is_some();
    Io {
        unit: if command.is_some() { IoUnit::DiskRequest } else { IoUnit::Operation },
        ops,
        bytes: sum(&main, |io| io.bytes),
        iops,
        bytes_per_s: per_s(&main, |io| io.bytes).filter(|_| has_bytes),
        throughput_bytes_per_s: ratio(
            main.iter().map(|window| (window.io.bytes as f64, window.length_ns as f64 / 1e9)),
        )
        .filter(|_| has_bytes),
        latency_us: latency(if rounds.has_hogs() { &point.loaded_latency } else { &point.alone_latency }),
        alone_iops: if command.is_some() { iops.filter(|_| !alone.is_empty()) } else { per_s(alone, |io| io.ops) },
        alone_bytes_per_s: per_s(alone, |io| io.bytes).filter(|_| has_bytes),
        alone_latency_us: latency(&point.alone_latency),
        hogs_change_share: hogs_change(rounds),
        process_us_per_io: ratio(main.iter().map(|window| (window.io_cpu_ns as f64 / 1e3, window.io.ops as f64)))
            .filter(|_| has_ops && ops > 0),
        process_cores: divide(
            main.iter().map(|w| w.io_cpu_ns as f64).sum(),
            main.iter().map(|w| w.length_ns as f64).sum(),
        ),
        depth: density(&main, |io| io.in_flight_ns).filter(|&depth| depth > 0.0),
        device_depth: device_ns.and_then(|ns| divide(ns, beside_main.length_ns as f64)),
        batch: divide(sum(&main, |io| io.ops) as f64, sum(&main, |io| io.submits) as f64),
        syncs: sum(&main, |io| io.syncs),
        sync_latency_us: latency(&jobs::main_sums(rounds).sync_latency),
        alone_sync_latency_us: latency(&point.alone_sums.sync_latency),
        from_device_share: own_target.and_then(|target| provenance::from_device(target, &whole_run)?.ok()),
        audit: whole_run,
    }
}

/// Whether the load kept the rate that it was given. Each job can be one request short in each window, by its phase.
pub fn rate_reached(rounds: &Rounds<'_>) -> bool {
    let (main, load) = (rounds.main(), &rounds.point.load);
    let threads: u64 = load.workloads().map(|workload| u64::from(workload.numjobs)).sum();
    let seconds: f64 = main.iter().map(|window| window.length_ns as f64 / 1e9).sum();
    let done = sum(&main, |io| io.ops) + main.len() as u64 * threads;
    let by_chance = if load.workloads().any(|workload| workload.poisson) { 3.0 * (done as f64).sqrt() } else { 0.0 };
    load.requests_per_s().is_none_or(|rate| done as f64 + by_chance >= REACHED_SHARE * rate * seconds)
}
