//! The CPU time of I/O that iotoll did not start, by disk and by owner.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Estimate, LayerTimes, Lost, Named, Stacks};

named!(Method { Traced = "traced", Counters = "counters" });

/// Of each table, between so many rows and twice as many are kept.
const ROWS_KEPT: usize = 200;

/// A cgroup as the kernel knows it. The unified hierarchy is number 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CgroupId {
    pub hierarchy: u32,
    pub inode: u64,
}

/// What the user narrowed a watch to.
#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    pub pid: Option<i32>,
    pub cgroup: Option<String>,
    pub unit: Option<String>,
}

/// A time that is the sum of samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sampled {
    pub ns: u64,
    /// The sum of the samples' squares, which is its variance.
    pub ms_squared: f64,
}

impl Sampled {
    pub fn one(ns: u64) -> Self {
        Self { ns, ms_squared: (ns as f64 / 1e6).powi(2) }
    }

    pub fn plus(self, more: Self) -> Self {
        Self { ns: self.ns + more.ns, ms_squared: self.ms_squared + more.ms_squared }
    }
}

/// The time and the traffic of a disk, an owner or the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Spent {
    pub own: Sampled,
    pub workers: Sampled,
    /// The part of those two below the file system.
    pub device: Sampled,
    pub interrupts_ns: u64,
    /// How many hard ones.
    pub interrupts: u64,
    pub requests: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Spent {
    pub fn add(&mut self, more: &Self) {
        self.own = self.own.plus(more.own);
        self.workers = self.workers.plus(more.workers);
        self.device = self.device.plus(more.device);
        self.interrupts_ns += more.interrupts_ns;
        self.interrupts += more.interrupts;
        self.requests += more.requests;
        self.read_bytes += more.read_bytes;
        self.written_bytes += more.written_bytes;
    }

    pub fn cpu_ns(&self) -> u64 {
        self.own.ns + self.interrupts_ns + self.workers.ns
    }
}

/// By name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rows(pub BTreeMap<String, Spent>);

impl Rows {
    pub fn add(&mut self, name: &str, spent: &Spent) {
        self.0.entry(name.to_owned()).or_default().add(spent);
    }

    /// The most expensive first.
    pub fn ranked(&self) -> Vec<(&String, &Spent)> {
        let mut all = Vec::from_iter(&self.0);
        all.sort_by_key(|(_, spent)| std::cmp::Reverse((spent.cpu_ns(), spent.read_bytes + spent.written_bytes)));
        all
    }

    /// Returns how many of the cheapest were dropped to keep the table small.
    fn merge(&mut self, more: &Self) -> u64 {
        more.0.iter().for_each(|(name, spent)| self.add(name, spent));
        let before = self.0.len();
        if before > 2 * ROWS_KEPT {
            self.0 = self.ranked().into_iter().take(ROWS_KEPT).map(|(name, &spent)| (name.clone(), spent)).collect();
        }
        (before - self.0.len()) as u64
    }
}

/// What was seen in a stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Watched {
    pub length_ns: u64,
    /// The mean time between a CPU's samples. It is zero for counters.
    pub period_ns: u64,
    pub total: Spent,
    pub disks: Rows,
    pub cgroups: Rows,
    /// Each by its id, a space and its name.
    pub processes: Rows,
    /// What has no cgroup, in all and by name.
    pub unowned: Spent,
    pub unowned_by_name: Rows,
    pub rows_dropped: u64,
    pub layers_ns: LayerTimes,
    pub lost: Lost,
    /// What the tracer's programs took by their own clocks, and iotoll to read them.
    pub own_cpu_ns: u64,
    /// A record keeps these in its point.
    #[serde(skip)]
    pub stacks: Stacks,
}

impl Watched {
    /// All but the stacks.
    pub fn add(&mut self, more: &Self) {
        let samples = |own: &Self| own.length_ns as f64 / own.period_ns.max(1) as f64;
        let period_ns = (self.length_ns + more.length_ns) as f64 / (samples(self) + samples(more));
        self.period_ns = if self.period_ns.max(more.period_ns) > 0 { period_ns.round() as u64 } else { 0 };
        self.length_ns += more.length_ns;
        self.total.add(&more.total);
        self.unowned.add(&more.unowned);
        self.rows_dropped += more.rows_dropped
            + self.disks.merge(&more.disks)
            + self.cgroups.merge(&more.cgroups)
            + self.processes.merge(&more.processes)
            + self.unowned_by_name.merge(&more.unowned_by_name);
        self.layers_ns.merge(&more.layers_ns);
        self.own_cpu_ns += more.own_cpu_ns;
        self.lost = self.lost.plus(more.lost);
    }
}

