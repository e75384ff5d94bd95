//! The settings and counters that findings need. They are kept only for what was expensive.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::rows::{Key, Name, Rows};
use crate::model::machine::Tuning;

/// The tightest limit above a cgroup's processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MemoryLimit {
    /// The file that sets it.
    pub file: String,
    pub bytes: u64,
    /// Files' pages that were read again after their eviction, and all that the cgroup read and wrote meanwhile.
    pub refaulted_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

/// The newest value of each setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "WatchedSettings"))]
#[serde(default)]
pub struct Settings {
    /// By the names of the files under each disk's directory in /sys, such as `queue/scheduler`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub disks: BTreeMap<Name, Tuning>,
    /// The options of each mount.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mounts: BTreeMap<Name, String>,
    /// By cgroup.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<Name, MemoryLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_source: Option<String>,
    /// The largest that a dm-crypt device has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crypt_sector_bytes: Option<u64>,
    /// Of the whole machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refaulted_bytes: Option<u64>,
    /// Of the disk that had the most. They stand in where syncs were not counted.
    #[serde(skip)]
    pub flushes: Option<u64>,
}

impl Settings {
    pub fn add(&mut self, more: &Self) {
        self.disks.extend(more.disks.clone());
        self.mounts.extend(more.mounts.clone());
        for (cgroup, newer) in &more.limits {
            let limit = self.limits.entry(cgroup.clone()).or_default();
            *limit = MemoryLimit {
                refaulted_bytes: limit.refaulted_bytes.saturating_add(newer.refaulted_bytes),
                read_bytes: limit.read_bytes.saturating_add(newer.read_bytes),
                written_bytes: limit.written_bytes.saturating_add(newer.written_bytes),
                ..newer.clone()
            };
        }
        self.clock_source = more.clock_source.clone().or(self.clock_source.take());
        self.crypt_sector_bytes = more.crypt_sector_bytes.or(self.crypt_sector_bytes);
        self.refaulted_bytes =
            crate::model::sum_of_known(self.refaulted_bytes, more.refaulted_bytes, u64::saturating_add);
    }

    /// Forgets those of names that no row has.
    pub fn keep_for(&mut self, rows: &Rows) {
        let disks = rows.grouped(|key| key.object.disk.clone());
        self.disks.retain(|name, _| disks.contains_key(name));
        let mounts = rows.grouped(|key| Some(key.object.mount.clone()?.path));
        self.mounts.retain(|path, _| mounts.contains_key(path));
        let cgroups = rows.grouped(Key::cgroup_path);
        self.limits.retain(|path, _| cgroups.contains_key(path));
    }
}
