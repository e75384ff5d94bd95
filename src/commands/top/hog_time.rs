//! Tells the hogs' time from that of other niced programs, so that the screen can show it as idle capacity.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::host::Host;
use crate::model::Cpu;
use crate::model::activity::Activity;
use crate::model::report::CpuSplit;

/// A CPU's Nice and its hog's time are each rounded to 10 ms, so they can differ by this much.
const ROUNDING_S: f64 = 0.025;

#[derive(Default)]
struct Meter {
    helper: Option<i32>,
    last_ns: BTreeMap<Cpu, u64>,
    untaken_ns: BTreeMap<Cpu, u64>,
}

impl Meter {
    fn read(&self) -> BTreeMap<Cpu, u64> {
        self.helper.map(|pid| Host::real().hog_times_ns(pid)).unwrap_or_default()
    }

    fn collect(&mut self) {
        for (cpu, ns) in self.read() {
            let last_ns = self.last_ns.insert(cpu, ns).unwrap_or(ns);
            *self.untaken_ns.entry(cpu).or_default() += ns.saturating_sub(last_ns);
        }
    }
}

/// Shared by the thread that starts the hogs and the one that samples.
#[derive(Clone, Default)]
pub struct HogTime(Arc<Mutex<Meter>>);

impl HogTime {
    /// Call this before the old helper ends, since its counters go with it.
    pub fn follow(&self, helper: Option<i32>) {
        let Ok(mut meter) = self.0.lock() else { return };
        meter.collect();
        meter.helper = helper;
        meter.last_ns = meter.read();
    }

    /// By CPU, since the last call.
    pub fn take_ns(&self) -> BTreeMap<Cpu, u64> {
        let Ok(mut meter) = self.0.lock() else { return BTreeMap::new() };
        meter.collect();
        std::mem::take(&mut meter.untaken_ns)
    }
}

/// Moves the hogs' time from Nice to Idle. Returns it, in percent of all CPUs.
pub fn count_as_idle(activity: &mut Activity, hogs_ns: &BTreeMap<Cpu, u64>) -> f64 {
    let shift = |split: &mut CpuSplit, percent: f64| {
        (split.nice, split.idle) = (split.nice - percent, split.idle + percent);
        percent
    };
    let (mut all_nice, mut all_hogs) = (0.0, 0.0);
    for (cpu, split) in activity.cpus.iter_mut().filter_map(|(cpu, split)| Some((cpu, split.as_mut()?))) {
        all_nice += split.nice;
        let Some(&ns @ 1..) = hogs_ns.get(cpu) else { continue };
        let [hog, rounding] = [ns as f64 / 1e9, ROUNDING_S].map(|seconds| 100.0 * seconds / activity.interval_s);
        all_hogs += shift(split, if split.nice > hog + rounding { hog } else { split.nice });
    }
    let whole = activity.cpu.as_mut().filter(|_| all_hogs > 0.0);
    whole.map_or(0.0, |split| shift(split, split.nice * (all_hogs / all_nice)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hogs_become_idle_and_other_niced_programs_stay() {
        let split = |nice: f64| Some(CpuSplit { sys: 10.0, nice, idle: 90.0 - nice, ..CpuSplit::default() });
        let cpus = [(0, split(90.0)), (1, split(90.0)), (2, split(90.0)), (3, split(90.0)), (4, None)].into();
        let mut activity = Activity { interval_s: 1.0, cpu: split(90.0), cpus, ..Activity::default() };
        let hogs_ns = [(0, 880_000_000), (1, 950_000_000), (2, 0), (3, 450_000_000), (4, 900_000_000)].into();
        assert_eq!(count_as_idle(&mut activity, &hogs_ns), 56.25);
        assert_eq!(
            Vec::from_iter(activity.cpus.into_values()),
            [split(0.0), split(0.0), split(90.0), split(45.0), None]
        );
        assert_eq!(activity.cpu, split(33.75));
    }
}
