//! Plain data, shared by every stage.

mod activity;
mod choice;
mod comparison;
pub mod doctor;
mod experiment;
mod foreign;
mod histogram;
mod hogs;
mod job;
mod layers;
mod load;
mod machine;
mod naming;
mod plan;
mod probe;
#[cfg(test)]
mod properties;
mod record;
mod report;
pub mod secrets;
mod settings;
mod shape;
pub mod stacks;
mod status;
mod study;
mod target;
mod tasks;
mod trace;
pub mod units;
mod warning;
pub mod watch;
mod work;
mod workload;

pub use activity::*;
pub use choice::*;
pub use comparison::*;
pub use experiment::*;
pub use foreign::*;
pub use histogram::Histogram;
pub use hogs::*;
pub use job::*;
pub use layers::*;
pub use load::*;
pub use machine::*;
pub use naming::distinctions;
pub use plan::*;
pub use probe::*;
pub use record::*;
pub use report::*;
pub use settings::*;
pub use shape::*;
pub use stacks::Stacks;
pub use status::*;
pub use study::*;
pub use target::*;
pub use tasks::*;
pub use trace::*;
pub use warning::*;
pub use work::*;
pub use workload::*;

/// It changes with the shape of a record, while the documented fields around that stay.
pub const RECORD_VERSION: u64 = 2;

/// A CPU, by the kernel's number. The numbers may have gaps.
pub type Cpu = usize;

/// The sum of whichever are known.
fn sum_of_known<T: Copy>(left: Option<T>, right: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    left.zip(right).map(|(left, right)| add(left, right)).or(left).or(right)
}

/// A request that cannot be right as typed, as opposed to one that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// How a command ended, short of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    LimitNotMet,
    TooNoisy,
    Interrupted,
    /// A wrapped command's own exit status.
    Command(u8),
}
