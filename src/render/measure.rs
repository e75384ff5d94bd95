//! The result of one workload, from the verdict down to the details.

use super::document::{Document, Table};
use super::format::{PLAIN, STRONG, count, or_dash, percent, resolved, with_margin};
use super::{headline, layers, ledger, target};
use crate::model::figures::{Estimate, Latency};
use crate::model::report::{DeviceInterrupts, Io, PointReport, Report};
use crate::model::units::{show_bytes, show_cpus, show_micros, show_number, show_size};
use crate::model::work::Victim;
use crate::model::workload::{EngineKind, Rw, Workload};

/// A workload in words: its size, its caching and its pattern first.
pub fn aspects(workload: &Workload) -> Vec<String> {
    let pattern = match workload.rw {
        Rw::Read => "sequential reads".to_owned(),
        Rw::RandRead => "random reads".to_owned(),
        Rw::Write => "sequential writes".to_owned(),
        Rw::RandWrite => "random writes".to_owned(),
        Rw::Mix => format!("sequential reads ({}%) and writes", workload.rwmixread),
        Rw::RandMix => format!("random reads ({}%) and writes", workload.rwmixread),
    };
    let is_ring = workload.ioengine == EngineKind::IoUring;
    let parts = [
        Some(show_size(workload.bs)),
        Some(if workload.buffered { "buffered" } else { "direct" }.to_owned()),
        Some(pattern),
        Some(workload.ioengine.to_string()),
        Some(format!("depth {}", workload.iodepth)),
        workload.sqpoll.then(|| "sqpoll".to_owned()),
        workload.iopoll.then(|| "iopoll".to_owned()),
        workload.unregistered_buffers.then(|| "unregistered buffers".to_owned()).filter(|_| is_ring),
        (workload.numjobs > 1).then(|| count(workload.numjobs as usize, "job")),
        workload.rate_iops().map(|rate| format!("{rate} IOPS")),
        workload.fdatasync.map(|writes| format!("fdatasync every {writes}")),
    ];
    parts.into_iter().flatten().chain(workload.aspects()).collect()
}

pub fn describe(workload: &Workload) -> String {
    let aspects = aspects(workload);
    format!("{}, {}", aspects[..3].join(" "), aspects[3..].join(", "))
}

pub fn write(page: &mut Document, report: &Report, point: &PointReport, per_cpu: bool) {
    point.load.workload().into_iter().for_each(|workload| page.wrapped(PLAIN, &describe(workload)));
    point.load.target().into_iter().for_each(|facts| page.wrapped(PLAIN, &format!("on {}", target::describe(facts))));
    write_details(page, report, point, per_cpu);
}

/// The bars, the ledger and the layers.
pub fn write_toll(page: &mut Document, report: &Report, point: &PointReport, per_cpu: bool) {
    page.gap();
    ledger::write_bars(page, report, point);
    page.gap();
    if let Some(toll) = point.toll.as_ref().filter(|toll| toll.total.is_some()) {
        ledger::write_ledger(page, report, point, toll);
        page.gap();
        if per_cpu {
            ledger::write_per_cpu(page, toll);
            page.gap();
        }
    }
    layers::write(page, point);
}

fn write_victim(page: &mut Document, victim: &Victim, rounds: usize) {
    page.gap();
    page.hanging(STRONG, "The victim    ", &headline::victim_verdict(victim));
    page.field("  command", &victim.command);
    if let Some(((alone, beside), lost)) = victim.alone_s.zip(victim.beside_s).zip(victim.overhead_share) {
        let (alone, beside) = (with_margin(alone), with_margin(beside));
        page.field("  times", &format!("{alone} s alone and {beside} s beside the I/O, in {}", count(rounds, "round")));
        page.field("  speed lost", &percent(lost));
    }
}

pub fn write_details(page: &mut Document, report: &Report, point: &PointReport, per_cpu: bool) {
    point.victim.iter().for_each(|victim| write_victim(page, victim, point.rounds));
    page.gap();
    point.toll.iter().for_each(|toll| ledger::write_headline(page, report, point, toll));
    write_toll(page, report, point, per_cpu);
    write_unit_costs(page, point);
    write_workers(page, point);
    page.gap();
    let beside = point.toll.as_ref().map(|_| "with hogs").or(point.victim.as_ref().map(|_| "with victim"));
    write_speeds(page, &point.io, beside);
    syncs(&point.io).iter().for_each(|text| page.field("Syncs", text));
    page.gap();
    point.load.target().into_iter().for_each(|facts| target::write_device(page, &facts.device, 4));
    write_interrupts(page, point);
    ledger::write_instrument(page, report);
}

