//! How often to sample, so that watching stays within its budget.

use crate::model::watch::Slice;

/// The most samples a second, over all CPUs of a small machine.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// For an answer within seconds.
    Quick = 800,
    AllDay = 200,
}

/// The rate is halved until samples and hooks together fit into this many cores, or it has come down to the least.
const BUDGET_CORES: f64 = 0.014;
const LEAST_SAMPLES_PER_S: u64 = 100;
/// A sample with its timer interrupt, in a guest.
const SAMPLE_S: f64 = 15e-6;
/// While there is hardly any I/O.
const IDLE_SAMPLES_PER_S: u64 = 50;
/// With more CPUs, each is sampled as often as with this many.
const SHARING_CPUS: u64 = 4;
/// Requests a second, and cores, from which I/O is worth the full pace; and for how many slices that then lasts.
const BUSY_REQUESTS_PER_S: f64 = 50.0;
const BUSY_CORES: f64 = 0.015;
const BUSY_SLICES: u32 = 3;

pub struct Governor {
    pace: Pace,
    busy_for: u32,
    hooks_cores: f64,
}

impl Governor {
    pub fn new(pace: Pace) -> Self {
        Self { pace, busy_for: 1, hooks_cores: 0.0 }
    }

    pub fn take_in(&mut self, seen: &Slice, hooks_ns: u64) {
        let length_ns = seen.length_ns as f64;
        let is_busy = seen.total.requests.sum() * 1e9 >= BUSY_REQUESTS_PER_S * length_ns
            || seen.total.cpu().sum() >= BUSY_CORES * length_ns;
        self.busy_for = if is_busy { BUSY_SLICES } else { self.busy_for.saturating_sub(1) };
        self.hooks_cores = hooks_ns as f64 / length_ns;
    }

    /// On each CPU. Heavy I/O needs fewer samples for the same precision, and leaves less of the budget for them.
    pub fn samples_per_s(&self, cpus: usize) -> u64 {
        let mut rate = if self.busy_for > 0 { self.pace as u64 } else { IDLE_SAMPLES_PER_S };
        while rate > LEAST_SAMPLES_PER_S && self.hooks_cores + rate as f64 * SAMPLE_S > BUDGET_CORES {
            rate /= 2;
        }
        rate / (cpus as u64).clamp(2, SHARING_CPUS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampling_gives_way_to_the_hooks() {
        let rate = |pace, hooks_cores| Governor { hooks_cores, ..Governor::new(pace) }.samples_per_s(2);
        assert_eq!([0.0, 0.005, 0.01, 0.5].map(|hooks| rate(Pace::Quick, hooks)), [400, 200, 100, 50]);
        assert_eq!(rate(Pace::AllDay, 0.0), 100);
    }
}
