//! What the graphs show: the cost of I/O, its throughput, and the CPUs' time.

use ratatui::style::Color;
use ratatui::text::Line;

use super::graph::{Graph, Series};
use super::look::{FAINT, Look, colour_of};
use super::scene::{Past, Scene};
use crate::model::figures::{Basis, Estimate};
use crate::model::report::{Moment, Toll};
use crate::model::units::{MIB, show_number};
use crate::model::watch::summary::{Method, Watch};
use crate::render::bar::Bar;
use crate::render::watch;

fn category(symbol: char) -> Series {
    Series { symbol, colour: colour_of(symbol) }
}

/// A graph of percentages, with a column for each interval. It has no words yet.
fn of_history<'a>(scene: &'a Scene, series: &[Series], values: fn(&Past) -> Option<Vec<f64>>) -> Graph<'a> {
    Graph {
        title: String::new(),
        legend: Line::default(),
        series: series.to_vec(),
        columns: Box::new(scene.history.iter().rev().map(values)),
        column_s: Some(scene.latest.activity.interval_s),
        least_top: 1.0,
        unit: "%",
    }
}

fn rounds(toll: &Toll) -> Graph<'_> {
    let cores = |round: &Moment| if toll.basis == Basis::Total { round.total } else { round.taken };
    Graph {
        title: "Cost of each round".to_owned(),
        legend: Line::styled("in % of one CPU, while reads run", FAINT),
        series: vec![Series { symbol: 'o', colour: Color::Reset }],
        columns: Box::new(
            toll.over_time.iter().rev().map(move |round| toll.headline().map(|_| vec![100.0 * cores(round)])),
        ),
        column_s: None,
        least_top: 1.0,
        unit: "%",
    }
}

fn cost_title(watch: &Watch) -> String {
    watch::amount(watch).map_or("I/O cost".to_owned(), |cost| format!("I/O cost {cost} of one CPU"))
}

/// The hogs' measurement takes the place of the passive one, which is another quantity and so never shares its axis.
pub fn cost(scene: &Scene, look: Look) -> Graph<'_> {
    if let Some((_, toll)) = scene.toll() {
        return rounds(toll);
    }
    let series = ['=', '+', '*'].map(category);
    let graph = of_history(scene, &series, |past| {
        let percent = |cores: Option<Estimate>| cores.map_or(0.0, |cores| 100.0 * cores.value);
        past.cost.map(|cost| [cost.own, cost.interrupts, cost.workers].map(percent).into())
    });
    let Some(watch) = &scene.latest.activity.watch else {
        return Graph { title: "I/O cost".to_owned(), legend: Line::styled(scene.why_no_costs(), FAINT), ..graph };
    };
    let legend = match (watch.method, watch.total.interrupts) {
        _ if watch.lost != Default::default() => Line::styled("the tracer lost data; this may be low", FAINT),
        (Method::Counters, None) => Line::styled("upper bounds, without interrupts", FAINT),
        (Method::Counters, Some(_)) => Line::styled("upper bounds, from counters", FAINT),
        (Method::Traced, _) => {
            series.iter().zip(["own", "interrupts", "workers"]).flat_map(|(part, name)| part.key(look, name)).collect()
        }
    };
    Graph { title: cost_title(watch), legend, ..graph }
}

pub fn throughput(scene: &Scene, look: Look) -> Graph<'_> {
    let series =
        [('r', Color::LightGreen), ('w', Color::LightMagenta)].map(|(symbol, colour)| Series { symbol, colour });
    let graph = of_history(scene, &series, |past| Some(past.traffic?.map(|rate| rate / MIB as f64).into()));
    let rates = scene.latest.traffic().into_iter().flatten().map(|rate| show_number(rate / MIB as f64));
    let keys = series.iter().zip(["read", "write"]).zip(rates);
    let legend = keys.flat_map(|((part, name), rate)| part.key(look, &format!("{name} {rate}"))).collect();
    let is_of_one = scene.latest.physical_disks.is_empty() && !scene.history.is_empty();
    let title = format!("{}, MiB/s", if is_of_one { "Busiest device" } else { "Throughput" });
    Graph { title, legend, unit: "", ..graph }
}

pub fn cpu(scene: &Scene, look: Look) -> Graph<'_> {
    let series = Bar::segments(&Default::default()).map(|(symbol, _)| category(symbol));
    let graph = of_history(scene, &series, |past| Some(Bar::segments(&past.cpu?).map(|(_, percent)| percent).into()));
    let keys = series.iter().zip(["Sys", "Intr", "User", "Nice", "Stl"]).flat_map(|(part, name)| part.key(look, name));
    Graph { title: "Busy, of all CPUs".to_owned(), legend: keys.collect(), least_top: 10.0, ..graph }
}
