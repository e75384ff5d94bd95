//! The daemon's status page.

mod charts;
#[cfg(test)]
mod tests;

use self::charts::Charts;
use super::past::{list_of_spikes, timeline};
use crate::model::probe::Reason;
use crate::model::report::CpuSplit;
use crate::model::status::{DiskStatus, History, Latest, ProbeCount, TargetStatus, TracedStatus};
use crate::model::units::show_number;
use crate::render::bar::{self, Bar};
use crate::render::document::{Block, Document, StackedBar, Table};
use crate::render::format::{PLAIN, percent_or_bound, with_margin};
use crate::render::history::{show_rate, show_time};
use crate::render::palette::Category;
use crate::render::watch;

/// A mode of systat, and its percentage.
type Mode = (Category, fn(&CpuSplit) -> f64);

const MODES: [Mode; 6] = [
    (Category::Sys, |split| split.sys),
    (Category::Intr, |split| split.intr),
    (Category::User, |split| split.user),
    (Category::Nice, |split| split.nice),
    (Category::Steal, |split| split.steal),
    (Category::Iowait, |split| split.iowait),
];

/// Rounded to a whole number of one unit, of which there are at least two.
fn ago(seconds: i64) -> String {
    let units = [("days", 86_400), ("h", 3600), ("min", 60)];
    let (unit, size) = units.into_iter().find(|&(_, size)| seconds >= 2 * size).unwrap_or(("s", 1));
    if seconds < 1 { "just now".to_owned() } else { format!("{} {unit} ago", seconds.saturating_add(size / 2) / size) }
}

fn write_answer(page: &mut Document, latest: &Latest) {
    if let Some(traced) = &latest.traced {
        page.add([Block::Verdict(watch::verdict(&traced.watch))]);
        return crate::render::findings::write_all(page, &traced.findings);
    }
    page.add([Block::Verdict("There is no cost for running I/O without tracing".to_owned())]);
    match &latest.health.trace_error {
        Some(why) => page.wrapped(PLAIN, &format!("The daemon cannot trace: {why}.")),
        None => page.wrapped(PLAIN, "It is turned off, by --no-trace or `trace = false`."),
    }
}

fn write_traced(page: &mut Document, traced: &TracedStatus) {
    page.add([Block::Heading("Cost of I/O now".to_owned())]);
    if traced.is_private {
        watch::write_culprits(page, &traced.watch, 8);
    } else {
        let text = "Programs and files are not served unless `serve_private` is set. To see them, run \
                    `sudo iotoll watch` on the host.";
        page.wrapped(PLAIN, text);
    }
    watch::write_parts(page, &traced.watch, 8);
    watch::write_notes(page, &traced.watch);
}

fn write_cpu(page: &mut Document, split: &CpuSplit) {
    // iowait is idle time, so it is no part of the bar.
    let busy = MODES.into_iter().filter(|&(mode, _)| mode != Category::Iowait);
    let parts = busy.map(|(mode, percent)| (mode, percent(split) / 100.0)).collect();
    let figure = format!("{:.1}% busy", 100.0 - split.idle);
    page.add([
        Block::Heading("CPU use now, as top shows it".to_owned()),
        Block::Bars(vec![StackedBar { name: "All CPUs".to_owned(), figure, parts }]),
        Block::Preformatted(format!("{}\n{}\n{}", bar::figures(split), bar::RULER, Bar::systat(split).painted())),
    ]);
}

fn write_disks(page: &mut Document, latest: &Latest) {
    let traffic = latest.disks.iter().map(|DiskStatus { rate, interrupts_per_s, .. }| {
        [
            rate.name.clone(),
            show_rate(rate.read_bytes_per_s + rate.written_bytes_per_s),
            show_number(rate.reads_per_s),
            show_number(rate.writes_per_s),
            format!("{:.0}%", rate.busy_percent),
            interrupts_per_s.map_or("unknown".to_owned(), show_number),
        ]
    });
    page.add([Block::Heading("Disks now".to_owned())]);
    page.table(Table::new("=>>>>>", ["Disk", "Traffic", "Reads/s", "Writes/s", "Busy", "Interrupts/s"]).with(traffic));
    if latest.disks_left_out > 0 {
        page.wrapped(PLAIN, &format!("Less busy disks that are not listed: {}.", latest.disks_left_out));
    }
}

