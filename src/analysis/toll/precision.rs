//! When a run that was asked for a precision may end.

use crate::model::report::PointReport;

/// With fewer rounds, an interval is too often narrow by luck to stop on.
const MIN_ROUNDS_FOR_PRECISION: usize = 10;

/// Whether every point's toll is known to within `precision` cores.
pub fn is_precise(points: &[PointReport], precision: f64) -> bool {
    points.iter().filter(|point| point.skipped.is_none()).all(|point| {
        let total = point.toll.as_ref().and_then(|toll| toll.total);
        point.rounds >= MIN_ROUNDS_FOR_PRECISION && total.is_some_and(|total| total.margin() <= precision)
    })
}
