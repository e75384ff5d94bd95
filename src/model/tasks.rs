//! The CPU time of processes other than iotoll and its load.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The run time of other processes. Walking them is slow, so it is done just outside the window.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TaskTimes {
    pub length_ns: u64,
    pub total_ns: u64,
    pub ksoftirqd_ns: u64,
    /// The kernel's threads that serve I/O. Those that belong to a storage layer count on unmeasured CPUs too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_ns: Option<u64>,
    /// The part of that on unmeasured CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_elsewhere_ns: Option<u64>,
    /// The largest, by name.
    pub largest_ns: BTreeMap<String, u64>,
    /// The part of `total_ns` that may have nothing to do with the load: user processes, and a few kernel threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_ns: Option<u64>,
    /// The largest among those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub families: Vec<Family>,
}

/// A user process with its descendants of the same name, such as a database server, and the children that they reaped
/// before iotoll saw them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Family {
    pub name: String,
    /// Of the eldest.
    pub pid: i32,
    /// On the measured CPUs.
    pub cpu_ns: u64,
    pub elsewhere_ns: u64,
    /// `None` for another user's, without privilege.
    pub storage: Option<StorageBytes>,
    /// The load has been seen to use it, through a socket or FUSE.
    pub connected: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StorageBytes {
    pub read: u64,
    pub written: u64,
}

impl StorageBytes {
    pub fn plus(&self, other: &Self) -> Self {
        Self { read: self.read + other.read, written: self.written + other.written }
    }

    /// Zero where `other` is the larger.
    pub fn less(&self, other: &Self) -> Self {
        Self { read: self.read.saturating_sub(other.read), written: self.written.saturating_sub(other.written) }
    }

    pub fn sum(&self) -> u64 {
        self.read + self.written
    }
}

impl Family {
    pub fn id(&self) -> (i32, &str) {
        (self.pid, &self.name)
    }

    /// Adds this to the same family in `families`, or else to the list.
    pub fn add_to(&self, families: &mut Vec<Self>) {
        let Some(sum) = families.iter_mut().find(|other| other.id() == self.id()) else {
            return families.push(self.clone());
        };
        sum.cpu_ns += self.cpu_ns;
        sum.elsewhere_ns += self.elsewhere_ns;
        sum.storage = super::sum_of_known(sum.storage, self.storage, |a, b| a.plus(&b));
        sum.connected |= self.connected;
    }
}

impl TaskTimes {
    pub fn add(&mut self, more: &Self) {
        self.length_ns += more.length_ns;
        self.total_ns += more.total_ns;
        self.ksoftirqd_ns += more.ksoftirqd_ns;
        self.storage_ns = self.storage_ns.zip(more.storage_ns).map(|(sum, more)| sum + more);
        self.storage_elsewhere_ns =
            self.storage_elsewhere_ns.zip(more.storage_elsewhere_ns).map(|(sum, more)| sum + more);
        self.user_ns = self.user_ns.zip(more.user_ns).map(|(sum, more)| sum + more);
        more.largest_ns.iter().for_each(|(name, ns)| *self.largest_ns.entry(name.clone()).or_default() += ns);
        more.families.iter().for_each(|family| family.add_to(&mut self.families));
    }

    /// In cores.
    pub fn share(&self, ns: u64) -> f64 {
        ns as f64 / self.length_ns.max(1) as f64
    }
}
