//! The result of a wrapped command.

use super::page::{PLAIN, Page, count, with_margin};
use super::{ledger, measure, target};
use crate::model::units::{show_bytes, show_micros, show_number};
use crate::model::{Program, Report, Runs, WRITEBACK_FLOOR_BYTES};

fn write_seconds(page: &mut Page, runs: &Runs) {
    let each = if runs.count > 1 { " for each run" } else { "" };
    let time = runs
        .time_user_s
        .zip(runs.time_system_s)
        .map(|(user, system)| format!("{:.3} s ({user:.3} user, {system:.3} sys)", user + system));
    runs.cpu_s.iter().for_each(|&cpu| page.field("CPU time", &format!("{} s in all{each}", with_margin(cpu))));
    time.iter().for_each(|time| page.field("`time` says", time));
    if let Some(after) = runs.aftermath.filter(|_| runs.cpu_s.is_some()) {
        let cause = match after.dirty_bytes.filter(|&bytes| bytes > WRITEBACK_FLOOR_BYTES) {
            Some(bytes) => {
                format!("writeback of {}, followed for {} s", show_bytes(bytes as f64), show_number(after.elapsed_s))
            }
            None => "cost that arrived late".to_owned(),
        };
        page.field("After its end", &format!("{} s of that: {cause}", with_margin(after.cpu_s)));
    }
}

pub fn write(page: &mut Page, report: &Report, per_cpu: bool) {
    let Some(point) = report.points.first() else { return };
    let name: String = point.name.chars().take(300).collect();
    let Some(runs) = &point.runs else { return page.wrapped(PLAIN, &format!("{name}: did not run to its end")) };
    let paused = if matches!(report.instrument.program, Program::Paused { .. }) { ", pauses left out" } else { "" };
    page.wrapped(
        PLAIN,
        &format!("{name}: {} of {}{paused}", count(runs.count, "run"), show_micros(runs.elapsed_s * 1e6)),
    );
    measure::write_toll(page, report, point, per_cpu);
    write_seconds(page, runs);
    point.toll.iter().for_each(|toll| measure::write_unit_costs(page, toll));
    let io = &point.io;
    if let Some(bytes_per_s) = io.bytes_per_s {
        let [read, written] = [io.audit.read_bytes, io.audit.written_bytes].map(|bytes| show_bytes(bytes as f64));
        let requests = io.iops.map(|iops| format!(", and {} disk requests a second", show_number(iops)));
        let rates = format!("{}/s{}", show_bytes(bytes_per_s), requests.unwrap_or_default());
        page.field("I/O", &format!("{read} read and {written} written: {rates}"));
    }
    page.gap();
    point.target.iter().for_each(|facts| target::write_device(page, &facts.device, 4));
    point.interrupts.iter().for_each(|interrupts| measure::write_interrupts(page, interrupts));
    ledger::write_instrument(page, report);
}
