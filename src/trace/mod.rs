//! The eBPF tracer: hooks on interrupts, requests and calls, and samples of kernel stacks. The programs are in `bpf/`.

mod bursts;
mod calls;
mod events;
mod layout;
mod loader;
mod maps;
mod names;
mod period;
mod symbols;
mod tracer;

#[cfg(test)]
pub use self::bursts::Burst;
pub use self::bursts::BurstPlan;
pub use self::calls::Deed;
#[cfg(test)]
pub use self::events::Frame;
pub use self::events::{Lookup, Sample, Touch};
pub use self::layout::{Account, InterruptEvent};
pub use self::loader::{Scope, refused};
pub use self::names::{Channel, Errand, File, Owner, Target, disk_name};
pub use self::period::period_ns;
pub use self::tracer::{Observed, Tracer};
