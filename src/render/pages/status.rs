//! The daemon's status page.

use crate::model::units::{show_bytes, show_number};
use crate::model::{
    Coverage, CpuSplit, DiskStatus, Estimate, History, IoCpu, Latest, Span, TargetStatus, TracedStatus,
};
use crate::render::bar::{self, Bar};
use crate::render::document::chart::{Axis, Chart};
use crate::render::document::{Block, Document, StackedBar, Table};
use crate::render::format::{PLAIN, percent, with_margin};
use crate::render::history::{show_seconds, show_time};
use crate::render::watch;

/// As many as a chart has colours for.
const MAX_SERIES: usize = 6;

type Series = (String, Vec<(f64, Estimate)>);

fn estimate_cell(disk: &DiskStatus) -> String {
    let why = match disk.estimate.coverage {
        Coverage::Covered => return disk.estimate.cores.map(percent).unwrap_or_default(),
        Coverage::NoReads => "no reads",
        Coverage::NoModel => "no model",
        Coverage::RateNotCovered => "rate not covered",
        Coverage::SizeNotCovered => "size not covered",
        Coverage::Probing => "being probed",
        Coverage::MostlyWrites => "mostly writes",
    };
    why.to_owned()
}

fn verdict(latest: &Latest) -> String {
    if let Some(traced) = &latest.traced {
        return watch::verdict(&traced.watch);
    }
    let covered = latest.disks.iter().filter(|disk| disk.estimate.coverage == Coverage::Covered);
    // A mapping's price includes that of the disks under it, so prices are not added up.
    let costliest = covered
        .filter_map(|disk| Some((disk, disk.estimate.cores?)))
        .max_by(|(_, a), (_, b)| a.value.total_cmp(&b.value));
    match costliest {
        Some((disk, cores)) => format!("Reads of {} cost an estimated {} of one CPU", disk.rate.name, percent(cores)),
        None if latest.disks.iter().any(|disk| disk.estimate.model_age_s.is_some()) => {
            "No covered reads just now".to_owned()
        }
        None if latest.targets.is_empty() => "Watching. To see what I/O costs, add --trace or a --probe".to_owned(),
        None => "No probe has given a disk's cost yet".to_owned(),
    }
}

fn write_traced(page: &mut Document, traced: &TracedStatus) {
    watch::write_tables(page, &traced.watch, 8, 48);
    let entry_exit = match traced.entry_exit_us.zip(traced.watch.interrupts_per_s) {
        Some((us, per_s)) => format!(
            "add {} of one CPU, at {} µs each by a probe",
            percent(us.times(per_s.max(1e-9) / 1e6)),
            with_margin(us)
        ),
        None => "are not included, and no probe has priced them".to_owned(),
    };
    page.wrapped(PLAIN, &format!("Traffic is in MiB/s. Interrupts' entry and exit {entry_exit}."));
}

fn cpu_blocks(split: &CpuSplit) -> [Block; 2] {
    let parts =
        [("Sys", split.sys), ("Intr", split.intr), ("User", split.user), ("Nice", split.nice), ("Steal", split.steal)];
    let (parts, figure) =
        (parts.map(|(name, percent)| (name, percent / 100.0)).into(), format!("{:.1}%", 100.0 - split.idle));
    let symbols = Bar::systat(split).painted();
    [
        Block::Bars(vec![StackedBar { name: "CPU".to_owned(), figure, parts }]),
        Block::Preformatted(format!("{}\n{}\n{symbols}", bar::figures(split), bar::RULER)),
    ]
}

fn disk_table(disks: &[DiskStatus]) -> Block {
    let heading =
        ["Disk", "Reads/s", "Writes/s", "Bytes/s", "Busy", "Interrupts/s", "Estimate", "Not covered/s", "Model's age"];
    let rows = disks.iter().map(|disk| {
        let DiskStatus { rate, estimate, .. } = disk;
        [
            rate.name.clone(),
            show_number(rate.reads_per_s),
            show_number(rate.writes_per_s),
            show_bytes(rate.read_bytes_per_s + rate.written_bytes_per_s),
            format!("{:.0}%", rate.busy_percent),
            disk.interrupts_per_s.map(show_number).unwrap_or_default(),
            estimate_cell(disk),
            show_bytes(estimate.uncovered_bytes_per_s),
            estimate.model_age_s.map(show_seconds).unwrap_or_default(),
        ]
    });
    Block::Table(Table::new("=>>>>>>>>", heading).with(rows))
}

