//! What several points say together. Points are referred to by their index.

use serde::Serialize;

use super::choice::Advice;
use super::figures::{Basis, Estimate};
use super::trace::LayerChange;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sweep {
    /// The line of the cost that points are compared and modelled by.
    pub basis: Basis,
    pub knees: Vec<Knee>,
    /// By CPU per MiB. `None` unless it was resolved against every other point that reached its rate.
    pub cheapest: Option<usize>,
    /// The point that measured lowest, then those that cannot be told from it.
    pub contenders: Vec<usize>,
    pub crossovers: Vec<Crossover>,
    pub models: Vec<CostModel>,
    pub projection: Option<Projection>,
    /// Empty unless it was traced.
    pub layer_changes: Vec<PointChanges>,
    /// `None` unless the points are alternatives for the same work.
    pub advice: Option<Advice>,
}

/// The layers in which a point clearly differs from an earlier one, the largest change first.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PointChanges {
    pub point: usize,
    pub against: usize,
    pub layers: Vec<LayerChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    Bs,
    Iodepth,
    Numjobs,
}

/// Past this point, more along the axis buys no throughput.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Knee {
    pub point: usize,
    pub axis: Axis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Merit {
    Throughput,
    Cpu,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Crossover {
    pub merit: Merit,
    /// The series that is better below the block size, and the one that is better above it.
    pub below: String,
    pub above: String,
    /// Interpolated. `low` and `high` are the nearest sizes at which the difference was resolved.
    pub bs: Estimate,
}

/// CPU = `us_per_io` × requests + `us_per_mib` × MiB, for points that differ only in block size.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CostModel {
    pub name: String,
    pub points: Vec<usize>,
    pub us_per_io: Estimate,
    pub us_per_mib: Estimate,
    /// The worst relative error in predicting a size from the others. It takes three sizes.
    pub held_out_error_share: Option<f64>,
    pub fits: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Projection {
    pub bytes_per_s: u64,
    pub points: Vec<Projected>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Projected {
    pub point: usize,
    pub cores: Estimate,
    /// The rate is beyond twice or half of the measured one.
    pub extrapolated: bool,
}

/// The time of a read as command overhead plus transfer, for one target used in one way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CommandLatency {
    pub name: String,
    pub target: String,
    pub points: Vec<usize>,
    pub overhead_us: Option<Estimate>,
    /// `None` unless larger reads are clearly slower.
    pub bytes_per_s: Option<Estimate>,
    /// The overhead less that of the first entry, round by round.
    pub over_first_us: Option<Estimate>,
    pub classic: Option<ClassicLatency>,
    pub notes: Vec<String>,
}

/// The same from two sizes alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClassicLatency {
    pub t4096_us: f64,
    pub t8192_us: f64,
    pub overhead_us: f64,
    pub bytes_per_s: Option<f64>,
}
