//! When each of a group's jobs works, if in fio they would not all start and end together. The group's whole run is
//! scaled to a short cycle, which repeats, so that every window holds fio's mix of work.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::model::shape::Stint;
use crate::model::units::MILLISECOND_NS;

/// As long as a window usually is.
const CYCLE_NS: u64 = 200 * MILLISECOND_NS;
/// Until the speeds that decide the parts are known, all jobs work, and look again this often.
const TRIAL_NS: u64 = 10 * MILLISECOND_NS;
const LEAST_PART_NS: u64 = 1000;

/// A job's part of every cycle. Cycles go by the machine's clock, so all threads agree on them.
#[derive(Clone, Copy)]
struct Part {
    from_ns: u64,
    length_ns: u64,
}

impl Part {
    /// How much time its turns have held by then.
    fn held_ns(self, at_ns: u64) -> u64 {
        let since_ns = at_ns.saturating_sub(self.from_ns);
        since_ns / CYCLE_NS * self.length_ns + (since_ns % CYCLE_NS).min(self.length_ns)
    }

    /// The rest of the turn in which they come to hold `held_ns`.
    fn turn(self, held_ns: u64) -> Range<u64> {
        let start_ns = held_ns / self.length_ns * CYCLE_NS + self.from_ns;
        start_ns + held_ns % self.length_ns..start_ns + self.length_ns
    }
}

/// A job, and what its threads have done in their turns.
struct Member {
    stint: Stint,
    bytes: AtomicU64,
    busy_ns: AtomicU64,
}

impl Member {
    /// When it would end in fio. `None` while that depends on a speed that is not known.
    fn end_ns(&self) -> Option<f64> {
        let mut length_ns = self.stint.runtime_ns.map_or(f64::INFINITY, |ns| ns as f64);
        if let Some(bytes) = self.stint.bytes {
            let done = Some(self.bytes.load(Relaxed)).filter(|&done| done > 0)?;
            length_ns = length_ns.min(bytes as f64 / done as f64 * self.busy_ns.load(Relaxed) as f64);
        }
        Some(self.stint.delay_ns as f64 + length_ns)
    }
}

/// What the threads of a group share.
pub struct Timeline(Vec<Member>);

impl Timeline {
    pub fn new(stints: Vec<Stint>) -> Self {
        // The group's run begins with its first job.
        let first_ns = stints.iter().map(|stint| stint.delay_ns).min().unwrap_or(0);
        let member = |stint: Stint| {
            let stint = Stint { delay_ns: stint.delay_ns - first_ns, ..stint };
            Member { stint, bytes: 0.into(), busy_ns: 0.into() }
        };
        Self(stints.into_iter().map(member).collect())
    }

    fn part(&self, job: usize) -> Option<Part> {
        let mut last_ns = 1f64;
        let mut cut_ns = f64::INFINITY;
        for member in &self.0 {
            let end_ns = member.end_ns()?;
            last_ns = last_ns.max(end_ns);
            if member.stint.ends_group {
                cut_ns = cut_ns.min(end_ns);
            }
        }
        let scaled = |ns: f64| ((ns / last_ns.min(cut_ns)).min(1.0) * CYCLE_NS as f64).round() as u64;
        let from_ns = scaled(self.0[job].stint.delay_ns as f64);
        let to_ns = scaled(self.0[job].end_ns()?);
        Some(Part { from_ns, length_ns: to_ns.saturating_sub(from_ns).max(LEAST_PART_NS) })
    }
}

/// One thread's turns. Time by which its requests overrun one is taken from those that follow.
pub struct Turns {
    timeline: Arc<Timeline>,
    job: usize,
    /// `None` for a trial.
    part: Option<Part>,
    turn: Range<u64>,
    /// When it really began that turn. It gets all of it, however late it woke.
    began_ns: Option<u64>,
    /// Overrun that is left from before a stop.
    owed_ns: u64,
    /// Since it last told the timeline.
    pub bytes: u64,
}

impl Turns {
    pub fn new(timeline: Arc<Timeline>, job: usize) -> Self {
        Self { timeline, job, part: None, turn: 0..0, began_ns: None, owed_ns: 0, bytes: 0 }
    }

    pub fn start(&mut self, now_ns: u64) {
        self.part = self.timeline.part(self.job);
        self.turn = self.part.map_or(now_ns..now_ns + TRIAL_NS, |part| part.turn(part.held_ns(now_ns) + self.owed_ns));
    }

    pub fn stop(&mut self, now_ns: u64) {
        let busy_ns = self.end_turn(now_ns);
        let owed = |part: Part| (part.held_ns(self.turn.start) + busy_ns).saturating_sub(part.held_ns(now_ns));
        self.owed_ns = self.part.map_or(0, owed);
    }

