//! The figures that the screen shows.

use std::collections::VecDeque;

use crate::model::activity::{Activity, DiskRate, LiveLoad};
use crate::model::report::{CpuSplit, PointReport, Toll};
use crate::model::watch::summary::Rates;

/// Intervals that are kept: more than any graph has columns.
pub const HISTORY: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Interval {
    /// With the hogs' time as idle.
    pub activity: Activity,
    /// Of all CPUs.
    pub hogs_percent: f64,
    /// Those whose traffic can be added up, since none lies on another. A replay does not know them.
    pub physical_disks: Vec<String>,
}

impl Interval {
    /// Bytes a second, read and written: by the physical disks, or else by the busiest device.
    pub(super) fn traffic(&self) -> Option<[f64; 2]> {
        let (disks, rates) =
            (self.activity.disks.iter(), |disk: &DiskRate| [disk.read_bytes_per_s, disk.written_bytes_per_s]);
        if self.physical_disks.is_empty() {
            return disks.map(rates).max_by(|a, b| (a[0] + a[1]).total_cmp(&(b[0] + b[1])));
        }
        let physical = disks.filter(|disk| self.physical_disks.contains(&disk.name));
        physical.map(rates).reduce(|a, b| [a[0] + b[0], a[1] + b[1]])
    }
}

/// What the graphs keep of an interval.
#[derive(Clone, Copy, Debug)]
pub(super) struct Past {
    pub cpu: Option<CpuSplit>,
    pub cost: Option<Rates>,
    pub traffic: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Default)]
pub struct Scene {
    pub experiment: Option<LiveLoad>,
    pub(super) latest: Interval,
    /// Oldest first.
    pub(super) history: VecDeque<Past>,
}

impl Scene {
    pub fn new(experiment: Option<LiveLoad>) -> Self {
        Self { experiment, ..Self::default() }
    }

    pub fn push(&mut self, interval: Interval) {
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        let Activity { cpu, watch, .. } = &interval.activity;
        let cost = watch.as_ref().map(|watch| watch.total);
        self.history.push_back(Past { cpu: *cpu, cost, traffic: interval.traffic() });
        self.latest = interval;
    }

    /// What the hogs have measured so far.
    pub(super) fn toll(&self) -> Option<(&PointReport, &Toll)> {
        let point = self.experiment.as_ref()?.result.as_ref()?;
        Some((point, point.toll.as_ref()?))
    }

    /// Why the latest interval has no costs.
    pub(super) fn why_no_costs(&self) -> &'static str {
        match &self.experiment {
            _ if self.history.is_empty() => "Waiting for the first interval",
            Some(experiment) if experiment.hogs => "Not traced while the hogs run",
            _ => "No costs for this interval",
        }
    }
}
