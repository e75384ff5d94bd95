//! What is known of a run's hogs.

use serde::{Deserialize, Serialize};

use super::Cpu;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HogFacts {
    pub calibration: Vec<Calibration>,
    /// What each cache hog walks.
    pub working_set_bytes: Option<u64>,
    /// Why the hogs compete with other people's work, if they do.
    pub cannot_yield: Option<String>,
    /// What would let them yield.
    pub remedy: Option<String>,
    /// The cgroup that the hogs were moved to, so that they would yield.
    pub moved_to: Option<String>,
    pub wakeups: Option<Wakeups>,
}

impl HogFacts {
    /// `None` for hogs that never called `sched_yield`.
    pub fn yield_every_ns(&self) -> Option<u64> {
        self.calibration.iter().filter_map(|hog| Some(hog.yields?.every_ns)).max()
    }

    pub fn wakeup_check(&self) -> Option<WakeupCheck> {
        let Wakeups { count, delay_ns } = self.wakeups.filter(|wakeups| wakeups.count > 0)?;
        // A hog may finish its turn, and the scheduler may owe it another. A wait for the tick is far longer.
        let limit_us = 200.0 + 2.0 * self.yield_every_ns().unwrap_or(0) as f64 / 1e3;
        let delay_us = delay_ns as f64 / count as f64 / 1e3;
        Some(WakeupCheck { delay_us, limit_us, ok: delay_us <= limit_us })
    }

    /// The part of their running time that is in `sched_yield`, and so under Sys.
    pub fn yield_share(&self) -> f64 {
        let shares = self.calibration.iter().filter_map(|hog| hog.yields);
        shares
            .map(|yields| yields.call_ns as f64 / (yields.call_ns as f64 + yields.every_ns as f64).max(1.0))
            .sum::<f64>()
            / self.calibration.len().max(1) as f64
    }
}

/// A trial of threads that wake each other beside the hogs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Wakeups {
    pub count: u64,
    /// In all, how long the hogs ran while a woken thread waited for their CPU.
    pub delay_ns: u64,
}

/// The mean time for which a hog kept a woken thread waiting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WakeupCheck {
    pub delay_us: f64,
    pub limit_us: f64,
    pub ok: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Yields {
    pub every_ns: u64,
    /// What one `sched_yield` takes.
    pub call_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Calibration {
    pub cpu: Cpu,
    pub unit_ns: u64,
    pub gap_threshold_ns: u64,
    pub yields: Option<Yields>,
}

/// A time in which a hog did not run, by the monotonic clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub cpu: Cpu,
    pub start_ns: u64,
    pub end_ns: u64,
}
