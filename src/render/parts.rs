//! The few parts of a cost that matter, on one scale. The rest fold into one.

use super::bar::style_of;
use super::document::{Cell, Document, Table};
use super::format::{resolved, time_unit};
use crate::model::figures::{Basis, Estimate};
use crate::model::layers::KernelLayer;
use crate::model::report::{PointReport, Toll};

/// A smaller share of the cost is folded.
const SHOWN_SHARE: f64 = 0.03;
const BAR_CELLS: f64 = 24.0;

struct Part {
    name: String,
    symbol: char,
    cost: Estimate,
}

/// A line of the ledger, by its name in the JSON.
pub fn name_of(line: &'static str, is_command: bool) -> &'static str {
    match line {
        "io_threads" if is_command => "its own processes",
        "io_threads" => "the threads that do the I/O",
        "other_threads" => "kernel workers and daemons",
        "hypervisor" => "the hypervisor (steal)",
        "slowdown" => "slower caches and cores",
        "unexplained" => "time that nothing accounts for",
        _ => line,
    }
}

fn layer_name(layer: KernelLayer) -> String {
    match layer {
        KernelLayer::User => "user space".to_owned(),
        _ => format!("kernel: {}", layer.into_str().replace('_', " ")),
    }
}

/// In cores. The tracer's layers take the place of the ledger's lines that they divide.
fn all(point: &PointReport, toll: &Toll) -> Vec<Part> {
    let part = |name: &str, symbol, cost: Option<Estimate>| Some(Part { name: name.to_owned(), symbol, cost: cost? });
    let line = |name, symbol, cost| part(name_of(name, point.load.is_command()), symbol, cost);
    let traced = point.layers.as_ref().zip(point.trace.as_ref()).filter(|(_, trace)| trace.remainder.cores.is_some());
    let mut parts = match traced {
        Some((layers, trace)) => {
            let symbol = |layer: KernelLayer| if layer.is_interrupt() { '+' } else { '=' };
            let others = [
                part("interrupts' entry and exit", '+', trace.entry_exit.cores),
                line("unexplained", '?', trace.remainder.cores),
            ];
            Vec::from_iter(layers.iter().map(|at| part(&layer_name(at.name), symbol(at.name), at.cores)).chain(others))
        }
        None => vec![
            line("io_threads", '=', toll.parts.io_threads),
            line("interrupts", '+', toll.parts.interrupts),
            line("other_threads", '*', toll.parts.other_threads),
            line("unexplained", '?', toll.parts.unexplained),
        ],
    };
    parts.push(line("hypervisor", '#', toll.parts.hypervisor));
    parts.push(line("slowdown", '~', toll.slowdown.filter(|_| toll.basis == Basis::Total)));
    parts.into_iter().flatten().collect()
}

/// The largest `most` that are resolved, and the sum of the others. `whole_margin` is that of all together.
fn folded(mut parts: Vec<Part>, most: usize, whole_margin: f64) -> (Vec<Part>, Option<Estimate>) {
    let least = SHOWN_SHARE * parts.iter().map(|part| part.cost.value).sum::<f64>();
    let matters = |part: &Part| part.cost.is_positive() && part.cost.value >= least;
    parts.sort_by(|a, b| matters(b).cmp(&matters(a)).then(b.cost.value.total_cmp(&a.cost.value)));
    let rest = parts.split_off(parts.iter().take(most).filter(|part| matters(part)).count());
    let joint = |first: f64, all: &[Part]| all.iter().fold(first, |margin, part| part.cost.margin().hypot(margin));
    // Steal comes in ticks, and its error is also in what is unexplained. The whole has none of it.
    let margin = joint(0.0, &rest).min(joint(whole_margin, &parts));
    (parts, Estimate::new(rest.iter().map(|part| part.cost.value).sum(), margin).filter(|_| !rest.is_empty()))
}

/// The largest parts, if they make up most of the cost.
pub fn in_a_line(point: &PointReport) -> Option<String> {
    let toll = point.toll.as_ref()?;
    let whole = toll.headline().filter(Estimate::is_positive)?;
    let (parts, _) = folded(all(point, toll), 2, whole.margin());
    let sum = parts.iter().map(|part| part.cost.value).sum::<f64>();
    let each = parts.iter().map(|part| format!("{} {:.0}%", part.name, 100.0 * part.cost.value / whole.value.max(sum)));
    (sum > whole.value / 2.0).then(|| Vec::from_iter(each).join(", "))
}

/// A command's parts are in time for one run, and any other load's in percent of one CPU.
pub fn write(page: &mut Document, point: &PointReport, most: usize) {
    let Some((toll, whole)) = point.toll.as_ref().and_then(|toll| Some((toll, toll.headline()?))) else { return };
    let (mut parts, runs) = (all(point, toll), point.runs.as_ref());
    let (scale, least, heading) = match runs.and_then(|runs| Some((runs.elapsed_s, time_unit(runs.cpu_s?.high)))) {
        Some((elapsed_s, (unit, factor))) => (elapsed_s * factor, 0.01, format!("{unit} of CPU")),
        None => (100.0, 0.1, "% of one CPU".to_owned()),
    };
    let late = runs.and_then(|runs| Some(runs.aftermath?.cpu_s.times(1.0 / runs.elapsed_s)));
    // A hog counts faster while the I/O displaces its SMT sibling. Unless that is shown, the parts exceed the whole.
    let is_gain =
        |part: &Part| part.symbol == '~' && part.cost.high < 0.0 && -part.cost.value >= SHOWN_SHARE * whole.value;
    let gain = parts.pop_if(|part| is_gain(part)).and_then(|part| Estimate::new(-part.cost.value, part.cost.margin()));
    parts.extend(late.map(|cost| Part { name: "after its end, as writeback".to_owned(), symbol: '*', cost }));
    let (whole, most) = if gain.is_some() { (toll.taken.unwrap_or(whole), most.max(2) - 1) } else { (whole, most) };
    let (shown, rest) = folded(parts, most, whole.margin().hypot(late.map_or(0.0, |cost| cost.margin())));
    let Some(largest) = shown.first().map(|part| part.cost.value) else { return };
    let rest = rest.map(|cost| Part { name: "the rest".to_owned(), symbol: '.', cost });
    let gain = gain.map(|cost| Part { name: "less a gain in the CPUs' speed".to_owned(), symbol: '~', cost });
    let rows = shown.into_iter().chain(rest).chain(gain).map(|Part { name, symbol, cost }| {
        let cells = if cost.is_positive() { (BAR_CELLS * (cost.value / largest).min(1.0)).round() as usize } else { 0 };
        [
            format!("  {name}").into(),
            resolved(cost.times(scale), least).into(),
            Cell(style_of(symbol), symbol.to_string().repeat(cells)),
        ]
    });
    page.table(Table::new("=>=", ["Where it goes", &heading, "(± is a 95% interval)"]).with(rows));
}
