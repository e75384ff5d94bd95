//! The daemon's probes, and what they found. The history stores these as JSON, so a new field needs a default.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::Cpu;
use super::comparison::Difference;
use super::figures::Estimate;
use super::settings::ProbePoint;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, IntoStaticStr, VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum ProbeOutcome {
    Done,
    Doubtful,
    Skipped,
    CutShort,
    Failed,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, IntoStaticStr, VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Reason {
    CpuBusy,
    SiblingBusy,
    DiskBusy,
    CannotYield,
    Hung,
    Error,
}

impl ProbeOutcome {
    /// The reasons that it can have.
    pub fn reasons(self) -> &'static [Option<Reason>] {
        use Reason::*;
        match self {
            Self::Done | Self::Doubtful => &[None],
            Self::Skipped => &[Some(CpuBusy), Some(SiblingBusy), Some(DiskBusy), Some(CannotYield)],
            Self::CutShort => &[Some(CpuBusy), Some(SiblingBusy), Some(DiskBusy)],
            Self::Failed => &[Some(Hung), Some(Error)],
        }
    }
}

/// Why a probe must not, or could not, go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Obstacle {
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Probe {
    /// `None` unless it is in the history.
    pub id: Option<i64>,
    /// Its start, in seconds since 1970.
    pub time_s: i64,
    pub target: String,
    #[serde(flatten)]
    pub point: ProbePoint,
    pub outcome: ProbeOutcome,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    /// For how long its hogs may have run.
    pub hog_s: f64,
    pub result: Option<Finding>,
}

impl Probe {
    /// Its finding and cost, if they can be trusted.
    pub fn sound(&self) -> Option<(&Finding, Estimate)> {
        let finding = self.result.as_ref().filter(|_| self.outcome == ProbeOutcome::Done)?;
        Some((finding, finding.us_per_io?))
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}: {}", self.target, self.point, self.outcome.into_str().replace('_', " "))?;
        if let Some((_, cost)) = self.sound() {
            write!(f, ", {:.1} ± {:.1} µs of CPU per I/O", cost.value, cost.margin())?;
        }
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}

/// What the daemon keeps of a measured point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    /// The device whose traffic this is the cost of: the top of the stack, or the disk of a partition.
    pub disk: Option<String>,
    pub cpus: Vec<Cpu>,
    pub interrupt_cpus: Vec<Cpu>,
    pub iops: f64,
    pub rate_reached: bool,
    /// The kernel may split or merge what a worker asks for. `None` if the disk had other traffic.
    pub requests_per_io: Option<f64>,
    /// The time taken from the hogs, less steal.
    pub us_per_io: Option<Estimate>,
    /// How that time was measured, if known. Only probes that agree in this are compared.
    pub price_source: Option<PriceSource>,
    /// In cores.
    pub steal: Option<Estimate>,
    /// An interrupt's entry and exit, if the probe was traced.
    pub entry_exit_us: Option<Estimate>,
    pub warnings: Vec<String>,
    pub boot_id: Option<String>,
    pub conditions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum PriceSource {
    /// The time that the hogs lost.
    Taken,
    /// The sum of the workers, the interrupts and the threads that served them.
    Parts,
}

impl Finding {
    /// Whether two probes of one size measured the same thing in the same way. A slow disk gets a lower rate than was
    /// planned, and the cost of a read depends on the rate.
    pub fn is_like(&self, other: &Self) -> bool {
        self.price_source == other.price_source && self.iops.max(other.iops) <= 1.25 * self.iops.min(other.iops)
    }
}

/// A lasting change in a target's CPU per I/O.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shift {
    /// That of the first probe, or stretch of traffic, which showed it.
    pub time_s: i64,
    pub target: String,
    /// The cost now, over the usual.
    pub ratio: f64,
    /// The standard deviation of the probes before, as a share.
    pub usual_spread: f64,
    /// From `a` to `b`.
    pub changes: Vec<Difference>,
    /// It was seen in a disk's own traffic, and `target` is that disk.
    #[serde(default)]
    pub in_traffic: bool,
}

impl fmt::Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (change, spread) = ((self.ratio - 1.0) * 100.0, self.usual_spread * 100.0);
        write!(f, "CPU per I/O on {} shifted by {change:+.0}%, beside a usual spread of {spread:.0}%", self.target)?;
        for Difference { what, a, b } in &self.changes {
            write!(f, "; {what} changed from {a} to {b}")?;
        }
        f.write_str(if self.in_traffic {
            ", in its own traffic of the same size, rate and mix"
        } else if self.changes.is_empty() {
            "; disk, kernel, interrupt affinity and scheduler are unchanged"
        } else {
            ""
        })
    }
}

/// How busy CPUs and disks have been of late, as shares of the time. A probe's hogs are not counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pressure {
    pub cpus: BTreeMap<Cpu, f64>,
    pub disks: BTreeMap<String, f64>,
}

/// What a probe uses, and so what must be watched while it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// Each gets a hog. The worker runs on the first.
    pub cpus: Vec<Cpu>,
    pub siblings: Vec<Cpu>,
    /// Every layer under the target.
    pub devices: Vec<String>,
}
