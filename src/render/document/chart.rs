//! Line charts in inline SVG. Their text and rules take the page's styles, so they follow light and dark.

use maud::{Markup, html};

use super::axis::Axis;
use super::legend;
use crate::model::figures::Estimate;
use crate::render::palette::{Palette, Subject};

const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 250.0;
/// The plot's left, right, top and bottom edges.
const FRAME: [f64; 4] = [72.0, WIDTH - 30.0, 12.0, HEIGHT - 42.0];

/// Each point's interval is drawn as a band. A point whose x is NaN breaks the line.
pub type Series = (Subject, Vec<(f64, Estimate)>);

pub struct Chart {
    pub title: String,
    pub x_title: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

impl Chart {
    pub fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.series.iter().map(|(subject, _)| subject)
    }

    pub fn draw(&self, palette: &Palette<'_>) -> Markup {
        let points = || self.series.iter().flat_map(|(_, points)| points);
        let x_scale = self.x.fit(points().map(|&(x, _)| x));
        let y_scale = self.y.fit(points().flat_map(|(_, y)| [y.value, y.high]));
        let [left, right, top, bottom] = FRAME;
        let across = |share: f64| (left + share * (right - left)).round();
        let up = |share: f64| (bottom - share * (bottom - top)).round();
        let (x, y) = (|value| across(x_scale.share(value)), |value| up(y_scale.share(value)));
        let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
            points.map(|(at, to)| format!("{},{} ", x(at), y(to))).collect::<String>()
        };
        let height = if self.x_title.is_empty() { HEIGHT - 18.0 } else { HEIGHT };
        html! {
            figure {
                figcaption { (self.title) }
                svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label=(self.title) {
                    @for (share, label) in y_scale.ticks() {
                        line x1=(left) x2=(right) y1=(up(share)) y2=(up(share)) {}
                        text x=(left - 6.0) y=(up(share) + 4.0) text-anchor="end" { (label) }
                    }
                    @for (share, label) in x_scale.ticks() {
                        line x1=(across(share)) x2=(across(share)) y1=(bottom) y2=(bottom + 5.0) {}
                        text x=(across(share)) y=(bottom + 19.0) text-anchor="middle" { (label) }
                    }
                    text x=(across(0.5)) y=(height - 5.0) text-anchor="middle" { (self.x_title) }
                    @for (subject, all) in &self.series {
                        @for points in all.split(|(at, _)| at.is_nan()).filter(|points| !points.is_empty()) { g style=(legend::style(palette.pen(subject))) {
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
                (legend::draw(self.subjects().map(|subject| (subject.name(), palette.pen(subject)))))
            }
        }
    }
}
