//! The way into the past: a chart and a list of spikes, whose parts link to the page of a stretch.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::model::past::Spike;
use crate::model::status::{History, Span};
use crate::model::stretch::{Stretch, show_utc};
use crate::model::watch::summary::IoCpu;
use crate::render::document::Block;
use crate::render::document::timeline::{Column, Link, Timeline};
use crate::render::format::tail;
use crate::render::history::{spikes, time_axis};
use crate::render::palette::{Category, Subject};

const COLUMNS_S: [i64; 11] = [10, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 86_400];
const MOST_COLUMNS: i64 = 72;
const FEWEST_COLUMNS: i64 = 12;
const NAMED_CGROUPS: usize = 5;
const NAME_WIDTH: usize = 32;
const TIMES: i64 = 3;
const LISTED_SPIKES: usize = 8;

/// A disk or a cgroup.
pub fn subject(name: &str) -> Subject {
    match name {
        IoCpu::OTHER => Subject::Category(Category::Other),
        IoCpu::UNOWNED => Subject::Category(Category::Unowned),
        _ => Subject::Named(name.to_owned()),
    }
}

/// It is relative, so that it also holds behind a proxy.
fn address(stretch: Stretch) -> String {
    format!("watch?since={}&until={}", show_utc(stretch.since_s), show_utc(stretch.until_s))
}

/// The last value is that of all cgroups which are not `named`.
fn column(stretch: Stretch, spans: &[&Span], named: &[&str], marked: Option<Stretch>) -> Column {
    let sampled_s: f64 = spans.iter().map(|span| span.sampled_s).sum();
    let mut values = vec![0.0; named.len() + 1];
    for (name, cost) in spans.iter().flat_map(|span| &span.io_cpu.cgroups) {
        let place = named.iter().position(|own| own == name).unwrap_or(named.len());
        values[place] += 100.0 * cost.cpu_s() / sampled_s;
    }
    let text = format!("{stretch}: {:.1}%", values.iter().sum::<f64>());
    let is_marked = marked.is_some_and(|marked| marked.shared(stretch).is_some());
    Column { link: Link { address: address(stretch), text }, values, is_marked }
}

/// `None` if nothing was traced. The columns in `marked` stand out.
pub fn timeline(past: &History, marked: Option<Stretch>) -> Option<Block> {
    let traced = Vec::from_iter(past.samples.iter().filter(|span| !span.io_cpu.is_empty() && span.sampled_s > 0.0));
    let first_s = traced.first()?.time_s;
    let last_s = traced.last()?.time_s;
    let step_s = past.step_s.max(1);
    let least_s = (last_s - first_s) / MOST_COLUMNS + 1;
    let round_s = COLUMNS_S.into_iter().find(|&length_s| length_s >= least_s && length_s % step_s == 0);
    let column_s = round_s.unwrap_or((least_s / step_s + 1) * step_s);
    let last = last_s / column_s;
    let first = (first_s / column_s).min(last + 1 - FEWEST_COLUMNS);
    let mut by_column = BTreeMap::<i64, Vec<&Span>>::new();
    for span in traced {
        by_column.entry(span.time_s / column_s).or_default().push(span);
    }

    let cgroups = past.io_cpu(|cpu| &cpu.cgroups).into_iter().map(|(name, _)| name);
    let named = Vec::from_iter(cgroups.filter(|&name| name != IoCpu::OTHER).take(NAMED_CGROUPS));
    let columns = (first..=last).map(|index| {
        let stretch = Stretch { since_s: index * column_s, until_s: (index + 1) * column_s };
        Some(column(stretch, by_column.get(&index)?, &named, marked))
    });
    let whole = Stretch { since_s: first * column_s, until_s: (last + 1) * column_s };
    let share = |time_s: i64| (time_s - whole.since_s) as f64 / whole.length_s() as f64;
    let pointer = |spike: &Spike| {
        let shown = whole.shared(spike.stretch)?;
        let text = format!("{}: {}", spike.stretch, spikes::words(spike));
        Some((share(shown.since_s + shown.length_s() / 2), Link { address: address(spike.stretch), text }))
    };
    let count = last + 1 - first;
    let times_s = (0..TIMES).map(|part| (first + count * part / TIMES) * column_s);
    let zone = TimeZone::system();
    Some(Block::Timeline(Timeline {
        title: "Cost of I/O by cgroup, % of one CPU. Click a moment, or a spike's ▼, to open it.".to_owned(),
        subjects: named
            .iter()
            .copied()
            .chain([IoCpu::OTHER])
            .map(|name| subject(&tail(&past.name_of(name), NAME_WIDTH)))
            .collect(),
        columns: columns.collect(),
        pointers: past.spikes.iter().filter_map(pointer).collect(),
        times: times_s.map(|time_s| (share(time_s), time_axis::label(time_s, column_s, whole, &zone))).collect(),
    }))
}

/// The newest, under a heading. Nothing if there are none.
pub fn list_of_spikes(past: &History) -> Vec<Block> {
    let heading = match past.spikes.len() {
        0 => return Vec::new(),
        1..=LISTED_SPIKES => "Spikes".to_owned(),
        all => format!("Spikes (the last {LISTED_SPIKES} of {all})"),
    };
    let entry = |spike: &Spike| {
        (Link { address: address(spike.stretch), text: spike.stretch.to_string() }, spikes::words(spike))
    };
    vec![Block::Heading(heading), Block::Links(past.spikes.iter().rev().take(LISTED_SPIKES).map(entry).collect())]
}
