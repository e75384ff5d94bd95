//! The figures that the screen shows.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::model::activity::{Activity, DiskRate, LiveLoad};
use crate::model::report::{CpuSplit, PointReport, Toll};
use crate::model::watch::Slice;
use crate::model::watch::summary::{Method, Rates};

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
    /// What the activity's watch was made of.
    pub seen: Arc<Slice>,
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
    /// The length and the disks of each interval that the latest costs cover, oldest first.
    pub(super) traffic: VecDeque<(f64, Vec<DiskRate>)>,
}

impl Scene {
    pub fn new(experiment: Option<LiveLoad>) -> Self {
        Self { experiment, ..Self::default() }
    }

    pub fn push(&mut self, interval: Interval) {
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        let Activity { cpu, watch, interval_s, disks, .. } = &interval.activity;
        self.traffic.push_back((*interval_s, disks.clone()));
        let watched_s = watch.as_ref().map_or(0.0, |watch| watch.elapsed_s);
        while self.traffic.len() > 1 && self.traffic_s() - self.traffic[0].0 / 2.0 > watched_s {
            self.traffic.pop_front();
        }
        let cost = watch.as_ref().map(|watch| watch.total);
        self.history.push_back(Past { cpu: *cpu, cost, traffic: interval.traffic() });
        self.latest = interval;
    }

    fn traffic_s(&self) -> f64 {
        self.traffic.iter().map(|(length_s, _)| length_s).sum()
    }

    /// Each disk over the same seconds as its cost.
    pub(super) fn disks_of_late(&self) -> Vec<DiskRate> {
        let mean = |latest: &DiskRate| {
            let of_disk = |disks: &'_ [DiskRate]| disks.iter().find(|disk| disk.name == latest.name).cloned();
            let own =
                Vec::from_iter(self.traffic.iter().filter_map(|(length_s, disks)| Some((length_s, of_disk(disks)?))));
            if self.traffic.len() < 2 || own.is_empty() {
                return latest.clone();
            }
            let mean = |rate: fn(&DiskRate) -> f64| {
                own.iter().map(|(length_s, disk)| *length_s * rate(disk)).sum::<f64>() / self.traffic_s()
            };
            let ios_per_s = mean(|disk| disk.reads_per_s + disk.writes_per_s);
            let bytes_per_s = mean(|disk| disk.read_bytes_per_s + disk.written_bytes_per_s);
            DiskRate {
                name: latest.name.clone(),
                read_bytes_per_s: mean(|disk| disk.read_bytes_per_s),
                written_bytes_per_s: mean(|disk| disk.written_bytes_per_s),
                reads_per_s: mean(|disk| disk.reads_per_s),
                writes_per_s: mean(|disk| disk.writes_per_s),
                bytes_per_io: (ios_per_s > 0.0).then(|| bytes_per_s / ios_per_s),
                busy_percent: mean(|disk| disk.busy_percent),
            }
        };
        self.latest.activity.disks.iter().map(mean).collect()
    }

    /// What the latest costs were made of.
    pub fn seen(&self) -> Option<(&Slice, Method)> {
        Some((&self.latest.seen, self.latest.activity.watch.as_ref()?.method))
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
