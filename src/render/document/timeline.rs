//! Stacked columns over time, each of which is a link. They are boxes and not SVG, so that text keeps its size at any
//! width.

use maud::{Markup, html};

use super::axis::{Axis, tick};
use super::legend;
use crate::render::palette::{Palette, Subject};

pub struct Link {
    pub address: String,
    pub text: String,
}

pub struct Column {
    pub link: Link,
    /// In percent, for each subject.
    pub values: Vec<f64>,
    pub is_marked: bool,
}

pub struct Timeline {
    pub title: String,
    pub subjects: Vec<Subject>,
    /// `None` for a time without figures.
    pub columns: Vec<Option<Column>>,
    /// These two each have their place, as a share of the width.
    pub pointers: Vec<(f64, Link)>,
    pub times: Vec<(f64, String)>,
}

fn at(side: &str, share: f64) -> String {
    format!("{side}:{:.2}%", 100.0 * share.clamp(0.0, 1.0))
}

impl Timeline {
    pub fn draw(&self, palette: &Palette<'_>) -> Markup {
        let heights = self.columns.iter().flatten().map(|column| column.values.iter().sum());
        let scale = Axis::Linear(|value| tick(value) + "%").fit(heights);
        html! {
            figure.timeline {
                figcaption { (self.title) }
                .plot {
                    @for (share, label) in scale.ticks() { .rule style=(at("bottom", share)) { span { (label) } } }
                    @for column in &self.columns {
                        @if let Some(Column { link, values, is_marked }) = column {
                            a.column.marked[*is_marked] href=(link.address) title=(link.text) aria-label=(link.text) {
                                @for (subject, &value) in self.subjects.iter().zip(values).filter(|&(_, &value)| value > 0.0) {
                                    i style={ (legend::style(palette.pen(subject))) ";" (at("height", scale.share(value))) } {}
                                }
                            }
                        } @else {
                            span.column {}
                        }
                    }
                    @for (share, link) in &self.pointers {
                        a.pointer href=(link.address) title=(link.text) aria-label=(link.text) style=(at("left", *share)) { "▼" }
                    }
                    @for (share, label) in &self.times { span.time style=(at("left", *share)) { (label) } }
                }
                (legend::draw(self.subjects.iter().map(|subject| (subject.name(), palette.pen(subject)))))
            }
        }
    }
}
