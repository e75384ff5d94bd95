//! Two ways to do the same work, set against each other in one run.

use serde::{Deserialize, Serialize};

use super::figures::{Estimate, Verdict};
use super::histogram::Histogram;

/// A line for the shell that puts the machine in one state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub name: String,
    pub command: String,
}

/// A command of `iotoll versus`, against the first.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Versus {
    pub point: usize,
    /// In how many turns both ran to their end.
    pub turns: usize,
    /// Its true CPU for one run, over the first's. `None` unless both are clearly above zero.
    pub cpu_ratio: Option<Estimate>,
    /// Its true CPU for one run, less the first's.
    pub more_cpu_s: Option<Estimate>,
    pub wall_ratio: Option<Estimate>,
    /// The lines of the ledger that clearly differ, the largest difference first.
    pub lines: Vec<PartChange>,
    /// The same for the kernel's layers. `None` unless they were traced.
    pub layers: Option<Vec<PartChange>>,
    /// Against `--fail-above`.
    pub verdict: Option<Verdict>,
    pub fail_above_share: Option<f64>,
}

/// The commands of `iotoll versus`, against each other.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Ranking {
    /// `None` unless its lead over every other command holds.
    pub cheapest: Option<usize>,
    /// The command that measured lowest, then those that cannot be told from it.
    pub contenders: Vec<usize>,
    /// The one that measured second lowest, and its CPU for one run over the lowest's, and less the lowest's.
    pub runner_up: usize,
    pub lead_ratio: Option<Estimate>,
    pub lead_cpu_s: Estimate,
    /// No two contenders differ by more: for one run, and as a share of the lowest.
    pub ruled_out_cpu_s: Option<f64>,
    pub ruled_out_share: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartChange {
    pub name: &'static str,
    /// For one run.
    pub more_cpu_s: Estimate,
}

/// The last rounds of a sweep, in which only the first point and its cheapest rival run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Retest {
    pub rivals: Rivals,
    pub from_round: u32,
    /// Of the first point and of its rival, beside the hogs.
    pub latency: [Histogram; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rivals {
    pub first: usize,
    pub rival: usize,
}

/// What those rounds showed. They had no part in choosing the rival, so its luck until then does not count.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Advice {
    pub point: usize,
    pub against: usize,
    /// Whether it had measured cheaper than the first point before these rounds.
    pub led: bool,
    /// Whether it is clearly cheaper in them.
    pub held: bool,
    pub rounds: usize,
    /// Of the first point's CPU per MiB.
    pub saving_share: Option<Estimate>,
    pub throughput_change_share: Option<Estimate>,
    /// Of the first point, and of this one.
    pub p99_us: Option<[f64; 2]>,
}
