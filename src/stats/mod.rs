//! Mathematics on slices. An estimate is a value and the half-width of its 95 % interval.

mod line;

pub use line::{Line, Sample, jackknife_margin};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The two-sided 95 % point of Student's t.
pub fn t_95(freedom: usize) -> f64 {
    // The inverse is found by iteration, and an analysis asks for the same one for each CPU.
    thread_local!(static LAST: std::cell::Cell<(usize, f64)> = const { std::cell::Cell::new((0, f64::INFINITY)) });
    if LAST.get().0 != freedom {
        LAST.set((freedom, t_beyond(0.025, freedom)));
    }
    LAST.get().1
}

/// The point of Student's t that is exceeded with this probability.
pub fn t_beyond(probability: f64, freedom: usize) -> f64 {
    StudentsT::new(0.0, 1.0, freedom as f64).map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - probability))
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The sample variance. It takes two values.
pub fn variance(values: &[f64]) -> Option<f64> {
    let centre = mean(values).filter(|_| values.len() > 1)?;
    Some(values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}

pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let error = (variance(values)? / values.len() as f64).sqrt();
    Some((mean(values)?, t_95(values.len() - 1) * error))
}

/// The ratio of two means of paired values, by the delta method. Unlike a mean of ratios, it survives a round whose
/// denominator is zero.
pub fn ratio_interval(above: &[f64], below: &[f64]) -> Option<(f64, f64)> {
    let scale = mean(below).filter(|&scale| scale > 0.0 && above.len() == below.len())?;
    let ratio = mean(above)? / scale;
    let residuals: Vec<f64> = above.iter().zip(below).map(|(a, b)| (a - ratio * b) / scale).collect();
    Some((ratio, mean_interval(&residuals)?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn t_matches_the_tables() {
        for (freedom, point) in [(1, 12.706), (4, 2.776), (13, 2.160), (4, 2.776), (1000, 1.962)] {
            assert!((t_95(freedom) - point).abs() < 1e-3, "{freedom}");
        }
    }

    #[test]
    fn an_interval_takes_two_values() {
        assert_eq!(mean_interval(&[]), None);
        assert_eq!(mean_interval(&[1.0]), None);
        let (value, margin) = mean_interval(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(value, 3.0);
        assert!((margin - 1.963).abs() < 1e-3);
    }

    #[test]
    fn a_constant_ratio_has_no_margin_however_the_rate_varies() {
        assert_eq!(ratio_interval(&[2.0, 0.0, 10.0], &[1.0, 0.0, 5.0]), Some((2.0, 0.0)));
        assert_eq!(ratio_interval(&[1.0, 2.0], &[0.0, 0.0]), None);
    }
}
