//! What a tracer that did load cannot see.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// All but the first are for want of a tracepoint, a helper or a type in the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum BlindSpot {
    #[strum(to_string = "the hard interrupts of Hyper-V's disks")]
    HyperVInterrupts,
    #[strum(to_string = "the number and size of calls")]
    Calls,
    #[strum(to_string = "the files of page faults")]
    Faults,
    #[strum(to_string = "the files and sizes of io_uring's requests")]
    Rings,
    #[strum(to_string = "storage's share of the network's softirqs")]
    Packets,
    #[strum(to_string = "the owners of kworkers' work")]
    QueuedWork,
    #[strum(to_string = "the files of writeback")]
    Writeback,
    #[strum(to_string = "the owners of front-merged requests")]
    FrontMerges,
    #[strum(to_string = "the number of short processes")]
    ShortProcesses,
}

pub type BlindSpots = BTreeSet<BlindSpot>;
