//! What watched I/O cost.

mod culprits;
pub mod of_row;
pub mod rates;
pub mod spike;
mod tables;
#[cfg(test)]
pub mod tests;

use self::rates::Meter;
pub use self::tables::summarise;
use crate::model::experiment::Ending;
use crate::model::kinds::Kind;
use crate::model::report::{Answer, FORMAT, FORMAT_VERSION, Instrument, Io, IoUnit, PointReport, Report};
use crate::model::trace::Lost;
use crate::model::warning::{Concern, Warning};
use crate::model::watch::WatchRecord;
use crate::model::watch::rows::NAMES_KEPT;
use crate::model::watch::summary::Method;

/// Names that were not kept matter once they cost this share of a narrowed watch.
const NOTABLE_UNNAMED_SHARE: f64 = 0.02;
/// A second at each end is lost to rounding.
const NOTABLE_UNRECORDED_S: f64 = 2.0;

fn concerns_of_the_past(record: &WatchRecord) -> Vec<Concern> {
    let Some(recalled) = &record.recalled else { return Vec::new() };
    let mut concerns = Vec::new();
    if recalled.unnamed_cores * record.seen.length_ns as f64 > NOTABLE_UNNAMED_SHARE * record.seen.total.cpu().sum() {
        concerns.push(Concern::NamesNotKept { cores: recalled.unnamed_cores });
    }
    if recalled.unrecorded_s > NOTABLE_UNRECORDED_S {
        concerns.push(Concern::NotRecorded { seconds: recalled.unrecorded_s, gaps: recalled.gaps.clone() });
    }
    concerns
}

fn concerns(record: &WatchRecord) -> impl Iterator<Item = Concern> {
    let WatchRecord { ending, only, has_ended, untraced, seen, .. } = record;
    let all = [
        (*ending != Ending::Complete).then(|| Concern::Incomplete { failed: *ending != Ending::Interrupted }),
        only.clone().filter(|_| *has_ended).map(|what| Concern::WatchedEnded { what }),
        untraced.clone().map(Concern::TraceUnavailable),
        (!record.machine.lacks.is_empty()).then(|| Concern::HostHidden(record.machine.lacks.clone())),
        (seen.lost != Lost::default()).then_some(Concern::TraceLostData(seen.lost)),
        (!seen.blind_spots.is_empty()).then(|| Concern::TraceIncomplete(seen.blind_spots.clone())),
    ];
    all.into_iter().flatten().chain(concerns_of_the_past(record))
}

pub fn analyse(record: &WatchRecord) -> Report {
    let WatchRecord { seen, only, .. } = record;
    let method = if record.untraced.is_none() { Method::Traced } else { Method::Counters };
    let mut watch = summarise(seen, method, only.clone(), NAMES_KEPT);
    watch.recalled = record.recalled.clone();
    // The history has layers only for the whole machine.
    let has_layers = method == Method::Traced && (record.recalled.is_none() || only.is_none());
    let io = Io {
        unit: IoUnit::DiskRequest,
        ops: seen.total.requests.sum().round() as u64,
        bytes: seen.total.bytes().round() as u64,
        iops: watch.total.ios_per_s,
        bytes_per_s: Some(watch.total.read_bytes_per_s + watch.total.written_bytes_per_s),
        ..Io::default()
    };
    let meter = Meter { seen, method, is_narrow: only.is_some() };
    // With a point, a watch is compared and drawn like any result.
    let point = PointReport {
        name: only.clone().unwrap_or("all I/O".to_owned()),
        rounds: 1,
        involved_cpus: record.cpus.clone(),
        io,
        settings: record.settings.clone(),
        layers: has_layers.then(|| meter.layers()),
        stacks: seen.stacks.clone(),
        watched: Some((watch.total, method)),
        ..PointReport::default()
    };
    let instrument = Instrument {
        cpus: record.cpus.clone(),
        own_cost: (seen.length_ns > 0).then(|| seen.own_cpu_ns as f64 / seen.length_ns as f64),
        irq_time_accounted: record.machine.irq_time_accounted,
        ..Instrument::default()
    };
    Report {
        format: FORMAT,
        version: FORMAT_VERSION,
        kind: Kind::Watch,
        started: record.started.clone(),
        ending: record.ending.clone(),
        points: vec![point],
        answer: Answer::Watch { method, watch: watch.into() },
        warnings: concerns(record).map(|concern| Warning { concern, point: None }).collect(),
        instrument,
        machine: record.machine.clone(),
    }
}
