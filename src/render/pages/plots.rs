//! The pictures of a result.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::experiment::Point;
use crate::model::figures::Estimate;
use crate::model::histogram::Histogram;
use crate::model::kinds::Phase;
use crate::model::naming::distinctions;
use crate::model::report::{PointReport, Report, Toll};
use crate::model::study::Axis as Setting;
use crate::model::units::{MIB, show_micros, show_number, show_size};
use crate::render::bar::toll_parts;
use crate::render::document::axis::{Axis, tick};
use crate::render::document::chart::Chart;
use crate::render::document::{Block, HeatMap, StackedBar};
use crate::render::format::{PLAIN, percent, percent_bound};
use crate::render::fs;
use crate::render::palette::{Category, Subject};

fn exactly(value: f64) -> Estimate {
    Estimate { value, low: value, high: value }
}

const LINEAR: Axis = Axis::Linear(tick);

/// By its symbol in the text's bar.
fn part(symbol: char) -> Category {
    match symbol {
        '=' => Category::IoThreads,
        '+' => Category::Interrupts,
        '*' => Category::OtherThreads,
        '#' => Category::Hypervisor,
        '~' => Category::Slowdown,
        _ => Category::Unexplained,
    }
}

/// Both on one scale, which ends at the higher of their upper bounds. What was not resolved gets a bound, and no bar.
pub fn accounted_against_true(toll: &Toll) -> Block {
    let full = [toll.shown, toll.headline()].into_iter().flatten().map(|cores| cores.high).fold(1e-9, f64::max);
    let bar = |name: &str, cores: Option<Estimate>, parts: &[(Category, f64)]| {
        let figure = match cores {
            None => "unknown".to_owned(),
            Some(cores) if cores.is_positive() || cores.high < 0.0 => percent(cores),
            Some(cores) => format!("under {}", percent_bound(cores)),
        };
        let parts = parts.iter().filter(|_| cores.is_some_and(|cores| cores.is_positive()));
        StackedBar { name: name.into(), figure, parts: parts.map(|&(part, cores)| (part, cores / full)).collect() }
    };
    Block::Bars(vec![
        bar(
            "true cost",
            toll.headline(),
            &toll_parts(toll, 1).map(|(symbol, _, percent)| (part(symbol), percent / 100.0)),
        ),
        bar("top shows", toll.shown, &[(Category::Accounted, toll.shown.map_or(0.0, |cores| cores.value))]),
    ])
}

pub fn over_time(toll: &Toll) -> Option<Block> {
    let line = |line, cores: fn(&crate::model::report::Moment) -> f64| {
        (
            Subject::Category(line),
            toll.over_time.iter().map(|moment| (moment.at_s, exactly(cores(moment) * 100.0))).collect(),
        )
    };
    let (title, series) = (
        "The cost over time, % of one CPU".to_owned(),
        vec![line(Category::Total, |m| m.total), line(Category::Taken, |m| m.taken)],
    );
    (toll.over_time.len() > 1).then_some(Block::Chart(Chart {
        title,
        x_title: "seconds",
        x: LINEAR,
        y: LINEAR,
        series,
    }))
}

pub fn per_cpu(toll: &Toll) -> Option<Block> {
    let points = toll.per_cpu.iter().filter_map(|cpu| Some((cpu.cpu as f64, cpu.taken?.times(100.0)))).collect();
    let (title, series) =
        ("Time taken from each CPU, %".to_owned(), vec![(Subject::Category(Category::Taken), points)]);
    (toll.per_cpu.len() > 8).then_some(Block::Chart(Chart { title, x_title: "CPU", x: LINEAR, y: LINEAR, series }))
}

/// The share of requests that took at least each time. On logarithmic axes that shows the tail.
pub fn latency(point: &Point) -> Option<Block> {
    let curve = |category, histogram: &Histogram| {
        let (all, mut left) = (histogram.count(), histogram.count());
        let points = histogram.buckets.iter().filter(|&(_, &count)| count > 0).map(|(&ns, &count)| {
            left -= count;
            (ns.max(1) as f64 / 1e3, exactly(100.0 * (left + count) as f64 / all as f64))
        });
        (all > 0).then(|| (Subject::Category(category), points.collect()))
    };
    let series: Vec<_> =
        [curve(Category::WithHogs, &point.loaded_latency), curve(Category::WithoutHogs, &point.alone_latency)]
            .into_iter()
            .flatten()
            .collect();
    let (x, y) = (Axis::Logarithmic(10.0, show_micros), Axis::Logarithmic(10.0, |share| tick(share) + "%"));
    (!series.is_empty())
        .then(|| Block::Chart(Chart { title: "Requests at least this slow".into(), x_title: "latency", x, y, series }))
}

