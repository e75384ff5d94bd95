//! Takes steal out of the samples. Their timer runs on the wall clock, so it goes on while a hypervisor holds the CPU.

use crate::model::experiment::CpuTimes;

/// The sums fade over about so many readings, since /proc/stat is coarse.
const READINGS: f64 = 4.0;

#[derive(Default)]
pub struct Steal {
    last: Option<CpuTimes>,
    sampled_ns: f64,
    busy_ns: f64,
    steal_ns: f64,
}

impl Steal {
    /// The share of the sampled time in which the guest ran. A CPU that wakes from idle has steal that no sample holds,
    /// so no more is taken out than what the samples have beyond the kernel's own count.
    pub fn guests_share(&mut self, now: Option<CpuTimes>, sampled_ns: u64) -> f64 {
        if let Some((now, last)) = now.zip(std::mem::replace(&mut self.last, now)) {
            let moved = now.since(&last);
            self.sampled_ns += sampled_ns as f64 - self.sampled_ns / READINGS;
            self.busy_ns += moved.busy_ns() as f64 - self.busy_ns / READINGS;
            self.steal_ns += moved.steal_ns as f64 - self.steal_ns / READINGS;
        }
        let stolen_ns = (self.sampled_ns - self.busy_ns).clamp(0.0, self.steal_ns);
        1.0 - stolen_ns / self.sampled_ns.max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_steal_that_the_samples_hold_is_taken_out() {
        let share = |system_ns, steal_ns| {
            let mut steal = Steal::default();
            steal.guests_share(Some(CpuTimes::default()), 0);
            steal.guests_share(Some(CpuTimes { system_ns, steal_ns, ..CpuTimes::default() }), 1000)
        };
        assert_eq!([share(750, 250), share(1000, 250), share(750, 0), share(875, 900)], [0.75, 1.0, 1.0, 0.875]);
    }
}
