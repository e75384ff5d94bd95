//! What a terminal shows while a measurement runs.

use super::bar::{self, Bar, RULER};
use super::document::Document;
use super::format::clean;
use super::ledger::verdict;
use crate::model::units::SECOND_NS;
use crate::model::{CpuSplit, CpuTimes, Program, Record, Report, Role};

/// `report` covers the rounds that are complete.
pub fn text(record: &Record, report: &Report, spent_ns: u64) -> String {
    let mut page = Document::default();
    let Some(window) = record.windows.last() else { return String::new() };
    let (runtime_ns, point) = (record.timing.runtime_ns, &report.points[window.point]);
    let name: String = clean(&point.name).chars().take(26).collect();
    let (done, state) = if record.program == Program::Rounds {
        let left_s = runtime_ns.saturating_sub(spent_ns).div_ceil(SECOND_NS);
        let at_most = if record.precision.is_some() { "at most " } else { "" };
        (spent_ns as f64 / runtime_ns as f64, format!("{at_most}{left_s} s left, round {}", window.round + 1))
    } else {
        let phases = record.points.len();
        (window.point as f64 / phases as f64, format!("phase {} of {phases}", window.point + 1))
    };
    page.line(format!("[{:<20}] {state}: {name}", "#".repeat((done.min(1.0) * 20.0) as usize)));
    let involved = window.cpus.iter().filter(|cpu| point.involved_cpus.contains(&cpu.cpu));
    let times = involved.filter_map(|cpu| cpu.times).fold(CpuTimes::default(), |sum, times| sum.plus(&times));
    let split = CpuSplit::of(&times).unwrap_or_default();
    page.line(bar::figures(&split));
    page.line(RULER);
    page.line(Bar::systat(&split).captioned(match window.role {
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
        page.line(Bar::toll(toll, point.involved_cpus.len()).captioned("true, so far"));
        page.line(format!("So far: {}", verdict(point, toll)));
    }
    page.text().trim_end().to_owned()
}
