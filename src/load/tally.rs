//! What a load did between one start and the next stop.

use crate::model::experiment::{Audit, IoCounts};
use crate::model::histogram::Histogram;
use crate::model::job::Sums;
use crate::model::units::SECOND_NS;
use crate::model::work::Exit;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// While the window was open.
    pub io: IoCounts,
    pub latency: Histogram,
    pub sums: Sums,
    /// From start to stop.
    pub audit: Audit,
    pub exit: Option<Exit>,
    pub has_stalled: bool,
    /// The mean time of a request or of a sync, in the thread where that was longest.
    pub request_ns: u64,
}

impl Tally {
    /// For a load whose whole run is inside its windows.
    pub fn add(&mut self, ops: u64, read_bytes: u64, written_bytes: u64) {
        self.io =
            self.io.plus(&IoCounts { ops, bytes: read_bytes + written_bytes, written_bytes, ..IoCounts::default() });
        self.audit = self.audit.plus(&Audit { ops, read_bytes, written_bytes, ..Audit::default() });
    }

    pub fn merge(&mut self, other: &Self) {
        self.io = self.io.plus(&other.io);
        self.has_stalled |= other.has_stalled;
        self.request_ns = self.request_ns.max(other.request_ns);
        self.exit = other.exit.or(self.exit);
        self.audit = self.audit.plus(&other.audit);
        self.latency.merge(&other.latency);
        self.sums.merge(&other.sums);
        self.io.p99_ns = self.latency.quantile_ns(0.99);
    }
}

/// Records latencies to within half a percent, without allocating.
pub struct LatencyRecorder {
    histogram: hdrhistogram::Histogram<u64>,
    sum_ns: u64,
}

impl Default for LatencyRecorder {
    fn default() -> Self {
        let histogram = hdrhistogram::Histogram::new_with_bounds(1, 3600 * SECOND_NS, 2).expect("the bounds are valid");
        Self { histogram, sum_ns: 0 }
    }
}

impl LatencyRecorder {
    /// Records `count` requests that each took `ns`.
    #[inline]
    pub fn record(&mut self, ns: u64, count: u64) {
        self.histogram.saturating_record_n(ns, count);
        self.sum_ns += ns * count;
    }

    pub fn take(&mut self) -> Histogram {
        let recorded = self.histogram.iter_recorded();
        let buckets =
            recorded.map(|at| (self.histogram.median_equivalent(at.value_iterated_to()), at.count_at_value()));
        let taken = Histogram { buckets: buckets.collect(), sum_ns: std::mem::take(&mut self.sum_ns) };
        self.histogram.reset();
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_half_a_percent_and_the_sum_is_exact() {
        let mut recorder = LatencyRecorder::default();
        (1..=100_000).for_each(|step| recorder.record(step * 37, 1));
        let histogram = recorder.take();
        assert_eq!((histogram.count(), histogram.sum_ns), (100_000, 37 * 5_000_050_000));
        for share in [0.5, 0.9, 0.99, 0.9999] {
            let ratio = histogram.quantile_ns(share).unwrap() as f64 / (share * 3_700_000.0);
            assert!((ratio - 1.0).abs() < 0.005, "{share}: {ratio}");
        }
        assert_eq!(recorder.take(), Histogram::default());
    }
}
