//! A trial of whether the hogs keep woken threads waiting.
//!
//! A thread starts another and sleeps until that wakes it, again and again. A thread that has just been started is the
//! one that a fair scheduler is most ready to keep waiting. What is added up is how long the hog on a woken thread's CPU
//! ran before that thread did. Other work on the machine delays the threads too, but adds nothing to that.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};

use super::board::Slot;
use crate::model::units::MILLISECOND_NS;
use crate::model::{Cpu, Wakeups};
use crate::sys::clock::now_ns;
use crate::sys::sched;

pub const TRIAL_NS: u64 = 60 * MILLISECOND_NS;

/// Where a thread was, and how long each hog had run by then.
struct Sighting {
    cpu: Cpu,
    running_ns: [u64; 2],
}

pub fn trial(hogs: [(Cpu, Slot<'_>); 2]) -> Result<Wakeups> {
    let look = || Sighting { running_ns: hogs.map(|(_, hog)| hog.running_ns.load(Relaxed)), cpu: sched::current_cpu() };
    let delay_ns = |called: Sighting, woke: Sighting| {
        let at = usize::from(woke.cpu == hogs[1].0);
        woke.running_ns[at].saturating_sub(called.running_ns[at])
    };
    let (own_cpus, end_ns, mut seen) = (sched::allowed_cpus()?, now_ns() + TRIAL_NS, Wakeups::default());
    sched::pin(&hogs.map(|(cpu, _)| cpu))?;
    let tried = std::thread::scope(|scope| {
        while now_ns() < end_ns {
            let (wake, woken) = std::sync::mpsc::channel();
            let child = std::thread::Builder::new().spawn_scoped(scope, move || (look(), wake.send(()), look()));
            let (child, child_called) = (child.context("cannot start a thread")?, look());
            let (_, parent_woke) = (woken.recv(), look());
            let Ok((child_woke, _, parent_called)) = child.join() else { continue };
            seen.delay_ns += delay_ns(child_called, child_woke) + delay_ns(parent_called, parent_woke);
            seen.count += 2;
        }
        Ok(seen)
    });
    sched::pin(&own_cpus)?;
    tried
}