fn probe_count(&ProbeCount { outcome, reason, count }: &ProbeCount) -> String {
    let why = reason.map_or("", |reason| match reason {
        Reason::CpuBusy => " (the CPUs were busy)",
        Reason::SiblingBusy => " (an SMT sibling was busy)",
        Reason::DiskBusy => " (the disk was busy)",
        Reason::CannotYield => " (hogs would slow other work)",
        Reason::Hung => " (hung)",
        Reason::Error => " (with an error)",
    });
    format!("{count} {}{why}", outcome.to_string().replace('_', " "))
}

fn write_probes(page: &mut Document, target: &TargetStatus, now_s: i64) {
    page.add([Block::Heading(format!("Probes of {}", target.target))]);
    let rows = target.points.iter().filter_map(|probe| {
        let (finding, cost) = probe.sound()?;
        let steal = finding.steal.map_or("unknown".to_owned(), percent_or_bound);
        Some([probe.point.to_string(), with_margin(cost), steal, ago(now_s - probe.time_s)])
    });
    if !target.points.is_empty() {
        page.table(Table::new("=>>>", ["Reads", "µs of CPU per read", "Steal on top", "Measured"]).with(rows));
    }
    let counts = Vec::from_iter(target.counts.iter().filter(|count| count.count > 0).map(probe_count)).join(", ");
    page.wrapped(
        PLAIN,
        &format!("Probes since the daemon started: {}.", if counts.is_empty() { "none" } else { &counts }),
    );
    if let Some(last) = &target.last_probe {
        page.wrapped(PLAIN, &format!("The last began {}: {last}", ago(now_s - last.time_s)));
    }
}

fn warnings(latest: &Latest, past: &Result<[History; 2], String>) -> Vec<String> {
    let health = &latest.health;
    let faults = [
        health.reload_error.as_ref().map(|error| format!("The old configuration is still in use: {error}")),
        (health.history_error.as_ref().or(past.as_ref().err()))
            .map(|error| format!("The history is unavailable: {error}")),
        (latest.traced.as_ref().map(|traced| traced.watch.lost).filter(|&lost| lost != Default::default()))
            .map(crate::render::warnings::lost),
    ];
    let shifts = past.iter().flat_map(|[_, week]| week.shifts.iter().rev().take(5));
    faults.into_iter().flatten().chain(shifts.map(|shift| format!("{}: {shift}", show_time(shift.time_s)))).collect()
}

/// `past` is the last hour and the last week.
pub fn build(latest: &Latest, past: &Result<[History; 2], String>) -> Document {
    let now_s = latest.time_s;
    let mut page = Document::titled(format!("iotoll daemon, at {}", show_time(now_s)));
    write_answer(&mut page, latest);
    page.warnings(warnings(latest, past));
    if let Ok([hour, week]) = past {
        page.add(timeline(hour, None));
        page.add(list_of_spikes(week));
    }
    latest.traced.iter().for_each(|traced| write_traced(&mut page, traced));
    if !latest.disks.is_empty() {
        write_disks(&mut page, latest);
    }
    latest.cpu.iter().for_each(|split| write_cpu(&mut page, split));
    latest.targets.iter().for_each(|target| write_probes(&mut page, target, now_s));
    if let Ok([hour, week]) = past {
        page.add(Charts { past: hour, now_s }.blocks("The last hour"));
        if week.samples.first().is_some_and(|first| now_s - first.time_s > 3600 + week.step_s) {
            page.add(Charts { past: week, now_s }.blocks("The last week"));
            page.add(timeline(week, None));
        }
    }
    page
}
