//! The daemon's history as text, with sparklines.

pub mod csv;
pub mod spikes;
pub mod time_axis;

use std::path::Path;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::document::{Block, Document, Table};
use super::format::tail;
use super::format::{PLAIN, count, with_margin};
use crate::model::probe::ProbeOutcome;
use crate::model::report::CpuSplit;
use crate::model::status::{History, Span, StoredDisk};
use crate::model::stretch::Stretch;
pub use crate::model::stretch::show_utc as show_time;
use crate::model::units::{show_bytes, show_number};
use crate::model::watch::summary::IoCpu;

/// The length of a sparkline.
pub const STEPS: usize = 36;
const TRACED_ROWS: usize = 8;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

fn show_seconds(seconds: i64) -> String {
    humantime::format_duration(Duration::from_secs(seconds.max(0) as u64)).to_string()
}

pub fn show_rate(bytes_per_s: f64) -> String {
    format!("{}/s", show_bytes(bytes_per_s))
}

fn show_cores(cores: f64) -> String {
    format!("{:.1}%", cores * 100.0)
}

/// What I/O cost, or why the history cannot say.
fn verdict(past: &History) -> String {
    let traced_s: f64 = past.samples.iter().filter(|span| !span.io_cpu.is_empty()).map(|span| span.sampled_s).sum();
    let estimates = past.disks().into_iter().filter_map(|(disk, totals)| Some((disk, totals.estimated_cpu_s?)));
    // A mapping's estimate includes that of the disks under it, so they are not added up.
    let costliest = estimates.filter(|(_, cpu_s)| cpu_s.value > 0.0).max_by(|a, b| a.1.value.total_cmp(&b.1.value));
    match costliest {
        _ if traced_s > 0.0 => {
            let cpu_s = past.io_cpu(|cpu| &cpu.disks).iter().fold(0.0, |sum, (_, cpu_s)| sum + cpu_s);
            // Tracing may have covered only a part of a step, so the length of time that it ran is not known.
            let (all, mean) = (show_number(cpu_s), show_cores(cpu_s / traced_s));
            format!("I/O took {all} s of CPU, or {mean} of one CPU in the steps that were traced")
        }
        Some((disk, cpu_s)) => {
            format!("The reads of {disk} that have an estimate took {} s of CPU", with_margin(cpu_s))
        }
        None => "The CPU cost of I/O in this time is unknown: it was not traced".to_owned(),
    }
}

fn peak(values: &[Option<f64>]) -> f64 {
    values.iter().flatten().copied().fold(0.0, f64::max)
}

/// From zero to the peak. Unknown is blank.
fn sparkline(values: &[Option<f64>]) -> String {
    let peak = peak(values).max(f64::MIN_POSITIVE);
    values.iter().map(|value| value.map_or(' ', |value| LEVELS[(value / peak * 7.0).round() as usize])).collect()
}

/// One row, unless its quantity was never known.
fn series(
    past: &History,
    name: &str,
    show: fn(f64) -> String,
    value: impl Fn(&Span) -> Option<f64>,
) -> Option<[String; 4]> {
    let (mut steps, mut sum, mut known_s) = (Vec::new(), 0.0, 0.0);
    for (span, value) in past.samples.iter().filter_map(|span| Some((span, value(span)?))) {
        steps.resize(((span.time_s - past.samples[0].time_s) / past.step_s) as usize, None);
        steps.push(Some(value));
        (sum, known_s) = (sum + value * span.sampled_s, known_s + span.sampled_s);
    }
    (known_s > 0.0).then(|| [format!("  {name}"), show(sum / known_s), show(peak(&steps)), sparkline(&steps)])
}

fn write_samples(page: &mut Document, past: &History, axis: &str) {
    let write = |page: &mut Document, name: &str, rows: &[Option<[String; 4]>]| {
        page.gap();
        page.table(Table::new("<>>=", [name, "mean", "peak", axis]).with(rows.iter().flatten().cloned()));
    };
    let modes = CpuSplit::default().modes().into_iter().enumerate();
    let modes = modes.map(|(at, (mode, _))| {
        series(past, mode, |value| format!("{value:.1}%"), |span| Some(span.cpu?.modes()[at].1))
    });
    let traced = |name: &str, table: fn(&IoCpu) -> &_| {
        let row = |(own, _): (&str, f64)| {
            series(past, &tail(&past.name_of(own), 22), show_cores, |span| span.traced(table, own))
        };
        (name.to_owned(), Vec::from_iter(past.io_cpu(table).into_iter().take(TRACED_ROWS).map(row)))
    };
    let tables = [traced("I/O's CPU, by disk", |cpu| &cpu.disks), traced("I/O's CPU, by cgroup", |cpu| &cpu.cgroups)];
    tables.iter().filter(|(_, rows)| !rows.is_empty()).for_each(|(name, rows)| write(page, name, rows));
    write(page, "All CPUs", &Vec::from_iter(modes));
    for (disk, stored) in past.disks() {
        let rate =
            |name, show, total: fn(&StoredDisk) -> f64| series(past, name, show, |span| Some(span.rate(disk, total)));
        let cpu_s = stored.estimated_cpu_s.filter(|cpu_s| cpu_s.value > 0.0);
        let rows = [
            rate("reads/s", show_number, |disk| disk.totals.reads),
            rate("writes/s", show_number, |disk| disk.totals.writes),
            rate("traffic", show_rate, |disk| disk.totals.read_bytes + disk.totals.written_bytes),
            stored
                .totals
                .interrupts
                .and(rate("interrupts/s", show_number, |disk| disk.totals.interrupts.unwrap_or(0.0))),
            cpu_s.and(rate("not estimated", show_rate, |disk| disk.uncovered_bytes)),
            series(past, "estimated CPU", show_cores, |span| Some(span.estimate(disk)?.value)),
        ];
        write(page, disk, &rows);
        cpu_s.into_iter().for_each(|cpu_s| {
            page.line(format!("  The reads that have an estimate took {} s of CPU.", with_margin(cpu_s)))
        });
    }
}

