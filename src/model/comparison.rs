//! One set of saved results against another.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::figures::{Basis, Estimate, Verdict};
use super::finding::Finding;
use super::kinds::Kind;
use super::report::IoUnit;
use super::trace::LayerChange;
use super::warning::Concern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    CpuS,
    UsPerIo,
    UsPerMib,
    /// These two are for what was asked of a watched machine.
    UsPerAskedMib,
    UsPerCall,
    Total,
    Taken,
    IoThreads,
    Interrupts,
    OtherThreads,
    Hypervisor,
    Unexplained,
    Slowdown,
    Cores,
    Own,
    Workers,
    BytesPerS,
    LatencyP99Us,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    #[cfg_attr(test, schemars(extend("const" = super::report::FORMAT)))]
    pub format: &'static str,
    #[cfg_attr(test, schemars(extend("const" = super::report::FORMAT_VERSION)))]
    pub version: u32,
    #[cfg_attr(test, schemars(extend("const" = "compare")))]
    pub kind: &'static str,
    pub a: Vec<String>,
    pub b: Vec<String>,
    /// The scatter between runs that was assumed.
    pub run_spread_share: f64,
    /// The sides' runs took turns, so each was compared with its neighbour.
    pub paired: bool,
    pub fail_above_share: Option<f64>,
    /// Against `fail_above_share`.
    pub verdict: Option<Verdict>,
    /// Why a gate cannot vouch for a run. A point that has such a run is `too_noisy`.
    pub doubts: Vec<Doubt>,
    /// The sides' hogs were of different kinds, and may have changed their work differently.
    pub hogs_differ: bool,
    pub points: Vec<ComparedPoint>,
    /// `None` unless both sides were traced.
    pub findings: Option<FindingChanges>,
    /// Points that have no like on the other side.
    pub unmatched: Vec<String>,
    pub differences: Vec<Difference>,
    /// The results' own gravest warnings. `render` adds them to the JSON, in words.
    #[serde(skip)]
    pub warnings: Vec<FileWarning>,
}

/// A side has a finding if most of its results do. One is told from another by its code and its program.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FindingChanges {
    /// As A has them.
    pub gone: Vec<Finding>,
    /// These two as B has them.
    pub new: Vec<Finding>,
    pub kept: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileWarning {
    pub concern: Concern,
    pub kind: Kind,
    pub file: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Doubt {
    pub file: String,
    pub point: String,
    pub reason: DoubtReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DoubtReason {
    Skipped,
    RunFailed,
    Interrupted,
    CutShort,
    /// Another result lacks this point, or the run never reached it.
    NoPartner,
    CommandFailed,
    StdinConsumed,
    TargetStalled,
    NotOnDisk,
    DiskSaturated,
    OtherIotoll,
    CpuThrottled,
    HogsDelayWakeups,
    /// Its warnings say why.
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ComparedPoint {
    pub name: String,
    pub basis: Basis,
    pub io_unit: IoUnit,
    pub changes: Vec<Change>,
    /// Those that clearly changed, the largest first. `None` unless both sides were traced.
    pub layers: Option<Vec<LayerChange>>,
    pub verdict: Option<Verdict>,
}

impl ComparedPoint {
    /// What is gated: CPU per I/O; for a command, CPU per run. For a watch it is CPU per MiB asked for; failing that,
    /// per disk request; and failing that, its cores.
    pub fn cost(&self) -> Option<&Change> {
        let costs = [Metric::CpuS, Metric::UsPerAskedMib, Metric::UsPerIo, Metric::Cores];
        self.changes.iter().find(|change| costs.contains(&change.metric))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Better,
    Worse,
    Unresolved,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    pub metric: Metric,
    pub unit: &'static str,
    pub a: Estimate,
    pub b: Estimate,
    /// B less A.
    pub difference: Estimate,
    /// The difference as a share of A. `None` unless both are clearly above zero.
    pub relative_share: Option<Estimate>,
    pub direction: Direction,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    pub what: String,
    pub a: String,
    pub b: String,
}
