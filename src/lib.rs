//! Measures how much CPU disk I/O really costs.
//!
//! The interface is the `iotoll` command and its JSON. This library only gives the binary its entry point.

#[cfg(not(target_os = "linux"))]
compile_error!("iotoll measures the Linux kernel and builds only for Linux");

mod analysis;
mod cli;
mod commands;
mod daemon;
mod host;
mod job;
mod load;
mod measure;
mod model;
mod paths;
mod render;
#[cfg(test)]
mod seeded;
mod serve;
mod stats;
mod store;
#[allow(unsafe_code)]
mod sys;
mod trace;
mod tui;
mod watch;

/// Runs the command line of the current process, and returns its exit status.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
