//! The commands, which join the stages.

pub mod compare;
mod console;
mod delivery;
pub mod doctor;
pub mod history;
pub mod hogs;
pub mod job;
mod limits;
pub mod look_back;
pub mod measure;
mod output_file;
pub mod report;
pub mod runner;
pub mod session;
pub mod setup;
mod stack_files;
mod targets;
pub mod top;
pub mod watch;
pub mod watchdog;

pub use self::console::{complain, note, print};
pub use crate::load::Stopped;

/// The processes that iotoll starts as its own helpers.
pub mod helpers {
    pub use crate::load::command::{
        GUARD_SUBCOMMAND as GUARD, KEEPER_SUBCOMMAND as KEEPER, serve_guard as guard, serve_keeper as keeper,
    };
    pub use crate::load::hog::{SUBCOMMAND as HOGS, serve as hogs};
    pub use crate::load::known::{NEIGHBOUR_SUBCOMMAND as NEIGHBOUR, serve_neighbour as neighbour};
}
