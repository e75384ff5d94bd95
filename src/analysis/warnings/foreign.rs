//! Other people's work beside a point.

use crate::model::units::{MIB, show_bytes, show_number};
use crate::model::{ForeignProcess, PointReport, WarningCode as Code};

/// In cores: steady foreign work on each measured CPU, the least in all, and a rise beside the load.
const STEADY_SHARE: f64 = 0.025;
const LEAST_STEADY: f64 = 0.05;
const LEAST_RISE: f64 = 0.03;
/// Foreign traffic matters from this part of the load's own, in bytes or in requests.
const TRAFFIC_SHARE: f64 = 0.05;
const LEAST_REQUESTS_PER_S: f64 = 50.0;

type Check = fn(&PointReport, usize) -> Option<String>;

pub const CHECKS: [(Code, Check); 2] = [(Code::ForeignCpu, cpu), (Code::ForeignIo, io)];

fn names<'a>(all: impl Iterator<Item = &'a ForeignProcess>, size: fn(&ForeignProcess) -> String) -> String {
    let named: Vec<String> = all.take(3).map(|process| format!("{} {}", process.name, size(process))).collect();
    if named.is_empty() { String::new() } else { format!(" ({})", named.join(", ")) }
}

fn by_cpu(all: &[ForeignProcess]) -> String {
    names(all.iter().filter(|process| process.cores >= 0.005), |process| format!("{:.0}%", process.cores * 100.0))
}

fn cpu(point: &PointReport, cpus: usize) -> Option<String> {
    let (foreign, toll) = (&point.foreign, point.toll.as_ref()?);
    let (cores, rise) = (foreign.cores?, toll.foreign);
    // In a single run, any difference between the run and its baseline would have been taken for the load's.
    let has_risen = rise.is_some_and(|rise| rise.value.abs() >= LEAST_RISE && (point.rounds < 3 || rise.is_positive()));
    let mut sentences = Vec::new();
    if foreign.other_iotoll {
        sentences.push("Another iotoll was measuring, and each disturbs the other. Run one at a time.".to_owned());
    } else if has_risen || cores >= LEAST_STEADY.max(STEADY_SHARE * cpus as f64) {
        let percent = cores.max(-rise.map_or(0.0, |rise| rise.value)) * 100.0;
        let fate = if rise.is_some() { "is left out of the toll" } else { "could not be taken out of the toll" };
        sentences
            .push(format!("Unrelated work used {percent:.0}% of a CPU{}, which {fate}.", by_cpu(&foreign.processes)));
    }
    if foreign.in_step.iter().map(|process| process.cores).sum::<f64>() >= LEAST_RISE {
        sentences.push(format!(
            "Other processes{} are counted only because they ran exactly while the load did. If they are unrelated, \
             measure again.",
            by_cpu(&foreign.in_step)
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn io(point: &PointReport, _: usize) -> Option<String> {
    let (foreign, bytes_per_s) = (&point.foreign, point.foreign.bytes_per_s?);
    let is_much = |found: f64, least: f64, own: Option<f64>| found >= least.max(TRAFFIC_SHARE * own.unwrap_or(0.0));
    let matters = foreign.disk_saturated
        || is_much(bytes_per_s, MIB as f64, point.io.bytes_per_s.filter(|_| point.io.iops.is_some()))
        || is_much(foreign.requests_per_s.unwrap_or(0.0), LEAST_REQUESTS_PER_S, point.io.iops);
    let mut movers = Vec::from_iter(foreign.processes.iter().filter(|p| p.bytes_per_s >= Some(bytes_per_s / 20.0)));
    movers.sort_by(|a, b| b.bytes_per_s.unwrap_or(0.0).total_cmp(&a.bytes_per_s.unwrap_or(0.0)));
    let who = names(movers.into_iter(), |process| format!("{}/s", show_bytes(process.bytes_per_s.unwrap_or(0.0))));
    let effect = match foreign.disk_busy_share.filter(|_| foreign.disk_saturated) {
        Some(share) => format!(
            "That kept it busy for {}% of the time, so the load displaced that work and its cost, and the toll reads low.",
            show_number((share * 100.0).round())
        ),
        None => "Where that was not steady, its requests and interrupts cannot be told from the load's.".to_owned(),
    };
    matters.then(|| format!("Other work moved {}/s on the same disk{who}. {effect}", show_bytes(bytes_per_s)))
}