fn target_blocks(target: &TargetStatus, now_s: i64) -> Vec<Block> {
    let mut blocks = vec![Block::Heading(format!("Probes of {}", target.target))];
    let rows = target.points.iter().filter_map(|probe| {
        let (finding, cost) = probe.sound()?;
        let steal = finding.steal.map(percent).unwrap_or_default();
        Some([probe.point.to_string(), with_margin(cost), steal, show_seconds(now_s - probe.time_s)])
    });
    blocks.extend(
        (!target.points.is_empty()).then(|| {
            Block::Table(Table::new("=>>>", ["Reads", "µs of CPU per I/O", "Steal, apart", "Age"]).with(rows))
        }),
    );
    let counts = target.counts.iter().filter(|count| count.count > 0).map(|count| {
        let reason = count.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{} {}{reason}", count.count, count.outcome).replace('_', " ")
    });
    let counts = counts.collect::<Vec<_>>().join(", ");
    blocks.push(Block::Text(
        PLAIN,
        format!("Since the daemon started: {}.", if counts.is_empty() { "none" } else { &counts }),
    ));
    blocks.extend(
        target.last_probe.iter().map(|last| Block::Text(PLAIN, format!("Last, at {}: {last}", show_time(last.time_s)))),
    );
    blocks
}

struct Plots<'a> {
    past: &'a History,
    now_s: i64,
}

impl Plots<'_> {
    /// The x axis's title and unit.
    fn unit(&self) -> (&'static str, f64) {
        match self.past.samples.first().map_or(0, |first| self.now_s - first.time_s) {
            ..7200 => ("minutes ago", 60.0),
            7200..172_800 => ("hours ago", 3600.0),
            _ => ("days ago", 86_400.0),
        }
    }

    fn x(&self, time_s: i64) -> f64 {
        (time_s - self.now_s) as f64 / self.unit().1
    }

    /// The line breaks where the value is unknown, or the daemon did not run.
    fn series(&self, name: &str, value: impl Fn(&Span) -> Option<Estimate>) -> Series {
        let (mut points, mut last_s) = (Vec::new(), None);
        for (time_s, value) in self.past.samples.iter().filter_map(|span| Some((span.time_s, value(span)?))) {
            let has_gap = last_s.replace(time_s).is_some_and(|last_s| time_s - last_s > self.past.step_s.max(2));
            points.extend(has_gap.then_some((f64::NAN, value)));
            points.push((self.x(time_s), value));
        }
        (name.to_owned(), points)
    }

    fn chart(&self, title: &str, label: fn(f64) -> String, series: impl Iterator<Item = Series>) -> Option<Block> {
        let series: Vec<Series> = series.filter(|(_, points)| !points.is_empty()).take(MAX_SERIES).collect();
        let x = Axis { base: None, label: |ago| format!("{}", (ago.abs() * 1000.0).round() / 1000.0) };
        let (title, x_title, y) = (title.to_owned(), self.unit().0, Axis { base: None, label });
        (!series.is_empty()).then_some(Block::Chart(Chart { title, x_title, x, y, series }))
    }

    fn blocks(&self, heading: &str) -> Vec<Block> {
        let (disks, exact) = (self.past.disks(), |value| Estimate::new(value, 0.0));
        let in_percent: fn(f64) -> String = |value| format!("{}%", (value * 100.0).round() / 100.0);
        let modes = CpuSplit::default().modes().into_iter().enumerate().filter(|(_, (mode, _))| *mode != "idle");
        let modes = modes.map(|(at, (mode, _))| self.series(mode, |span| exact(span.cpu?.modes()[at].1)));
        let estimates = disks.iter().map(|(disk, _)| self.series(disk, |span| Some(span.estimate(disk)?.times(100.0))));
        let requests =
            disks.iter().map(|(disk, _)| self.series(disk, |span| exact(span.rate(disk, |d| d.reads + d.writes))));
        let mut blocks = vec![Block::Heading(heading.to_owned())];
        let traced = |title, table: fn(&IoCpu) -> &_| {
            let series = |(name, _): (&str, f64)| self.series(name, |span| exact(span.traced(table, name)? * 100.0));
            self.chart(title, in_percent, self.past.io_cpu(table).into_iter().map(series))
        };
        blocks.extend(traced("Cost of I/O by disk, of one CPU", |cpu| &cpu.disks));
        blocks.extend(traced("Cost of I/O by cgroup, of one CPU", |cpu| &cpu.cgroups));
        blocks.extend(self.chart("Estimated cost of covered reads, of one CPU", in_percent, estimates));
        blocks.extend(self.chart("CPU, as the kernel accounts it", in_percent, modes));
        blocks.extend(self.chart("Requests a second", show_number, requests));
        for (target, points) in self.past.costs() {
            let series = points.iter().map(|(point, costs)| {
                (point.to_string(), costs.iter().map(|&(time_s, cost)| (self.x(time_s), cost)).collect())
            });
            blocks.extend(self.chart(&format!("µs of CPU per I/O on {target}"), show_number, series));
        }
        blocks
    }
}

