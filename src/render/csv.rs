//! One row for each point. An estimate takes three columns, and unknown is an empty cell.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use strum::VariantArray;

use crate::model::figures::Estimate;
use crate::model::layers::KernelLayer;
use crate::model::report::{PointReport, Report, Toll};

#[derive(Default)]
pub(super) struct Row {
    /// Each column's name in two parts, and where its cell ends.
    columns: Vec<([&'static str; 2], usize)>,
    cells: String,
}

impl Row {
    fn cell(&mut self, name: [&'static str; 2], value: Option<impl Display>) {
        value.into_iter().for_each(|value| write!(self.cells, "{value}").expect("a string takes any text"));
        self.columns.push((name, self.cells.len()));
    }

    pub fn value(&mut self, name: &'static str, value: Option<impl Display>) {
        self.cell([name, ""], value);
    }

    /// A spreadsheet would run a cell that starts like a formula.
    pub fn text(&mut self, name: &'static str, text: Option<&str>) {
        let guard = |text: &str| if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        self.value(name, text.map(|text| format!("{}{}", guard(text), super::clean(text))));
    }

    pub fn estimate(&mut self, name: &'static str, estimate: Option<Estimate>) {
        self.value(name, estimate.map(|estimate| estimate.value));
        self.cell([name, "_low"], estimate.map(|estimate| estimate.low));
        self.cell([name, "_high"], estimate.map(|estimate| estimate.high));
    }
}

fn row(report: &Report, index: usize, point: &PointReport) -> Row {
    let (mut row, workload, io) = (Row::default(), point.load.workload(), &point.io);
    row.text("name", Some(&point.name));
    row.text("target", workload.map(|w| w.target.as_str()));
    row.value("rw", workload.map(|w| w.rw));
    row.value("bs", workload.map(|w| w.bs));
    row.value("iodepth", workload.map(|w| w.iodepth));
    row.value("ioengine", workload.map(|w| w.ioengine));
    row.value("numjobs", workload.map(|w| w.numjobs));
    row.value("rate_iops", workload.and_then(|w| w.rate_iops()));
    row.value("buffered", workload.map(|w| w.buffered));
    row.value("rounds", Some(point.rounds));
    row.value("iops", io.iops);
    row.value("bytes_per_s", io.bytes_per_s);
    row.value("alone_iops", io.alone_iops);
    row.value("latency_mean_us", io.latency_us.map(|latency| latency.mean));
    row.value("latency_p50_us", io.latency_us.map(|latency| latency.p50));
    row.value("latency_p99_us", io.latency_us.map(|latency| latency.p99));
    row.value("latency_p99_99_us", io.latency_us.map(|latency| latency.p99_99));
    let toll: Toll = point.toll.clone().unwrap_or_default();
    let estimates = [
        ("total", toll.total),
        ("taken", toll.taken),
        ("slowdown", toll.slowdown),
        ("accounted", toll.accounted),
        ("io_threads", toll.parts.io_threads),
        ("other_threads", toll.parts.other_threads),
        ("interrupts", toll.parts.interrupts),
        ("hypervisor", toll.parts.hypervisor),
        ("unexplained", toll.parts.unexplained),
        ("us_per_io", toll.us_per_io.or(point.watched.and_then(|(cost, _)| cost.us_per_io))),
        ("us_per_mib", toll.us_per_mib),
        ("process_us_per_io", io.process_us_per_io),
        ("interrupts_per_io", point.interrupts.as_ref().and_then(|interrupts| interrupts.per_io)),
    ];
    estimates.into_iter().for_each(|(name, estimate)| row.estimate(name, estimate));
    row.value("basis", toll.headline().map(|_| toll.basis));
    if let Some(sweep) = report.sweep() {
        row.value("knee", Some(sweep.knees.iter().any(|knee| knee.point == index)));
        row.value("cheapest", Some(sweep.cheapest == Some(index)));
        let projected = sweep.projection.iter().flat_map(|all| &all.points).find(|projected| projected.point == index);
        row.estimate("projected_cores", projected.map(|projected| projected.cores));
        row.value("projection_extrapolated", projected.map(|projected| projected.extrapolated));
    }
    let codes = report.concerns(index).map(|concern| concern.code().name());
    row.value("warnings", Some(codes.collect::<Vec<_>>().join(" ")));
    row.text("skipped", point.skipped.as_deref());
    if let Some((cost, _)) = point.watched {
        let parts = [
            ("cores", cost.cores),
            ("own", cost.own),
            ("watched_interrupts", cost.interrupts),
            ("workers", cost.workers),
        ];
        parts.into_iter().for_each(|(name, cores)| row.estimate(name, cores));
    }
    for &name in KernelLayer::VARIANTS.iter().filter(|_| report.points.iter().any(|point| point.layers.is_some())) {
        let cost = point.layers.iter().flatten().find(|layer| layer.name == name).and_then(|layer| layer.us_per_io);
        row.cell([name.into_str(), "_us_per_io"], cost.map(|cost| cost.value));
    }
    row
}

/// `heading` gives the columns' names, so that a table without rows has them too.
pub(super) fn write_rows(out: &mut dyn Write, heading: &Row, rows: impl Iterator<Item = Row>) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    let write = || {
        table.write_record(heading.columns.iter().map(|(name, _)| name.concat()))?;
        rows.into_iter().try_for_each(|Row { columns, cells }| {
            let mut start = 0;
            table.write_record(columns.into_iter().map(|(_, end)| &cells[std::mem::replace(&mut start, end)..end]))
        })
    };
    match write().map_err(csv::Error::into_kind) {
        Ok(()) => table.flush(),
        // A closed pipe must keep its own kind of error.
        Err(csv::ErrorKind::Io(error)) => Err(error),
        Err(other) => Err(io::Error::other(format!("{other:?}"))),
    }
}

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let rows = || report.points.iter().enumerate().map(|(index, point)| row(report, index, point));
    write_rows(out, &rows().next().unwrap_or_default(), rows())
}
