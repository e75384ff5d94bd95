//! Plain data, shared by every stage.

mod activity;
mod comparison;
pub mod doctor;
mod histogram;
mod machine;
mod naming;
mod plan;
mod record;
mod report;
mod study;
mod target;
pub mod units;
mod warning;
mod work;

pub use activity::*;
pub use comparison::*;
pub use histogram::Histogram;
pub use machine::*;
pub use naming::distinctions;
pub use plan::*;
pub use record::*;
pub use report::*;
pub use study::*;
pub use target::*;
pub use warning::*;
pub use work::*;

/// A CPU, by the kernel's number. The numbers may have gaps.
pub type Cpu = usize;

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
