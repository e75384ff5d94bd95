//! Sums the stored rows into steps as it reads them, so that a history of any size needs little memory.

use itertools::{Itertools, process_results};
use rusqlite::{Connection, Result, Row};

use super::{DISKS, IO_CPU, Query, SAMPLES, Sums};
use crate::model::figures::Estimate;
use crate::model::report::CpuSplit;
use crate::model::status::{DiskTotals, Span, StoredDisk};
use crate::model::watch::cost::Cost;

fn sample(row: &Row<'_>) -> Result<(i64, [f64; 9])> {
    let (time_s, sampled_s, split_s, sys, intr, user, nice, steal, idle, iowait) = row.try_into()?;
    Ok((time_s, [sampled_s, split_s, sys, intr, user, nice, steal, idle, iowait]))
}

fn disk(row: &Row<'_>) -> Result<(i64, String, StoredDisk)> {
    let (time_s, name, reads, writes, read_bytes, written_bytes, busy_s, uncovered_bytes, interrupts, value, low, high) =
        row.try_into()?;
    let estimated_cpu_s = Option::zip(value, low).zip(high).map(|((value, low), high)| Estimate { value, low, high });
    let totals = DiskTotals { reads, writes, read_bytes, written_bytes, busy_s, interrupts };
    Ok((time_s, name, StoredDisk { totals, uncovered_bytes, estimated_cpu_s }))
}

fn io_cpu(row: &Row<'_>) -> Result<(i64, bool, String, Cost)> {
    let (time_s, is_cgroup, name, own_s, interrupts_s, workers_s) = row.try_into()?;
    Ok((time_s, is_cgroup, name, Cost::from_parts_s([own_s, interrupts_s, workers_s])))
}

fn span(time_s: i64, [sampled_s, split_s, modes @ ..]: [f64; 9]) -> Span {
    let [sys, intr, user, nice, steal, idle, iowait] = modes.map(|sum| sum / split_s);
    let cpu = (split_s > 0.0).then_some(CpuSplit { sys, intr, user, nice, steal, idle, iowait });
    Span { time_s, sampled_s, cpu, ..Span::default() }
}

/// Lends `work` the spans of a query, oldest first.
pub fn with<T>(
    connection: &Connection,
    query: &Query,
    step_s: i64,
    work: impl FnOnce(&mut dyn Iterator<Item = Span>) -> T,
) -> Result<T> {
    let select = |sums: Sums| {
        let (Sums { table, key, .. }, columns) = (&sums, sums.list(str::to_owned));
        let rows = format!("{table} WHERE time_s BETWEEN ?2 AND ?3 ORDER BY time_s");
        connection.prepare(&format!("SELECT time_s / ?1 * ?1{key}, {columns} FROM {rows}"))
    };
    let (mut samples, mut disks, range) = (select(SAMPLES)?, select(DISKS)?, (step_s, query.since_s, query.until_s));
    let (samples, disks) = (samples.query_map(range, sample)?, disks.query_map(range, disk)?);
    let mut cpu = select(IO_CPU)?;
    let cpu = cpu.query_map(range, io_cpu)?;
    process_results(samples, |samples| {
        process_results(disks, |disks| process_results(cpu, |cpu| work(&mut joined(samples, disks, cpu))))
    })??
}

fn joined(
    samples: impl Iterator<Item = (i64, [f64; 9])>,
    disks: impl Iterator<Item = (i64, String, StoredDisk)>,
    cpu: impl Iterator<Item = (i64, bool, String, Cost)>,
) -> impl Iterator<Item = Span> {
    let (mut samples, mut disks, mut cpu) = (samples.peekable(), disks.peekable(), cpu.peekable());
    std::iter::from_fn(move || {
        let (time_s, first) = samples.next()?;
        let rest = samples.peeking_take_while(|row| row.0 == time_s);
        let mut span = span(time_s, rest.fold(first, |sums, row| std::array::from_fn(|at| sums[at] + row.1[at])));
        for (_, name, totals) in disks.peeking_take_while(|row| row.0 <= time_s).filter(|row| row.0 == time_s) {
            span.disks.entry(name).and_modify(|sum| *sum = sum.plus(&totals)).or_insert(totals);
        }
        for (_, is_cgroup, name, parts) in cpu.peeking_take_while(|row| row.0 <= time_s).filter(|row| row.0 == time_s) {
            let table = if is_cgroup { &mut span.io_cpu.cgroups } else { &mut span.io_cpu.disks };
            *table.entry(name).or_default() += &parts;
        }
        Some(span)
    })
}
