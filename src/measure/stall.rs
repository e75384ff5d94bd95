//! Notices a target that has stopped answering, and decides how long to wait for it.

use std::time::Duration;

use crate::load::Stalled;
use crate::model::units::{KIB, MILLISECOND_NS};

/// A load is asked whether it is alive this often.
pub const ASK_NS: u64 = 500 * MILLISECOND_NS;
/// A flush that has written this much more is slow, but not stuck.
const FLUSH_STEP_BYTES: u64 = 256 * KIB;

#[derive(Debug, PartialEq, Eq)]
pub enum Health {
    Alive,
    /// For the first time.
    FellSilent,
    Silent,
    Dead(Duration),
}

#[derive(Default)]
pub struct StallWatch {
    /// Until then a stall is waited out. `None` gives up at once.
    pub patient_until_ns: Option<u64>,
    alive_at_ns: u64,
    flushed_bytes: Option<u64>,
    is_silent: bool,
}

impl StallWatch {
    pub fn restart(&mut self, now_ns: u64) {
        (self.alive_at_ns, self.flushed_bytes, self.is_silent) = (now_ns, None, false);
    }

    pub fn is_due(&self, now_ns: u64) -> bool {
        now_ns - self.alive_at_ns >= ASK_NS
    }

    pub fn is_silent(&self) -> bool {
        self.is_silent
    }

    /// `flushed` gives a count that rises while the load's dirty data is being written, if it can have any.
    pub fn look(&mut self, now_ns: u64, has_answered: bool, flushed: impl FnOnce() -> Option<u64>) -> Health {
        let flushed = if has_answered { None } else { flushed() };
        // A count that is a level can fall too, and then starts from there.
        self.flushed_bytes = self.flushed_bytes.min(flushed).or(flushed);
        if has_answered || flushed.zip(self.flushed_bytes).is_some_and(|(now, then)| now - then >= FLUSH_STEP_BYTES) {
            self.restart(now_ns);
            self.flushed_bytes = flushed;
        }
        let silence = Duration::from_nanos(now_ns - self.alive_at_ns);
        match self.patient_until_ns {
            _ if silence < Stalled::NOTICE => Health::Alive,
            None => Health::Dead(silence),
            Some(until_ns) if now_ns >= until_ns && silence >= Stalled::GIVE_UP => Health::Dead(silence),
            Some(_) if std::mem::replace(&mut self.is_silent, true) => Health::Silent,
            Some(_) => Health::FellSilent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::SECOND_NS;

    /// The seconds at which a load that stalls at `stall_s` is reported, and given up on.
    fn fate(stall_s: u64, runtime_s: Option<u64>, flushed_per_s: u64) -> [Option<u64>; 2] {
        let mut watch = StallWatch { patient_until_ns: runtime_s.map(|s| s * SECOND_NS), ..StallWatch::default() };
        let looks =
            Vec::from_iter((0..100).map(|s| watch.look(s * SECOND_NS, s <= stall_s, || Some(s * flushed_per_s))));
        let first = |wanted: fn(&Health) -> bool| looks.iter().position(wanted).map(|s| s as u64);
        [first(|health| *health == Health::FellSilent), first(|health| matches!(health, Health::Dead(_)))]
    }

    #[test]
    fn a_stall_is_reported_soon_and_waited_out_until_the_runtime_is_over() {
        assert_eq!(fate(2, Some(60), 0), [Some(5), Some(60)]);
        assert_eq!(fate(59, Some(60), 0), [Some(62), Some(66)]);
        assert_eq!(fate(2, None, 0), [None, Some(5)]);
    }

    #[test]
    fn a_slow_flush_is_no_stall_but_a_trickle_of_other_writes_does_not_hide_one() {
        assert_eq!(fate(2, Some(10), 300 * KIB), [None, None]);
        assert_eq!(fate(2, Some(10), 8 * KIB), [Some(5), Some(10)]);
    }
}
