//! A trial of whether the hogs keep woken threads waiting.
//!
//! A thread starts another and sleeps until that wakes it, again and again. A thread that has just been started is the
//! one that a fair scheduler is most ready to keep waiting. What is added up is how long the hog on a woken thread's CPU
//! ran before that thread did. Other work on the machine delays the threads too, but adds nothing to that.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};

use super::board::Slot;
use crate::model::Cpu;
use crate::model::hogs::Wakeups;
use crate::model::units::MILLISECOND_NS;
use crate::sys::clock::now_ns;
use crate::sys::sched;

const TRIAL_NS: u64 = 60 * MILLISECOND_NS;
/// On a machine that stalls, the trial goes on until it has this many, or one late wake-up would decide the mean.
const FEWEST_WAKEUPS: u64 = 200;
pub const LONGEST_TRIAL_NS: u64 = 600 * MILLISECOND_NS;

fn goes_on(elapsed_ns: u64, seen: Wakeups) -> bool {
    elapsed_ns < if seen.count < FEWEST_WAKEUPS { LONGEST_TRIAL_NS } else { TRIAL_NS }
}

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
    let (own_cpus, start_ns, mut seen) = (sched::allowed_cpus()?, now_ns(), Wakeups::default());
    sched::pin(&hogs.map(|(cpu, _)| cpu))?;
    let tried = std::thread::scope(|scope| {
        while goes_on(now_ns() - start_ns, seen) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_with_few_wakeups_goes_on_but_not_for_ever() {
        let goes_on = |ms: u64, count| goes_on(ms * MILLISECOND_NS, Wakeups { count, delay_ns: 0 });
        assert_eq!([goes_on(59, 900), goes_on(60, 900), goes_on(60, 6), goes_on(600, 6)], [true, false, true, false]);
    }
}
