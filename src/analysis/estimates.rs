//! Means and ratios, with their intervals.

use crate::model::figures::Estimate;
use crate::stats;

/// The mean of one value from each round.
pub fn estimate(values: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let (value, margin) = stats::mean_interval(&values.into_iter().collect::<Vec<_>>())?;
    Estimate::new(value, margin)
}

/// The ratio of the means of two values from each round.
pub fn ratio(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Estimate> {
    let (above, below): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
    let (value, margin) = stats::ratio_interval(&above, &below)?;
    Estimate::new(value, margin)
}

/// `None` rather than infinity or NaN.
pub fn divide(above: f64, below: f64) -> Option<f64> {
    Some(above / below).filter(|quotient| quotient.is_finite())
}
