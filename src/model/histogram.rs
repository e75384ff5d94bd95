//! The stored form of a latency histogram.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Counts by the middle of their bucket, in nanoseconds. Only buckets that were hit are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Histogram {
    pub sum_ns: u64,
    pub buckets: BTreeMap<u64, u64>,
}

impl Histogram {
    pub fn merge(&mut self, other: &Self) {
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
        for (&value_ns, &count) in &other.buckets {
            *self.buckets.entry(value_ns).or_default() += count;
        }
    }

    pub fn count(&self) -> u64 {
        self.buckets.values().sum()
    }

    /// The smallest value that at least `share` of the samples do not exceed.
    pub fn quantile_ns(&self, share: f64) -> Option<u64> {
        // Without the nudge, 0.999 × 1000 would round up to the thousandth sample.
        let rank = (share * self.count() as f64 - 1e-6).ceil().max(1.0) as u64;
        let mut seen = 0;
        self.buckets.iter().find_map(|(&value_ns, &count)| {
            seen += count;
            (seen >= rank).then_some(value_ns)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_come_from_the_merged_samples() {
        let mut all = Histogram { sum_ns: 9990, buckets: [(10, 999)].into() };
        all.merge(&Histogram { sum_ns: 5000, buckets: [(5000, 1)].into() });
        assert_eq!((all.count(), all.sum_ns), (1000, 14_990));
        assert_eq!(all.quantile_ns(0.0), Some(10));
        assert_eq!(all.quantile_ns(0.999), Some(10));
        assert_eq!(all.quantile_ns(0.9999), Some(5000));
        assert_eq!(Histogram::default().quantile_ns(0.5), None);
    }
}