pub fn unit_costs(point: &PointReport) -> Option<String> {
    let (toll, show) = (point.toll.as_ref()?, |micros: Estimate| format!("{} µs", resolved(micros, 0.01)));
    let costs = [(toll.us_per_io, point.io.unit.to_string()), (toll.us_per_mib, "MiB".to_owned())];
    let costs: Vec<String> =
        costs.into_iter().filter_map(|(micros, unit)| Some(format!("{} per {unit}", show(micros?)))).collect();
    (!costs.is_empty()).then(|| costs.join(", "))
}

pub fn write_unit_costs(page: &mut Document, point: &PointReport) {
    if let Some((costs, toll)) = unit_costs(point).zip(point.toll.as_ref()) {
        page.field("CPU", &format!("{costs} (from {})", toll.basis));
    }
}

/// Without hogs first, since that is what fio would report.
pub fn syncs(io: &Io) -> Option<String> {
    let first = io.alone_sync_latency_us.or(io.sync_latency_us)?;
    let beside = io.sync_latency_us.filter(|&beside| beside != first);
    let beside = beside.map_or(String::new(), |beside| format!("; p99 {} beside the hogs", show_micros(beside.p99)));
    Some(format!("median {}, p99 {}{beside}", show_micros(first.p50), show_micros(first.p99)))
}

fn write_workers(page: &mut Document, point: &PointReport) {
    let (io, Some(workload)) = (&point.io, point.load.workload()) else { return };
    let queued = workload.iodepth > 1 || workload.numjobs > 1;
    let facts = [
        io.process_us_per_io.map(|micros| format!("{} µs per I/O on their own clocks", with_margin(micros))),
        io.depth.filter(|_| queued).map(|depth| format!("depth {}", show_number(depth))),
        io.batch.filter(|_| workload.iodepth > 1).map(|batch| format!("batches of {}", show_number(batch))),
        workload.rw.writes().then(|| format!("{} written in all", show_bytes(io.audit.written_bytes as f64))),
    ];
    let chosen = point.placement.map(|_| format!("pinned to CPU {}", show_cpus(&point.io_cpus)));
    let facts: Vec<String> = facts.into_iter().chain([chosen]).flatten().collect();
    if !facts.is_empty() {
        page.field("Workers", &facts.join(", "));
    }
}

fn write_speeds(page: &mut Document, io: &Io, beside: Option<&str>) {
    let rows = [
        (beside.unwrap_or_default(), beside.and(io.iops), io.bytes_per_s, io.latency_us),
        ("without hogs", io.alone_iops, io.alone_bytes_per_s, io.alone_latency_us),
    ];
    if rows.iter().all(|(_, iops, ..)| iops.is_none()) {
        return;
    }
    let rows = rows.into_iter().filter_map(|(name, iops, bytes_per_s, latency)| {
        let cell = |part: fn(Latency) -> f64| or_dash(latency.map(part), show_micros);
        let (speed, iops) = (format!("{}/s", show_bytes(bytes_per_s?)), show_number(iops?));
        Some([name.to_owned(), speed, iops, cell(|l| l.mean), cell(|l| l.p50), cell(|l| l.p99), cell(|l| l.p99_99)])
    });
    page.table(Table::new("=>>>>>>", ["", "throughput", "IOPS", "mean", "p50", "p99", "p99.99"]).with(rows));
}

pub fn write_interrupts(page: &mut Document, point: &PointReport) {
    let Some(interrupts @ &DeviceInterrupts { per_s: Some(per_s), .. }) = point.interrupts.as_ref() else { return };
    if !per_s.is_positive() {
        return page.field("Interrupts", "no measurable rise");
    }
    let per_io = interrupts.per_io.map_or(String::new(), |each| format!(", {} per I/O", show_number(each.value)));
    let mut cpus: Vec<_> = interrupts.cpus.iter().map(|rate| rate.cpu).collect();
    cpus.sort_unstable();
    let each = match interrupts.us_per_interrupt {
        Some(us) => format!("; {} µs each", with_margin(us)),
        None if point.trace.is_some() => String::new(),
        None => "; time each unknown".to_owned(),
    };
    let cpus = show_cpus(&cpus);
    page.field("Interrupts", &format!("{} a second{per_io}, on CPU {cpus}{each}", show_number(per_s.value)));
}
