//! Reads a source less often when it is expensive.

use crate::model::units::MILLISECOND_NS;

/// What each source may cost for each second: 0.1 % of a CPU.
const ALLOWANCE_NS: u64 = MILLISECOND_NS;

pub struct Budget {
    least_period_s: u64,
    pub period_s: u64,
    waited_s: u64,
    last_cost_ns: u64,
}

impl Budget {
    pub fn new(least_period_s: u64) -> Self {
        Self { least_period_s, period_s: 0, waited_s: 0, last_cost_ns: 0 }
    }

    pub fn hurry(&mut self) {
        self.waited_s = self.period_s;
    }

    /// Call this once a second.
    pub fn is_due(&mut self) -> bool {
        self.waited_s += 1;
        self.waited_s >= self.period_s
    }

    pub fn charge(&mut self, cost_ns: u64) {
        // One expensive reading can be a stall of the host. Two in a row are a large file.
        let usual_ns = cost_ns.min(std::mem::replace(&mut self.last_cost_ns, cost_ns));
        (self.period_s, self.waited_s) = (usual_ns.div_ceil(ALLOWANCE_NS).max(self.least_period_s), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings_in_an_hour(cost_us: impl Fn(usize) -> u64) -> usize {
        let (mut budget, mut readings) = (Budget::new(1), 0);
        for _ in 0..3600 {
            if budget.is_due() {
                budget.charge(cost_us(readings) * 1000);
                readings += 1;
            }
        }
        readings
    }

    #[test]
    fn a_dear_source_is_read_less_often_but_a_stall_changes_nothing() {
        assert_eq!(readings_in_an_hour(|_| 30_000), 121);
        assert_eq!(readings_in_an_hour(|reading| if reading % 10 == 0 { 50_000 } else { 100 }), 3600);
    }
}
