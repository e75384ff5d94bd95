//! File-system phases, each with its rate, the %CPU that the classic tool would print, and the true cost.

use std::collections::BTreeSet;

use super::document::{Document, Table};
use super::format::{BAD, GOOD, PLAIN, STRONG, WARNING, or_dash, paint, percent_cell};
use super::{measure, sweep, target};
use crate::model::figures::Verdict;
use crate::model::kinds::{Phase, Suite};
use crate::model::report::{PointReport, Report};
use crate::model::units::{show_bytes, show_micros, show_number, show_size};
use crate::model::work::FsReport;

fn figure(value: Option<f64>) -> String {
    or_dash(value, show_number)
}

fn classic(point: &PointReport) -> String {
    or_dash(point.io.process_cores, |cores| format!("{:.0}", cores * 100.0))
}

/// A cell's file size and record size.
pub fn shape(point: &PointReport) -> (u64, u64) {
    point.load.workload().map(|workload| (workload.size.unwrap_or(0), workload.bs)).unwrap_or_default()
}

pub fn true_cost(point: &PointReport) -> String {
    let cores = point.toll.as_ref().and_then(|toll| toll.headline());
    or_dash(cores, |cores| format!("{:.0} ± {:.0}", cores.value * 100.0, (cores.margin() * 100.0).ceil()))
}

pub fn write(page: &mut Document, report: &Report, per_cpu: bool) {
    let Some(fs) = report.fs() else { return };
    if let Some(facts) = report.points.first().and_then(|point| point.load.target()) {
        let kind = facts.filesystem.as_deref().unwrap_or("a file system");
        let full = fs.used_share.map_or(String::new(), |share| format!(", {:.0}% full", share * 100.0));
        let free = fs.free_bytes.map_or(String::new(), |bytes| format!(" with {} free", show_bytes(bytes as f64)));
        page.wrapped(PLAIN, &format!("{} in {}: {kind}{full}{free}", fs.suite, facts.path));
    }
    page.gap();
    match fs.suite {
        Suite::Bonnie => write_bonnie(page, report),
        Suite::Iozone => write_iozone(page, report),
        Suite::Files => write_files(page, report),
        Suite::Commit => return write_commit(page, report, fs, per_cpu),
    }
    page.gap();
    page.wrapped(PLAIN, "%CPU is the workers' own, as the classic tool prints it. The true cost is in % of one CPU, with its 95% interval. Writes are flushed within their phase.");
    super::layers::write_table(page, report);
    sweep::write_skipped(page, report);
    report
        .points
        .iter()
        .take(1)
        .flat_map(|point| point.load.target())
        .for_each(|facts| target::write_device(page, &facts.device, 4));
}

/// In Bonnie's own layout, which its users know by sight.
fn write_bonnie(page: &mut Document, report: &Report) {
    page.drawing(paint(STRONG, "              -------Sequential Output-------- ---Sequential Input-- --Random--"));
    page.drawing(paint(STRONG, "              -Per Char- --Block--- -Rewrite-- -Per Char- --Block--- --Seeks---"));
    page.drawing(paint(STRONG, "              MiB/s %CPU MiB/s %CPU MiB/s %CPU MiB/s %CPU MiB/s %CPU  /sec %CPU"));
    let depth = |point: &PointReport| point.load.workload().filter(|w| !w.buffered).map(|w| w.iodepth);
    for row in report.points.iter().map(depth).collect::<BTreeSet<_>>() {
        let find =
            |test: Phase| report.points.iter().find(|point| depth(point) == row && point.load.phase() == Some(test));
        let cells =
            [Phase::WriteChar, Phase::WriteBlock, Phase::Rewrite, Phase::ReadChar, Phase::ReadBlock, Phase::Seek]
                .map(find);
        let line = |cell: &dyn Fn(&PointReport) -> String| -> String {
            cells.map(|point| format!("{:>11}", point.map(cell).unwrap_or_default())).concat()
        };
        let size =
            report.points.first().and_then(|point| point.load.workload()?.size).map(show_size).unwrap_or_default();
        let rate = |point: &PointReport| {
            if point.load.phase() == Some(Phase::Seek) { point.io.iops } else { point.phase_mib_per_s() }
        };
        let name = row.map_or(size, |depth| format!("direct, {depth}"));
        page.line(format!("{name:<13}{}", line(&|point| format!("{} {:>4}", figure(rate(point)), classic(point)))));
        if report.points.iter().any(|point| point.toll.is_some()) {
            page.line(format!("{:<13}{}", "  true cost", line(&true_cost)));
        }
    }
}

