//! A sweep: its points as a table and as bars, and what they say together.

use super::document::{Block, Cell, Document, Table};
use super::format::{PLAIN, count, or_dash, percent, percent_bound, percent_cell, with_margin};
use super::{bar, layers, measure, target};
use crate::model::figures::{Basis, Estimate};
use crate::model::report::{PointReport, Report};
use crate::model::study::{Axis, CostModel, Merit, Projection, Sweep};
use crate::model::units::{MIB, show_bytes, show_micros, show_number};

const BAR_CELLS: usize = 24;

/// A cost whose interval reaches zero is shown as its upper bound.
fn cost_cell(cost: Option<Estimate>) -> String {
    or_dash(cost, |cost| {
        if cost.is_positive() { show_number(cost.value) } else { format!("<{}", show_number(cost.high.max(0.0))) }
    })
}

pub fn write(page: &mut Document, report: &Report) {
    let Some(sweep) = report.sweep() else { return };
    let ran: Vec<(usize, &PointReport)> =
        report.points.iter().enumerate().filter(|(_, p)| p.skipped.is_none()).collect();
    write_setting(page, report);
    page.gap();
    write_table(page, &ran);
    write_skipped(page, report);
    page.gap();
    write_bars(page, &ran, sweep);
    page.gap();
    layers::write_table(page, report);
    write_findings(page, report, sweep);
    sweep.models.iter().for_each(|model| write_model(page, model, sweep.basis));
    page.gap();
    sweep.projection.iter().for_each(|projection| write_projection(page, report, projection));
    page.gap();
    page.add(advice(report).filter(|_| !page.is_titled()).map(Block::Verdict));
}

pub fn advice(report: &Report) -> Option<String> {
    let advice = report.sweep()?.advice.as_ref()?;
    let [rival, first] = [advice.point, advice.against].map(|point| &report.points[point].name);
    let rounds = count(advice.rounds, "fresh round");
    let Some(saving) = advice.saving_share else {
        return Some(format!("No advice: {rounds} could not tell {rival} from {first}; raise --runtime."));
    };
    let cost = match Estimate::new(-saving.value, saving.margin())? {
        _ if advice.held => format!("saved {} of the CPU per MiB", percent(saving)),
        more if more.is_positive() => format!("cost {} more CPU per MiB", percent(more)),
        _ => format!("saved under {} of the CPU per MiB", percent_bound(saving)),
    };
    let lead = match (advice.held, advice.led) {
        (true, _) => format!("Advice: use {rival}. In {rounds} against {first}, it {cost}."),
        (_, true) => format!("The lead of {rival} did not hold. In {rounds} against {first}, it {cost}."),
        _ => format!("Advice: keep {first}. In {rounds} against it, {rival}, the cheapest of the others, {cost}."),
    };
    let speed = advice.throughput_change_share.map(|change| match change.low > 0.0 || change.high < 0.0 {
        true => format!(" Throughput changed by {}{}.", if change.value > 0.0 { "+" } else { "" }, percent(change)),
        false => " Throughput did not clearly change.".to_owned(),
    });
    let tail = advice
        .p99_us
        .map(|[before, after]| format!(" The p99 went from {} to {}.", show_micros(before), show_micros(after)));
    Some(lead + &speed.unwrap_or_default() + &tail.unwrap_or_default())
}

/// What all points have in common.
fn write_setting(page: &mut Document, report: &Report) {
    let ran = || report.points.iter().filter(|point| point.skipped.is_none());
    let described: Vec<Vec<String>> = ran().filter_map(|point| point.load.workload()).map(measure::aspects).collect();
    let mut shared = described.first().cloned().unwrap_or_default();
    shared.retain(|aspect| described.iter().all(|aspects| aspects.contains(aspect)));
    shared.push(count(ran().map(|point| point.rounds).min().unwrap_or(0), "round"));
    page.wrapped(PLAIN, &format!("Sweep: {}", shared.join(", ")));
    let mut targets: Vec<String> = ran().filter_map(|point| point.load.target()).map(target::describe).collect();
    targets.sort();
    targets.dedup();
    targets.iter().for_each(|target| page.wrapped(PLAIN, &format!("on {target}")));
}

pub fn write_skipped(page: &mut Document, report: &Report) {
    for point in &report.points {
        point.skipped.iter().for_each(|reason| page.field("Skipped", &format!("{}: {reason}", point.name)));
    }
}

fn write_table(page: &mut Document, points: &[(usize, &PointReport)]) {
    let has_hogs = points.iter().any(|(_, point)| point.toll.is_some());
    let costs: &[_] = if has_hogs { &["cost, % CPU", "µs/IO", "µs/MiB"] } else { &["p50", "worker µs/IO"] };
    let rows = points.iter().map(|(_, point)| {
        let io = &point.io;
        let latency = |part: fn(crate::model::figures::Latency) -> f64| or_dash(io.latency_us.map(part), show_micros);
        let costs = match &point.toll {
            Some(toll) => vec![percent_cell(toll.headline()), cost_cell(toll.us_per_io), cost_cell(toll.us_per_mib)],
            None => vec![latency(|l| l.p50), cost_cell(io.process_us_per_io)],
        };
        let interrupts = point.interrupts.as_ref().and_then(|interrupts| Some(interrupts.per_io?.value));
        let [speed, iops, interrupts] = [io.bytes_per_s.map(|rate| rate / MIB as f64), io.iops, interrupts]
            .map(|value| or_dash(value, show_number));
        [vec![point.name.clone(), speed, iops, latency(|l| l.p99)], costs, vec![interrupts]].concat()
    });
    let heading = [&["", "MiB/s", "IOPS", "p99"], costs, &["intr/IO"]].concat();
    page.table(Table::new(&"<>>>>>>>"[..heading.len()], heading).with(rows));
    if points.iter().any(|(_, point)| point.toll.as_ref().is_some_and(|toll| toll.basis == Basis::Taken)) {
        page.wrapped(PLAIN, "The cost is the time taken from the hogs. Their slowdown was too noisy to add.");
    }
}

