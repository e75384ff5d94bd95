//! The gate on a log's commit latency.

use crate::analysis::estimates::divide;
use crate::model::figures::Verdict;
use crate::model::histogram::Histogram;
use crate::model::work::{FsFacts, FsReport};

/// With fewer samples, the 99th percentile is only the largest.
const FEWEST_COMMITS: u64 = 100;

/// `alone` is the latency without hogs: the limit is about the disk, not about iotoll.
pub fn judge(facts: &FsFacts, alone: Option<&Histogram>) -> FsReport {
    let verdict = facts.max_p99_ns.zip(alone).map(|(limit_ns, latency)| {
        let slow: u64 = latency.buckets.range(limit_ns + 1..).map(|(_, count)| count).sum();
        match latency.count() {
            count if slow.saturating_mul(100) > count.max(FEWEST_COMMITS) => Verdict::Fail,
            count if count < FEWEST_COMMITS => Verdict::TooNoisy,
            _ => Verdict::Pass,
        }
    });
    FsReport {
        suite: facts.suite,
        free_bytes: facts.space.map(|space| space.free_bytes),
        used_share: facts.space.and_then(|s| divide(s.used_bytes as f64, (s.used_bytes + s.free_bytes) as f64)),
        max_p99_us: facts.max_p99_ns.map(|ns| ns as f64 / 1e3),
        verdict,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_commit_in_a_hundred_passes() {
        let facts = FsFacts { suite: crate::model::kinds::Suite::Commit, space: None, max_p99_ns: Some(10) };
        let verdict = |quick, slow| {
            judge(&facts, Some(&Histogram { sum_ns: 0, buckets: [(10, quick), (11, slow)].into() })).verdict
        };
        let found = [verdict(198, 2), verdict(197, 3), verdict(50, 1), verdict(50, 2)];
        assert_eq!(found, [Verdict::Pass, Verdict::Fail, Verdict::TooNoisy, Verdict::Fail].map(Some));
    }
}
