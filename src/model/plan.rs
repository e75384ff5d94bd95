//! What the user asked for.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{Cpu, FsWork, JobFile, PlannedJob, Program, Setup, Workload, Wrapped};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum HogKind {
    Count,
    Cache,
    Victim,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Measure,
    Selftest,
    Sweep,
    Latency,
    Run,
    Fs,
    Watch,
    Job,
    Versus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Suite {
    Bonnie,
    Iozone,
    Files,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    WriteChar,
    WriteBlock,
    Rewrite,
    ReadChar,
    ReadBlock,
    Seek,
    Write,
    Read,
    Create,
    Stat,
    Copy,
    Delete,
    Commit,
}

pub const MAX_POINTS: usize = 256;

/// A load whose cost is known beforehand. Shares are of one CPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "load", rename_all = "snake_case")]
pub enum KnownLoad {
    None,
    Burn {
        share: f64,
    },
    /// Burns only between timer ticks.
    DodgeTick {
        share: f64,
    },
    /// Burns in another process, as a kernel worker or a FUSE daemon would.
    Neighbour {
        share: f64,
    },
    TimerStorm {
        per_s: u32,
    },
}

impl KnownLoad {
    pub const SELFTEST: [Self; 7] = [
        Self::None,
        Self::Burn { share: 0.05 },
        Self::Burn { share: 0.2 },
        Self::Burn { share: 0.5 },
        Self::DodgeTick { share: 0.2 },
        Self::Neighbour { share: 0.2 },
        Self::TimerStorm { per_s: 20_000 },
    ];

    pub fn name(self) -> String {
        match self {
            Self::None => "no load".to_owned(),
            Self::Burn { share } => format!("burn {:.0}%", share * 100.0),
            Self::DodgeTick { share } => format!("dodge tick {:.0}%", share * 100.0),
            Self::Neighbour { share } => format!("neighbour {:.0}%", share * 100.0),
            Self::TimerStorm { .. } => "timer storm".to_owned(),
        }
    }

    /// In cores. The price of an interrupt is the machine's own, so a storm has none.
    pub fn cost(self) -> Option<f64> {
        match self {
            Self::None => Some(0.0),
            Self::Burn { share } | Self::DodgeTick { share } | Self::Neighbour { share } => Some(share),
            Self::TimerStorm { .. } => None,
        }
    }
}

/// A workload and where to run it. Without a target, iotoll finds a place for a scratch file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stream {
    pub target: Option<PathBuf>,
    pub workload: Workload,
}

/// The loads of one run. Each becomes one point or more.
#[derive(Clone, Debug)]
pub enum Work {
    /// `kind` says what is to be made of them.
    Streams {
        kind: Kind,
        streams: Vec<Stream>,
    },
    Command(Wrapped),
    /// They take turns.
    Rivals(Vec<Wrapped>),
    Jobs(JobFile),
    Fs {
        directory: Option<PathBuf>,
        work: FsWork,
    },
    Known(&'static [KnownLoad]),
}

impl Work {
    pub fn stream(stream: Stream) -> Self {
        Self::Streams { kind: Kind::Measure, streams: vec![stream] }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Streams { kind, .. } => *kind,
            Self::Command(_) => Kind::Run,
            Self::Rivals(_) => Kind::Versus,
            Self::Jobs(_) => Kind::Job,
            Self::Fs { .. } => Kind::Fs,
            Self::Known(_) => Kind::Selftest,
        }
    }

    pub fn job_file(&self) -> Option<&Path> {
        if let Self::Jobs(file) = self { file.facts.file.as_deref().map(Path::new) } else { None }
    }

    /// `None` is wherever a scratch file fits.
    pub fn targets(&self) -> Vec<Option<&Path>> {
        match self {
            Self::Streams { streams, .. } => streams.iter().map(|stream| stream.target.as_deref()).collect(),
            Self::Fs { directory, .. } => vec![directory.as_deref()],
            Self::Jobs(file) => {
                let extents = file.groups.iter().flatten().flat_map(PlannedJob::extents);
                extents.map(|extent| Some(extent.file.path())).collect()
            }
            Self::Command(_) | Self::Rivals(_) | Self::Known(_) => Vec::new(),
        }
    }
}

/// All that will run, and how it is measured.
#[derive(Clone, Debug)]
pub struct Plan {
    pub work: Work,
    /// `None` is every CPU that this process may use.
    pub cpus: Option<Vec<Cpu>>,
    pub hog: HogKind,
    /// The working set of each cache hog, if not the default.
    pub hog_bytes: Option<u64>,
    pub victim: Option<String>,
    pub program: Program,
    /// Zero where the load alone decides.
    pub runtime_ns: u64,
    /// Finish once the toll's interval reaches no further than this from its value, in cores.
    pub precision: Option<f64>,
    pub project_bytes_per_s: Option<u64>,
    /// Only the price of a paced read is wanted, without its timer.
    pub is_probe: bool,
    pub trace: bool,
    /// A workload that names one of these has it run before each visit, and `cleanup` after.
    pub setups: Vec<Setup>,
    pub cleanup: Option<String>,
    /// The share by which a rival may cost more than the first command.
    pub fail_above: Option<f64>,
}

impl Plan {
    pub fn new(work: Work, hog: HogKind, runtime_ns: u64) -> Self {
        Self {
            work,
            cpus: None,
            hog,
            hog_bytes: None,
            victim: None,
            program: Program::Rounds,
            runtime_ns,
            precision: None,
            project_bytes_per_s: None,
            is_probe: false,
            trace: false,
            setups: Vec::new(),
            cleanup: None,
            fail_above: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub format: Format,
    pub save: Option<SaveTo>,
    pub detail: Detail,
    pub stacks: StackFiles,
}

impl Output {
    pub fn per_cpu(self, per_cpu: bool) -> Self {
        Self { detail: Detail { per_cpu, ..self.detail }, ..self }
    }
}

/// How much of a result the text shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    pub verbose: bool,
    pub per_cpu: bool,
    /// The one table of a watch to show.
    pub by: Option<super::watch::rows::By>,
}

/// Where traced stacks are to go.
#[derive(Clone, Debug, Default)]
pub struct StackFiles {
    pub flamegraph: Option<SaveTo>,
    pub folded: Option<SaveTo>,
}

impl StackFiles {
    pub fn are_wanted(&self) -> bool {
        self.flamegraph.is_some() || self.folded.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaveTo {
    pub path: PathBuf,
    /// Replace even a file of another kind.
    pub force: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
    Markdown,
    Html,
}
