//! What tracing adds to a record, and to a report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::figures::Estimate;
use super::layers::KernelLayer;
use super::stacks::Stacks;

/// Why this machine cannot be traced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Untraceable {
    #[error("it needs CAP_BPF and CAP_PERFMON, which this process lacks")]
    Privilege,
    #[error("the kernel is in lockdown, which keeps BPF from reading its memory")]
    Lockdown,
    #[error("the kernel refused it, and is older than Linux 5.15")]
    OldKernel,
    #[error("the kernel has no BTF in /sys/kernel/btf/vmlinux")]
    NoBtf,
    #[error("/proc/kallsyms hides the kernel's symbols")]
    NoSymbols,
    #[error("kernel.perf_event_paranoid is above 2, which keeps perf events for CAP_SYS_ADMIN")]
    Paranoid,
    #[error("the kernel refused it ({0})")]
    Refused(String),
}

impl Untraceable {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Privilege => "run iotoll as root, or a container with those and CAP_SYSLOG",
            Self::Lockdown => "boot with lockdown=integrity or none",
            Self::OldKernel => "use a newer kernel",
            Self::NoBtf => "use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys",
            Self::NoSymbols => "run iotoll with CAP_SYSLOG, and with kernel.kptr_restrict below 2",
            Self::Paranoid => "set it to 2, or give iotoll that capability (sysAdmin=true in the Helm chart)",
            Self::Refused(_) => {
                "run iotoll as root on the host, where no seccomp filter or security module forbids BPF and perf events"
            }
        }
    }
}

/// How a request to trace went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Tracing {
    /// Each CPU's stack was sampled once in this period.
    On {
        period_ns: u64,
    },
    Unavailable(Untraceable),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LayerTimes(pub BTreeMap<KernelLayer, u64>);

impl LayerTimes {
    pub fn add(&mut self, layer: KernelLayer, ns: u64) {
        *self.0.entry(layer).or_default() += ns;
    }

    pub fn merge(&mut self, more: &Self) {
        more.0.iter().for_each(|(&layer, &ns)| self.add(layer, ns));
    }

    /// Of one layer, or of all.
    pub fn ns(&self, layer: Option<KernelLayer>) -> u64 {
        self.0.iter().filter(|&(&own, _)| layer.is_none_or(|layer| layer == own)).map(|(_, ns)| ns).sum()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LineCounts {
    pub count: u64,
    pub handler_ns: u64,
    /// Of the soft interrupts that followed on the same CPU.
    pub softirq_ns: u64,
}

impl LineCounts {
    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.handler_ns += more.handler_ns;
        self.softirq_ns += more.softirq_ns;
    }
}

/// What the kernel could not keep for iotoll.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Lost {
    /// The ring buffer was full. The other samples are scaled up to stand for these.
    pub samples: u64,
    /// Names, interrupts and requests for which a map had no room.
    pub updates: u64,
    /// The time for which a watch's tracer failed. No figure covers it.
    #[serde(default)]
    pub time_ns: u64,
}

impl Lost {
    pub fn plus(self, more: Self) -> Self {
        Self {
            samples: self.samples + more.samples,
            updates: self.updates + more.updates,
            time_ns: self.time_ns + more.time_ns,
        }
    }
}

/// What findings need of the whole machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MachineCounts {
    /// Files' pages that were read again after their eviction.
    pub refaulted_bytes: u64,
    pub faults: u64,
    /// Of the disk that had the most.
    pub flushes: u64,
}

impl MachineCounts {
    pub fn plus(self, more: Self) -> Self {
        Self {
            refaulted_bytes: self.refaulted_bytes.saturating_add(more.refaulted_bytes),
            faults: self.faults.saturating_add(more.faults),
            flushes: self.flushes.saturating_add(more.flushes),
        }
    }
}

