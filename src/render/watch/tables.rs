//! A watch's tables.

use unicode_width::UnicodeWidthStr;

use crate::model::figures::Estimate;
use crate::model::units::{MIB, show_number};
use crate::model::watch::cgroups::PodContainer;
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Culprit, Label, Method, Rates, Watch};
use crate::render::document::{Cell, Document, Table};
use crate::render::format::{PLAIN, STRONG, count, cut, or_dash, tail};

/// Rows that cost less than this many cores, and have less traffic than this, are left out of short tables.
const SHOWN_CORES: f64 = 0.0005;
const SHOWN_BYTES_PER_S: f64 = 0.005 * MIB as f64;
const WHO_WIDTH: usize = 20;
const WHO_IN_CONTAINER_WIDTH: usize = 26;
const UNITS: &str = "Counts are per second, asked and disk in MiB/s.";

pub fn is_shown(rates: &Rates) -> bool {
    rates.cores.is_some_and(|cores| cores.value >= SHOWN_CORES)
        || rates.read_bytes_per_s + rates.written_bytes_per_s >= SHOWN_BYTES_PER_S
}

fn share(cores: Option<Estimate>, method: Method) -> String {
    or_dash(cores, |cores| match method {
        Method::Traced => format!("{:.1}", cores.value * 100.0),
        // A bound is rounded up.
        Method::Counters => format!("<{:.1}", (cores.value * 1e3).ceil().max(1.0) / 10.0),
    })
}

fn mebibytes(bytes: f64) -> String {
    show_number(bytes / MIB as f64)
}

/// In at most five characters.
fn per_s(rate: Option<f64>) -> String {
    or_dash(rate, |rate| match rate {
        ..99_999.5 => format!("{rate:.0}"),
        ..9_999_500.0 => format!("{:.0}k", rate / 1e3),
        _ => format!("{:.0}M", rate / 1e6),
    })
}

const PARTS: [&str; 8] = ["% CPU", "own", "intr", "workers", "µs/IO", "IO/s", "read", "write"];

/// In the order of `PARTS`.
pub fn figures(rates: &Rates, method: Method) -> [String; 8] {
    let [cores, own, interrupts, workers] =
        [rates.cores, rates.own, rates.interrupts, rates.workers].map(|cores| share(cores, method));
    let mark = if method == Method::Counters { "<" } else { "" };
    let each = or_dash(rates.us_per_io, |us| format!("{mark}{}", show_number(us.value)));
    let [read, written] = [rates.read_bytes_per_s, rates.written_bytes_per_s].map(mebibytes);
    [cores, own, interrupts, workers, each, per_s(rates.ios_per_s), read, written]
}

const WORK: [&str; 6] = ["% CPU", "calls", "syncs", "asked", "disk", "IOs"];

/// In the order of `WORK`: what was asked for, beside what reached the disk.
fn work(rates: &Rates, method: Method) -> [String; 6] {
    let asked = rates.asked_read_bytes_per_s.zip(rates.asked_written_bytes_per_s);
    [
        share(rates.cores, method),
        per_s(rates.calls_per_s),
        per_s(rates.syncs_per_s),
        or_dash(asked, |(read, written)| mebibytes(read + written)),
        mebibytes(rates.read_bytes_per_s + rates.written_bytes_per_s),
        per_s(rates.ios_per_s),
    ]
}

fn program(name: &str, count: u64) -> String {
    if count > 1 { format!("{name} x{count}") } else { name.to_owned() }
}

fn name(label: &Label) -> String {
    match label {
        Label::File { path, program: Some(program) } => format!("{path} ({program})"),
        Label::File { path, .. } => path.to_string(),
        Label::Process { pid, name, title } => format!("{} {pid}", title.as_ref().unwrap_or(name)),
        Label::Thread { program, name } if !name.starts_with(&**program) => format!("{program}: {name}"),
        Label::Program { name, count } => program(name, *count),
        Label::Mount { volume: Some(volume), fs_type, .. } => format!("volume {volume} ({fs_type})"),
        Label::Mount { path, fs_type, .. } => format!("{path} ({fs_type})"),
        Label::Thread { name, .. } | Label::Cgroup { name, .. } | Label::Named { name } => name.to_string(),
    }
}

/// A kernel thread's queue says more than the word before it.
fn without_kworker(name: &str) -> &str {
    name.strip_prefix("kworker/").unwrap_or(name)
}

/// A program has the name of its container or pod. Others of one name are told apart by their cgroups.
fn who(culprit: &Culprit, all: &[&Culprit], is_page: bool) -> String {
    let name = program(without_kworker(&culprit.program), culprit.count);
    let has_namesake = all.iter().filter(|other| other.program == culprit.program).count() > 1;
    let width = match (is_page, culprit.is_contained) {
        (true, _) => 60,
        (false, true) => WHO_IN_CONTAINER_WIDTH,
        (false, false) => WHO_WIDTH,
    };
    let Some(cgroup) = culprit.cgroup.as_ref().filter(|_| has_namesake || culprit.is_contained) else {
        return cut(&name, width);
    };
    let name = cut(&name, width / 2);
    let room = width.saturating_sub(name.width() + 4);
    // A pod's name says most at its start, and a path at its end.
    let cgroup = match PodContainer::named(cgroup) {
        Some(container) if cgroup.width() > room => cut(&container.pod_name(), room),
        _ => tail(cgroup, room),
    };
    format!("{name} in {cgroup}")
}

