//! Plain data, shared by every stage.

pub mod activity;
pub mod blind_spots;
pub mod choice;
pub mod comparison;
pub mod doctor;
pub mod doings;
pub mod experiment;
pub mod figures;
pub mod finding;
pub mod foreign;
pub mod histogram;
pub mod hogs;
pub mod job;
pub mod kinds;
pub mod layers;
pub mod load;
pub mod machine;
pub mod naming;
pub mod past;
pub mod plan;
pub mod probe;
#[cfg(test)]
mod properties;
pub mod record;
pub mod report;
pub mod secrets;
pub mod settings;
pub mod shape;
pub mod stacks;
pub mod status;
pub mod stretch;
pub mod study;
pub mod target;
pub mod tasks;
pub mod trace;
pub mod units;
pub mod warning;
pub mod watch;
pub mod work;
pub mod workload;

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
