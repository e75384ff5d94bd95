//! The CPU time of I/O that iotoll did not start: slices of time, each with rows by owner and by object.

pub mod cgroups;
pub mod cost;
pub mod directories;
mod parts;
pub mod rows;
pub mod settings;
pub mod summary;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::cost::{Amount, Cost};
use self::rows::{By, Key, Name, Rows};
use self::settings::Settings;
use super::Cpu;
use super::blind_spots::BlindSpots;
use super::experiment::{Ending, STACKS_KEPT};
use super::layers::{HARDIRQ_FRAME, KernelLayer};
use super::machine::{MachineFacts, Tuning};
use super::stacks::Stacks;
use super::stretch::Recalled;
use super::trace::{LayerTimes, Lost, Untraceable};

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

/// Kernel time that is in no row, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OtherTime {
    pub not_io: Amount,
    pub undecided: Amount,
    /// The other way round: the user time of storage's servers is in rows, but is not the kernel's.
    pub servers_user: Amount,
}

impl OtherTime {
    fn plus(self, more: Self) -> Self {
        Self {
            not_io: self.not_io.plus(more.not_io),
            undecided: self.undecided.plus(more.undecided),
            servers_user: self.servers_user.plus(more.servers_user),
        }
    }
}

/// What was seen in a stretch of time. Slices add up to longer ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Slice {
    pub length_ns: u64,
    /// The mean time between a CPU's samples. It is zero for counters.
    pub period_ns: u64,
    /// The time that the bursts stand for, in which calls were counted.
    pub counted_ns: u64,
    pub total: Cost,
    /// `None` where the rest of the kernel's time was not divided.
    pub other: Option<OtherTime>,
    /// The newest cost of an interrupt's entry and exit, in nanoseconds. With one, every cost includes them.
    pub entry_exit: Option<Amount>,
    /// A row counts in each table for which it has a name.
    pub rows: Rows,
    /// How many cheap names were forgotten to keep the rows few.
    pub names_forgotten: u64,
    /// What people call the cgroups, by path.
    pub names: BTreeMap<Name, Name>,
    #[serde(default)]
    pub settings: Settings,
    pub layers_ns: LayerTimes,
    pub layers_for_requests_ns: LayerTimes,
    pub stacks: Stacks,
    pub lost: Lost,
    #[serde(default, skip_serializing_if = "BlindSpots::is_empty")]
    pub blind_spots: BlindSpots,
    /// What the tracer's programs took by their own clocks, and iotoll to read them.
    pub own_cpu_ns: u64,
}

impl Slice {
    pub fn bill(&mut self, key: Key, cost: &Cost) {
        self.total += cost;
        self.rows.add(key, cost);
    }

    /// Adds the entry and exit of its interrupts, unless it has them.
    pub fn price_interrupts(&mut self, price: Amount) {
        if self.entry_exit.replace(price).is_none() {
            self.rows.costs_mut().chain([&mut self.total]).for_each(|cost| cost.add_entry_and_exit(price));
            let ns = (self.total.hard_interrupts.sum() * price.sum()) as u64;
            self.layers_ns.add(KernelLayer::Hardirq, ns);
            self.layers_for_requests_ns.add(KernelLayer::Hardirq, ns);
            self.stacks.add(format!("{HARDIRQ_FRAME};[entry and exit]"), ns);
        }
    }

    pub fn name_of_cgroup(&self, path: &Name) -> Name {
        self.names.get(path).unwrap_or(path).clone()
    }

    pub fn add(&mut self, more: &Self) {
        // That cost holds for the time before it was measured too.
        if let (Some(price), None) = (self.entry_exit, more.entry_exit) {
            let mut priced = more.clone();
            priced.price_interrupts(price);
            return self.add(&priced);
        }
        if let Some(price) = more.entry_exit {
            self.price_interrupts(price);
        }
        let samples = |slice: &Self| slice.length_ns.checked_div(slice.period_ns).unwrap_or(0);
        let length_ns = self.length_ns + more.length_ns;
        let longest_period_ns = self.period_ns.max(more.period_ns);
        self.period_ns = length_ns.checked_div(samples(self) + samples(more)).unwrap_or(longest_period_ns);
        self.length_ns = length_ns;
        self.counted_ns += more.counted_ns;
        self.total += &more.total;
        self.other = super::sum_of_known(self.other, more.other, OtherTime::plus);
        self.names.extend(more.names.clone());
        self.settings.add(&more.settings);
        self.layers_ns.merge(&more.layers_ns);
        self.layers_for_requests_ns.merge(&more.layers_for_requests_ns);
        self.stacks.merge(more.stacks.clone(), STACKS_KEPT);
        self.lost = self.lost.plus(more.lost);
        self.blind_spots.extend(&more.blind_spots);
        self.own_cpu_ns += more.own_cpu_ns;

        let forgotten = self.rows.merge(&more.rows);
        self.names_forgotten += more.names_forgotten + forgotten;
        if forgotten > 0 {
            let cgroups = self.rows.grouped(Key::cgroup_path);
            self.names.retain(|path, _| cgroups.contains_key(path));
            self.settings.keep_for(&self.rows);
        }
    }

    /// The cost of all that has no cgroup.
    pub fn unowned(&self) -> Cost {
        self.rows.iter().filter(|(key, _)| key.is_unowned()).map(|(_, cost)| cost).sum()
    }

    /// What the rows of a table and its rest add up to.
    pub fn whole(&self, by: By) -> Cost {
        match by {
            By::Cgroup => self.total.less(&self.unowned()),
            By::Unowned => self.unowned(),
            _ => self.total,
        }
    }
}

/// The last few seconds: between one span and two.
#[derive(Debug, Default)]
pub struct Recent {
    earlier: Slice,
    later: Slice,
}

impl Recent {
    pub fn add(&mut self, more: &Slice, span_ns: u64) {
        if self.later.length_ns >= span_ns {
            self.earlier = std::mem::take(&mut self.later);
        }
        self.later.add(more);
    }

    pub fn sum(&self) -> Slice {
        let mut sum = self.earlier.clone();
        sum.add(&self.later);
        sum
    }
}

/// A schema has no tag of a struct by itself.
#[cfg(test)]
fn add_kind(schema: &mut schemars::Schema) {
    schema.ensure_object()["properties"]["kind"] = serde_json::json!({ "type": "string", "const": "watch" });
}

/// The raw result of a watch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(transform = add_kind))]
#[serde(tag = "kind", rename = "watch")]
pub struct WatchRecord {
    pub version: u64,
    pub iotoll_version: String,
    pub command_line: Vec<String>,
    /// RFC 3339, in UTC.
    pub started: String,
    pub machine: MachineFacts,
    pub cpus: Vec<Cpu>,
    /// Those of the disks' queues and the CPUs. The history does not keep them.
    #[serde(default, skip_serializing_if = "Tuning::is_empty")]
    pub settings: Tuning,
    /// Tells this watch from any other.
    pub seed: u64,
    pub ending: Ending,
    /// Why it read counters, if it did.
    pub untraced: Option<Untraceable>,
    /// What it was narrowed to, in words.
    pub only: Option<String>,
    /// That ended before the runtime did.
    pub has_ended: bool,
    /// `None` unless it was read from the daemon's history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recalled: Option<Recalled>,
    pub seen: Slice,
}
