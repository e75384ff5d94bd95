//! The eBPF tracer: hooks on interrupts and requests, and samples of kernel stacks. The programs are in `bpf/`.

mod events;
mod layout;
mod loader;
mod maps;
mod period;
mod symbols;
mod tracer;

#[cfg(test)]
pub use self::events::{Cgroup, Frame};
pub use self::events::{Descriptor, Owner, Sample};
pub use self::layout::Account;
pub use self::loader::{Scope, refused};
pub use self::period::period_ns;
pub use self::tracer::{Observed, Tracer};