    /// Returns how long it lasted.
    fn end_turn(&mut self, now_ns: u64) -> u64 {
        let busy_ns = self.began_ns.take().map_or(0, |began_ns| now_ns - began_ns);
        let member = &self.timeline.0[self.job];
        member.busy_ns.fetch_add(busy_ns, Relaxed);
        member.bytes.fetch_add(std::mem::take(&mut self.bytes), Relaxed);
        busy_ns
    }

    /// When the turn that it is in ends.
    #[inline]
    pub fn end_ns(&self) -> u64 {
        self.began_ns.map_or(0, |began_ns| began_ns + (self.turn.end - self.turn.start))
    }

    /// `None` if the thread may issue requests now, or else when it next may. It is idle with none in flight.
    #[inline]
    pub fn rest_until(&mut self, now_ns: u64, is_idle: bool) -> Option<u64> {
        if now_ns < self.end_ns() { None } else { self.look_ahead(now_ns, is_idle) }
    }

    fn look_ahead(&mut self, now_ns: u64, is_idle: bool) -> Option<u64> {
        if let Some(began_ns) = self.began_ns {
            let part = self.timeline.part(self.job);
            let next = match part {
                None => now_ns..now_ns + TRIAL_NS,
                Some(part) if self.part.is_none() => part.turn(part.held_ns(now_ns)),
                Some(part) => part.turn(part.held_ns(self.turn.start) + (now_ns - began_ns)),
            };
            if next.start > now_ns && !is_idle {
                return Some(next.start);
            }
            self.end_turn(now_ns);
            self.part = part;
            self.turn = next;
        }
        if self.turn.start > now_ns {
            return Some(self.turn.start);
        }
        self.began_ns = Some(now_ns);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::SECOND_NS;

    fn seconds(delay: u64, runtime: u64) -> Stint {
        Stint { delay_ns: delay * SECOND_NS, runtime_ns: Some(runtime * SECOND_NS), ..Stint::default() }
    }

    /// When each job issued its requests in 80 s. Each request moves one byte, and takes its job's `µs`.
    fn issued<const N: usize>(jobs: [(Stint, u64); N]) -> [Vec<u64>; N] {
        let timeline = Arc::new(Timeline::new(jobs.iter().map(|&(stint, _)| stint).collect()));
        let mut turns: [Turns; N] = std::array::from_fn(|job| Turns::new(Arc::clone(&timeline), job));
        turns.iter_mut().for_each(|turns| turns.start(SECOND_NS));
        let mut clocks = [SECOND_NS; N];
        let mut times = [const { Vec::new() }; N];
        while let Some(job) = (0..N).filter(|&job| clocks[job] < 81 * SECOND_NS).min_by_key(|&job| clocks[job]) {
            if let Some(until_ns) = turns[job].rest_until(clocks[job], true) {
                clocks[job] = until_ns;
                continue;
            }
            times[job].push(clocks[job]);
            turns[job].bytes += 1;
            clocks[job] += jobs[job].1 * 1000;
        }
        times
    }

    #[test]
    fn a_job_works_for_its_share_of_the_time_however_slow_its_requests() {
        let counts = |micros| issued([(seconds(0, 1), micros), (seconds(0, 8), micros)]).map(|times| times.len());
        assert_eq!([counts(1000), counts(1_000_000)], [[10_000, 80_000], [10, 80]]);
    }

    #[test]
    fn a_job_that_starts_as_another_ends_never_runs_beside_it() {
        let [first, second] = issued([(seconds(5, 1), 1000), (seconds(6, 3), 1000)]);
        assert_eq!([first.len(), second.len()], [20_000, 60_000]);
        assert!(first.iter().all(|ns| ns % CYCLE_NS < CYCLE_NS / 4));
        assert!(second.iter().all(|ns| ns % CYCLE_NS >= CYCLE_NS / 4));
    }

    #[test]
    fn jobs_that_end_by_size_move_bytes_in_that_proportion() {
        let sized = |bytes| Stint { bytes: Some(bytes), ..Stint::default() };
        let thousands = issued([(sized(300), 500), (sized(100), 4000)]).map(|times| (times.len() + 500) / 1000);
        assert_eq!(thousands, [60, 20]);
    }

    #[test]
    fn exitall_cuts_the_others_short() {
        let first = Stint { ends_group: true, ..seconds(0, 1) };
        assert_eq!(issued([(first, 1000), (seconds(0, 8), 1000)]).map(|times| times.len()), [80_000; 2]);
    }

    #[test]
    fn an_overrun_is_still_owed_after_a_stop() {
        let mut turns = Turns::new(Arc::new(Timeline::new(vec![seconds(0, 1), seconds(0, 2)])), 0);
        turns.start(0);
        assert_eq!(turns.rest_until(0, true), None);
        turns.stop(SECOND_NS);
        turns.start(10 * SECOND_NS);
        assert_eq!(turns.rest_until(10 * SECOND_NS, true), Some(11 * SECOND_NS));
    }
}
