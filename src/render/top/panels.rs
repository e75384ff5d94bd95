//! The panels under the bars. Each gets a width and a number of lines, its heading included, and is left out if it
//! has nothing to show.

use super::fit;
use crate::model::units::{KIB, MIB, show_cpus, show_number};
use crate::model::{Activity, CpuSplit, IoCost};
use crate::render::bar::{Bar, style_of};
use crate::render::format::{STRONG, or_dash, paint};
use crate::render::watch::{figures, is_shown, shortened};

/// A CPU's number, and a bar at half the usual scale.
const CPU_WIDTH: usize = 33;

fn panel(heading: &str, rows: impl Iterator<Item = String>, height: usize) -> Vec<String> {
    let lines: Vec<String> = std::iter::once(paint(STRONG, heading)).chain(rows).take(height).collect();
    if lines.len() > 1 { lines } else { Vec::new() }
}

fn busy(split: &CpuSplit) -> f64 {
    100.0 - split.idle
}

pub fn cpus(activity: &Activity, width: usize, height: usize) -> Vec<String> {
    let (all, rows) = (Vec::from_iter(&activity.cpus), height.saturating_sub(1).max(1));
    let across = width / CPU_WIDTH;
    if all.len() <= rows * across {
        let cell = |&(cpu, split): &(&usize, &Option<CpuSplit>)| {
            let bar = Bar::new(
                &split
                    .iter()
                    .flat_map(Bar::segments)
                    .map(|(symbol, percent)| (symbol, percent / 2.0))
                    .collect::<Vec<_>>(),
            );
            let rest = (if split.is_some() { " " } else { "?" }).repeat(25usize.saturating_sub(bar.cells()));
            format!("{cpu:>4} [{}{rest}] ", bar.painted())
        };
        return panel("CPUs", all.chunks(across).map(|row| row.iter().map(cell).collect()), height);
    }
    // Where even a character each is too many, one stands for the busiest of several.
    let across = (width - 6) / 8 * 8;
    let group = all.len().div_ceil(rows * across);
    let digit = |cpus: &[(&usize, &Option<CpuSplit>)]| match cpus
        .iter()
        .flat_map(|(_, split)| split.iter().map(busy))
        .reduce(f64::max)
    {
        None => '?',
        Some(percent) => char::from(b".123456789"[((percent / 10.0) as usize).min(9)]),
    };
    let lines = all
        .chunks(across * group)
        .map(|row| format!("{:>5} {}", row[0].0, row.chunks(group).map(digit).collect::<String>()));
    let each = if group > 1 { format!(", the busiest of each {group}") } else { String::new() };
    panel(&format!("CPUs, in tenths busy{each}"), lines, height)
}

pub fn disks(activity: &Activity, _: usize, height: usize) -> Vec<String> {
    let mut disks = Vec::from_iter(&activity.disks);
    disks.sort_by(|a, b| (b.reads_per_s + b.writes_per_s).total_cmp(&(a.reads_per_s + a.writes_per_s)));
    let rows = disks.into_iter().map(|disk| {
        let size = or_dash(disk.bytes_per_io, |bytes| show_number(bytes / KIB as f64));
        let [read, written] =
            [disk.read_bytes_per_s, disk.written_bytes_per_s].map(|rate| show_number(rate / MIB as f64));
        let transfers = show_number(disk.reads_per_s + disk.writes_per_s);
        let costs = activity.watch.iter().flat_map(|watch| watch.disks.iter().map(move |row| (row, watch.method)));
        let cost =
            costs.filter(|(row, _)| row.name == disk.name).map(|(row, method)| figures(&row.cost, method)).next();
        let ([cores, _, _, _, each, ..], name, busy) =
            (cost.unwrap_or_default(), fit(&disk.name, 15), disk.busy_percent);
        fit(&format!("{name:<16}{size:>7}{transfers:>8}{read:>12}{written:>13}{busy:>8.0}{cores:>8}{each:>8}"), 80)
    });
    panel("Disks             KiB/t     tps  read MiB/s  write MiB/s  % busy   % CPU   us/IO", rows, height)
}

/// Processes, the cgroups that hold them, and the kernel's work for nobody.
pub fn owners(activity: &Activity, _: usize, height: usize) -> Vec<String> {
    let Some(watch) = &activity.watch else { return Vec::new() };
    let processes = watch.processes.iter().map(|row| (row.pid.to_string(), &row.name, &row.cost));
    let cgroups =
        watch.cgroups.iter().filter(|row| row.path != "/").map(|row| ("cgroup".to_owned(), &row.name, &row.cost));
    let unowned = watch.unowned_by_name.iter().map(|row| ("unowned".to_owned(), &row.name, &row.cost));
    let mut all = Vec::from_iter(processes.chain(cgroups).chain(unowned).filter(|(.., cost)| is_shown(cost)));
    let cores = |cost: &IoCost| cost.cores.map_or(0.0, |cores| cores.value);
    all.sort_by(|a, b| cores(b.2).total_cmp(&cores(a.2)));
    let rows = all.into_iter().map(|(kind, name, cost)| {
        let ([cores, own, interrupts, workers, each, rate, ..], name) =
            (figures(cost, watch.method), shortened(name, 24));
        fit(&format!("{kind:<8}{name:<25}{own:>7}{interrupts:>7}{workers:>9}{rate:>8}{cores:>8}{each:>8}"), 80)
    });
    panel("Owners of I/O                        own   intr  workers     tps   % CPU   us/IO", rows, height)
}

pub fn interrupts(activity: &Activity, width: usize, height: usize) -> Vec<String> {
    let mut sources = Vec::from_iter(activity.interrupts.iter().filter(|source| source.per_s > 0.0));
    sources.sort_by(|a, b| b.per_s.total_cmp(&a.per_s));
    let rows = sources.into_iter().map(|source| {
        let (name, cpus) = (fit(&format!("{:<5}{}", source.label, source.name), 35), fit(&show_cpus(&source.cpus), 17));
        fit(&format!("{name:<36}{:>10.0}  {cpus:<18}{}", source.per_s, source.disks.join(" ")), width)
    });
    panel("Interrupts                            a second  CPUs              disk", rows, height)
}

/// A column for each interval, newest on the right, stacked like the bar.
pub fn history(history: &[Option<CpuSplit>], width: usize, height: usize) -> Vec<String> {
    let (shown, rows) = (&history[history.len().saturating_sub(width - 6)..], height.saturating_sub(1));
    let symbol = |split: &Option<CpuSplit>, level: f64| {
        let mut sum = 0.0;
        let found = split.iter().flat_map(Bar::segments).find(|(_, percent)| {
            sum += percent;
            sum > level
        });
        found.map_or(" ".to_owned(), |(symbol, _)| paint(style_of(symbol), &symbol.to_string()))
    };
    let lines = (1..=rows).rev().map(|row| {
        let (top, middle) = (100 * row / rows, 100.0 * (row as f64 - 0.5) / rows as f64);
        let columns: String = shown.iter().map(|split| symbol(split, middle)).collect();
        format!("{top:>3}%|{}{columns}", " ".repeat(width - 6 - shown.len()))
    });
    panel("History", lines.filter(|_| shown.iter().any(Option::is_some)), height)
}