fn write_iozone(page: &mut Document, report: &Report) {
    let (files, records): (BTreeSet<u64>, BTreeSet<u64>) = report.points.iter().map(shape).unzip();
    for test in [Phase::Write, Phase::Read] {
        for columns in Vec::from_iter(records.iter().copied()).chunks(3) {
            let row = |name: String, cells: &dyn Fn(u64) -> [String; 3]| {
                Vec::from_iter([name].into_iter().chain(columns.iter().flat_map(|&bs| cells(bs))))
            };
            let cells = |size, bs| {
                let is_cell = |point: &&PointReport| shape(point) == (size, bs) && point.load.phase() == Some(test);
                let Some(point) = report.points.iter().find(is_cell) else { return Default::default() };
                let mark = if point.io.is_cached() { "*" } else { "" };
                [format!("{mark}{}", figure(point.phase_mib_per_s())), classic(point), true_cost(point)]
            };
            let heading = row(format!("{test} by"), &|bs| [show_size(bs), String::new(), String::new()]);
            let units = row("file".to_owned(), &|_| ["MiB/s", "%CPU", "true"].map(String::from));
            let rows = files.iter().map(|&size| row(show_size(size), &|bs| cells(size, bs)));
            page.table(Table::new(&"=>>>>>>>>>"[..heading.len()], heading).with([units]).with(rows));
            page.gap();
        }
    }
    if report.points.iter().any(|point| point.io.is_cached()) {
        page.wrapped(PLAIN, "* served by the page cache");
    }
}

fn write_files(page: &mut Document, report: &Report) {
    let rows = report.points.iter().map(|point| {
        let toll = point.toll.clone().unwrap_or_default();
        let (cores, each) =
            (or_dash(toll.headline(), |cores| percent_cell(Some(cores))), toll.us_per_io.map(|micros| micros.value));
        [point.name.clone(), point.io.ops.to_string(), figure(point.io.iops), classic(point), cores, figure(each)]
    });
    page.table(Table::new("<>>>>>", ["", "files", "a second", "%CPU", "true cost", "CPU µs a file"]).with(rows));
}

fn write_commit(page: &mut Document, report: &Report, fs: &FsReport, per_cpu: bool) {
    let Some(point) = report.points.first() else { return };
    let size = point.load.workload().map(|workload| show_size(workload.bs)).unwrap_or_default();
    page.wrapped(PLAIN, &format!("Each I/O is one commit: an append of {size}, and fdatasync."));
    page.wrapped(PLAIN, &format!("The classic figure is {} %CPU.", classic(point)));
    measure::write_details(page, report, point, per_cpu);
    page.gap();
    if let Some((limit_us, verdict)) = fs.max_p99_us.zip(fs.verdict) {
        let (found, limit) = (
            point.io.alone_latency_us.map(|latency| show_micros(latency.p99)).unwrap_or_default(),
            show_micros(limit_us),
        );
        match verdict {
            Verdict::Pass => page.wrapped(GOOD, &format!("Passed: p99 without hogs is {found}, within {limit}.")),
            Verdict::Fail => page.wrapped(BAD, &format!("Failed: p99 without hogs is {found}, above {limit}.")),
            _ => page.wrapped(WARNING, &format!("Too few commits to judge p99 against {limit}. Raise --runtime.")),
        }
    }
}
