//! The toll in words, in bars and line by line.

use super::bar::{self, Bar, RULER};
use super::page::{PLAIN, Page, STRONG, clean, count, paint, percent, percent_cell};
use crate::model::units::show_cpus;
use crate::model::{Basis, Estimate, PointReport, Program, Report, Toll, WarningCode};

/// The toll in a few words, as a percentage of one CPU.
pub fn verdict(toll: &Toll) -> String {
    match toll.headline() {
        None => "unknown".to_owned(),
        Some(cores) if cores.is_positive() || cores.high < 0.0 => format!("{} of one CPU", percent(cores)),
        // Rounded up, since it is a bound.
        Some(cores) => format!("no measurable overhead (below {:.1}% of one CPU)", (cores.high * 1e3).ceil() / 10.0),
    }
}

pub fn write_headline(page: &mut Page, report: &Report, point: &PointReport, toll: &Toll) {
    let (cpus, headline) = (report.instrument.cpus.len(), toll.headline());
    let resolved = headline.filter(Estimate::is_positive);
    let remark = match resolved {
        Some(cores) if cpus > 1 => format!(", {:.1}% of all {cpus}", cores.value * 100.0 / cpus as f64),
        None if headline.is_none() && point.runs.is_some() => ": see the warnings".to_owned(),
        None if headline.is_none() && point.rounds < 2 => ": it takes two complete rounds".to_owned(),
        None if headline.is_none() => ": other work starved the hogs".to_owned(),
        _ => String::new(),
    };
    page.hanging(STRONG, "True overhead     ", &format!("{}{remark}", verdict(toll)));
    if let Some(accounted) = toll.accounted {
        let times = resolved.filter(|cores| accounted.is_positive() && cores.low > accounted.high);
        let times =
            times.map(|cores| format!("; the true cost is about {:.1} times that", cores.value / accounted.value));
        page.line(format!("Accounting shows  {}{}", percent(accounted), times.unwrap_or_default()));
    }
    if report.warnings.iter().any(|warning| warning.code == WarningCode::ReadsNotFromDevice) {
        page.wrapped(super::page::BAD, "This is not the cost of a disk: see the first warning.");
    }
    if toll.basis == Basis::Taken {
        page.wrapped(PLAIN, "That is the time taken from the hogs. Their slowdown was too noisy to add.");
    }
    if report.machine.virtual_machine && resolved.is_some() {
        let parts = toll.guest.zip(toll.parts.hypervisor);
        let parts = parts.map(|(guest, host)| format!("Guest {}, hypervisor {}.", percent(guest), percent(host)));
        let parts = parts.unwrap_or_else(|| "This hypervisor does not report its part.".to_owned());
        page.wrapped(PLAIN, &format!("{parts} Host work on other cores is unseen."));
    }
}

pub fn write_bars(page: &mut Page, report: &Report, point: &PointReport) {
    let cpus = point.involved_cpus.len();
    let toll = point.toll.as_ref().filter(|toll| toll.headline().is_some());
    if point.systat.is_none() && toll.is_none() {
        return;
    }
    point.systat.iter().for_each(|split| page.line(bar::figures(split)));
    let scale = if cpus < report.instrument.cpus.len() { "involved CPU" } else { "CPU" };
    page.line(format!("{RULER}  100% = {}", count(cpus, scale)));
    point.systat.iter().for_each(|split| page.line(Bar::systat(split).captioned("systat, without hogs")));
    if let Some(toll) = toll {
        page.line(Bar::accounted(toll, cpus).captioned(toll.accounted.map_or("accounted: unknown", |_| "accounted")));
        page.line(Bar::toll(toll, cpus).captioned("true"));
    }
}

fn row(page: &mut Page, symbol: char, name: &str, cores: Option<Estimate>, meaning: &str) {
    let symbol = paint(bar::style_of(symbol), &symbol.to_string());
    page.line(format!("{symbol} {name:<24}{}  {meaning}", percent_cell(cores)));
}

pub fn write_ledger(page: &mut Page, report: &Report, point: &PointReport, toll: &Toll) {
    let parts = &toll.parts;
    let noun = if matches!(report.instrument.program, Program::Once { .. }) { "run" } else { "round" };
    page.line(paint(STRONG, &format!("{:<27}% of one CPU   95% intervals, {}", "Ledger", count(point.rounds, noun))));
    row(page, ' ', "total", toll.total, "count that the hogs lost");
    row(page, ' ', "├ taken", toll.taken, "the hogs were not running");
    row(page, '=', "│ ├ I/O threads", parts.io_threads, "all that a benchmark's %CPU sees");
    row(page, '+', "│ ├ interrupts", parts.interrupts, "and other stalls");
    row(page, '*', "│ ├ other threads", parts.other_threads, "kernel workers and daemons");
    for thread in toll.largest_threads.iter().take(3) {
        let name: String = clean(&thread.name).chars().take(18).collect();
        row(page, ' ', &format!("│ │   {name}"), Some(thread.cost), "");
    }
    if report.machine.virtual_machine {
        row(page, '#', "│ ├ hypervisor", parts.hypervisor, "stolen from the guest");
    }
    row(page, '?', "│ └ unexplained", parts.unexplained, "the rest");
    row(page, '~', "└ slowdown", toll.slowdown, "the hogs ran, but slower");
    if toll.other_cpus_slowdown.is_some() {
        row(page, ' ', "slowdown elsewhere", toll.other_cpus_slowdown, "on CPUs not involved; not in total");
        page.field("  involved", &format!("CPU {}", show_cpus(&point.involved_cpus)));
    }
    if toll.pacing.is_some() {
        row(page, ' ', "pacing timer", toll.pacing, "part of taken, but not the disk's");
    }
}

pub fn write_per_cpu(page: &mut Page, toll: &Toll) {
    page.line(paint(STRONG, &format!("{:<8}{:<16}{:<16}interrupts, in % of that CPU", "CPU", " total", " taken")));
    for cpu in &toll.per_cpu {
        let [total, taken, interrupts] = [cpu.total, cpu.taken, cpu.interrupts].map(percent_cell);
        page.line(format!("{:<8}{total}  {taken}{interrupts}", cpu.cpu));
    }
}

pub fn write_instrument(page: &mut Page, report: &Report) {
    let instrument = &report.instrument;
    if let Some((threshold_ns, own_cost)) = instrument.gap_threshold_ns.zip(instrument.own_cost) {
        let hogs = count(instrument.cpus.len(), "hog");
        let own = own_cost * 100.0;
        page.field("Instrument", &format!("{hogs}, gaps from {threshold_ns} ns; sampling cost {own:.2}% of one CPU"));
    }
}
