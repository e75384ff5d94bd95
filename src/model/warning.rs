//! Reasons to doubt a result.

use serde::Serialize;

/// Ordered from the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    ReadsNotFromDevice,
    WritesNotToDevice,
    CommandFailed,
    Incomplete,
    TargetStalled,
    StdinConsumed,
    TooShort,
    CutShort,
    WritebackMissed,
    LeftRunning,
    CpuThrottled,
    HogsDelayWakeups,
    ForeignIo,
    ForeignCpu,
    MachineBusy,
    ReadsUnverified,
    InterruptsOnUnmeasuredCpu,
    RateNotReached,
    DepthNotReached,
    FallbackEngine,
    PrecisionNotReached,
    ShortWindows,
    RoundsSetAside,
    HogsCannotYield,
    StealOnlyUnderLoad,
    HogsChangedIo,
    InterruptsInsideIoThreads,
    CoarseGapThreshold,
    AccountingMissing,
    IrqTimeNotAccounted,
}

impl WarningCode {
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Warning {
    pub code: WarningCode,
    /// What was seen, why it matters, and what to try.
    pub message: String,
    /// The index of the point that it concerns, unless it concerns the whole run.
    pub point: Option<usize>,
}