/// Curves along the first setting that the points vary in.
pub fn curves(report: &Report) -> Vec<Block> {
    let ran: Vec<&PointReport> =
        report.points.iter().filter(|point| point.rounds > 0 && point.load.workload().is_some()).collect();
    let split = |setting| ran.iter().filter_map(move |point| point.load.split(setting));
    let varies = |&setting: &Setting| split(setting).map(|(position, _)| position).collect::<BTreeSet<_>>().len() > 1;
    let Some(setting) = [Setting::Bs, Setting::Iodepth, Setting::Numjobs].into_iter().find(varies) else {
        return Vec::new();
    };
    let (positions, shared): (Vec<u64>, Vec<_>) = split(setting).unzip();
    let names = distinctions(&shared.iter().collect::<Vec<_>>());
    let chart = |title: &str, value: fn(&PointReport) -> Option<Estimate>| {
        let mut series = BTreeMap::<String, Vec<(f64, Estimate)>>::new();
        for ((point, name), &position) in ran.iter().zip(&names).zip(&positions) {
            value(point).into_iter().for_each(|y| series.entry(name.clone()).or_default().push((position as f64, y)));
        }
        series.values_mut().for_each(|points| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let (x_title, label): (_, fn(f64) -> String) = match setting {
            Setting::Bs => ("block size", |bytes| show_size(bytes.round() as u64)),
            Setting::Iodepth => ("depth", tick),
            Setting::Numjobs => ("jobs", tick),
        };
        // A logarithmic axis has a tick only at each power of ten.
        let values = || series.values().flatten().map(|(_, y)| y.value);
        let (least, most) = (values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max));
        let y = if least > 0.0 && most > 20.0 * least { Axis::Logarithmic(10.0, tick) } else { LINEAR };
        let series = Vec::from_iter(series.into_iter().map(|(name, points)| (Subject::Named(name), points)));
        (!series.is_empty())
            .then(|| Block::Chart(Chart { title: title.into(), x_title, x: Axis::Logarithmic(2.0, label), y, series }))
    };
    let charts = [
        chart("CPU per MiB, µs", |point| point.toll.as_ref()?.us_per_mib.filter(Estimate::is_positive)),
        chart("CPU per I/O, µs", |point| point.toll.as_ref()?.us_per_io.filter(Estimate::is_positive)),
        chart("Throughput, MiB/s", |point| Some(point.io.throughput_bytes_per_s?.times(1.0 / MIB as f64))),
        chart("Mean latency, µs", |point| Some(exactly(point.io.latency_us?.mean))),
    ];
    let is_unresolved = |toll: &Toll| !toll.us_per_io.is_some_and(|cost| cost.is_positive());
    let remark = ran.iter().flat_map(|point| &point.toll).any(is_unresolved).then(|| {
        Block::Text(
            PLAIN,
            "Costs that cannot be told from zero are not drawn. The table below has their bounds.".to_owned(),
        )
    });
    charts.into_iter().chain([remark]).flatten().collect()
}

/// Shaded by speed, in proportion to the fastest cell of the same test.
pub fn iozone(report: &Report, test: Phase) -> Block {
    let cells = report.points.iter().filter(|point| point.load.phase() == Some(test));
    let cells: BTreeMap<(u64, u64), &PointReport> = cells.map(|point| (fs::shape(point), point)).collect();
    let (files, records): (BTreeSet<u64>, BTreeSet<u64>) = cells.keys().copied().unzip();
    let fastest = cells.values().filter_map(|point| point.phase_mib_per_s()).fold(f64::MIN_POSITIVE, f64::max);
    let cell = |size, bs| {
        let point = cells.get(&(size, bs))?;
        let (rate, mark) = (point.phase_mib_per_s()?, if point.io.is_cached() { ", cached" } else { "" });
        Some((format!("{} MiB/s{mark}\ncost {}", show_number(rate), fs::true_cost(point)), rate / fastest))
    };
    Block::HeatMap(HeatMap {
        title: format!("{test}\nfile \\ record"),
        columns: records.iter().copied().map(show_size).collect(),
        rows: files.iter().map(|&size| (show_size(size), records.iter().map(|&bs| cell(size, bs)).collect())).collect(),
    })
}
