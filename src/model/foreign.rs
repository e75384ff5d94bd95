//! Other people's work during a measurement.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Foreign {
    /// What unrelated user processes used of the measured CPUs while the load ran.
    pub cores: Option<f64>,
    /// The largest of them.
    pub processes: Vec<ForeignProcess>,
    /// Those that are counted in the cost only because they ran exactly while the load did.
    pub in_step: Vec<ForeignProcess>,
    /// Another iotoll's hogs ran.
    pub other_iotoll: bool,
    /// Other work's traffic on the load's disks, with the load or without it, whichever is more.
    pub bytes_per_s: Option<f64>,
    /// The disks' requests, and how much of the time the busiest had any in flight, without the load.
    pub requests_per_s: Option<f64>,
    pub disk_busy_share: Option<f64>,
    /// The disk had no room for the load beside the other work, so the cost reads low.
    pub disk_saturated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ForeignProcess {
    pub name: String,
    pub pid: i32,
    pub cores: f64,
    /// To any disk.
    pub bytes_per_s: Option<f64>,
}

/// The name of the process that holds the hogs.
pub const HOGS_NAME: &std::ffi::CStr = c"iotoll-hogs";
