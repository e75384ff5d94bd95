//! The result of a wrapped command.

use super::document::Document;
use super::format::{PLAIN, STRONG, count, cut, with_margin};
use super::{headline, ledger, measure, target};
use crate::model::figures::Estimate;
use crate::model::report::{PointReport, Report};
use crate::model::units::{show_bytes, show_micros, show_number};
use crate::model::work::{Program, Runs};

pub fn time_shows(runs: &Runs) -> Option<String> {
    let (user, system) = runs.time_user_s.zip(runs.time_system_s)?;
    let missed = runs.missed_cpu_s.map(|missed| match runs.hypervisor_cpu_s.filter(Estimate::is_positive) {
        _ if !missed.is_positive() => format!(", and misses under {:.3} s", missed.high.max(0.0)),
        Some(steal) => {
            format!(", and misses {} s, of which {} s is the hypervisor's", with_margin(missed), with_margin(steal))
        }
        None => format!(", and misses {} s", with_margin(missed)),
    });
    Some(format!("{:.3} s ({user:.3} user, {system:.3} sys){}", user + system, missed.unwrap_or_default()))
}

pub fn traffic(runs: &Runs) -> Option<String> {
    let (read, written) = runs.read_bytes.zip(runs.written_bytes)?;
    let requests = runs.ops.map(|ops| format!("; {ops:.0} disk requests")).unwrap_or_default();
    let rate = show_bytes((read + written) / runs.elapsed_s);
    Some(format!("{} read and {} written, {rate}/s{requests}", show_bytes(read), show_bytes(written)))
}

fn write_seconds(page: &mut Document, report: &Report, point: &PointReport, runs: &Runs) {
    point.toll.iter().for_each(|toll| page.hanging(STRONG, "One run takes ", &headline::phrase(report, point, toll)));
    time_shows(runs).iter().for_each(|shown| page.field("`time` shows", shown));
    if let Some(after) = runs.aftermath.filter(|after| runs.cpu_s.is_some() && after.cpu_s.is_positive()) {
        let cause = match after.dirty_bytes.filter(|&bytes| after.unwritten_bytes < Some(bytes)) {
            Some(bytes) => {
                format!("writeback of {}, in {} s", show_bytes(bytes as f64), show_number(after.elapsed_s))
            }
            None => "cost that arrived late".to_owned(),
        };
        page.field("After its end", &format!("{} s of that: {cause}", with_margin(after.cpu_s)));
    }
}

pub fn write(page: &mut Document, report: &Report, point: &PointReport, per_cpu: bool) {
    let name = cut(&point.name, 300);
    let Some(runs) = &point.runs else { return page.wrapped(PLAIN, &format!("{name}: did not run to its end")) };
    let paused = if matches!(report.instrument.program, Program::Paused { .. }) { ", pauses left out" } else { "" };
    page.wrapped(
        PLAIN,
        &format!("{name}: {} of {}{paused}", count(runs.count, "run"), show_micros(runs.elapsed_s * 1e6)),
    );
    page.gap();
    write_seconds(page, report, point, runs);
    ledger::write_caveats(page, report, point);
    measure::write_toll(page, report, point, per_cpu);
    measure::write_unit_costs(page, point);
    traffic(runs).iter().for_each(|text| page.field("Each run", text));
    page.gap();
    point.load.target().into_iter().for_each(|facts| target::write_device(page, &facts.device, 4));
    measure::write_interrupts(page, point);
    ledger::write_instrument(page, report);
}
