//! What runs while iotoll measures: the loads, and the hogs beside them.

pub mod command;
mod data;
mod engine;
pub mod fs;
pub mod hog;
mod interface;
pub mod known;
mod offsets;
mod pace;
mod pattern;
mod pool;
mod rota;
mod scratch;
mod stop;
pub mod stream;
mod stride;
mod tally;
mod target;
mod turns;
mod worker;

pub use engine::probe as probe_engine;
pub use interface::{Generator, Meanwhile, Usage};
pub use pool::{OutOfResources, WorkerPool};
pub use scratch::keep as keep_scratch;
pub use stop::{Stalled, Stop, Stopped};
pub use tally::Tally;
pub use target::Target;
pub use turns::Timeline;

/// A command that runs this very binary, even if its file has been replaced since, with a hidden subcommand.
pub fn helper_command(subcommand: &str) -> std::process::Command {
    let mut command = std::process::Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "iotoll").arg(subcommand);
    command
}
