//! The toll in words, in bars and line by line.

use super::bar::{self, Bar, RULER};
use super::page::{PLAIN, Page, STRONG, clean, count, paint, percent, percent_bound, percent_cell};
use crate::model::units::show_cpus;
use crate::model::{Basis, Estimate, PointReport, Program, Report, Toll, WarningCode};

/// The toll in a few words, as a percentage of one CPU.
pub fn verdict(toll: &Toll) -> String {
    match toll.headline() {
        None => "unknown".to_owned(),
        Some(cores) if cores.is_positive() || cores.high < 0.0 => format!("{} of one CPU", percent(cores)),
        Some(cores) => format!("no measurable overhead (below {} of one CPU)", percent_bound(cores)),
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
    if report
        .warnings
        .iter()
        .any(|warning| matches!(warning.code, WarningCode::ReadsNotFromDevice | WarningCode::WritesNotToDevice))
    {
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

pub struct Line {
    symbol: char,
    pub name: String,
    pub cores: Option<Estimate>,
    pub meaning: &'static str,
}

pub fn lines(report: &Report, toll: &Toll) -> Vec<Line> {
    let line = |symbol, name: &str, cores, meaning| Line { symbol, name: name.to_owned(), cores, meaning };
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
        let name: String = clean(short.unwrap_or(&thread.name)).chars().take(18).collect();
        lines.push(line(' ', &format!("│ │   {name}"), Some(thread.cost), ""));
    }
    let (elsewhere, is_guest) = (toll.other_cpus_slowdown, report.machine.virtual_machine);
    lines.extend(is_guest.then(|| line('#', "│ ├ hypervisor", parts.hypervisor, "stolen from the guest")));
    lines.push(line('?', "│ └ unexplained", parts.unexplained, "the rest"));
    lines.push(line('~', "└ slowdown", toll.slowdown, "the hogs ran, but slower"));
    lines.extend(toll.pacing.map(|_| line(' ', "pacing timer", toll.pacing, "part of taken, but not the disk's")));
    lines.extend(elsewhere.map(|_| line(' ', "slowdown elsewhere", elsewhere, "on CPUs not involved; not in total")));
    lines
}

pub fn write_ledger(page: &mut Page, report: &Report, point: &PointReport, toll: &Toll) {
    let noun = if matches!(report.instrument.program, Program::Once { .. }) { "run" } else { "round" };
    page.line(paint(STRONG, &format!("{:<27}% of one CPU   95% intervals, {}", "Ledger", count(point.rounds, noun))));
    for Line { symbol, name, cores, meaning } in lines(report, toll) {
        page.line(format!(
            "{} {name:<24}{}  {meaning}",
            paint(bar::style_of(symbol), &symbol.to_string()),
            percent_cell(cores)
        ));
    }
    if toll.other_cpus_slowdown.is_some() {
        page.field("  involved", &format!("CPU {}", show_cpus(&point.involved_cpus)));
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
