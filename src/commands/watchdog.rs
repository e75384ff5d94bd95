//! Watches over calls that a dead disk can block for good, and that no signal interrupts.

use std::fmt::Display;
use std::time::{Duration, Instant};

use super::console;
use crate::load::{Stalled, Stop};

const LOOK: Duration = Duration::from_millis(100);
/// After Ctrl-C, a call that is merely slow gets this long.
const LAST_CHANCE: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub struct Watchdog {
    stop: Stop,
    /// After so long a silence, the process ends.
    pub patience: Duration,
    failure_status: i32,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self::new(Stop::default(), 0, 1)
    }
}

impl Watchdog {
    /// A disk that has to spin up gets the whole runtime to do so.
    pub fn new(stop: Stop, runtime_ns: u64, failure_status: i32) -> Self {
        Self { stop, patience: Duration::from_nanos(runtime_ns) + Stalled::GIVE_UP, failure_status }
    }

    /// For work that must be done even after a stop. It then gets a moment, before the process ends as interrupted.
    pub fn despite_stop(&self) -> Self {
        let after_stop = Self { stop: Stop::default(), patience: Stalled::NOTICE, failure_status: 130 };
        if self.stop.is_requested() { after_stop } else { self.clone() }
    }

    /// Runs `work`, which shows that it is alive by checking for a stop. If it falls silent, the user is told that
    /// `what` does not answer. Only ending the process gets out of such a call.
    pub fn watch<T>(&self, what: impl Display, work: impl FnOnce() -> T) -> T {
        let (what, (alive, done)) = (what.to_string(), crossbeam_channel::bounded::<()>(0));
        let watch = || {
            let (mut checks, mut since, mut has_told) = (self.stop.checks(), Instant::now(), false);
            while done.recv_timeout(LOOK).is_err_and(|error| error.is_timeout()) {
                if std::mem::replace(&mut checks, self.stop.checks()) != checks {
                    (since, has_told) = (Instant::now(), false);
                }
                let stalled = Stalled { what: what.clone(), silence: since.elapsed() };
                if self.stop.is_requested() && stalled.silence > LAST_CHANCE {
                    console::abort(&format!("interrupted while waiting for {what}"), 130);
                } else if stalled.silence > self.patience {
                    console::abort(&stalled.to_string(), self.failure_status);
                } else if stalled.silence > Stalled::NOTICE && !std::mem::replace(&mut has_told, true) {
                    console::note(&format!("Waiting for {what}, which has stopped answering."));
                }
            }
        };
        std::thread::scope(|scope| {
            // Without a thread to spare, the work is still worth trying.
            let _ = std::thread::Builder::new().name("iotoll-watchdog".into()).spawn_scoped(scope, watch);
            let _alive = alive;
            work()
        })
    }
}
