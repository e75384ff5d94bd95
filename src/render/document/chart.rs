//! Line charts in inline SVG. Their colours come from the page's styles, so they follow light and dark.

use maud::{Markup, html};

use crate::model::Estimate;

const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 250.0;
/// The plot's left, right, top and bottom edges.
const FRAME: [f64; 4] = [72.0, WIDTH - 30.0, 12.0, HEIGHT - 42.0];

pub struct Axis {
    /// The base of a logarithmic axis. A linear one includes zero.
    pub base: Option<f64>,
    pub label: fn(f64) -> String,
}

pub struct Chart {
    pub title: String,
    pub x_title: &'static str,
    pub x: Axis,
    pub y: Axis,
    /// Each point's interval is drawn as a band. A point whose x is NaN breaks the line.
    pub series: Vec<(String, Vec<(f64, Estimate)>)>,
}

/// An axis fitted to its values, in logarithms if it has a base.
struct Scale {
    base: Option<f64>,
    ticks: Vec<f64>,
}

impl Scale {
    fn fit(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let placed =
            values.map(|value| axis.base.map_or(value, |base| value.log(base))).filter(|value| value.is_finite());
        let start = if axis.base.is_some() { (f64::MAX, f64::MIN) } else { (0.0, 0.0) };
        let (low, high) = placed.fold(start, |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low < high { (low, high) } else { (low.min(high.max(0.0)), low.min(high.max(0.0)) + 1.0) };
        let rough = (high - low) / 4.0;
        let decade = 10f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0, 10.0].map(|step| step * decade).into_iter().find(|&step| step >= rough);
        let step = if axis.base.is_some() { rough.ceil() } else { round.unwrap_or(rough) };
        let first = if axis.base.is_some() { (low + 1e-9).floor() } else { (low / step).floor() * step };
        let steps = ((high - first) / step - 1e-9).ceil().clamp(1.0, 8.0) as u32;
        Self { base: axis.base, ticks: (0..=steps).map(|index| first + f64::from(index) * step).collect() }
    }

    /// From 0 to 1. What lies outside, such as a negative bound on a logarithmic axis, goes to the edge.
    fn share(&self, value: f64) -> f64 {
        let (low, high) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let placed = self.base.map_or(value, |base| value.max(f64::MIN_POSITIVE).log(base));
        ((placed - low) / (high - low)).clamp(0.0, 1.0)
    }

    fn tick_values(&self) -> impl Iterator<Item = f64> {
        self.ticks.iter().map(|&tick| self.base.map_or(tick, |base| base.powf(tick)))
    }
}

impl Chart {
    pub fn draw(&self) -> Markup {
        let points = || self.series.iter().flat_map(|(_, points)| points);
        let x_scale = Scale::fit(&self.x, points().map(|&(x, _)| x));
        let y_scale = Scale::fit(&self.y, points().flat_map(|(_, y)| [y.value, y.high]));
        let [left, right, top, bottom] = FRAME;
        let x = |value| (left + x_scale.share(value) * (right - left)).round();
        let y = |value| (bottom - y_scale.share(value) * (bottom - top)).round();
        let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
            points.map(|(at, to)| format!("{},{} ", x(at), y(to))).collect::<String>()
        };
        let colour = |index: usize| format!("c{}", (index + 1) % 7);
        html! {
            figure {
                figcaption { (self.title) }
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(self.title) {
                    @for tick in y_scale.tick_values() {
                        line x1=(left) x2=(right) y1=(y(tick)) y2=(y(tick)) {}
                        text x=(left - 6.0) y=(y(tick) + 4.0) text-anchor="end" { ((self.y.label)(tick)) }
                    }
                    @for tick in x_scale.tick_values() {
                        text x=(x(tick)) y=(bottom + 18.0) text-anchor="middle" { ((self.x.label)(tick)) }
                    }
                    text x=((left + right) / 2.0) y=(HEIGHT - 5.0) text-anchor="middle" { (self.x_title) }
                    @for (index, (_, all)) in self.series.iter().enumerate() {
                        @for points in all.split(|(at, _)| at.is_nan()).filter(|points| !points.is_empty()) { g class=(colour(index)) {
                            @let (above, below) = (points.iter().map(|(at, y)| (*at, y.high)), points.iter().map(|(at, y)| (*at, y.low)));
                            polygon points=(path(&mut above.chain(below.rev()))) {}
                            // A lone point's band has no width.
                            @if let [(at, to)] = points { path d={ "M" (x(*at)) "," (y(to.low)) "V" (y(to.high)) } {} }
                            polyline points=(path(&mut points.iter().map(|(at, y)| (*at, y.value)))) {}
                            @for (at, to) in points.iter().filter(|_| all.len() <= 40 || points.len() == 1) {
                                circle cx=(x(*at)) cy=(y(to.value)) r="2.5" {}
                            }
                        } }
                    }
                }
                p.legend {
                    @for (index, (name, _)) in self.series.iter().enumerate().filter(|(_, (name, _))| !name.is_empty()) {
                        span { i class=(colour(index)) {} (name) } " "
                    }
                }
            }
        }
    }
}
