//! Points that differ in one setting, and comparisons between points, round by round.

use std::collections::BTreeMap;

use crate::analysis::estimates::{divide, estimate, ratio};
use crate::model::experiment::Point;
use crate::model::figures::Estimate;
use crate::model::naming::distinctions;
use crate::model::study::Axis;
use crate::model::workload::Workload;

/// Points that are alike but for one axis, in its order.
pub struct Series {
    /// What sets it apart from the other series.
    pub name: String,
    pub shared: Workload,
    pub points: Vec<(u64, usize)>,
}

pub fn along(axis: Axis, points: &[Point]) -> Vec<Series> {
    let mut all: Vec<Series> = Vec::new();
    for (index, point) in points.iter().enumerate().filter(|(_, point)| point.skipped.is_none()) {
        let Some((position, shared)) = point.load.split(axis) else { continue };
        match all.iter_mut().find(|series| series.shared == shared) {
            Some(series) => series.points.push((position, index)),
            None => all.push(Series { name: String::new(), shared, points: vec![(position, index)] }),
        }
    }
    let names = distinctions(&all.iter().map(|series| &series.shared).collect::<Vec<_>>());
    for (series, name) in all.iter_mut().zip(names) {
        series.name = name;
        series.points.sort_unstable();
    }
    all
}

/// One point, round by round.
pub struct Measured {
    pub bytes_per_s: Quotient,
    pub us_per_mib: Quotient,
}

/// A quantity that is a ratio of means, as its numerator and denominator in each round.
#[derive(Clone, Debug, Default)]
pub struct Quotient(pub BTreeMap<u32, (f64, f64)>);

impl Quotient {
    pub fn estimate(&self) -> Option<Estimate> {
        ratio(self.0.values().copied())
    }

    /// Over the chosen rounds.
    pub fn value(&self, chosen: impl Fn(u32) -> bool) -> Option<f64> {
        let rounds = self.0.iter().filter(|&(&round, _)| chosen(round));
        let (above, below) = rounds.fold((0.0, 0.0), |sum, (_, pair)| (sum.0 + pair.0, sum.1 + pair.1));
        divide(above, below)
    }

    /// This less `other`, paired over the rounds that both have, so that drift common to them cancels.
    pub fn less(&self, other: &Self) -> Option<Estimate> {
        let shared: Vec<u32> = self.0.keys().copied().filter(|round| other.0.contains_key(round)).collect();
        // Each round's part in the ratio, to first order. Their mean is the ratio itself.
        let parts = |quotient: &Self| -> Option<Vec<f64>> {
            let value = quotient.value(|round| shared.binary_search(&round).is_ok())?;
            let pairs = || shared.iter().map(|round| quotient.0[round]);
            let scale = pairs().map(|(_, below)| below).sum::<f64>() / shared.len() as f64;
            Some(pairs().map(|(above, below)| value + (above - value * below) / scale).collect())
        };
        estimate(parts(self)?.into_iter().zip(parts(other)?).map(|(own, others)| own - others))
    }
}
