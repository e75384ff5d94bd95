//! What a target turned out to be, and the hardware under it.

use serde::{Deserialize, Serialize};

use super::Cpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    Scratch,
    File,
    BlockDevice,
    /// `/dev/zero`: the bare system call.
    Zero,
    /// A wrapped command's: it may use any.
    AllDisks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TargetFacts {
    /// For a scratch file, its directory.
    pub path: String,
    pub kind: TargetKind,
    pub size: u64,
    pub filesystem: Option<String>,
    /// On tmpfs, a RAM disk or the like.
    pub in_memory: bool,
    /// Holes or preallocated extents.
    pub has_holes: bool,
    pub device: DeviceStack,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeviceStack {
    /// From the target down. Empty when unknown.
    pub layers: Vec<Layer>,
    /// The bottom layers, whose traffic is the hardware's.
    pub disks: Vec<String>,
    /// From the disk up to its controller.
    pub drivers: Vec<String>,
    pub interrupts: Vec<InterruptLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Layer {
    pub name: String,
    /// `disk`, `partition`, `loop`, `dm-crypt`, `raid1` and so on.
    pub kind: String,
    /// How many layers lie above this one.
    pub depth: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InterruptLine {
    /// The row's label in /proc/interrupts.
    pub label: String,
    pub name: String,
    /// Where the kernel sends it. Empty when unknown.
    pub affinity: Vec<Cpu>,
}
