//! When a run is precise enough to end.

use crate::model::experiment::FEWEST_QUICK_ROUNDS;
use crate::model::report::PointReport;

/// With fewer rounds, an interval is too often narrow by luck to stop on.
const MIN_ROUNDS_FOR_PRECISION: usize = 10;
/// A quick run is to know its cost to within this share of it, or to within so many cores.
const QUICK_SHARE: f64 = 0.1;
const QUICK_CORES: f64 = 0.01;

/// Whether every point's cost is known to within `precision` cores.
pub fn is_precise(points: &[PointReport], precision: f64) -> bool {
    points.iter().filter(|point| point.skipped.is_none()).all(|point| {
        let total = point.toll.as_ref().and_then(|toll| toll.total);
        point.rounds >= MIN_ROUNDS_FOR_PRECISION && total.is_some_and(|total| total.margin() <= precision)
    })
}

/// Whether a run that was asked for no precision has its answer.
pub fn is_known(point: &PointReport) -> bool {
    let Some(toll) = &point.toll else { return false };
    let Some((cost, total)) = toll.headline().zip(toll.total) else { return false };
    let tolerance = QUICK_CORES.max(QUICK_SHARE * cost.value);
    // The cost leaves out a slowdown that is not resolved, so the total must be narrow enough to resolve a large one.
    let margin = cost.margin().max(total.margin());
    point.rounds >= FEWEST_QUICK_ROUNDS as usize && margin <= tolerance
}
