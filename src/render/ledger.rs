//! The cost in words, in bars and line by line.

use super::bar::{self, Bar, RULER};
use super::document::{Cell, Document, Table};
use super::format::{PLAIN, STRONG, count, cut, percent_cell, percent_or_bound};
use super::headline;
use crate::model::figures::Estimate;
use crate::model::report::{PointReport, Report, Toll};
use crate::model::units::show_cpus;
use crate::model::warning::WarningCode;
use crate::model::work::Program;

/// What belongs beside the answer itself, since it changes what the answer means.
pub fn caveats(report: &Report, point: &PointReport) -> Vec<String> {
    let missed_disk = [WarningCode::ReadsNotFromDevice, WarningCode::WritesNotToDevice];
    let changed = point.io.hogs_change_share.map(|share| {
        format!("The hogs changed throughput by {:+.0}%, so this is the cost at another rate.", share * 100.0)
    });
    let caveats = [
        (report.warnings.iter().any(|warning| missed_disk.contains(&warning.code())))
            .then(|| "This is not the cost of a disk: see the first warning.".to_owned()),
        point.foreign.disk_saturated.then(|| "The disk was busy with other work, so the cost reads low.".to_owned()),
        changed,
    ];
    caveats.into_iter().flatten().collect()
}

pub fn write_caveats(page: &mut Document, report: &Report, point: &PointReport) {
    caveats(report, point).iter().for_each(|caveat| page.wrapped(super::format::BAD, caveat));
}

/// The guest's part and the hypervisor's. Only the first can be set against the accounting.
pub fn guest_and_host(report: &Report, toll: &Toll) -> Option<String> {
    toll.headline().filter(|cores| report.machine.virtual_machine && cores.is_positive())?;
    Some(match toll.guest.zip(toll.parts.hypervisor) {
        Some((guest, host)) => {
            format!("{} in the guest, and {} in the hypervisor", percent_or_bound(guest), percent_or_bound(host))
        }
        None => "with the hypervisor's part, which it does not report".to_owned(),
    })
}

pub fn accounting(report: &Report, toll: &Toll) -> Option<String> {
    let whose = if report.machine.virtual_machine { "the guest's" } else { "the true" };
    let times = toll.guest_over_shown.filter(|times| times.low > 1.0 || times.high < 1.0);
    let times = times.map(|times| format!("; {whose} cost is {:.1} times that, per I/O", times.value));
    Some(format!("{}{}", percent_or_bound(toll.shown?), times.unwrap_or_default()))
}

pub fn write_headline(page: &mut Document, report: &Report, point: &PointReport, toll: &Toll) {
    let cpus = report.instrument.cpus.len();
    let of_all = toll.headline().filter(|cores| cores.is_positive() && cpus > 1 && toll.with_idle_cpus.is_none());
    let of_all =
        of_all.map_or(String::new(), |cores| format!(", {:.1}% of all {cpus}", cores.value * 100.0 / cpus as f64));
    page.hanging(STRONG, "True overhead     ", &(headline::phrase(report, point, toll) + &of_all));
    guest_and_host(report, toll).iter().for_each(|split| page.hanging(PLAIN, &" ".repeat(18), split));
    accounting(report, toll).iter().for_each(|shown| page.hanging(PLAIN, "What top shows    ", shown));
    write_caveats(page, report, point);
}

pub fn ruler(report: &Report, point: &PointReport) -> String {
    let cpus = point.involved_cpus.len();
    format!("{RULER}  100% = {}", count(cpus, if cpus < report.instrument.cpus.len() { "involved CPU" } else { "CPU" }))
}

