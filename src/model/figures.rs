//! The kinds of figure that every report is made of.

use serde::{Deserialize, Serialize};

/// A mean with its 95 % interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// `None` unless both are finite, so that no NaN reaches a report.
    pub fn new(value: f64, margin: f64) -> Option<Self> {
        (value.is_finite() && margin.is_finite()).then_some(Self { value, low: value - margin, high: value + margin })
    }

    /// Half the width of the interval.
    pub fn margin(&self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Whether the whole interval lies above zero.
    pub fn is_positive(&self) -> bool {
        self.low > 0.0
    }

    /// With a further, independent error.
    pub fn widened(&self, margin: f64) -> Self {
        let margin = self.margin().hypot(margin);
        Self { value: self.value, low: self.value - margin, high: self.value + margin }
    }

    /// For two whose errors may go together.
    pub fn plus(&self, other: &Self) -> Self {
        Self { value: self.value + other.value, low: self.low + other.low, high: self.high + other.high }
    }

    /// `factor` must be positive.
    pub fn times(&self, factor: f64) -> Self {
        Self { value: self.value * factor, low: self.low * factor, high: self.high * factor }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Latency {
    pub min: f64,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p99_9: f64,
    pub p99_99: f64,
    pub max: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Total,
    Taken,
}

impl std::fmt::Display for Basis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if *self == Self::Taken { "taken" } else { "total" })
    }
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Skipped,
    Pass,
    TooNoisy,
    Fail,
}
