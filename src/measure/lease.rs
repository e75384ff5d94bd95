//! Keeps the hogs running for as long as there is something to measure.

use anyhow::{Result, bail};

use super::stall::{Health, StallWatch};
use crate::load::Stalled;
use crate::load::hog::Hogs;
use crate::model::units::MILLISECOND_NS;
use crate::sys::clock::now_ns;

/// The longest sleep, and so the longest that hogs are given leave to run.
pub const NAP_NS: u64 = 300 * MILLISECOND_NS;

/// The hogs' leave to run, which ends by itself unless it is renewed.
pub struct Lease {
    pub hogs: Option<Hogs>,
    pub running: bool,
    pub lapses: u64,
    pub stalls: StallWatch,
    /// Since the load started.
    pub has_stalled: bool,
    pub tell: Box<dyn Fn(String) + Send>,
}

impl Lease {
    pub fn renew(&mut self, until_ns: u64) {
        if let Some(hogs) = self.hogs.as_mut().filter(|_| self.running && !self.stalls.is_silent()) {
            self.lapses += u64::from(hogs.run_until(until_ns));
        }
    }

    /// Keeps the hogs running while a load is alive, and rests them while it is not.
    pub fn follow(&mut self, target: &str, has_answered: bool, flushed: impl FnOnce() -> Option<u64>) -> Result<()> {
        match self.stalls.look(now_ns(), has_answered, flushed) {
            Health::Alive | Health::Silent => {}
            Health::FellSilent => {
                self.hogs.iter_mut().for_each(Hogs::park);
                self.has_stalled = true;
                (self.tell)(format!(
                    "{target} has stopped answering. The hogs rest until it does. Ctrl-C reports now."
                ));
            }
            Health::Dead(silence) => bail!(Stalled { what: target.to_owned(), silence }),
        }
        self.renew(now_ns() + NAP_NS);
        Ok(())
    }
}