pub fn write_bars(page: &mut Document, report: &Report, point: &PointReport) {
    let cpus = point.involved_cpus.len();
    let toll = point.toll.as_ref().filter(|toll| toll.headline().is_some());
    if point.systat.is_none() && toll.is_none() {
        return;
    }
    point.systat.iter().for_each(|split| page.line(bar::figures(split)));
    page.line(ruler(report, point));
    point.systat.iter().for_each(|split| page.drawing(Bar::systat(split).captioned("systat, without hogs")));
    if let Some(toll) = toll {
        let caption = if toll.shown.is_some() { "what top shows" } else { "what top shows: unknown" };
        page.drawing(Bar::shown(toll, cpus).captioned(caption));
        page.drawing(Bar::toll(toll, cpus).captioned("true"));
    }
}

fn lines(report: &Report, toll: &Toll) -> Vec<[Cell; 4]> {
    let line = |symbol: char, name: &str, cores: Option<Estimate>, meaning: &str| {
        [Cell(bar::style_of(symbol), symbol.into()), name.into(), percent_cell(cores).into(), meaning.into()]
    };
    let parts = &toll.parts;
    let mut lines = vec![
        line(' ', "total", toll.total, "count that the hogs lost"),
        line(' ', "├ taken", toll.taken, "the hogs were not running"),
        line('=', "│ ├ I/O threads", parts.io_threads, "all that a benchmark's %CPU sees"),
        line('+', "│ ├ interrupts", parts.interrupts, "and other stalls"),
        line('*', "│ ├ other threads", parts.other_threads, "kernel workers and daemons"),
    ];
    for thread in toll.largest_threads.iter().take(3) {
        // Of a long kworker's name, the end says which device it serves.
        let short = thread.name.strip_prefix("kworker/").filter(|_| thread.name.len() > 18);
        let name = cut(short.unwrap_or(&thread.name), 18);
        lines.push(line(' ', &format!("│ │   {name}"), Some(thread.cost), ""));
    }
    let (elsewhere, is_guest) = (toll.other_cpus_slowdown, report.machine.virtual_machine);
    lines.extend(
        is_guest.then(|| line('#', "│ ├ hypervisor", parts.hypervisor, "steal; host work elsewhere is unseen")),
    );
    lines.push(line('?', "│ └ unexplained", parts.unexplained, "the rest"));
    lines.push(line('~', "└ slowdown", toll.slowdown, "the hogs ran, but slower"));
    lines.extend(toll.pacing.map(|_| line(' ', "pacing timer", toll.pacing, "part of taken, but not the disk's")));
    let foreign = toll.foreign.filter(|cores| cores.value.abs() >= 0.01);
    lines.extend(foreign.map(|_| line(' ', "unrelated processes", foreign, "their rise; in no line above")));
    lines.extend(elsewhere.map(|_| line(' ', "slowdown elsewhere", elsewhere, "on CPUs not involved; not in total")));
    lines
}

pub fn write_ledger(page: &mut Document, report: &Report, point: &PointReport, toll: &Toll) {
    let noun = if matches!(report.instrument.program, Program::Once { .. }) { "run" } else { "round" };
    let about = format!("95% intervals, {}", count(point.rounds, noun));
    page.table(Table::new("==><", ["", "Ledger", "% of one CPU", &about]).with(lines(report, toll)));
    if toll.other_cpus_slowdown.is_some() {
        page.field("  involved", &format!("CPU {}", show_cpus(&point.involved_cpus)));
    }
}

pub fn write_per_cpu(page: &mut Document, toll: &Toll) {
    let rows = toll.per_cpu.iter().map(|cpu| {
        [cpu.cpu.to_string(), percent_cell(cpu.total), percent_cell(cpu.taken), percent_cell(cpu.interrupts)]
    });
    page.table(Table::new("=>>>", ["% of CPU", "total", "taken", "interrupts"]).with(rows));
}

pub fn write_instrument(page: &mut Document, report: &Report) {
    let instrument = &report.instrument;
    if let Some((threshold_ns, own_cost)) = instrument.gap_threshold_ns.zip(instrument.own_cost) {
        let hogs = count(instrument.cpus.len(), "hog");
        let own = own_cost * 100.0;
        page.field("Instrument", &format!("{hogs}, gaps from {threshold_ns} ns; sampling cost {own:.2}% of one CPU"));
    }
}