/// `past` is the last hour and the last week.
pub fn build(latest: &Latest, past: &Result<[History; 2], String>) -> Document {
    let (health, now_s) = (&latest.health, latest.time_s);
    let shifts = past.iter().flat_map(|[_, week]| week.shifts.iter().rev().take(5));
    let faults = [
        health.trace_error.as_ref().map(|error| format!("Nothing is traced: {error}")),
        health.reload_error.as_ref().map(|error| format!("The old configuration is still in use: {error}")),
        health
            .history_error
            .as_ref()
            .or(past.as_ref().err())
            .map(|error| format!("The history is out of use: {error}")),
    ];
    let shifts = shifts.map(|shift| format!("{}: {shift}", show_time(shift.time_s)));
    let warnings: Vec<String> = faults.into_iter().flatten().chain(shifts).collect();
    let mut page = Document::titled(format!("iotoll daemon, at {}", show_time(now_s)));
    page.add([Block::Verdict(verdict(latest))]);
    page.warnings(warnings);
    latest.traced.iter().for_each(|traced| write_traced(&mut page, traced));
    let mut blocks = Vec::from_iter(latest.cpu.iter().flat_map(cpu_blocks));
    blocks.push(disk_table(&latest.disks));
    let note = "An estimate is the disk's cost model applied to its reads, as a share of one CPU. Its range \
                includes assumed errors of the model. It leaves out writes and steal.";
    blocks.push(Block::Text(PLAIN, note.to_owned()));
    blocks.extend(latest.targets.iter().flat_map(|target| target_blocks(target, now_s)));
    if let Ok([hour, week]) = past {
        blocks.extend(Plots { past: hour, now_s }.blocks("The last hour"));
        if week.samples.first().is_some_and(|first| now_s - first.time_s > 3600 + week.step_s) {
            blocks.extend(Plots { past: week, now_s }.blocks("The last week"));
        }
    }
    page.add(blocks);
    page
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::policy::samples::{activity, monitor, traced};
    use crate::render::history::tests::history;

    #[test]
    fn what_was_traced_leads_the_page() {
        let mut monitor = monitor();
        let past =
            History { samples: [150, 160].map(|time_s| traced(&mut monitor, time_s)).into(), step_s: 10, ..history() };
        let page = build(&monitor.latest(), &Ok([past.clone(), past])).html();
        let parts =
            ["\"verdict\">I/O cost 13.0% ± ", "db &lt;writer&gt; 812", "no probe has priced", "Cost of I/O by cgroup"];
        assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
    }

    #[test]
    fn the_page_labels_its_estimate_escapes_names_and_breaks_lines_at_gaps() {
        let mut monitor = monitor();
        monitor.sample(&activity(&[("sda", 1000.0, 0.0), ("<b>", 1.0, 0.0)]), 160);
        let page = build(&monitor.latest(), &Ok([history(), history()])).html();
        assert!(page.contains("Reads of sda cost an estimated 5.0% ± ") && page.contains("<td>&lt;b&gt;</td>"));
        // Two pieces each for the estimate, six modes and the requests, and one for the probes.
        assert_eq!((page.matches("<polyline").count(), page.contains("NaN")), (17, false));
    }
}
