//! Facts about the measured machine. They travel with every result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Cpu;

/// Above this many CPUs, the noise of every hog's count would drown the answer.
pub const SMALL_MACHINE_CPUS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MachineFacts {
    pub hostname: Option<String>,
    pub os: Option<String>,
    pub kernel: Option<String>,
    pub arch: String,
    pub cpu_model: Option<String>,
    pub online_cpu_count: usize,
    pub memory_bytes: u64,
    pub virtual_machine: bool,
    /// Whether the steal column has ever moved.
    pub steal_reported: bool,
    /// Whether the irq column has kept pace with interrupts since boot.
    pub irq_time_accounted: bool,
    /// False in a PID namespace, or where /proc hides other users' processes.
    pub kernel_threads_visible: bool,
    /// What iotoll's container kept from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<Lack>,
    /// In cores.
    pub cpu_quota: Option<f64>,
    /// The CPUs of each core that has more than one.
    pub smt_cores: Vec<Vec<Cpu>>,
    /// What the kernel does about each vulnerability that the CPU has.
    #[serde(default, skip_serializing_if = "Tuning::is_empty")]
    pub mitigations: Tuning,
}

/// Something of the host's that a container has only if it is given it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    PidNamespace,
    Cgroups,
    PodNames,
}

impl Lack {
    /// What is unknown without it.
    pub fn loss(self) -> &'static str {
        match self {
            Self::PidNamespace => "the ids and mounts of processes outside it",
            Self::Cgroups => "other cgroups' memory limits",
            Self::PodNames => "the names of pods",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::PidNamespace => "the host's PID namespace (--pid=host, or hostPID)",
            Self::Cgroups => "the host's /sys/fs/cgroup",
            Self::PodNames => "the host's /var/log/containers",
        }
    }
}

/// No machine handles an interrupt this fast, so an irq column that shows less is not being kept.
pub const MIN_INTERRUPT_NS: u64 = 100;

/// Each setting's name and value.
pub type Tuning = BTreeMap<String, String>;
