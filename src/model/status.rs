//! What the daemon serves, and what its history holds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::DiskRate;
use super::figures::Estimate;
use super::finding::Finding;
use super::past::{Spike, Wanted};
use super::probe::{Probe, ProbeOutcome, Reason, Shift};
use super::report::{CpuSplit, Report};
use super::settings::ProbePoint;
use super::stretch::Stretch;
use super::watch::cgroups::short_name;
use super::watch::cost::Cost;
use super::watch::rows::{Mount, Name};
use super::watch::summary::{IoCpu, Watch};

/// Quantities that add up over time, so that thinning the history only sums them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiskTotals {
    pub reads: f64,
    pub writes: f64,
    pub read_bytes: f64,
    pub written_bytes: f64,
    pub busy_s: f64,
    pub interrupts: Option<f64>,
}

impl DiskTotals {
    pub fn requests(&self) -> f64 {
        self.reads + self.writes
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self {
            reads: self.reads + other.reads,
            writes: self.writes + other.writes,
            read_bytes: self.read_bytes + other.read_bytes,
            written_bytes: self.written_bytes + other.written_bytes,
            busy_s: self.busy_s + other.busy_s,
            interrupts: super::sum_of_known(self.interrupts, other.interrupts, |a, b| a + b),
        }
    }
}

/// A disk in the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StoredDisk {
    #[serde(flatten)]
    pub totals: DiskTotals,
    /// The traffic that has no estimate.
    pub uncovered_bytes: f64,
    /// Of its reads, where the history holds an estimate. The daemon adds none.
    pub estimated_cpu_s: Option<Estimate>,
}

