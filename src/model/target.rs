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
    /// One of its disks has `queue/iostats` off, and so stands still in /proc/diskstats.
    #[serde(default)]
    pub is_uncounted: bool,
    pub device: DeviceStack,
}

/// What a file system's kind says about the count of bytes that a process has read from storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filesystem {
    /// They were asked of a block device.
    Local,
    /// They include hits in ZFS's own cache.
    Zfs,
    /// They came from a server, perhaps out of its cache.
    Remote,
    /// A daemon or a hypervisor served them, and they may not be counted at all.
    Fuse,
}

impl Filesystem {
    pub fn of(name: &str) -> Self {
        const REMOTE: [&str; 11] =
            ["nfs", "nfs4", "cifs", "smb3", "9p", "ceph", "lustre", "afs", "beegfs", "gpfs", "vboxsf"];
        match name {
            "zfs" => Self::Zfs,
            _ if REMOTE.contains(&name) => Self::Remote,
            _ if name == "virtiofs" || name.starts_with("fuse") => Self::Fuse,
            _ => Self::Local,
        }
    }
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

impl DeviceStack {
    /// Hyper-V signals such a disk's channels through one interrupt for each CPU, which is no device's line.
    pub fn is_on_vmbus(&self) -> bool {
        self.drivers.iter().any(|driver| driver == "hv_storvsc")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Layer {
    pub name: String,
    /// `disk`, `partition`, `loop`, `dm-crypt`, `raid1` and so on.
    #[cfg_attr(test, schemars(with = "String"))]
    pub kind: LayerKind,
    /// How many layers lie above this one.
    pub depth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LayerKind {
    Disk,
    Partition,
    Loop,
    Memory,
    NvmeMultipath,
    /// A device-mapper target or a RAID level, as the kernel names it.
    #[serde(untagged)]
    Mapping(String),
}

impl std::fmt::Display for LayerKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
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
