//! What the user asked for.

use std::path::{Path, PathBuf};

use super::Cpu;
use super::choice::Setup;
use super::job::{JobFile, PlannedJob};
use super::kinds::{HogKind, Kind, KnownLoad};
use super::work::{FsWork, Program, Wrapped};
use super::workload::Workload;

pub const MAX_POINTS: usize = 256;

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
    /// Finish once the cost's interval reaches no further than this from its value, in cores.
    pub precision: Option<f64>,
    /// Neither a runtime nor a precision was asked for.
    pub is_quick: bool,
    pub project_bytes_per_s: Option<u64>,
    /// Only the cost of a paced read is wanted, without its timer.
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
            is_quick: false,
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
