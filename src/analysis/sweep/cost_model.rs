//! CPU = a × requests + b × bytes.

use std::collections::BTreeSet;

use super::series::{Measured, Quotient, Series};
use crate::analysis::estimates::divide;
use crate::model::figures::Estimate;
use crate::model::study::CostModel;
use crate::model::units::MIB;
use crate::stats::{Line, Sample, jackknife_margin};

/// No cost is exactly linear. Allowing each size this much keeps the quietest from deciding the fit alone.
const MODEL_ERROR: f64 = 0.2;
const WORST_GOOD_FIT: f64 = 0.25;

/// One block size. `cost` is for each MiB, so a request costs `mib` times that.
struct Size<'a> {
    mib: f64,
    cost: &'a Quotient,
    us_per_io: Estimate,
}

/// A line through costs by size. Weights come from the fitted costs rather than the measured ones, which would favour
/// sizes that came out low.
fn weighted_fit(costs: &[(f64, Estimate)]) -> Option<(Line, Vec<Sample>)> {
    let mut fitted: Option<(Line, Vec<Sample>)> = None;
    for _ in 0..4 {
        let samples = costs.iter().map(|&(x, cost)| {
            let expected = fitted.as_ref().map_or(cost.value, |(line, _)| line.at(x));
            Sample { x, y: cost.value, weight: cost.margin().hypot(MODEL_ERROR * expected).powi(-2) }
        });
        let samples: Vec<Sample> = samples.collect();
        fitted = Some((Line::fit(&samples)?, samples));
    }
    fitted
}

fn held_out_error(costs: &[(f64, Estimate)]) -> Option<f64> {
    let errors = costs.iter().enumerate().map(|(held, &(mib, measured))| {
        let (line, _) = weighted_fit(&[&costs[..held], &costs[held + 1..]].concat())?;
        divide((line.at(mib) - measured.value).abs(), measured.value.abs())
    });
    errors.collect::<Option<Vec<f64>>>()?.into_iter().max_by(f64::total_cmp)
}

pub fn fit(series: &Series, all: &[Measured]) -> Option<CostModel> {
    let sized = series.points.iter().filter_map(|&(bs, point)| {
        let (mib, cost) = (bs as f64 / MIB as f64, &all[point].us_per_mib);
        Some((point, Size { mib, cost, us_per_io: cost.estimate()?.times(mib) }))
    });
    let (points, sizes): (Vec<usize>, Vec<Size<'_>>) = sized.unzip();
    let costs: Vec<(f64, Estimate)> = sizes.iter().map(|size| (size.mib, size.us_per_io)).collect();
    let (line, samples) = weighted_fit(&costs)?;
    let rounds: BTreeSet<u32> = sizes.iter().flat_map(|size| size.cost.0.keys().copied()).collect();
    let without = |left_out: u32| {
        let resampled = sizes.iter().zip(&samples).filter_map(|(size, &sample)| {
            Some(Sample { y: size.cost.value(|round| round != left_out)? * size.mib, ..sample })
        });
        Line::fit(&resampled.collect::<Vec<_>>())
    };
    let lines: Vec<Line> = rounds.into_iter().filter_map(without).collect();
    // The rounds show noise, and the residuals show that the line is not the truth. The wider margin counts.
    let misfit = line.margins(&samples).filter(|_| samples.len() > 3).unwrap_or_default();
    let term = |part: fn(&Line) -> f64, misfit: f64| {
        Estimate::new(part(&line), jackknife_margin(&lines.iter().map(part).collect::<Vec<_>>())?.max(misfit))
    };
    let held_out_error = held_out_error(&costs);
    Some(CostModel {
        name: series.name.clone(),
        points,
        us_per_io: term(|line| line.intercept, misfit.0)?,
        us_per_mib: term(|line| line.slope, misfit.1)?,
        held_out_error_share: held_out_error,
        fits: held_out_error.map(|error| error <= WORST_GOOD_FIT),
    })
}
