//! The daemon's decisions. Nothing here does I/O, and the time is passed in.

mod budget;
#[cfg(test)]
mod cluster_tests;
pub mod config;
mod counters;
pub mod guard;
mod io_costs;
mod monitor;
mod probe_results;
mod recorder;
mod scrapers;
mod series;
mod shift;
mod timetable;
mod traffic_shifts;
mod usual_cost;

pub use budget::Budget;
pub use monitor::{Fresh, Monitor};
pub use probe_results::PROBES_KEPT;
pub use recorder::Recorder;
pub use timetable::{HOG_SHARE, Job, Timetable};

/// Made-up inputs, for the tests of other stages too.
#[cfg(test)]
pub mod samples {
    pub use super::monitor::tests::{activity, monitor, traced};
    pub use super::probe_results::tests::{POINTS, probe};
}
