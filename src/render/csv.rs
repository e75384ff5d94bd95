//! One row for each point. An estimate takes three columns, and unknown is an empty cell.

use std::io::{self, Write};

use crate::model::{Estimate, PointReport, Report, Toll};

#[derive(Default)]
pub(super) struct Row(Vec<(String, String)>);

impl Row {
    pub fn value(&mut self, name: &str, value: Option<impl ToString>) {
        self.0.push((name.to_owned(), value.map(|value| value.to_string()).unwrap_or_default()));
    }

    /// A spreadsheet would run a cell that starts like a formula.
    pub fn text(&mut self, name: &str, text: Option<&str>) {
        let guard = |text: &str| if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        self.value(name, text.map(|text| format!("{}{}", guard(text), super::clean(text))));
    }

    pub fn estimate(&mut self, name: &str, estimate: Option<Estimate>) {
        self.value(name, estimate.map(|estimate| estimate.value));
        self.value(&format!("{name}_low"), estimate.map(|estimate| estimate.low));
        self.value(&format!("{name}_high"), estimate.map(|estimate| estimate.high));
    }
}

fn row(report: &Report, index: usize, point: &PointReport) -> Row {
    let (mut row, workload, io) = (Row::default(), point.workload.as_ref(), &point.io);
    row.text("name", Some(&point.name));
    row.text("target", workload.map(|w| w.target.as_str()));
    row.value("rw", workload.map(|w| w.rw));
    row.value("bs", workload.map(|w| w.bs));
    row.value("iodepth", workload.map(|w| w.iodepth));
    row.value("ioengine", workload.map(|w| w.ioengine));
    row.value("numjobs", workload.map(|w| w.numjobs));
    row.value("rate_iops", workload.and_then(|w| w.rate_iops));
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
        ("us_per_io", toll.us_per_io),
        ("us_per_mib", toll.us_per_mib),
        ("process_us_per_io", io.process_us_per_io),
        ("interrupts_per_io", point.interrupts.as_ref().and_then(|interrupts| interrupts.per_io)),
    ];
    estimates.into_iter().for_each(|(name, estimate)| row.estimate(name, estimate));
    row.value("basis", toll.headline().map(|_| toll.basis));
    if let Some(sweep) = &report.sweep {
        row.value("knee", Some(sweep.knees.iter().any(|knee| knee.point == index)));
        row.value("cheapest", Some(sweep.cheapest == Some(index)));
        let projected = sweep.projection.iter().flat_map(|all| &all.points).find(|projected| projected.point == index);
        row.estimate("projected_cores", projected.map(|projected| projected.cores));
        row.value("projection_extrapolated", projected.map(|projected| projected.extrapolated));
    }
    let concerns = report.warnings.iter().filter(|warning| warning.point.is_none_or(|point| point == index));
    let codes = concerns.map(|warning| warning.code.name());
    row.value("warnings", Some(codes.collect::<Vec<_>>().join(" ")));
    row.text("skipped", point.skipped.as_deref());
    row
}

/// `heading` gives the columns' names, so that a table without rows has them too.
pub(super) fn write_rows(out: &mut dyn Write, heading: &Row, rows: impl Iterator<Item = Row>) -> io::Result<()> {
    // Through a buffer, so that a closed pipe keeps its own kind of error.
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(heading.0.iter().map(|(name, _)| name))?;
    for Row(cells) in rows {
        table.write_record(cells.iter().map(|(_, value)| value))?;
    }
    out.write_all(&table.into_inner().map_err(|error| error.into_error())?)
}

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let rows = || report.points.iter().enumerate().map(|(index, point)| row(report, index, point));
    write_rows(out, &rows().next().unwrap_or_default(), rows())
}