/// What the tracer saw on the measured CPUs in one window.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TraceCounts {
    pub length_ns: u64,
    /// Of the load, the kernel's threads and the interrupts.
    pub layers_ns: LayerTimes,
    /// Of the largest other processes, by name. Some may work for the load.
    pub others_ns: BTreeMap<String, LayerTimes>,
    /// The device's, by label, on whatever CPU.
    pub lines: BTreeMap<String, LineCounts>,
    /// The hard interrupts that landed on a hog, and the time of those and the soft ones there.
    pub on_hogs_count: u64,
    pub on_hogs_ns: u64,
    /// The time of all hard and soft interrupts.
    pub interrupts_ns: u64,
    /// What the programs took by their own clocks, and iotoll to read them; and the hooks' part of that.
    pub tracer_ns: u64,
    pub hooks_ns: u64,
    pub lost: Lost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<MachineCounts>,
    /// These go on to the window's point.
    #[serde(skip)]
    pub stacks: PointStacks,
}

impl TraceCounts {
    /// All but the stacks.
    pub fn add(&mut self, more: &Self) {
        self.length_ns += more.length_ns;
        self.layers_ns.merge(&more.layers_ns);
        more.others_ns.iter().for_each(|(name, times)| self.others_ns.entry(name.clone()).or_default().merge(times));
        more.lines.iter().for_each(|(label, &line)| self.lines.entry(label.clone()).or_default().add(line));
        self.on_hogs_count += more.on_hogs_count;
        self.on_hogs_ns += more.on_hogs_ns;
        self.interrupts_ns += more.interrupts_ns;
        self.tracer_ns += more.tracer_ns;
        self.hooks_ns += more.hooks_ns;
        self.lost = self.lost.plus(more.lost);
        self.machine = super::sum_of_known(self.machine, more.machine, MachineCounts::plus);
    }

    /// Of a time, that is cores.
    pub fn share(&self, amount: u64) -> f64 {
        amount as f64 / self.length_ns.max(1) as f64
    }
}

/// From the windows in which a load ran, or its writeback.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PointStacks {
    /// Of the load, the kernel's threads and the interrupts.
    pub own: Stacks,
    /// Of other processes.
    pub others: Stacks,
}

impl PointStacks {
    pub fn is_empty(&self) -> bool {
        self.own.is_empty() && self.others.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LayerCost {
    pub name: KernelLayer,
    pub cores: Option<Estimate>,
    pub us_per_io: Option<Estimate>,
}

/// The layers as a whole, beside the hogs' figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TraceReport {
    pub layers: Rate,
    /// What interrupts took from the hogs beyond their handlers. No tracer sees it.
    pub entry_exit: Rate,
    /// `taken` less steal, less the two above.
    pub remainder: Rate,
    /// The layers with entry and exit, over `taken` less steal.
    pub explained_share: Option<Estimate>,
    /// The mean over the interrupts that the load added on the hogs. `None` unless many of the device's were among them.
    pub entry_exit_us: Option<Estimate>,
    pub lines: Vec<LineCost>,
    /// `None` where tracing had windows of its own.
    pub tracer: Option<TracerCost>,
    pub lost: Lost,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rate {
    pub cores: Option<Estimate>,
    pub us_per_io: Option<Estimate>,
}

/// What the load added on one of its device's interrupt lines.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LineCost {
    pub label: String,
    pub name: String,
    /// In the traced windows of the load, other people's included.
    pub count: u64,
    pub per_s: Option<Estimate>,
    /// For each interrupt.
    pub handler_us: Option<Estimate>,
    pub softirq_us: Option<Estimate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TracerCost {
    /// What the hogs lose to sampling. The baseline has that too, so it is not in the cost.
    pub sampling: Option<Estimate>,
    /// What is in the cost: the hooks, iotoll's time to read them, and the samples that interrupted the load.
    pub in_toll: Option<Estimate>,
}

/// How much more a layer costs in one place than in another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LayerChange {
    pub name: KernelLayer,
    pub us_per_io: Estimate,
}
