//! How often to sample stacks, faults and calls, so that watching stays within its budget.

use crate::model::units::{MILLISECOND_NS, SECOND_NS};
use crate::model::watch::Slice;

/// The most samples a second, over all CPUs of a small machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// For an answer within seconds.
    Quick = 800,
    AllDay = 200,
}

/// Samples, bursts and hooks together are to fit into this many cores, or this share of all CPUs if that is more.
const BUDGET_CORES: f64 = 0.013;
const BUDGET_SHARE: f64 = 0.0009;
/// The rate is halved until they do, or until it has come down to this.
const LEAST_SAMPLES_PER_S: u64 = 100;
/// A sample with its timer interrupt and its billing, in a guest.
const SAMPLE_S: f64 = 15e-6;
/// A burst's hooks are attached and detached once, and take some calls on each CPU.
const BURST_S: f64 = 400e-6;
const BURST_ON_EACH_CPU_S: f64 = 100e-6;
/// The most of the budget that bursts may take.
const BURSTS_SHARE: f64 = 0.25;
/// While there is hardly any I/O.
const IDLE_SAMPLES_PER_S: u64 = 40;
/// With more CPUs, each is sampled as often as with this many.
const SHARING_CPUS: u64 = 4;
/// Requests a second, and cores, from which I/O is worth the full pace; and for how many slices that then lasts.
const BUSY_REQUESTS_PER_S: f64 = 50.0;
const BUSY_CORES: f64 = 0.015;
const BUSY_SLICES: u32 = 3;
/// A burst is to meet about so many calls on each CPU.
const CALLS_IN_A_BURST: f64 = 1000.0;
const SHORTEST_BURST_NS: u64 = 2 * MILLISECOND_NS;
const LONGEST_BURST_NS: u64 = 40 * MILLISECOND_NS;
/// The files of about so many page faults a second are looked up.
const FAULTS_PER_S: f64 = 300.0;
/// Primes are in step with no program's faults.
const FAULT_PERIODS: [u64; 7] = [7, 31, 127, 509, 2039, 8191, 32_749];

/// What watching itself met in a slice.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub hooks_ns: u64,
    pub bursts_ns: u64,
    pub calls_in_bursts: u64,
    pub faults: u64,
}

pub struct Governor {
    pub pace: Pace,
    pub cpus: u64,
    busy_for: u32,
    hooks_cores: f64,
    calls_per_s: f64,
    pub fault_period: u64,
}

impl Governor {
    pub fn new(pace: Pace, cpus: usize) -> Self {
        Self {
            pace,
            cpus: cpus as u64,
            busy_for: 1,
            hooks_cores: 0.0,
            calls_per_s: f64::MAX,
            fault_period: FAULT_PERIODS[2],
        }
    }

    /// `effort.faults` are those that were sampled.
    pub fn take_in(&mut self, seen: &Slice, effort: Effort) {
        let length_s = seen.length_ns as f64 / 1e9;
        let undecided_s = seen.other.map_or(0.0, |other| other.undecided.sum() / 1e9);
        let is_busy = seen.total.requests.sum() >= BUSY_REQUESTS_PER_S * length_s
            || seen.total.cpu_s() + undecided_s >= BUSY_CORES * length_s;
        self.busy_for = if is_busy { BUSY_SLICES } else { self.busy_for.saturating_sub(1) };
        self.hooks_cores = effort.hooks_ns as f64 / 1e9 / length_s;
        if effort.bursts_ns > 0 {
            self.calls_per_s = effort.calls_in_bursts as f64 * 1e9 / effort.bursts_ns as f64;
        }
        // It changes only when it is far off, since that takes new perf events.
        let wanted = (effort.faults * self.fault_period) as f64 / length_s / FAULTS_PER_S;
        if !(0.125..2.0).contains(&(wanted / self.fault_period as f64)) {
            let fitting = FAULT_PERIODS.into_iter().find(|&period| period as f64 >= wanted);
            self.fault_period = fitting.unwrap_or(FAULT_PERIODS[6]);
        }
    }

