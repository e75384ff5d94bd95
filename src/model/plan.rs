//! What the user asked for.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::units::show_size;
use super::{Cpu, FsWork, Program, Wrapped};

/// An enum whose variants have one spelling in flags, JSON and text.
macro_rules! named {
    ($name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub enum $name { $(#[serde(rename = $text)] $variant),+ }

        impl Named for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

pub trait Named: Copy + 'static {
    const ALL: &[Self];
    fn name(self) -> &'static str;

    fn from_name(text: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.name() == text)
    }
}

named!(Rw { Read = "read", RandRead = "randread", Write = "write", RandWrite = "randwrite", RandMix = "randrw" });
named!(EngineKind { Auto = "auto", Psync = "psync", Libaio = "libaio", IoUring = "io_uring" });
named!(HogKind { Count = "count", Cache = "cache", Victim = "victim", None = "none" });
named!(Kind { Measure = "measure", Selftest = "selftest", Sweep = "sweep", Latency = "latency", Run = "run", Fs = "fs", Watch = "watch" });

named!(Suite { Bonnie = "bonnie", Iozone = "iozone", Files = "files", Commit = "commit" });
named!(Phase {
    WriteChar = "write_char",
    WriteBlock = "write_block",
    Rewrite = "rewrite",
    ReadChar = "read_char",
    ReadBlock = "read_block",
    Seek = "seek",
    Write = "write",
    Read = "read",
    Create = "create",
    Stat = "stat",
    Copy = "copy",
    Delete = "delete",
    Commit = "commit",
});

impl Rw {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::RandRead)
    }

    pub fn is_random(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }
}

/// A stream of requests. In a record, `target`, `ioengine` and `size` say what was really used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Workload {
    pub target: String,
    pub rw: Rw,
    pub bs: u64,
    pub iodepth: u32,
    pub ioengine: EngineKind,
    pub numjobs: u32,
    /// Over all jobs.
    pub rate_iops: Option<u64>,
    pub size: Option<u64>,
    pub buffered: bool,
    pub hog: HogKind,
    pub io_cpus: Option<Vec<Cpu>>,
    /// The percentage of reads, for `randrw`.
    pub rwmixread: u8,
    pub fdatasync: Option<u64>,
    pub sqpoll: bool,
    pub iopoll: bool,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            target: String::new(),
            rw: Rw::Read,
            bs: super::units::MIB,
            iodepth: 1,
            ioengine: EngineKind::Auto,
            numjobs: 1,
            rate_iops: None,
            size: None,
            buffered: false,
            hog: HogKind::Count,
            io_cpus: None,
            rwmixread: 50,
            fdatasync: None,
            sqpoll: false,
            iopoll: false,
        }
    }
}

impl Workload {
    /// The bytes of all requests that can be in flight at once.
    pub fn buffer_bytes(&self) -> u64 {
        self.bs * u64::from(self.iodepth) * u64::from(self.numjobs)
    }

    /// Whether requests leave work for the kernel to do later.
    pub fn defers_work(&self) -> bool {
        self.rw.writes() && self.buffered
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.rw, show_size(self.bs))
    }
}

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
            Self::Fs { .. } => Kind::Fs,
            Self::Known(_) => Kind::Selftest,
        }
    }

    /// `None` is wherever a scratch file fits.
    pub fn targets(&self) -> Vec<Option<&Path>> {
        match self {
            Self::Streams { streams, .. } => streams.iter().map(|stream| stream.target.as_deref()).collect(),
            Self::Fs { directory, .. } => vec![directory.as_deref()],
            Self::Command(_) | Self::Known(_) => Vec::new(),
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
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub format: Format,
    pub save: Option<SaveTo>,
    pub per_cpu: bool,
    pub stacks: StackFiles,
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
