//! Which probes the daemon was asked for, and their limits.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// When probes must keep out of the way. Each is a share of the time, for which something was busy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub cpu: f64,
    pub sibling: f64,
    pub disk: f64,
    pub hogs_must_yield: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProbePlan {
    pub target: PathBuf,
    /// `None` for as often as the hogs' budget allows.
    pub every_ns: Option<u64>,
    pub runtime_ns: u64,
    /// Each probe measures one of them, in turn.
    pub points: Vec<ProbePoint>,
}

impl ProbePlan {
    pub fn name(&self) -> String {
        self.target.to_string_lossy().into_owned()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProbePoint {
    pub bs: u64,
    pub rate_iops: u64,
}

impl std::fmt::Display for ProbePoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{} at {}/s", super::units::show_size(self.bs), self.rate_iops))
    }
}