    fn budget_cores(&self) -> f64 {
        BUDGET_CORES.max(BUDGET_SHARE * self.cpus as f64)
    }

    fn burst_s(&self) -> f64 {
        BURST_S + BURST_ON_EACH_CPU_S * self.cpus as f64
    }

    fn bursts_per_s(&self) -> f64 {
        let wanted: f64 = match (self.busy_for, self.pace) {
            (0, _) => 0.5,
            (_, Pace::Quick) => 4.0,
            (_, Pace::AllDay) => 2.0,
        };
        wanted.min(BURSTS_SHARE * self.budget_cores() / self.burst_s())
    }

    /// At random, so that bursts are in step with no load.
    pub fn pause_before_burst_ns(&self) -> u64 {
        fastrand::u64(self.longest_pause_ns() / 7..self.longest_pause_ns())
    }

    pub fn longest_pause_ns(&self) -> u64 {
        (SECOND_NS as f64 / self.bursts_per_s() * 1.75) as u64
    }

    pub fn burst_ns(&self) -> u64 {
        let wanted_ns = CALLS_IN_A_BURST * self.cpus as f64 / self.calls_per_s * 1e9;
        (wanted_ns as u64).clamp(SHORTEST_BURST_NS, LONGEST_BURST_NS)
    }

    /// What watching is expected to cost, with so many samples a second on each CPU.
    fn cores(&self, samples_per_s: u64) -> f64 {
        self.hooks_cores + self.bursts_per_s() * self.burst_s() + (samples_per_s * self.cpus) as f64 * SAMPLE_S
    }

    /// On each CPU. Heavy I/O needs fewer samples for the same precision, and leaves less of the budget for them.
    pub fn samples_per_s(&self) -> u64 {
        let all_per_s = if self.busy_for > 0 { self.pace as u64 } else { IDLE_SAMPLES_PER_S };
        let mut rate = all_per_s / self.cpus.clamp(2, SHARING_CPUS);
        while self.cores(rate) > self.budget_cores() && rate > 4 && rate * self.cpus > LEAST_SAMPLES_PER_S {
            rate = rate * 3 / 4;
        }
        rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::watch::cost::{Amount, Cost};

    /// After a few seconds of so many requests a second, at half a microsecond of hooks each.
    fn settled(pace: Pace, cpus: usize, requests: u64) -> Governor {
        let mut governor = Governor::new(pace, cpus);
        let total = Cost { requests: Amount::exact(requests as f64), ..Cost::default() };
        for _ in 0..5 {
            let effort =
                Effort { hooks_ns: requests * 400, faults: 3_000_000 / governor.fault_period, ..Effort::default() };
            governor.take_in(&Slice { length_ns: SECOND_NS, total, ..Slice::default() }, effort);
        }
        governor
    }

    #[test]
    fn on_any_machine_watching_stays_within_its_budget() {
        for cpus in [1, 2, 4, 8, 16, 64, 128, 512] {
            for (requests, limit_cores) in [(0, 0.002), (1000, 0.015), (20_000, 0.015)] {
                for governor in [Pace::Quick, Pace::AllDay].map(|pace| settled(pace, cpus, requests)) {
                    let cores = governor.cores(governor.samples_per_s());
                    assert!(cores <= f64::max(limit_cores, 0.001 * cpus as f64), "{cpus} {requests}: {cores}");
                }
            }
        }
        assert_eq!(settled(Pace::Quick, 128, 20_000).samples_per_s(), 35);
    }

    #[test]
    fn sampling_gives_way_to_the_hooks_and_to_a_storm_of_faults() {
        let rates = [0, 1000, 20_000, 200_000].map(|requests| settled(Pace::Quick, 2, requests).samples_per_s());
        assert_eq!(rates, [20, 300, 70, 39]);
        assert_eq!(settled(Pace::Quick, 2, 0).fault_period, 32_749);
    }
}