/// Who caused the cost, and on what.
pub fn write_culprits(page: &mut Document, watch: &Watch, most: usize) {
    let shown = Vec::from_iter(watch.culprits.iter().filter(|culprit| is_shown(&culprit.rates)).take(most));
    if shown.is_empty() {
        return;
    }
    let whos = Vec::from_iter(shown.iter().map(|culprit| who(culprit, &shown, page.is_titled())));
    let figures = Vec::from_iter(shown.iter().map(|culprit| work(&culprit.rates, watch.method)));
    // Syncs have a column only where there are some.
    let has_syncs = figures.iter().any(|row| !["0", "-"].contains(&row[2].as_str()));
    let columns = Vec::from_iter((0..WORK.len()).filter(|&column| WORK[column] != "syncs" || has_syncs));
    let width_of = |column: usize| figures.iter().map(|row| row[column].len()).fold(WORK[column].len(), usize::max);
    let left_out = watch.culprits.len() - shown.len();
    let others = if left_out > 0 { count(left_out, "other") } else { "the rest".to_owned() };
    let who_width = whos.iter().map(|who| who.width()).fold(others.len(), usize::max);
    let taken: usize = who_width + 2 + columns.iter().map(|&column| 2 + width_of(column)).sum::<usize>();
    let on_width = if page.is_titled() { 80 } else { 80_usize.saturating_sub(taken).max(8) };

    let mut rows = Vec::new();
    for ((culprit, who), figures) in shown.iter().zip(whos).zip(&figures) {
        let on = tail(culprit.on.as_deref().unwrap_or("-"), on_width);
        rows.push(Vec::from_iter([who, on].into_iter().chain(columns.iter().map(|&column| figures[column].clone()))));
    }
    let shown_cores: f64 = shown.iter().filter_map(|culprit| Some(culprit.rates.cores?.value)).sum();
    let rest_cores = watch.total.cores.and_then(|total| Estimate::new(total.value - shown_cores, 0.0));
    if rest_cores.is_some_and(|cores| cores.value >= SHOWN_CORES) {
        let mut row = vec![others, String::new(), share(rest_cores, watch.method)];
        row.resize(columns.len() + 2, String::new());
        rows.push(row);
    }
    let heading = ["Who", "On what"].into_iter().chain(columns.iter().map(|&column| WORK[column]));
    page.table(Table::new("==>>>>>>", heading).with(rows));
    let more = if page.is_titled() { "" } else { " --by file or program lists all." };
    page.wrapped(PLAIN, &format!("{UNITS}{more}"));
}

/// Names come last, so that none is cut.
pub fn write_in_full(page: &mut Document, watch: &Watch, by: By) {
    let named = watch.tables[by].iter().map(|row| (name(&row.label), &row.rates));
    let unowned = (by == By::Cgroup).then_some(("(unowned)", &watch.unowned));
    let unnamed = unowned.into_iter().chain([("(the rest)", &watch.rest[by])]).filter(|(_, rates)| is_shown(rates));
    let rows = named.chain(unnamed.map(|(name, rates)| (name.to_owned(), rates))).map(|(name, rates)| {
        let [.., each, _, _, _] = figures(rates, watch.method);
        work(rates, watch.method).into_iter().chain([each, name])
    });
    page.table(Table::new(">>>>>>>=", WORK.into_iter().chain(["µs/IO", by.into()])).with(rows));
    page.wrapped(PLAIN, UNITS);
}

/// The parts of the cost, in at most `most` rows of each table.
pub fn write_parts(page: &mut Document, watch: &Watch, most: usize) {
    let width = if page.is_titled() { 60 } else { 22 };
    let row = |name: Cell, rates: &Rates| {
        Vec::from_iter([name].into_iter().chain(figures(rates, watch.method).map(Cell::from)))
    };
    let mut rows = vec![row(Cell(STRONG, "Total".into()), &watch.total)];
    let tables = [
        ("Disks", By::Disk),
        ("Mounts", By::Mount),
        ("Files", By::File),
        ("Cgroups", By::Cgroup),
        ("Unowned", By::Unowned),
        ("Processes", By::Process),
    ];
    for (title, by) in tables {
        let all = Vec::from_iter(watch.tables[by].iter().filter(|row| is_shown(&row.rates)));
        if !all.is_empty() {
            let title = if all.len() > most { format!("{title}, {most} of {}", all.len()) } else { title.to_owned() };
            rows.push(Vec::from_iter([Cell(STRONG, title)].into_iter().chain(PARTS.map(|_| "".into()))));
        }
        for shown in all.into_iter().take(most) {
            rows.push(row(format!(" {}", tail(without_kworker(&name(&shown.label)), width)).into(), &shown.rates));
        }
    }
    page.gap();
    page.table(Table::new("=>>>>>>>>", [""].into_iter().chain(PARTS)).with(rows));
    page.wrapped(PLAIN, "Read and write are in MiB/s.");
}
