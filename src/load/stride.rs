//! Times only some reads while they are so quick that reading the clock would add a tenth to their cost.

/// After so many reads in a row that averaged under `QUICK_NS`, one in `STRIDE` is timed and stands for the others.
const CALM_READS: u64 = 256;
const QUICK_NS: u64 = 2000;
const STRIDE: u64 = 8;
/// A read this slow shows in the time of its whole stride, so each one is counted, once.
const STALL_NS: u64 = 50_000;

#[derive(Default)]
pub struct Stride {
    calm_reads: u64,
}

impl Stride {
    /// How many reads come next. Only the first is timed by itself.
    #[inline]
    pub fn reads(&self) -> u64 {
        if self.calm_reads >= CALM_READS { STRIDE } else { 1 }
    }

    /// From the times of that first read and of the rest together: latencies, each with how many reads it stands for.
    #[inline]
    pub fn latencies(&mut self, first_ns: u64, rest_ns: u64) -> [(u64, u64); 2] {
        let rest = self.reads() - 1;
        self.calm_reads = if first_ns + rest_ns < (rest + 1) * QUICK_NS { self.calm_reads + rest + 1 } else { 0 };
        match (first_ns >= STALL_NS, rest_ns >= STALL_NS) {
            (false, false) => [(first_ns, rest + 1), (0, 0)],
            (false, true) => [(first_ns, rest), (rest_ns, 1)],
            (true, _) => [(first_ns, 1), (rest_ns / rest.max(1), rest)],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::tally::LatencyRecorder;

    #[test]
    fn every_read_and_every_stall_is_counted_and_the_percentiles_hold() {
        let (mut stride, mut recorder, mut rng) =
            (Stride::default(), LatencyRecorder::default(), fastrand::Rng::with_seed(1));
        let (mut reads, mut timed) = (0u64, 0);
        while reads < 1_000_000 {
            let mut read = || {
                reads += 1;
                if reads.is_multiple_of(9001) { 3_000_000 } else { rng.u64(400..800) }
            };
            let (first_ns, rest_ns) = (read(), (1..stride.reads()).map(|_| read()).sum());
            stride.latencies(first_ns, rest_ns).into_iter().for_each(|(ns, count)| recorder.record(ns, count));
            timed += 1;
        }
        let all = recorder.take();
        let (stalls, p90_ns) =
            (all.buckets.range(1_000_000..).map(|(_, count)| count).sum(), all.quantile_ns(0.9).unwrap());
        assert_eq!((all.count(), stalls), (reads, reads / 9001));
        assert!(p90_ns.abs_diff(760) <= 5 && timed < reads / 6, "{p90_ns} {timed}");
    }
}
