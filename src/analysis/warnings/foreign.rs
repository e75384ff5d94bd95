//! Other people's work beside a point.

use crate::model::report::PointReport;
use crate::model::units::MIB;
use crate::model::warning::{Concern, Unrelated};

/// In cores: steady foreign work on each measured CPU, the least in all, and a rise beside the load.
const STEADY_SHARE: f64 = 0.025;
const LEAST_STEADY: f64 = 0.05;
const LEAST_RISE: f64 = 0.03;
/// Foreign traffic matters from this part of the load's own, in bytes or in requests.
const TRAFFIC_SHARE: f64 = 0.05;
const LEAST_REQUESTS_PER_S: f64 = 50.0;

pub fn cpu(point: &PointReport, cpus: usize) -> Option<Concern> {
    let (foreign, toll) = (&point.foreign, point.toll.as_ref()?);
    let (cores, rise) = (foreign.cores?, toll.foreign);
    // In a single run, any difference between the run and its baseline would have been taken for the load's.
    let has_risen = rise.is_some_and(|rise| rise.value.abs() >= LEAST_RISE && (point.rounds < 3 || rise.is_positive()));
    let other_iotoll = foreign.other_iotoll;
    let unrelated =
        (!other_iotoll && (has_risen || cores >= LEAST_STEADY.max(STEADY_SHARE * cpus as f64))).then(|| Unrelated {
            cores: cores.max(-rise.map_or(0.0, |rise| rise.value)),
            processes: foreign.processes.clone(),
            is_left_out: rise.is_some(),
        });
    let mut in_step = foreign.in_step.clone();
    in_step.retain(|_| foreign.in_step.iter().map(|process| process.cores).sum::<f64>() >= LEAST_RISE);
    (other_iotoll || unrelated.is_some() || !in_step.is_empty()).then_some(Concern::ForeignCpu {
        other_iotoll,
        unrelated,
        in_step,
    })
}

pub fn io(point: &PointReport) -> Option<Concern> {
    let (foreign, bytes_per_s) = (&point.foreign, point.foreign.bytes_per_s?);
    let is_much = |found: f64, least: f64, own: Option<f64>| found >= least.max(TRAFFIC_SHARE * own.unwrap_or(0.0));
    let matters = foreign.disk_saturated
        || is_much(bytes_per_s, MIB as f64, point.io.bytes_per_s.filter(|_| point.io.iops.is_some()))
        || is_much(foreign.requests_per_s.unwrap_or(0.0), LEAST_REQUESTS_PER_S, point.io.iops);
    let mut movers =
        Vec::from_iter(foreign.processes.iter().filter(|p| p.bytes_per_s >= Some(bytes_per_s / 20.0)).cloned());
    movers.sort_by(|a, b| b.bytes_per_s.unwrap_or(0.0).total_cmp(&a.bytes_per_s.unwrap_or(0.0)));
    let saturated_share = foreign.disk_busy_share.filter(|_| foreign.disk_saturated);
    matters.then_some(Concern::ForeignIo { bytes_per_s, movers, saturated_share })
}
