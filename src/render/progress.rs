//! What a terminal shows while a measurement runs.

use super::bar::{self, Bar, RULER};
use super::document::Document;
use super::format::{PLAIN, clean, cut};
use super::{headline, versus, watch};
use crate::model::experiment::{CpuTimes, Experiment, Role};
use crate::model::kinds::Kind;
use crate::model::report::{CpuSplit, Report};
use crate::model::units::SECOND_NS;
use crate::model::watch::summary::Watch;
use crate::model::work::Program;

/// The first line of `text` stands beside the bar.
pub struct State {
    pub done_share: f64,
    pub text: String,
}

pub fn of_watch(so_far: &Watch, left_ns: u64, runtime_ns: u64) -> State {
    let figure = (so_far.elapsed_s > 0.0).then(|| watch::verdict(so_far));
    let figure = figure.map_or(String::new(), |text| format!("\nSo far: {}", clean(&text)));
    let text = format!("{} s left. Ctrl-C reports now.{figure}", left_ns.div_ceil(SECOND_NS));
    State { done_share: 1.0 - left_ns as f64 / runtime_ns as f64, text }
}

/// `report` covers the rounds that are complete.
pub fn of_run(record: &Experiment, report: &Report, spent_ns: u64) -> State {
    let mut page = Document::default();
    let Some(window) = record.windows.last() else { return State { done_share: 0.0, text: String::new() } };
    let (runtime_ns, point) = (record.timing.runtime_ns, &report.points[window.point]);
    let left = format!("{} s left", runtime_ns.saturating_sub(spent_ns).div_ceil(SECOND_NS));
    let (by_time, phases) = (spent_ns as f64 / runtime_ns as f64, record.points.len());
    let may_end = record.kind == Kind::Versus || record.precision.is_some() || record.stops_early();
    let (done_share, state) = match record.program {
        _ if may_end => (by_time, format!("at most {left}")),
        Program::Rounds => (by_time, left),
        _ => (window.point as f64 / phases as f64, format!("phase {} of {phases}", window.point + 1)),
    };
    page.line(format!("{state}: {}", cut(&point.name, 24)));
    if record.kind == Kind::Versus {
        let is_known = report.versus().into_iter().flatten().any(|rival| rival.more_cpu_s.is_some());
        is_known.then(|| page.wrapped(PLAIN, &format!("So far: {}", versus::verdict(report))));
        return State { done_share, text: page.text().trim_end().to_owned() };
    }
    let involved = window.cpus.iter().filter(|cpu| point.involved_cpus.contains(&cpu.cpu));
    let times = involved.filter_map(|cpu| cpu.times).fold(CpuTimes::default(), |sum, times| sum.plus(&times));
    let split = CpuSplit::of(&times).unwrap_or_default();
    page.line(bar::figures(&split));
    page.line(RULER);
    page.drawing(Bar::systat(&split).captioned(match window.role {
        Role::Quiet if record.victim.is_some() => "now: victim",
        Role::Loaded if record.victim.is_some() => "now: victim and load",
        Role::Quiet | Role::Aftermath => "now: hogs",
        Role::Loaded => "now: hogs and load",
        Role::Traced => "now: tracing the load",
        Role::TracedQuiet | Role::Untraced => "now: the tracer's baseline",
        Role::Alone => "now: load",
        Role::Pacing => "now: hogs and pacing timer",
    }));
    if let Some(toll) = point.toll.as_ref().filter(|toll| toll.headline().is_some()) {
        page.wrapped(PLAIN, &format!("So far: {}", headline::phrase(report, point, toll)));
    }
    State { done_share, text: page.text().trim_end().to_owned() }
}
