//! The measurement loop: rounds of windows, over a real or a simulated machine.

mod driver;
mod flush;
mod lease;
mod real;
mod schedule;
#[cfg(test)]
pub mod sim;
mod snapshot;
mod stall;
mod tracing;

use anyhow::Result;

pub use self::driver::run;
pub use self::real::{RealMachine, Subject};
pub use self::schedule::Schedule;
use self::snapshot::Snapshot;
pub use self::tracing::WindowTracer;
use crate::load::Tally;
use crate::model::choice::Rivals;
use crate::model::experiment::Window;
use crate::model::histogram::Histogram;
use crate::model::machine::Tuning;

/// What the loop needs of a machine. Any call that waits fails with `Stopped` when the user asks to stop.
pub trait Machine {
    fn now_ns(&self) -> u64;
    fn run_hogs(&mut self, run: bool);
    fn run_tracer(&mut self, run: bool) -> Result<()>;
    /// Runs the user's program, which stands in for the hogs, to its end.
    fn run_victim(&mut self, running: Option<usize>) -> Result<()>;
    /// Runs a point's set-up, and returns the settings as that left them.
    fn set_up(&mut self, point: usize) -> Result<Option<Tuning>>;
    /// Undoes the last set-up, even after a request to stop.
    fn clean_up(&mut self) -> Result<()>;
    fn prepare(&mut self, point: usize) -> Result<()>;
    /// With `dry`, the workers keep their pace but issue no requests.
    fn start(&mut self, point: usize, dry: bool) -> Result<()>;
    /// Stops or pauses the load, and returns once its requests are done.
    fn finish(&mut self, point: usize) -> Result<Tally>;
    /// Waits for `ns`, or until the load of `running` ends by itself. Returns whether it has.
    fn wait(&mut self, ns: u64, running: Option<usize>) -> Result<bool>;
    fn open_window(&mut self, point: usize) -> Result<Snapshot>;
    /// With `reopen`, this edge also opens the next window, so that nothing falls between them.
    fn close_window(&mut self, point: usize, reopen: bool) -> Result<Snapshot>;
    /// Begins to write out everybody's dirty data. Only a command needs that: other loads flush their own files.
    fn start_flush(&mut self) -> Result<()>;
    /// Waits for about `ns`, or until the flush is over. Returns whether it is.
    fn wait_for_flush(&mut self, ns: u64) -> Result<bool>;
}

/// Whoever takes the loop's windows.
pub trait Listener {
    fn take(&mut self, sample: Sample);
    /// Whether the windows so far are precise enough.
    fn has_enough(&self) -> bool;
    /// The two points that are to run again, judged by the windows so far.
    fn choose_rivals(&mut self) -> Option<Rivals>;
}

/// A window that has just closed.
pub struct Sample {
    pub window: Window,
    pub latency: Histogram,
    /// Whether the windows so far are worth analysing: it was the last of its round or phase.
    pub ends_round: bool,
    /// How much of the runtime has been used.
    pub spent_ns: u64,
}