fn write_costs(page: &mut Document, past: &History) {
    for (target, points) in past.costs() {
        page.gap();
        page.wrapped(PLAIN, &format!("Probes of {target}, in µs of CPU per read, without steal"));
        let rows = points.into_iter().map(|(point, costs)| {
            let recent: Vec<_> =
                costs[costs.len().saturating_sub(STEPS)..].iter().map(|(_, cost)| Some(cost.value)).collect();
            let latest = with_margin(costs[costs.len() - 1].1);
            [format!("  {point}"), costs.len().to_string(), latest, sparkline(&recent)]
        });
        page.table(Table::new("<>>=", ["", "probes", "latest", ""]).with(rows));
    }
    page.gap();
    if !past.probes.is_empty() {
        let done = past.probes.iter().filter(|probe| probe.outcome == ProbeOutcome::Done).count();
        page.line(format!(
            "{}, of which {done} gave a figure. --probes lists them.",
            count(past.probes.len(), "probe")
        ));
    }
}

/// With `each_probe`, only the probes, one by one. `state_dir` is the one that the user named.
pub fn text(past: &History, each_probe: bool, state_dir: Option<&Path>, zone: &TimeZone) -> String {
    let mut page = Document::default();
    match (past.samples.first(), past.samples.last()) {
        _ if each_probe && past.probes.is_empty() => page.line("No probes in this time. See --since."),
        _ if each_probe => {
            for probe in &past.probes {
                let label = format!("{:>5}  {}  ", probe.id.unwrap_or(0), show_time(probe.time_s));
                page.hanging(PLAIN, &label, &probe.to_string());
            }
        }
        (Some(first), Some(last)) => {
            let whole = Stretch { since_s: first.time_s, until_s: last.time_s + past.step_s };
            page.add([Block::Verdict(verdict(past))]);
            page.line(format!("From {}, in steps of {}", whole.show(zone), show_seconds(past.step_s)));
            spikes::write(&mut page, &past.spikes, state_dir, zone);
            write_samples(&mut page, past, &time_axis::line(whole, past.step_s, zone));
            write_costs(&mut page, past);
        }
        _ => {
            page.line("No samples in this time. See --since.");
            spikes::write(&mut page, &past.spikes, state_dir, zone);
        }
    }
    page.warnings(past.shifts.iter().map(|shift| format!("{}: {shift}", show_time(shift.time_s))).collect());
    page.text()
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::daemon::policy::samples::{POINTS, activity, monitor, probe, traced};
    use crate::model::figures::Estimate;

    /// A rising load that has estimates in its middle, with a gap in which the daemon did not run.
    pub fn history() -> History {
        let span = |step: i32| {
            let mut span = monitor().sample(&activity(&[("sda", f64::from(step) * 300.0, 5.0)]), i64::from(step) * 2);
            if (2..7).contains(&step) {
                let disk = span.disks.get_mut("sda").unwrap();
                disk.uncovered_bytes = disk.totals.written_bytes;
                disk.estimated_cpu_s = Estimate::new(0.03, 0.009).map(|cpu_s| cpu_s.times(f64::from(step)));
            }
            span
        };
        let probes = [50.0, 48.0, 100.0].map(|us| probe(4, POINTS[0], us)).into();
        let seen = crate::analysis::watch::tests::record(crate::model::watch::summary::Method::Traced, 400).seen;
        let spikes = vec![crate::analysis::watch::spike::describe(&seen, Stretch { since_s: 4, until_s: 14 }, 0.01)];
        History { step_s: 2, samples: [0, 1, 2, 3, 6, 7].map(span).into(), probes, spikes, ..History::default() }
    }

    #[test]
    fn the_mean_cost_is_over_the_traced_steps_alone_and_unknown_is_not_zero() {
        let mut past = history();
        past.samples.push(traced(&mut monitor(), 30));
        assert_eq!(verdict(&past), "I/O took 1.40 s of CPU, or 14.0% of one CPU in the steps that were traced");
        past.samples.truncate(2);
        assert!(verdict(&past).contains("is unknown"));
    }

    #[test]
    fn the_csv_has_the_cost_of_a_disk_without_traffic_and_of_no_disk() {
        let mut span = traced(&mut monitor(), 30);
        span.disks.clear();
        span.io_cpu.disks.insert(IoCpu::OTHER.into(), crate::model::watch::cost::Cost::from_parts_s([0.5, 0.0, 0.0]));
        let mut table = Vec::new();
        csv::samples(&mut table, [span].into_iter()).unwrap();
        let table = String::from_utf8(table).unwrap();
        let cells = table.lines().skip(1).flat_map(|row| row.rsplit(',').take(3));
        assert_eq!(cells.map(|cell| (cell.parse::<f64>().unwrap() * 1e3).round()).sum::<f64>(), 1900.0);
    }

    #[test]
    fn a_history() {
        let mut table = Vec::new();
        csv::samples(&mut table, history().samples.into_iter()).unwrap();
        csv::probes(&mut table, &history().probes).unwrap();
        let text = [false, true].map(|each_probe| {
            let painted = text(&history(), each_probe, Some(Path::new("my state")), &TimeZone::UTC);
            anstream::adapter::strip_str(&painted).to_string()
        });
        insta::assert_snapshot!(text.join("\n") + &String::from_utf8(table).unwrap());
    }
}
