//! Reasons to doubt a result, with their figures. `render` words them.

use serde::Serialize;

use super::Cpu;
use super::blind_spots::BlindSpots;
use super::foreign::ForeignProcess;
use super::job::Approximation;
use super::load::Fallback;
use super::machine::Lack;
use super::stretch::Stretch;
use super::trace::{Lost, Untraceable};
use super::work::Exit;
use super::workload::EngineKind;

/// Ordered from the gravest. The name of a variant is its code in the JSON.
#[derive(Clone, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(name(WarningCode), derive(PartialOrd, Ord, Serialize), serde(rename_all = "snake_case"))]
#[cfg_attr(test, strum_discriminants(derive(schemars::JsonSchema)))]
pub enum Concern {
    ReadsNotFromDevice { share: Option<f64>, source: ReadSource, is_direct: bool },
    WritesNotToDevice { share: f64, is_direct: bool },
    CommandFailed(Exit),
    Incomplete { failed: bool },
    WatchedEnded { what: String },
    TargetStalled { times: usize },
    StdinConsumed,
    TooShort { elapsed_s: f64, paused: bool },
    CutShort { bytes: u64, ops: u64 },
    WritebackMissed { unwritten_bytes: Option<u64> },
    LeftRunning { processes: usize },
    CpuThrottled { periods: u64 },
    HogsDelayWakeups { delay_us: f64 },
    ForeignIo { bytes_per_s: f64, movers: Vec<ForeignProcess>, saturated_share: Option<f64> },
    ForeignCpu { other_iotoll: bool, unrelated: Option<Unrelated>, in_step: Vec<ForeignProcess> },
    MachineBusy(Busy),
    ReadsUnverified { reason: Unproven, filesystem: String, disks: Vec<String> },
    InterruptsOnUnmeasuredCpu { share: f64, cpus: Vec<Cpu> },
    RateNotReached { asked: u64, reached: f64 },
    DepthNotReached { asked: u32, reached: Option<f64> },
    FallbackEngine { fallback: Fallback, used: EngineKind, iodepth: u32 },
    OptionsApproximated(Vec<Approximation>),
    TraceUnavailable(Untraceable),
    TraceLostData(Lost),
    TraceIncomplete(BlindSpots),
    HostHidden(Vec<Lack>),
    NamesNotKept { cores: f64 },
    NotRecorded { seconds: f64, gaps: Vec<Stretch> },
    PrecisionNotReached { cores: f64 },
    ShortWindows { settle_ms: u64 },
    RoundsSetAside { count: usize, are_slices: bool, stalled: bool },
    HogsCannotYield { reason: String, remedy: Option<String> },
    StealOnlyUnderLoad { beside_hogs: f64, alone: f64 },
    HogsChangedIo(IoChange),
    InterruptsInsideIoThreads { share: f64 },
    CoarseGapThreshold { ns: u64 },
    AccountingMissing { stat: bool, interrupts: bool, kernel_threads: bool },
    IrqTimeNotAccounted,
}

/// Where reads came from, if not from a disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadSource {
    Zero,
    Memory,
    Holes,
    PageCache,
    LoopFile,
    Filesystem,
}

/// Why the kernel's counts prove nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unproven {
    Zfs,
    Remote,
    Fuse,
    DiskUncounted,
    ProcessUncounted,
    NoCounts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unrelated {
    pub cores: f64,
    pub processes: Vec<ForeignProcess>,
    pub is_left_out: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Busy {
    Starved(Vec<Cpu>),
    Share(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IoChange {
    Throughput { share: f64 },
    MedianLatency { alone_us: f64, beside_us: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It explains a figure.
    Note,
    /// The figures hold, but rounds were lost or other work may have suffered.
    Caution,
    /// A figure may be off.
    Doubt,
    /// The figure leaves out a part of the disk's cost. Two such runs still compare, but neither gives all of it.
    Partial,
    /// This run was not like another of the same work, so no gate judges it.
    Disturbed,
    /// The figure is not the cost of the work that was asked for.
    Invalid,
}

impl Concern {
    pub fn code(&self) -> WarningCode {
        self.into()
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::ReadsNotFromDevice { is_direct: true, .. }
            | Self::WritesNotToDevice { is_direct: true, .. }
            | Self::ForeignCpu { other_iotoll: true, .. }
            | Self::CpuThrottled { .. } => Severity::Invalid,
            Self::CommandFailed(_)
            | Self::StdinConsumed
            | Self::TargetStalled { .. }
            | Self::HogsDelayWakeups { .. }
            | Self::ForeignIo { saturated_share: Some(_), .. } => Severity::Disturbed,
            // A cache is what buffered I/O is meant to use.
            Self::ReadsNotFromDevice { .. }
            | Self::WritesNotToDevice { .. }
            | Self::InterruptsOnUnmeasuredCpu { .. } => Severity::Partial,
            Self::NotRecorded { .. }
            | Self::HostHidden(_)
            | Self::RoundsSetAside { .. }
            | Self::HogsCannotYield { .. }
            | Self::TraceUnavailable(_) => Severity::Caution,
            Self::StealOnlyUnderLoad { .. }
            | Self::WatchedEnded { .. }
            | Self::HogsChangedIo(_)
            | Self::InterruptsInsideIoThreads { .. }
            | Self::CoarseGapThreshold { .. }
            | Self::AccountingMissing { .. }
            | Self::IrqTimeNotAccounted => Severity::Note,
            _ => Severity::Doubt,
        }
    }
}

impl WarningCode {
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub concern: Concern,
    /// The index of the point that it concerns, unless it concerns the whole run.
    pub point: Option<usize>,
}

impl Warning {
    pub fn code(&self) -> WarningCode {
        self.concern.code()
    }
}

/// Why a probe's figure is not the cost of its disk's reads.
#[derive(Clone, Debug, PartialEq)]
pub enum ProbeDoubt {
    Warning(Concern),
    NoToll,
    LostInNoise,
    /// The disk's own lines cannot be seen, and other CPUs took, or may have taken, interrupts.
    UnseenInterrupts {
        cpus_are_known: bool,
    },
}
