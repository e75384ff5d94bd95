//! Short spells with hooks on every system call. They would slow a busy program by a third if they stayed on.

use super::loader::{CALL_HOOK, PACKET_HOOKS, RING_HOOK};
use crate::sys::clock::now_ns;

#[derive(Clone, Copy, Debug, Default)]
pub struct BurstPlan {
    pub length_ns: u64,
    /// Each hook takes time to attach, so these are left out while nothing needs them.
    pub sees_rings: bool,
    pub sees_packets: bool,
}

impl BurstPlan {
    pub fn hooks(self) -> Vec<&'static str> {
        let mut names = vec![CALL_HOOK];
        names.extend(self.sees_rings.then_some(RING_HOOK));
        names.extend(PACKET_HOOKS.iter().filter(|_| self.sees_packets));
        names
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Burst {
    pub number: u64,
    pub length_ns: u64,
    /// The time since the one before, or since the tracer started.
    pub stands_for_ns: u64,
}

/// The least time of a system call that does nothing.
pub fn empty_call_ns() -> f64 {
    const CALLS: u32 = 200;
    let batch_ns = |_| {
        let start_ns = now_ns();
        (0..CALLS).for_each(|_| _ = rustix::process::getppid());
        now_ns() - start_ns
    };
    (0..5).map(batch_ns).min().unwrap_or(0) as f64 / f64::from(CALLS)
}
