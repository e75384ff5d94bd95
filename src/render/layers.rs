//! The cost by kernel layer, and the device's interrupt lines.

use strum::VariantArray;

use super::document::{Document, Table};
use super::format::{PLAIN, or_dash, percent_cell, percent_or_bound, with_margin};
use crate::model::figures::Estimate;
use crate::model::layers::KernelLayer;
use crate::model::report::{IoUnit, PointReport, Report};
use crate::model::trace::{LayerChange, Rate, TraceReport};
use crate::model::units::show_number;

/// A layer with less than this share of them all has no row.
const SHOWN_SHARE: f64 = 0.005;
const LINES_SHOWN: usize = 8;
const BAR_CELLS: f64 = 20.0;

fn row(name: &str, Rate { cores, us_per_io }: Rate, remark: String) -> [String; 4] {
    [name.to_owned(), percent_cell(cores), or_dash(us_per_io, with_margin), remark]
}

/// The size that a layer is ranked by. A command's writeback is only in its cost for each request.
fn size(rate: Rate) -> f64 {
    rate.us_per_io.or(rate.cores).map_or(0.0, |size| size.value)
}

fn write_lines(page: &mut Document, trace: &TraceReport) {
    let rows = trace.lines.iter().take(LINES_SHOWN).map(|line| {
        let [handler, softirq, entry] =
            [line.handler_us, line.softirq_us, trace.entry_exit_us].map(|us| or_dash(us, with_margin));
        [
            format!("{} {}", line.label, line.name),
            or_dash(line.per_s, |rate| show_number(rate.value)),
            handler,
            softirq,
            entry,
        ]
    });
    if !trace.lines.is_empty() {
        page.gap();
        page.table(
            Table::new("<>>>>", ["µs an interrupt", "a second", "handler", "softirq", "entry and exit"]).with(rows),
        );
    }
    if let more @ 1.. = trace.lines.len().saturating_sub(LINES_SHOWN) {
        page.wrapped(PLAIN, &format!("--json has {more} more lines."));
    }
}

pub fn write(page: &mut Document, point: &PointReport) {
    let Some((layers, trace)) = point.layers.as_ref().zip(point.trace.as_ref()) else { return };
    let all = size(trace.layers);
    let rates = layers.iter().map(|layer| (layer.name, Rate { cores: layer.cores, us_per_io: layer.us_per_io }));
    let mut rows =
        Vec::from_iter(rates.filter(|&(_, rate)| all > 0.0 && size(rate) >= SHOWN_SHARE * all).map(|(name, rate)| {
            row(name.into_str(), rate, "#".repeat(((size(rate) / all).min(1.0) * BAR_CELLS).round() as usize))
        }));
    rows.push(row("all layers", trace.layers, String::new()));
    rows.extend(
        trace
            .entry_exit
            .cores
            .map(|_| row("entry and exit", trace.entry_exit, "of interrupts, by the hogs".to_owned())),
    );
    let explained = trace
        .explained_share
        .map(|share| format!("{:.0}% ± {:.0} is explained", share.value * 100.0, share.margin() * 100.0));
    rows.extend(trace.remainder.cores.map(|_| row("rest of taken", trace.remainder, explained.unwrap_or_default())));
    let each = if point.io.unit == IoUnit::DiskRequest { "µs a request" } else { "µs per I/O" };
    page.table(Table::new("=>><", ["Traced, without steal", "% of one CPU", each, ""]).with(rows));
    write_lines(page, trace);
    if let Some(cost) = trace.tracer {
        let in_toll = cost
            .in_toll
            .filter(|_| point.toll.is_some())
            .map(|cores| format!("added {} of one CPU to the cost", percent_or_bound(cores)));
        let sampling = cost
            .sampling
            .map(|cores| format!("; its sampling took {} from baseline and load alike", percent_or_bound(cores)));
        in_toll
            .iter()
            .for_each(|text| page.field("Tracing", &format!("{text}{}", sampling.clone().unwrap_or_default())));
    }
    page.gap();
}

/// A row for each point, with the layers that matter in any.
pub fn write_table(page: &mut Document, report: &Report) {
    let traced =
        || report.points.iter().filter_map(|point| Some((point, point.layers.as_ref()?, point.trace.as_ref()?)));
    let share =
        |cost: Option<Estimate>, trace: &TraceReport| cost.map_or(0.0, |us| us.value / size(trace.layers).max(1e-9));
    let largest = |at: usize| traced().map(|(_, layers, trace)| share(layers[at].us_per_io, trace)).fold(0.0, f64::max);
    let mut shown = Vec::from_iter(0..KernelLayer::VARIANTS.len());
    shown.sort_by(|&a, &b| largest(b).total_cmp(&largest(a)));
    // As many as fit the screen.
    shown.truncate(5);
    shown.sort_unstable();
    let figure = |us: Option<Estimate>| or_dash(us, |us| show_number(us.value));
    let rows = traced().map(|(point, layers, trace)| {
        let cells = shown.iter().map(|&at| figure(layers[at].us_per_io));
        Vec::from_iter([point.name.clone()].into_iter().chain(cells).chain([figure(trace.layers.us_per_io)]))
    });
    if traced().next().is_some() {
        let names = shown.iter().map(|&at| KernelLayer::VARIANTS[at].into_str());
        page.gap();
        page.table(Table::new("<>>>>>>", ["µs per I/O"].into_iter().chain(names).chain(["all"])).with(rows));
        page.gap();
    }
}

pub fn changes(changes: &[LayerChange], unit: IoUnit) -> String {
    let each = changes.iter().take(4).map(|LayerChange { name, us_per_io }| {
        format!("{name} {}{}", if us_per_io.value > 0.0 { "+" } else { "" }, show_number(us_per_io.value))
    });
    match changes {
        [] => "no layer clearly changed".to_owned(),
        _ => Vec::from_iter(each.map(|change| format!("{change} µs per {unit}"))).join(", "),
    }
}
