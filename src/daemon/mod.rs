//! The daemon's decisions. Nothing here does I/O, and the time is passed in.

mod budget;
pub mod config;
pub mod guard;
mod knowledge;
mod monitor;
mod shift;
mod timetable;

pub use budget::Budget;
pub use knowledge::PROBES_KEPT;
pub use monitor::{Fresh, Monitor};
pub use timetable::{HOG_SHARE, Job, Timetable};

/// Made-up inputs, for the tests of other stages too.
#[cfg(test)]
pub mod samples {
    pub use super::knowledge::tests::{POINTS, probe};
    pub use super::monitor::tests::{activity, monitor};
}
