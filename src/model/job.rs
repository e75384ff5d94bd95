//! A fio job file: what it asks for, and what each of its jobs did.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::figures::Latency;
use super::histogram::Histogram;
use super::workload::Workload;

pub const SCRATCH_BYTES: u64 = 256 * super::units::MIB;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobFile {
    /// The jobs of one group run at once.
    pub groups: Vec<Vec<PlannedJob>>,
    pub facts: JobFacts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlannedJob {
    pub name: String,
    pub workload: Workload,
    /// The files of each of its threads.
    pub threads: Vec<Vec<Extent>>,
}

impl PlannedJob {
    pub fn first_file(&self) -> &JobTarget {
        &self.threads[0][0].file
    }

    pub fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.threads.iter().flatten()
    }
}

/// A thread's use of one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    pub file: JobTarget,
    /// How large the file must be.
    pub file_bytes: u64,
    pub region: Range<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobTarget {
    /// It is only read.
    Existing(PathBuf),
    /// Threads that would have the same file in fio share one.
    Scratch { directory: PathBuf, instead_of: PathBuf },
}

impl JobTarget {
    /// Of the file, or of a scratch file's directory.
    pub fn path(&self) -> &Path {
        let (Self::Existing(path) | Self::Scratch { directory: path, .. }) = self;
        path
    }

    pub fn instead_of(&self) -> Option<&PathBuf> {
        if let Self::Scratch { instead_of, .. } = self { Some(instead_of) } else { None }
    }
}

/// How the file was understood.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct JobFacts {
    /// `None` for fio's flags on the command line.
    pub file: Option<String>,
    /// The options that cannot change the cost.
    pub ignored: Vec<String>,
    pub approximated: Vec<Approximation>,
    /// What stands in for a file or an engine.
    pub notes: Vec<String>,
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl JobFacts {
    pub fn ignore(&mut self, option: &str) {
        add_once(&mut self.ignored, option.to_owned());
    }

    pub fn approximate(&mut self, option: &str, instead: &str) {
        add_once(&mut self.approximated, Approximation { option: option.to_owned(), instead: instead.to_owned() });
    }

    pub fn note(&mut self, note: &str) {
        add_once(&mut self.notes, note.to_owned());
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Approximation {
    pub option: String,
    /// What iotoll does instead.
    pub instead: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct JobCounts {
    pub ops: u64,
    pub writes: u64,
    pub bytes: u64,
    /// Whether it waited for its turn, as a job does that would not run for all of its group's time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_rested: bool,
    pub latency: Histogram,
    pub sync_latency: Histogram,
}

/// What a point keeps as a sum over its windows of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sums {
    /// Of the windows that `jobs` covers.
    pub length_ns: u64,
    pub sync_latency: Histogram,
    /// By the job's place in its group.
    pub jobs: BTreeMap<u32, JobCounts>,
}

impl Sums {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.sync_latency.buckets.is_empty()
    }

    pub fn merge(&mut self, other: &Self) {
        self.length_ns += other.length_ns;
        self.sync_latency.merge(&other.sync_latency);
        for (&job, more) in &other.jobs {
            let sum = self.jobs.entry(job).or_default();
            (sum.ops, sum.writes, sum.bytes) = (sum.ops + more.ops, sum.writes + more.writes, sum.bytes + more.bytes);
            sum.has_rested |= more.has_rested;
            sum.latency.merge(&more.latency);
            sum.sync_latency.merge(&more.sync_latency);
        }
    }
}

/// Figures are from beside the hogs, if there are any.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct JobReport {
    pub name: String,
    pub workload: Workload,
    pub ops: u64,
    pub iops: Option<f64>,
    pub bytes_per_s: Option<f64>,
    /// Of its requests.
    pub read_share: Option<f64>,
    pub latency_us: Option<Latency>,
    pub sync_latency_us: Option<Latency>,
    pub alone_iops: Option<f64>,
    pub alone_latency_us: Option<Latency>,
    pub alone_sync_latency_us: Option<Latency>,
}
