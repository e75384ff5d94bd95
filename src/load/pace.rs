//! When each request is due.

use fastrand::Rng;

use crate::model::workload::Workload;

/// An even beat, or a Poisson process. Its phase is random, so that it is not in step with the timer tick or the
/// windows, and any stretch holds the right number of requests on average, even one shorter than a beat.
pub struct Pace {
    start_ns: u64,
    interval_ns: f64,
    beats: f64,
    poisson: Option<Rng>,
}

impl Pace {
    fn new(per_s: f64, is_poisson: bool, start_ns: u64, rng: &mut Rng) -> Self {
        let beats = if is_poisson { exponential(rng) } else { rng.f64() };
        Self { start_ns, interval_ns: 1e9 / per_s, beats, poisson: is_poisson.then(|| rng.fork()) }
    }

    #[inline]
    pub fn due_ns(&self) -> u64 {
        self.start_ns.saturating_add((self.beats * self.interval_ns) as u64)
    }

    #[inline]
    pub fn advance(&mut self) {
        self.beats += self.poisson.as_mut().map_or(1.0, exponential);
    }
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

pub enum Pacer {
    None,
    All(Pace),
    /// Only reads, or only writes, keep a pace. The others fill the time between.
    OneWay {
        write: bool,
        pace: Pace,
    },
}

impl Pacer {
    /// For one of the workload's jobs.
    pub fn of(workload: &Workload, start_ns: u64, rng: &mut Rng) -> Self {
        let mut pace = |per_s: f64| Pace::new(per_s / f64::from(workload.numjobs), workload.poisson, start_ns, rng);
        match (workload.requests_per_s(), workload.one_way_rate()) {
            (Some(per_s), _) => Self::All(pace(per_s)),
            (_, Some((write, per_s))) => Self::OneWay { write, pace: pace(per_s) },
            _ => Self::None,
        }
    }

    /// For time in which no requests fall due.
    pub fn put_off(&mut self, ns: u64) {
        if let Self::All(pace) | Self::OneWay { pace, .. } = self {
            pace.start_ns += ns;
        }
    }

    /// When the next request is due, and whether it must be a write or a read. If that is by `now_ns`, it is taken.
    #[inline]
    pub fn take(&mut self, now_ns: u64) -> (u64, Option<bool>) {
        let (pace, write) = match self {
            Self::None => return (now_ns, None),
            Self::OneWay { write, pace } if pace.due_ns() > now_ns => return (now_ns, Some(!*write)),
            Self::OneWay { write, pace } => (pace, Some(*write)),
            Self::All(pace) => (pace, None),
        };
        let due_ns = pace.due_ns();
        if due_ns <= now_ns {
            pace.advance();
        }
        (due_ns, write)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_shorter_than_a_beat_gets_its_share_of_beats() {
        let mut rng = Rng::with_seed(1);
        let hits = (0..100_000).filter(|_| Pace::new(1.0, false, 0, &mut rng).due_ns() < 300_000_000).count();
        assert_eq!((hits + 500) / 1000, 30);
    }

    #[test]
    fn poisson_gaps_have_the_same_mean_and_are_mostly_shorter() {
        let mut pacer = Pacer::All(Pace::new(1000.0, true, 0, &mut Rng::with_seed(1)));
        let times = Vec::from_iter((0..100_000).map(|_| pacer.take(u64::MAX).0));
        let short = times.windows(2).filter(|pair| pair[1] - pair[0] < 1_000_000).count();
        assert_eq!(((times[99_999] as f64 / 1e9).round(), (short + 500) / 1000), (100.0, 63));
    }

    #[test]
    fn a_rate_for_writes_alone_leaves_reads_unpaced() {
        let mut workload = Workload { rw: crate::model::workload::Rw::RandMix, numjobs: 2, ..Workload::default() };
        workload.set_rates(crate::model::shape::Rates { reads: None, writes: Some(200.0) });
        let mut pacer = Pacer::of(&workload, 0, &mut Rng::with_seed(1));
        let taken = Vec::from_iter((1..=1000).map(|ms| pacer.take(ms * 1_000_000).1));
        assert_eq!([true, false].map(|write| taken.iter().filter(|&&kind| kind == Some(write)).count()), [100, 900]);
    }
}
