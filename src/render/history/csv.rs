//! The daemon's history as CSV: a row for each step and disk, or for each probe.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::show_time;
use crate::model::probe::Probe;
use crate::model::status::Span;
use crate::render::csv::{Row, write_rows};

fn sample_row(span: &Span, name: Option<&String>) -> Row {
    let mut row = Row::default();
    let stored = name.and_then(|name| span.disks.get(name));
    let totals = stored.map(|disk| disk.totals);
    row.value("time", Some(show_time(span.time_s)));
    row.value("sampled_s", Some(span.sampled_s));
    span.cpu
        .unwrap_or_default()
        .modes()
        .into_iter()
        .for_each(|(mode, percent)| row.value(mode, span.cpu.map(|_| percent)));
    row.text("disk", name.map(String::as_str));
    row.value("reads", totals.map(|disk| disk.reads));
    row.value("writes", totals.map(|disk| disk.writes));
    row.value("read_bytes", totals.map(|disk| disk.read_bytes));
    row.value("written_bytes", totals.map(|disk| disk.written_bytes));
    row.value("busy_s", totals.map(|disk| disk.busy_s));
    row.value("interrupts", totals.and_then(|disk| disk.interrupts));
    row.value("uncovered_bytes", stored.map(|disk| disk.uncovered_bytes));
    row.estimate("estimated_cpu_s", stored.and_then(|disk| disk.estimated_cpu_s));
    let cpu = name.and_then(|name| span.io_cpu.disks.get(name)).map(|cost| cost.parts_s());
    for (part, column) in ["own_cpu_s", "interrupts_cpu_s", "workers_cpu_s"].into_iter().enumerate() {
        row.value(column, cpu.map(|parts_s| parts_s[part].1));
    }
    row
}

fn probe_row(probe: Option<&Probe>) -> Row {
    let (mut row, finding) = (Row::default(), probe.and_then(|probe| probe.result.as_ref()));
    row.value("id", probe.and_then(|probe| probe.id));
    row.value("time", probe.map(|probe| show_time(probe.time_s)));
    row.text("target", probe.map(|probe| &*probe.target));
    row.value("bs", probe.map(|probe| probe.point.bs));
    row.value("rate_iops", probe.map(|probe| probe.point.rate_iops));
    row.value("outcome", probe.map(|probe| probe.outcome));
    row.value("reason", probe.and_then(|probe| probe.reason));
    row.text("disk", finding.and_then(|finding| finding.disk.as_deref()));
    row.value("iops", finding.map(|finding| finding.iops));
    row.estimate("us_per_io", finding.and_then(|finding| finding.us_per_io));
    row.estimate("steal", finding.and_then(|finding| finding.steal));
    row.text("message", probe.and_then(|probe| probe.message.as_deref()));
    row
}

pub fn probes(out: &mut dyn Write, probes: &[Probe]) -> io::Result<()> {
    write_rows(out, &probe_row(None), probes.iter().map(Some).map(probe_row))
}

pub fn samples(out: &mut dyn Write, spans: impl Iterator<Item = Span>) -> io::Result<()> {
    let rows = spans.flat_map(|span| {
        // Cached I/O has a cost without traffic, and `other` is no disk at all.
        let costly = span.io_cpu.disks.iter().filter(|(_, cost)| cost.cpu_s() > 0.0).map(|(name, _)| name);
        let names = BTreeSet::from_iter(span.disks.keys().chain(costly));
        let disks = names.iter().copied().map(Some).chain(names.is_empty().then_some(None));
        Vec::from_iter(disks.map(|disk| sample_row(&span, disk)))
    });
    write_rows(out, &sample_row(&Span::default(), None), rows)
}
