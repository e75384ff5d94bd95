//! One file for each command. This is the only place that joins the stages.

mod collect;
pub mod compare;
mod console;
pub mod daemon;
pub mod doctor;
pub mod fs;
pub mod history;
mod hogs;
pub mod measure;
pub mod report;
pub mod run;
pub mod selftest;
mod session;
mod streams;
mod targets;
pub mod top;

pub use self::console::print;
pub use crate::load::Stopped;
pub use crate::render::clean;

/// The processes that iotoll starts as its own helpers.
pub mod helpers {
    pub use super::daemon::probe::{SUBCOMMAND as PROBE, serve as probe};
    pub use crate::load::command::{GUARD_SUBCOMMAND as GUARD, serve_guard as guard};
    pub use crate::load::hog::{SUBCOMMAND as HOGS, serve as hogs};
    pub use crate::load::known::{NEIGHBOUR_SUBCOMMAND as NEIGHBOUR, serve_neighbour as neighbour};
}
