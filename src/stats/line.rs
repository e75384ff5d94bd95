//! Straight lines through weighted points.

use super::{mean, t_95};

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub x: f64,
    pub y: f64,
    pub weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub intercept: f64,
    pub slope: f64,
}

/// The sum of the weights, the weighted mean of x, and the weighted sum of squares about it.
fn spread(samples: &[Sample]) -> (f64, f64, f64) {
    let weight: f64 = samples.iter().map(|s| s.weight).sum();
    let centre = samples.iter().map(|s| s.weight * s.x).sum::<f64>() / weight;
    (weight, centre, samples.iter().map(|s| s.weight * (s.x - centre).powi(2)).sum())
}

impl Line {
    /// Least squares. It takes two different x.
    pub fn fit(samples: &[Sample]) -> Option<Self> {
        let (weight, centre, squares) = spread(samples);
        let slope = samples.iter().map(|s| s.weight * (s.x - centre) * s.y).sum::<f64>() / squares;
        let intercept = samples.iter().map(|s| s.weight * s.y).sum::<f64>() / weight - slope * centre;
        (samples.iter().any(|s| s.x != samples[0].x) && intercept.is_finite()).then_some(Self { intercept, slope })
    }

    pub fn at(&self, x: f64) -> f64 {
        self.intercept + self.slope * x
    }

    /// The 95 % margins of intercept and slope, judging by how far the samples lie from the line.
    pub fn margins(&self, samples: &[Sample]) -> Option<(f64, f64)> {
        let freedom = samples.len().checked_sub(2).filter(|&freedom| freedom > 0)?;
        let (weight, centre, squares) = spread(samples);
        let scatter = samples.iter().map(|s| s.weight * (s.y - self.at(s.x)).powi(2)).sum::<f64>() / freedom as f64;
        let margin = |factor: f64| t_95(freedom) * (scatter * factor).sqrt();
        Some((margin(1.0 / weight + centre * centre / squares), margin(1.0 / squares)))
    }
}

/// The 95 % margin of a statistic, from its values with each round left out in turn.
pub fn jackknife_margin(values: &[f64]) -> Option<f64> {
    let (count, centre) = (values.len() as f64, mean(values).filter(|_| values.len() > 1)?);
    let variance = values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() * (count - 1.0) / count;
    Some(t_95(values.len() - 1) * variance.sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(points: &[(f64, f64)]) -> Vec<Sample> {
        points.iter().map(|&(x, y)| Sample { x, y, weight: 1.0 }).collect()
    }

    #[test]
    fn a_fit_worked_by_hand() {
        let samples = samples(&[(0.0, 1.0), (1.0, 2.0), (2.0, 5.0), (3.0, 6.0)]);
        let line = Line::fit(&samples).unwrap();
        assert!((line.intercept - 0.8).abs() < 1e-12 && (line.slope - 1.8).abs() < 1e-12);
        let (intercept, slope) = line.margins(&samples).unwrap();
        assert!((intercept - 2.277).abs() < 1e-3 && (slope - 1.217).abs() < 1e-3);
        assert_eq!(Line::fit(&samples[..1]), None);
    }

    #[test]
    fn the_jackknife_of_a_mean_is_its_usual_margin() {
        let left_out = [3.5, 3.25, 3.0, 2.75, 2.5];
        let usual = crate::stats::mean_interval(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap().1;
        assert!((jackknife_margin(&left_out).unwrap() - usual).abs() < 1e-12);
    }
}
