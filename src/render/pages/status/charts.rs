//! The status page's charts of the past.

use super::MODES;
use crate::model::figures::Estimate;
use crate::model::status::{History, Span};
use crate::model::watch::summary::IoCpu;
use crate::render::document::Block;
use crate::render::document::axis::{Axis, tick};
use crate::render::document::chart::{Chart, Series};
use crate::render::pages::past::subject;
use crate::render::palette::Subject;

/// More lines than this are a tangle.
const MAX_SERIES: usize = 6;

pub struct Charts<'a> {
    pub past: &'a History,
    pub now_s: i64,
}

fn chart(title: &str, y: Axis, series: impl Iterator<Item = Series>) -> Option<Block> {
    let mut series: Vec<Series> = series.filter(|(_, points)| !points.is_empty()).collect();
    let title = match series.len() {
        0 => return None,
        1..=MAX_SERIES => title.to_owned(),
        all => format!("{title} ({MAX_SERIES} of {all})"),
    };
    series.truncate(MAX_SERIES);
    Some(Block::Chart(Chart { title, x_title: "", x: Axis::Past, y, series }))
}

impl Charts<'_> {
    fn x(&self, time_s: i64) -> f64 {
        (time_s - self.now_s) as f64
    }

    /// The line breaks where the value is unknown, or the daemon did not run.
    fn series(&self, subject: Subject, value: impl Fn(&Span) -> Option<Estimate>) -> Series {
        let (mut points, mut last_s) = (Vec::new(), None);
        for (time_s, value) in self.past.samples.iter().filter_map(|span| Some((span.time_s, value(span)?))) {
            let has_gap = last_s.replace(time_s).is_some_and(|last_s| time_s - last_s > self.past.step_s.max(2));
            points.extend(has_gap.then_some((f64::NAN, value)));
            points.push((self.x(time_s), value));
        }
        (subject, points)
    }

    /// Nothing, not even the heading, if there is nothing to draw.
    pub fn blocks(&self, heading: &str) -> Vec<Block> {
        let (disks, exact) = (self.past.disks(), |value| Estimate::new(value, 0.0));
        let (percent, number) = (Axis::Linear(|value| tick(value) + "%"), Axis::Linear(tick));
        let traced = |title, table: fn(&IoCpu) -> &_| {
            let series =
                |(name, _): (&str, f64)| self.series(subject(name), |span| exact(span.traced(table, name)? * 100.0));
            chart(title, percent, self.past.io_cpu(table).into_iter().map(series))
        };
        let estimates =
            disks.iter().map(|(disk, _)| self.series(subject(disk), |span| Some(span.estimate(disk)?.times(100.0))));
        let requests = disks
            .iter()
            .map(|(disk, _)| self.series(subject(disk), |span| exact(span.rate(disk, |d| d.totals.requests()))));
        let modes = MODES
            .into_iter()
            .map(|(mode, percent)| self.series(Subject::Category(mode), |span| exact(percent(&span.cpu?))));
        let charts = [
            traced("Cost of I/O by disk, % of one CPU", |cpu| &cpu.disks),
            chart("Reads that have an estimate, % of one CPU", percent, estimates),
            chart("Disk requests a second", number, requests),
            chart("CPU use as top shows it, % of all CPUs", percent, modes),
        ];
        let probes = self.past.costs().into_iter().map(|(target, points)| {
            let series = points.iter().map(|(point, costs)| {
                let costs = costs.iter().map(|&(time_s, cost)| (self.x(time_s), cost));
                (Subject::Named(point.to_string()), costs.collect())
            });
            chart(&format!("Probes of {target}, µs of CPU per read"), number, series)
        });
        let charts = Vec::from_iter(charts.into_iter().chain(probes).flatten());
        (!charts.is_empty()).then(|| Block::Heading(heading.to_owned())).into_iter().chain(charts).collect()
    }
}