/// The last few seconds: between one span and two.
#[derive(Debug, Default)]
pub struct Recent([Watched; 2]);

impl Recent {
    pub fn add(&mut self, more: &Watched, span_ns: u64) {
        if self.0[1].length_ns >= span_ns {
            self.0[0] = std::mem::take(&mut self.0[1]);
        }
        self.0[1].add(more);
    }

    pub fn sum(&self) -> Watched {
        let mut sum = self.0[0].clone();
        sum.add(&self.0[1]);
        sum
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WatchRecord {
    pub method: Method,
    /// What it was narrowed to, in words.
    pub only: Option<String>,
    /// That ended before the runtime did.
    pub has_ended: bool,
    /// What people call the cgroups, by path.
    pub names: BTreeMap<String, String>,
    pub seen: Watched,
}

/// With the method `counters`, each time is an upper bound: its `low` is 0 and its `value` is its `high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IoCost {
    /// The sum of those of the next three that are known.
    pub cores: Option<Estimate>,
    /// Kernel time that the owner's threads spend on files and block devices.
    pub own: Option<Estimate>,
    /// Hard and soft interrupts for its requests, without their entry and exit.
    pub interrupts: Option<Estimate>,
    /// Kernel threads and io_uring's, on its behalf.
    pub workers: Option<Estimate>,
    /// For each disk request.
    pub us_per_io: Option<Estimate>,
    pub ios_per_s: Option<f64>,
    pub read_bytes_per_s: f64,
    pub written_bytes_per_s: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NamedCost {
    pub name: String,
    #[serde(flatten)]
    pub cost: IoCost,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CgroupCost {
    pub path: String,
    /// Its container or unit, or else its path.
    pub name: String,
    #[serde(flatten)]
    pub cost: IoCost,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProcessCost {
    /// Zero for one outside iotoll's PID namespace.
    pub pid: i32,
    pub name: String,
    #[serde(flatten)]
    pub cost: IoCost,
}

/// Each list has the most expensive first.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Watch {
    pub method: Method,
    pub elapsed_s: f64,
    /// What it was narrowed to, in words.
    pub only: Option<String>,
    pub total: IoCost,
    pub unowned: IoCost,
    pub disks: Vec<NamedCost>,
    pub cgroups: Vec<CgroupCost>,
    pub processes: Vec<ProcessCost>,
    pub unowned_by_name: Vec<NamedCost>,
    /// The cheapest rows of very long lists. They are still in the total.
    pub rows_dropped: u64,
    /// Hard ones, whose entry and exit are in no figure here.
    pub interrupts_per_s: Option<f64>,
}

/// Seconds of CPU, which add up over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuParts {
    pub own_s: f64,
    pub interrupts_s: f64,
    pub workers_s: f64,
}

impl CpuParts {
    pub fn of(spent: &Spent) -> Self {
        Self::from([spent.own.ns, spent.interrupts_ns, spent.workers.ns].map(|ns| ns as f64 / 1e9))
    }

    pub fn named(&self) -> [(&'static str, f64); 3] {
        [("own", self.own_s), ("interrupts", self.interrupts_s), ("workers", self.workers_s)]
    }

    pub fn add(&mut self, more: &Self) {
        self.own_s += more.own_s;
        self.interrupts_s += more.interrupts_s;
        self.workers_s += more.workers_s;
    }

    pub fn sum_s(&self) -> f64 {
        self.own_s + self.interrupts_s + self.workers_s
    }
}

impl From<[f64; 3]> for CpuParts {
    fn from([own_s, interrupts_s, workers_s]: [f64; 3]) -> Self {
        Self { own_s, interrupts_s, workers_s }
    }
}

/// The CPU time of I/O, twice over. Each table adds up to the whole: `other` has what has no row of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IoCpu {
    pub disks: BTreeMap<String, CpuParts>,
    /// By path, and `unowned`.
    pub cgroups: BTreeMap<String, CpuParts>,
}

impl IoCpu {
    pub const OTHER: &str = "other";
    pub const UNOWNED: &str = "unowned";

    pub fn is_empty(&self) -> bool {
        self.disks.is_empty() && self.cgroups.is_empty()
    }
}
