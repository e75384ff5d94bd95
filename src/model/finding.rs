//! A cause of expensive I/O that the evidence shows, with the CPU that it accounts for.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::figures::Estimate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display, strum::VariantArray)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "FindingCode"))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    SmallCalls,
    FrequentSyncs,
    PathLookups,
    Remapping,
    MemoryLimit,
    CacheChurn,
    ReadaheadWasted,
    SmallRequests,
    Compression,
    CopyUp,
    UserSpaceFs,
    SecurityHooks,
    Polling,
    FsMaintenance,
    Encryption,
    IoScheduler,
    SlowClock,
    PageZeroing,
    LockContention,
    Iommu,
    HotPath,
}

/// A figure, or a setting or name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Fact {
    Figure(f64),
    Text(String),
}

/// A way to try a cure.
#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    /// Another value in a file under /sys. Direct reads of `disk` would show the difference, if it has one.
    Setting { file: String, now: String, cured: String, disk: Option<String> },
    /// Larger calls than those of so many bytes.
    CallSize(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "CauseFinding"))]
pub struct Finding {
    pub code: Code,
    /// The kernel's and servers' time that it accounts for. A cure can save more or less.
    pub cores: Estimate,
    /// Those that have most of its cost.
    pub program: Option<String>,
    pub cgroup: Option<String>,
    /// What people call that cgroup, such as `NAMESPACE/POD/CONTAINER`.
    pub cgroup_name: Option<String>,
    /// The name of a PersistentVolume.
    pub volume: Option<String>,
    /// A file, a directory, a mount or a disk.
    pub path: Option<String>,
    pub evidence: BTreeMap<&'static str, Fact>,
    pub message: String,
    /// With its drawback. `hot_path` has none.
    pub cure: Option<String>,
    /// The index of the point that it is about, in a result that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(default))]
    pub point: Option<usize>,
    #[serde(skip)]
    pub trial: Option<Trial>,
    /// Its stacks, among those of its point.
    #[serde(skip)]
    pub stacks: BTreeSet<String>,
}
