//! What a watch's rows mean: its tables, as the JSON has them.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::cost::Cost;
use super::rows::{By, Name};
use crate::model::figures::Estimate;
use crate::model::finding::Finding;
use crate::model::stretch::Recalled;
use crate::model::trace::Lost;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    Traced,
    Counters,
}

/// A cost for each second. With the method `counters`, each time is an upper bound: its `low` is 0 and its `value` is
/// its `high`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rates {
    /// The sum of those of the next three that are known.
    pub cores: Option<Estimate>,
    /// Kernel time that the owner's threads spend on files and block devices.
    pub own: Option<Estimate>,
    /// Hard and soft interrupts for its requests. They include their entry and exit if the watch has `entry_exit_us`.
    pub interrupts: Option<Estimate>,
    /// Kernel threads and io_uring's on its behalf, and processes that serve storage.
    pub workers: Option<Estimate>,
    /// The work that led to disk requests, for each of them.
    pub us_per_io: Option<Estimate>,
    pub ios_per_s: Option<f64>,
    pub read_bytes_per_s: f64,
    pub written_bytes_per_s: f64,
    /// Calls on storage and the requests of rings, with what they asked for. These are estimates from short bursts.
    pub calls_per_s: Option<f64>,
    pub syncs_per_s: Option<f64>,
    pub asked_read_bytes_per_s: Option<f64>,
    pub asked_written_bytes_per_s: Option<f64>,
    /// The whole cost, for each call.
    pub us_per_call: Option<Estimate>,
}

/// What a row is about. Each table has one kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Label {
    /// `name` is its container or unit, or else its path.
    Cgroup {
        path: Name,
        name: Name,
    },
    /// `title` is what it has renamed itself to.
    Process {
        pid: i32,
        name: Name,
        title: Option<Name>,
    },
    /// `count` is how many processes of this name were seen.
    Program {
        name: Name,
        count: u64,
    },
    Thread {
        program: Name,
        name: Name,
    },
    /// `program` is the one that spent most on it.
    File {
        path: Name,
        program: Option<Name>,
    },
    /// Each PersistentVolume on a mount has a row of its own.
    Mount {
        path: Name,
        fs_type: Name,
        volume: Option<Name>,
    },
    Named {
        name: Name,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Row {
    #[serde(flatten)]
    pub label: Label,
    #[serde(flatten)]
    pub rates: Rates,
}

/// A program in a cgroup, or a kernel thread.
#[derive(Clone, Debug, PartialEq)]
pub struct Culprit {
    pub program: Name,
    /// What people call its cgroup.
    pub cgroup: Option<Name>,
    /// Whether that is a container's or a guest's.
    pub is_contained: bool,
    pub count: u64,
    /// The file, directory, mount or disk that has most of its cost.
    pub on: Option<Name>,
    pub rates: Rates,
}

/// All kernel time of what was watched, and the parts of it that are in no table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct KernelTime {
    pub cores: Option<Estimate>,
    pub not_io: Option<Estimate>,
    pub undecided: Option<Estimate>,
}

/// Something for each table, under the name of its list.
#[derive(Clone, Debug, PartialEq)]
pub struct ByTable<T>(pub BTreeMap<By, T>);

impl<T> std::ops::Index<By> for ByTable<T> {
    type Output = T;

    fn index(&self, by: By) -> &T {
        &self.0[&by]
    }
}

impl<T: Serialize> Serialize for ByTable<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(by, table)| (by.list(), table)))
    }
}

#[cfg(test)]
impl<T: schemars::JsonSchema> schemars::JsonSchema for ByTable<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("ByTable_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let lists = <By as strum::IntoEnumIterator>::iter().map(|by| (by.list(), generator.subschema_for::<T>()));
        schemars::json_schema!({ "type": "object", "properties": BTreeMap::from_iter(lists) })
    }
}

/// Each list has the most expensive first, and with its `rest` adds up to the total.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Watch {
    pub method: Method,
    pub elapsed_s: f64,
    /// What it was narrowed to, in words.
    pub only: Option<String>,
    /// `None` unless it was read from the daemon's history.
    pub recalled: Option<Recalled>,
    pub total: Rates,
    pub kernel: KernelTime,
    /// It stands beside the cgroups, and is the whole of `unowned_by_name`.
    pub unowned: Rates,
    #[serde(flatten)]
    pub tables: ByTable<Vec<Row>>,
    /// For each list, all that it does not name.
    pub rest: ByTable<Rates>,
    /// How many cheap rows of very long lists went into their rest.
    pub rows_dropped: u64,
    /// The disks' hard interrupts.
    pub interrupts_per_s: Option<f64>,
    /// Of one of them. `None` if no hog timed it, and it is then in no figure.
    pub entry_exit_us: Option<Estimate>,
    pub lost: Lost,
    #[serde(skip)]
    pub culprits: Vec<Culprit>,
    /// The JSON has them beside the watch. `None` for counters.
    #[serde(skip)]
    pub findings: Option<Vec<Finding>>,
}

/// The three parts of a cost, in seconds of CPU.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Seconds {
    own_s: f64,
    interrupts_s: f64,
    workers_s: f64,
}

fn in_seconds<S: Serializer>(costs: &BTreeMap<String, Cost>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(costs.iter().map(|(name, cost)| {
        let [own_s, interrupts_s, workers_s] = cost.parts_s().map(|(_, seconds)| seconds);
        (name, Seconds { own_s, interrupts_s, workers_s })
    }))
}

/// The CPU time of I/O, twice over. Each table adds up to the whole: `other` has what has no row of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IoCpu {
    #[serde(serialize_with = "in_seconds")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, Seconds>"))]
    pub disks: BTreeMap<String, Cost>,
    /// By path, and `unowned`.
    #[serde(serialize_with = "in_seconds")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, Seconds>"))]
    pub cgroups: BTreeMap<String, Cost>,
    /// Of the containers among those, by path, on their way to the history.
    #[serde(skip)]
    pub names: BTreeMap<Name, Name>,
}

impl IoCpu {
    pub const OTHER: &str = "other";
    pub const UNOWNED: &str = "unowned";

    pub fn is_empty(&self) -> bool {
        self.disks.is_empty() && self.cgroups.is_empty()
    }
}