fn write_bars(page: &mut Document, points: &[(usize, &PointReport)], sweep: &Sweep) {
    let speed: fn(&PointReport) -> Option<f64> = |point| point.io.bytes_per_s;
    let cost: fn(&PointReport) -> Option<f64> =
        |point| Some(point.toll.as_ref()?.us_per_mib.filter(Estimate::is_positive)?.value);
    let draw = |symbol: char, value: fn(&PointReport) -> Option<f64>, point: &PointReport| {
        let largest = points.iter().filter_map(|(_, point)| value(point)).fold(0.0, f64::max);
        let cells = value(point).map_or(0, |value| (value / largest * BAR_CELLS as f64).ceil() as usize);
        Cell(bar::style_of(symbol), symbol.to_string().repeat(cells))
    };
    let costs = if points.iter().any(|(_, point)| cost(point).is_some()) { "CPU per MiB" } else { "" };
    let rows = points.iter().map(|&(index, point)| {
        let marks =
            [("knee", sweep.knees.iter().any(|knee| knee.point == index)), ("cheapest", sweep.cheapest == Some(index))];
        let marks: Vec<&str> = marks.into_iter().filter_map(|(mark, applies)| applies.then_some(mark)).collect();
        [point.name.clone().into(), draw('>', speed, point), draw('=', cost, point), marks.join(" ").into()]
    });
    page.add([Block::Sketch(Table::new("<===", ["", "throughput", costs, ""]).with(rows))]);
}

fn write_findings(page: &mut Document, report: &Report, sweep: &Sweep) {
    let name = |point: usize| report.points[point].name.as_str();
    for knee in &sweep.knees {
        let more = match knee.axis {
            Axis::Bs => "larger blocks buy",
            Axis::Iodepth => "more depth buys",
            Axis::Numjobs => "more jobs buy",
        };
        page.field("Knee", &format!("{}: {more} under 10% more throughput", name(knee.point)));
    }
    match (sweep.cheapest, &sweep.contenders[..]) {
        (Some(point), _) => page.field("Cheapest", &format!("{}, in CPU per MiB", name(point))),
        (None, []) if report.points.iter().all(|point| point.toll.is_none()) => {}
        (None, []) => page.field("Cheapest", "none: no point both reached its rate and has a known cost"),
        (None, _) if sweep.advice.as_ref().is_some_and(|advice| advice.held) => {}
        (None, tied) => {
            let tied: Vec<&str> = tied.iter().map(|&point| name(point)).collect();
            page.field("Cheapest", &format!("not resolved among {}; raise --runtime", tied.join(", ")));
        }
    }
    for found in sweep.layer_changes.iter().filter(|found| !found.layers.is_empty()) {
        let changes = layers::changes(&found.layers, report.points[found.point].io.unit);
        page.field("Layers", &format!("{} against {}: {changes}", name(found.point), name(found.against)));
    }
    for crossover in &sweep.crossovers {
        let merit = if crossover.merit == Merit::Cpu { "CPU per MiB" } else { "throughput" };
        let [at, low, high] = [crossover.bs.value, crossover.bs.low, crossover.bs.high].map(show_bytes);
        let (above, below) = (&crossover.above, &crossover.below);
        page.field(
            "Crossover",
            &format!("{above} overtakes {below} in {merit} at about {at} (between {low} and {high})"),
        );
    }
    let mut targets = report.points.iter().filter_map(|point| Some(&point.load.target()?.path));
    let mut sizes = report.points.iter().filter_map(|point| Some(point.load.workload()?.bs));
    let has_sizes = sizes.next().is_some_and(|first| sizes.any(|other| other != first));
    if has_sizes
        && sweep.crossovers.is_empty()
        && targets.next().is_some_and(|first| targets.any(|other| other != first))
    {
        page.field("Crossover", "none: no target was seen to overtake another");
    }
}

fn write_model(page: &mut Document, model: &CostModel, basis: Basis) {
    let about = if model.name.is_empty() { String::new() } else { format!("{}: ", model.name) };
    let error = model.held_out_error_share.unwrap_or_default() * 100.0;
    let fit = match model.fits {
        Some(true) => format!("It predicts each size from the others to within {error:.0}%."),
        Some(false) => format!("It fits badly: a size predicted from the others is off by up to {error:.0}%."),
        None => "With two sizes, its fit cannot be judged.".to_owned(),
    };
    let (request, mib) = (with_margin(model.us_per_io), with_margin(model.us_per_mib));
    page.field("Cost model", &format!("{about}{request} µs a request + {mib} µs a MiB (from {basis}). {fit}"));
}

fn write_projection(page: &mut Document, report: &Report, projection: &Projection) {
    page.add([Block::Heading(format!(
        "Projection to {}/s, not a measurement",
        show_bytes(projection.bytes_per_s as f64)
    ))]);
    let rows = projection.points.iter().map(|projected| {
        let caution = if projected.extrapolated { "beyond twice or half the measured rate" } else { "" };
        [report.points[projected.point].name.clone(), with_margin(projected.cores), caution.to_owned()]
    });
    page.table(Table::new("<><", ["", "cores", ""]).with(rows));
}
