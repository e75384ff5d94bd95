//! What watched I/O cost, by disk and by owner.

use super::document::{Block, Cell, Document, Table};
use super::format::{PLAIN, STRONG, or_dash, percent, percent_bound, tail};
use crate::model::units::{MIB, show_number};
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Method, Rates, Row, Watch};
use crate::model::{Estimate, LayerCost, Report};

/// Rows that cost less than this many cores, and have less traffic than this, are left out of the tables.
const SHOWN_CORES: f64 = 0.0005;
const SHOWN_BYTES_PER_S: f64 = 0.005 * MIB as f64;
const NAME_WIDTH: usize = 22;

pub fn verdict(watch: &Watch) -> String {
    let whose = watch.only.as_ref().map_or("I/O".to_owned(), |only| format!("The I/O of {}", tail(only, 60)));
    let cost = match watch.total.cores {
        None => "an unknown share".to_owned(),
        Some(cores) if watch.method == Method::Counters => format!("at most {}", percent_bound(cores)),
        Some(cores) if cores.value < cores.margin() => format!("under {}", percent_bound(cores)),
        Some(cores) => percent(cores),
    };
    let beside = if watch.total.interrupts.is_none() { ", without its interrupts" } else { "" };
    format!("{whose} cost {cost} of one CPU over {} s{beside}", show_number(watch.elapsed_s))
}

pub fn is_shown(cost: &Rates) -> bool {
    cost.cores.is_some_and(|cores| cores.value >= SHOWN_CORES)
        || cost.read_bytes_per_s + cost.written_bytes_per_s >= SHOWN_BYTES_PER_S
}

pub const COLUMNS: [&str; 8] = ["% CPU", "own", "intr", "workers", "µs/IO", "IO/s", "read", "write"];

/// In the order of `COLUMNS`. Traffic is in MiB a second.
pub fn figures(cost: &Rates, method: Method) -> [String; 8] {
    let mark = if method == Method::Counters { "<" } else { "" };
    // A bound is rounded up.
    let tenths = |cores: f64| if mark.is_empty() { (cores * 1e3).round() } else { (cores * 1e3).ceil().max(1.0) };
    let share = |cores: Option<Estimate>| or_dash(cores, |cores| format!("{mark}{:.1}", tenths(cores.value) / 10.0));
    let [cores, own, interrupts, workers] = [cost.cores, cost.own, cost.interrupts, cost.workers].map(share);
    let [read, written] = [cost.read_bytes_per_s, cost.written_bytes_per_s].map(|rate| show_number(rate / MIB as f64));
    let each = or_dash(cost.us_per_io, |us| format!("{mark}{}", show_number(us.value)));
    [cores, own, interrupts, workers, each, or_dash(cost.ios_per_s, |rate| format!("{rate:.0}")), read, written]
}

/// At most `most` rows of each kind, with names of at most `width`.
pub fn write_tables(page: &mut Document, watch: &Watch, most: usize, width: usize) {
    let named = |row: &'_ Row| match &row.label {
        Label::Process { pid, name } => format!("{name} {pid}"),
        Label::File { path: name, .. } | Label::Mount { path: name, .. } => name.to_string(),
        Label::Cgroup { name, .. }
        | Label::Program { name, .. }
        | Label::Thread { name, .. }
        | Label::Named { name } => name.to_string(),
    };
    let groups = [("Disks", By::Disk), ("Cgroups", By::Cgroup), ("Unowned", By::Unowned), ("Processes", By::Process)]
        .map(|(title, by)| (title, Vec::from_iter(watch.tables[by].iter().map(|row| (named(row), &row.rates)))));
    let row = |name: Cell, cost: &Rates| {
        Vec::from_iter([name].into_iter().chain(figures(cost, watch.method).map(Cell::from)))
    };
    let mut rows = vec![row(Cell(STRONG, "Total".into()), &watch.total)];
    for (title, mut all) in groups {
        all.retain(|(_, cost)| is_shown(cost));
        let title = if all.len() > most { format!("{title}, {most} of {}", all.len()) } else { title.to_owned() };
        rows.extend(
            (!all.is_empty())
                .then(|| Vec::from_iter([Cell(STRONG, title)].into_iter().chain(COLUMNS.map(|_| "".into())))),
        );
        rows.extend(all.iter().take(most).map(|(name, cost)| row(format!(" {}", tail(name, width)).into(), cost)));
    }
    page.table(Table::new("=>>>>>>>>", [""].into_iter().chain(COLUMNS)).with(rows));
}

/// The largest, each as a share of all.
fn layers(layers: &[LayerCost]) -> Option<String> {
    let mut all = Vec::from_iter(layers.iter().filter_map(|layer| Some((layer.name, layer.cores?.value))));
    let sum: f64 = all.iter().map(|(_, cores)| cores).sum();
    all.sort_by(|a, b| b.1.total_cmp(&a.1));
    let shares = all
        .iter()
        .take(4)
        .filter(|(_, cores)| *cores >= 0.02 * sum)
        .map(|(name, cores)| format!("{name} {:.0}%", 100.0 * cores / sum));
    (sum >= 10.0 * SHOWN_CORES).then(|| Vec::from_iter(shares).join(", "))
}

/// With at most `rows` of each kind. A page has its own verdict, and room for long names.
pub fn write(page: &mut Document, report: &Report, rows: usize) {
    let Some(watch) = report.watch() else { return };
    page.add((!page.is_titled()).then(|| Block::Verdict(verdict(watch) + ".")));
    page.gap();
    write_tables(page, watch, rows, if page.is_titled() { 60 } else { NAME_WIDTH });
    page.gap();
    report
        .points
        .iter()
        .filter_map(|point| layers(point.layers.as_ref()?))
        .for_each(|text| page.hanging(PLAIN, "Layers: ", &text));
    page.wrapped(
        PLAIN,
        match watch.method {
            Method::Traced => "Traffic is in MiB/s. Interrupts' entry and exit, and steal, are not traced.",
            Method::Counters => "Traffic is in MiB/s. Times are bounds: all system time of whoever did disk I/O.",
        },
    );
}
