//! Means and ratios, with their intervals.

use crate::model::figures::Estimate;
use crate::model::watch::cost::Amount;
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

/// The 95 % score interval of a count of samples, which is above zero at its top even where nothing was sampled.
pub fn sampled_ns(time: Amount, period_ns: u64) -> Estimate {
    let value = time.sum();
    let period = period_ns as f64;
    let middle = value + 2.0 * period;
    let reach = 2.0 * (time.variance() + period * period).sqrt();
    Estimate { value, low: (middle - reach).max(0.0).min(value), high: middle + reach }
}
