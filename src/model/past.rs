//! The watches that the daemon keeps: steps of time, and the spikes among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Cpu;
use super::figures::Estimate;
use super::machine::MachineFacts;
use super::stretch::Stretch;
use super::watch::Slice;
use super::watch::cgroups::{goes_by, hosts_parts};
use super::watch::rows::{Key, Name};

/// The shortest steps end at multiples of this, except in a spike.
pub const STEP_S: i64 = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub facts: MachineFacts,
    pub cpus: Vec<Cpu>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub stretch: Stretch,
    pub machine: Arc<Machine>,
    pub seen: Slice,
    /// The spike that it is a part of, up to this step's end.
    pub spike: Option<Spike>,
}

/// A stretch in which I/O cost much more than usual. The names are of the owner that cost most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Spike {
    #[serde(flatten)]
    pub stretch: Stretch,
    pub cores: Estimate,
    pub usual_cores: f64,
    pub program: Option<Name>,
    /// What people call it. A kernel thread has none.
    pub cgroup: Option<Name>,
    /// The file, directory, mount or disk that has most of that owner's cost.
    pub path: Option<Name>,
    /// The code of its first finding.
    pub finding: Option<String>,
}

impl Spike {
    /// Leaves out what /proc keeps from other users.
    pub fn make_public(&mut self) {
        self.program = None;
        self.path = None;
    }
}

/// The cgroups that a watch of the past is narrowed to. They need no longer exist.
#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Cgroup(String),
    Unit(String),
}

impl Wanted {
    /// A directory may have the name of a hierarchy before the path.
    fn paths(typed: &str) -> Vec<PathBuf> {
        let Ok(below) = Path::new(typed).strip_prefix("/sys/fs/cgroup") else {
            return vec![Path::new("/").join(typed)];
        };
        let in_hierarchy = PathBuf::from_iter(below.iter().skip(1));
        let mut paths = vec![Path::new("/").join(below)];
        if !in_hierarchy.as_os_str().is_empty() {
            paths.push(Path::new("/").join(in_hierarchy));
        }
        paths
    }

    /// `names` are those of the cgroups, by path.
    pub fn holds(&self, key: &Key, names: &BTreeMap<Name, Name>) -> bool {
        let Some(path) = key.cgroup_path() else { return false };
        let (Self::Cgroup(typed) | Self::Unit(typed)) = self;
        let is_unit = |part: &str| part == typed || part.strip_suffix(".service") == Some(typed);
        let is_by_path = match self {
            Self::Cgroup(_) => Self::paths(typed).iter().any(|wanted| Path::new(&*path).starts_with(wanted)),
            Self::Unit(_) => hosts_parts(&path).into_iter().any(is_unit),
        };
        is_by_path || goes_by(&path, names.get(&path).unwrap_or(&path), typed)
    }

    pub fn words(&self) -> String {
        match self {
            Self::Cgroup(path) => format!("cgroup {path}"),
            Self::Unit(name) => format!("unit {name}"),
        }
    }
}
