//! Advice that was tested. The cheapest of many points has had luck too, so fresh rounds judge it.

use super::series::Quotient;
use crate::analysis::io;
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::Accounting;
use crate::model::choice::{Advice, Rivals};
use crate::model::experiment::Experiment;
use crate::model::figures::{Basis, Estimate};
use crate::model::report::PointReport;

fn cost(point: &PointReport) -> Option<f64> {
    Some(point.toll.as_ref()?.us_per_mib?.value)
}

/// The first point that ran, and the cheapest of the others that kept their rate.
pub fn rivals(points: &[PointReport], rounds: &[Rounds<'_>]) -> Option<Rivals> {
    let first = points.iter().position(|point| point.skipped.is_none())?;
    let others = (first + 1..points.len()).filter(|&point| io::rate_reached(&rounds[point]));
    let (rival, _) =
        others.filter_map(|point| Some((point, cost(&points[point])?))).min_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(Rivals { first, rival })
}

/// `more` less `less`, as a share of `base`.
fn share(more: &Quotient, less: &Quotient, base: &Quotient) -> Option<Estimate> {
    let base = base.estimate().filter(Estimate::is_positive)?;
    Some(more.less(less)?.times(1.0 / base.value))
}

pub fn of(record: &Experiment, points: &[PointReport], basis: Basis, accounting: Accounting) -> Option<Advice> {
    let retest = record.retest.as_ref()?;
    let Rivals { first: against, rival: point } = retest.rivals;
    let [first, rival] =
        [against, point].map(|at| super::measured(&Rounds::of_retest(record, at), &points[at], basis, accounting));
    let saving_share = share(&first.us_per_mib, &rival.us_per_mib, &first.us_per_mib);
    let [before, after] = retest.latency.each_ref().map(|latency| latency.quantile_ns(0.99).map(|ns| ns as f64 / 1e3));
    Some(Advice {
        point,
        against,
        led: cost(&points[point]) < cost(&points[against]),
        held: saving_share.is_some_and(|share| share.is_positive()),
        rounds: first.us_per_mib.0.keys().filter(|round| rival.us_per_mib.0.contains_key(round)).count(),
        saving_share,
        throughput_change_share: share(&rival.bytes_per_s, &first.bytes_per_s, &first.bytes_per_s),
        p99_us: before.zip(after).map(<[f64; 2]>::from),
    })
}
