//! Real work as a load: wrapped commands, victims and file-system phases.

use std::ffi::OsString;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::figures::{Estimate, Verdict};
use super::kinds::Suite;

/// The machine's dirty data changes by this much without any load.
pub const WRITEBACK_FLOOR_BYTES: u64 = super::units::MIB;

/// How a run's windows are arranged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Program {
    /// Steady loads, switched on and off.
    #[default]
    Rounds,
    /// Each load runs to its end, between quiet slices.
    Once { repeats: u32 },
    /// A command is paused for quiet windows until it ends.
    Paused { repeats: u32 },
}

#[derive(Clone, Debug)]
pub struct Wrapped {
    /// As the user typed or named it.
    pub name: String,
    pub words: Vec<OsString>,
    pub prepare: Option<String>,
    pub interleave: bool,
    /// Remote file systems are flushed too.
    pub sync: bool,
    pub streams: Streams,
}

/// Where a command's standard streams lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streams {
    Inherited,
    StdoutToStderr,
    /// Nobody would see it fail, so that ends the measurement.
    Discarded,
}

/// A command that could not be started, with the status that a shell would give.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CannotRun {
    pub status: u8,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Exit {
    /// As a shell has it: 128 and the number, for a signal.
    pub status: u8,
    pub signal: Option<i32>,
    pub user_ns: u64,
    pub system_ns: u64,
    /// Processes that outlived the command.
    pub left_running: usize,
    /// It read from a pipe on standard input, which cannot be rewound.
    #[serde(default)]
    pub consumed_stdin: bool,
    /// What it wrote, less the dirty data that it deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirtied_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<Calls>,
}

/// Reads and writes of any kind of file, pipes and sockets too. iotoll's own few reads of /proc are among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Calls {
    pub reads: u64,
    pub read_bytes: u64,
    pub writes: u64,
    pub written_bytes: u64,
}

impl Calls {
    pub fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            reads: join(self.reads, other.reads),
            read_bytes: join(self.read_bytes, other.read_bytes),
            writes: join(self.writes, other.writes),
            written_bytes: join(self.written_bytes, other.written_bytes),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signal {
            Some(signal) => write!(f, "was killed by signal {signal}"),
            None => write!(f, "failed with status {}", self.status),
        }
    }
}

/// The runs of a load that ends by itself. Times and counts are means for one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Runs {
    pub count: usize,
    pub elapsed_s: f64,
    /// `during_cpu_s` and the aftermath together.
    pub cpu_s: Option<Estimate>,
    pub during_cpu_s: Option<Estimate>,
    pub aftermath: Option<Aftermath>,
    /// The part of `cpu_s` that `time` does not show, and the hypervisor's part of that.
    pub missed_cpu_s: Option<Estimate>,
    pub hypervisor_cpu_s: Option<Estimate>,
    pub read_bytes: Option<f64>,
    pub written_bytes: Option<f64>,
    /// In the unit of `io.unit`.
    pub ops: Option<f64>,
    /// What `time` would have said.
    pub time_user_s: Option<f64>,
    pub time_system_s: Option<f64>,
    /// Of the last run.
    pub exit: Option<Exit>,
}

/// Late cost and deferred writeback.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Aftermath {
    pub elapsed_s: f64,
    pub cpu_s: Estimate,
    /// The last run's dirty data at its end, and after the flush.
    pub dirty_bytes: Option<u64>,
    pub unwritten_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Victim {
    pub command: String,
    pub alone_s: Option<Estimate>,
    pub beside_s: Option<Estimate>,
    /// The share by which it took longer.
    pub slower_share: Option<Estimate>,
    /// The share of its speed that it lost.
    pub overhead_share: Option<Estimate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Space {
    pub used_bytes: u64,
    /// For a user without privilege.
    pub free_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FsFacts {
    pub suite: Suite,
    /// Before the run.
    pub space: Option<Space>,
    pub max_p99_ns: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FsReport {
    pub suite: Suite,
    pub free_bytes: Option<u64>,
    pub used_share: Option<f64>,
    pub max_p99_us: Option<f64>,
    pub verdict: Option<Verdict>,
}

/// What `iotoll fs` was asked to do.
#[derive(Clone, Debug)]
pub enum FsWork {
    Bonnie { size: u64, seekers: u32, depths: Vec<u32> },
    Iozone { sizes: Vec<u64>, records: Vec<u64>, direct: bool },
    Files { count: Option<u64>, file_bytes: u64 },
    Commit { entry_bytes: u64, max_p99_ns: Option<u64> },
}
