//! From a record to a report. Nothing here does I/O or reads a clock.

mod compare;
mod estimates;
pub mod findings;
mod io;
mod layers;
mod probes;
mod report;
mod rounds;
mod sweep;
#[cfg(test)]
pub mod tests;
mod toll;
mod verdicts;
mod versus;
mod warnings;
pub mod watch;

pub use self::compare::compare;
pub use self::probes::finding::finding;
pub use self::report::{analyse, analyse_any, rivals};
pub use self::verdicts::outcome::{has_enough, outcome};
