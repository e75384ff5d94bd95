//! CPU = a × requests + b × bytes.

use std::collections::BTreeSet;

use super::series::{Quotient, Series};
use super::sweep::Measured;
use crate::model::units::MIB;
use crate::model::{CostModel, Estimate};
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

/// Weights come from the fitted costs rather than the measured ones, which would favour sizes that came out low.
fn weighted_fit(sizes: &[&Size<'_>]) -> Option<(Line, Vec<Sample>)> {
    let mut fitted: Option<(Line, Vec<Sample>)> = None;
    for _ in 0..4 {
        let samples = sizes.iter().map(|size| {
            let expected = fitted.as_ref().map_or(size.us_per_io.value, |(line, _)| line.at(size.mib));
            let weight = size.us_per_io.margin().hypot(MODEL_ERROR * expected).powi(-2);
            Sample { x: size.mib, y: size.us_per_io.value, weight }
        });
        let samples: Vec<Sample> = samples.collect();
        fitted = Some((Line::fit(&samples)?, samples));
    }
    fitted
}

fn held_out_error(sizes: &[&Size<'_>]) -> Option<f64> {
    let errors = (0..sizes.len()).map(|held| {
        let (line, _) = weighted_fit(&[&sizes[..held], &sizes[held + 1..]].concat())?;
        let measured = sizes[held].us_per_io.value;
        super::divide((line.at(sizes[held].mib) - measured).abs(), measured.abs())
    });
    errors.collect::<Option<Vec<f64>>>()?.into_iter().max_by(f64::total_cmp)
}

pub fn fit(series: &Series, all: &[Measured]) -> Option<CostModel> {
    let sized = series.points.iter().filter_map(|&(bs, point)| {
        let (mib, cost) = (bs as f64 / MIB as f64, &all[point].us_per_mib);
        Some((point, Size { mib, cost, us_per_io: cost.estimate()?.times(mib) }))
    });
    let (points, sizes): (Vec<usize>, Vec<Size<'_>>) = sized.unzip();
    let sizes: Vec<&Size<'_>> = sizes.iter().collect();
    let (line, samples) = weighted_fit(&sizes)?;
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
    let held_out_error = held_out_error(&sizes);
    Some(CostModel {
        name: series.name.clone(),
        points,
        us_per_io: term(|line| line.intercept, misfit.0)?,
        us_per_mib: term(|line| line.slope, misfit.1)?,
        held_out_error_share: held_out_error,
        fits: held_out_error.map(|error| error <= WORST_GOOD_FIT),
    })
}