impl StoredDisk {
    pub fn of(totals: DiskTotals) -> Self {
        Self { totals, uncovered_bytes: totals.read_bytes + totals.written_bytes, estimated_cpu_s: None }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self {
            totals: self.totals.plus(&other.totals),
            uncovered_bytes: self.uncovered_bytes + other.uncovered_bytes,
            estimated_cpu_s: super::sum_of_known(self.estimated_cpu_s, other.estimated_cpu_s, |a, b| a.plus(&b)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiskStatus {
    #[serde(flatten)]
    pub rate: DiskRate,
    /// On its controller's lines, which other disks may share.
    pub interrupts_per_s: Option<f64>,
    /// Since the daemon started.
    pub totals: DiskTotals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProbeCount {
    pub outcome: ProbeOutcome,
    pub reason: Option<Reason>,
    pub count: u64,
}

/// Counts are since the daemon started.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TargetStatus {
    pub target: String,
    pub counts: Vec<ProbeCount>,
    pub hog_s: f64,
    pub shifts: u64,
    pub last_probe: Option<Probe>,
    /// The newest sound probe of each block size and rate.
    pub points: Vec<Probe>,
    pub last_shift: Option<Shift>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Health {
    pub history_error: Option<String>,
    pub history_size_bytes: u64,
    pub reload_error: Option<String>,
    /// Why it cannot trace. `None` if it does, or was told not to.
    pub trace_error: Option<String>,
    /// How often each source is read.
    pub sample_periods_s: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Latest {
    pub format: &'static str,
    pub version: u32,
    pub kind: &'static str,
    /// Of the sample, in seconds since 1970.
    pub time_s: i64,
    pub cpu: Option<CpuSplit>,
    /// Over all CPUs, since the daemon started. Here idle does not include iowait.
    pub cpu_s: BTreeMap<&'static str, f64>,
    pub disks: Vec<DiskStatus>,
    pub disks_left_out: usize,
    pub targets: Vec<TargetStatus>,
    /// `None` unless it traces.
    pub traced: Option<TracedStatus>,
    pub health: Health,
}

/// The counters of I/O's cost. In the last two, `None` has what has no series of its own.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Totals {
    pub cpu: IoCpu,
    /// By `NAMESPACE/POD/CONTAINER`. It is empty until a pod has done I/O.
    #[serde(skip)]
    pub pods: BTreeMap<Option<Name>, Cost>,
    #[serde(skip)]
    pub mounts: BTreeMap<Option<Mount>, Cost>,
}

/// Sums and counts are since the daemon started.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracedStatus {
    /// Of the last 30 to 60 seconds. It names processes, programs, threads and files only with `serve_private`.
    pub watch: Watch,
    /// Of the same time, and with the same names.
    pub findings: Vec<Finding>,
    /// Whether it names them.
    #[serde(skip)]
    pub is_private: bool,
    #[serde(flatten)]
    pub totals: Totals,
    pub lost: super::trace::Lost,
    /// An interrupt's entry and exit. `None` until a hog has timed them.
    pub entry_exit_us: Option<Estimate>,
    /// By disk: that cost times its interrupts. It is a part of `interrupts`.
    pub entry_exit_s: BTreeMap<String, f64>,
    /// By disk: those seen in its own traffic.
    pub shifts: BTreeMap<String, u64>,
    pub last_shifts: Vec<Shift>,
}

/// A stretch of the passive samples. Disks that did nothing are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Span {
    pub time_s: i64,
    /// For how much of it the daemon ran.
    pub sampled_s: f64,
    pub cpu: Option<CpuSplit>,
    pub disks: BTreeMap<String, StoredDisk>,
    /// What the tracer measured, if it ran.
    #[serde(skip_serializing_if = "IoCpu::is_empty")]
    #[cfg_attr(test, schemars(default))]
    pub io_cpu: IoCpu,
}

impl Span {
    /// One of a disk's totals, for each second.
    pub fn rate(&self, disk: &str, total: fn(&StoredDisk) -> f64) -> f64 {
        self.disks.get(disk).map_or(0.0, total) / self.sampled_s
    }

    /// In cores. `None` if the tracer did not run.
    pub fn traced(&self, table: fn(&IoCpu) -> &BTreeMap<String, Cost>, name: &str) -> Option<f64> {
        (!self.io_cpu.is_empty()).then(|| table(&self.io_cpu).get(name).map_or(0.0, Cost::cpu_s) / self.sampled_s)
    }

    /// In cores. `None` unless the history holds an estimate for the disk's reads.
    pub fn estimate(&self, disk: &str) -> Option<Estimate> {
        let cpu_s = self.disks.get(disk)?.estimated_cpu_s.filter(|cpu_s| cpu_s.value > 0.0)?;
        Some(cpu_s.times(1.0 / self.sampled_s))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct History<Samples = Vec<Span>> {
    pub format: &'static str,
    pub version: u32,
    pub kind: &'static str,
    /// The least. Old samples are stored in longer steps.
    pub step_s: i64,
    /// All four are oldest first.
    pub samples: Samples,
    pub probes: Vec<Probe>,
    pub shifts: Vec<Shift>,
    pub spikes: Vec<Spike>,
    /// The names of the containers among the samples' cgroups, by path.
    pub containers: BTreeMap<String, String>,
}

/// A stretch of the past, as the daemon serves it.
pub struct Lookback {
    pub stretch: Stretch,
    pub wanted: Option<Wanted>,
    pub report: Report,
    /// It reaches further on both sides.
    pub around: History,
    /// Whether it names programs and files.
    pub is_private: bool,
}

/// A reader of the metrics.
pub enum Scraper {
    Client { name: String, is_prometheus: bool },
    Textfile,
}

/// The time and cost of sound probes, by size and rate.
pub type Costs = BTreeMap<ProbePoint, Vec<(i64, Estimate)>>;

impl History {
    /// What people call a cgroup.
    pub fn name_of(&self, path: &str) -> String {
        self.containers.get(path).cloned().unwrap_or_else(|| short_name(path))
    }

    /// Each disk's sums over the whole time, the busiest first.
    pub fn disks(&self) -> Vec<(&str, StoredDisk)> {
        let mut sums = BTreeMap::<&str, StoredDisk>::new();
        for (disk, totals) in self.samples.iter().flat_map(|span| &span.disks) {
            sums.entry(disk).and_modify(|sum| *sum = sum.plus(totals)).or_insert(*totals);
        }
        let mut disks = Vec::from_iter(sums);
        disks.sort_by(|(_, a), (_, b)| b.totals.requests().total_cmp(&a.totals.requests()));
        disks
    }

    /// The traced CPU of each disk or cgroup over the whole time, the most expensive first.
    pub fn io_cpu(&self, table: fn(&IoCpu) -> &BTreeMap<String, Cost>) -> Vec<(&str, f64)> {
        let mut sums = BTreeMap::<&str, f64>::new();
        for (name, parts) in self.samples.iter().flat_map(|span| table(&span.io_cpu)) {
            *sums.entry(name).or_default() += parts.cpu_s();
        }
        let mut all = Vec::from_iter(sums.into_iter().filter(|&(_, seconds)| seconds > 0.0));
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }

    /// By target.
    pub fn costs(&self) -> BTreeMap<&str, Costs> {
        let mut costs = BTreeMap::<&str, Costs>::new();
        for (probe, (_, cost)) in self.probes.iter().filter_map(|probe| Some((probe, probe.sound()?))) {
            costs.entry(&probe.target).or_default().entry(probe.point).or_default().push((probe.time_s, cost));
        }
        costs
    }
}
