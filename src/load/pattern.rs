//! Where each request goes, and when it is due.

use fastrand::Rng;

use crate::model::{Rw, Workload};

/// The requests of one job. They cover whole blocks only, so a short transfer is always an error.
pub struct Pattern {
    rng: Rng,
    random: bool,
    read_percent: u8,
    block_bytes: u64,
    blocks: u64,
    next_block: u64,
}

impl Pattern {
    pub fn new(workload: &Workload, region_bytes: u64, job: u32, seed: u64) -> Self {
        let blocks = region_bytes / workload.bs;
        Self {
            rng: Rng::with_seed(seed),
            random: workload.rw.is_random(),
            read_percent: match workload.rw {
                Rw::Read | Rw::RandRead => 100,
                Rw::Write | Rw::RandWrite => 0,
                Rw::RandMix => workload.rwmixread,
            },
            block_bytes: workload.bs,
            blocks,
            // Jobs start apart, so that none reads what another has just brought into a cache.
            next_block: blocks * u64::from(job) / u64::from(workload.numjobs),
        }
    }

    /// The next offset, and whether to write there.
    #[inline]
    pub fn next(&mut self) -> (u64, bool) {
        let block = if self.random { self.rng.u64(..self.blocks) } else { self.next_block };
        self.next_block = if block + 1 == self.blocks { 0 } else { block + 1 };
        let write = match self.read_percent {
            100 => false,
            0 => true,
            percent => self.rng.u8(..100) >= percent,
        };
        (block * self.block_bytes, write)
    }
}

/// An even beat. Its phase is random, so that it is not in step with the timer tick or the windows, and any stretch
/// holds the right number of requests on average, even one shorter than a beat.
pub struct Pace {
    start_ns: u64,
    interval_ns: f64,
    beats: f64,
}

impl Pace {
    pub fn new(per_s: f64, start_ns: u64, rng: &mut Rng) -> Self {
        Self { start_ns, interval_ns: 1e9 / per_s, beats: rng.f64() }
    }

    #[inline]
    pub fn due_ns(&self) -> u64 {
        self.start_ns + (self.beats * self.interval_ns) as u64
    }

    #[inline]
    pub fn advance(&mut self) {
        self.beats += 1.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_wraps_before_a_partial_block() {
        let workload = Workload { bs: 10, numjobs: 2, ..Workload::default() };
        let mut second_job = Pattern::new(&workload, 45, 1, 0);
        assert_eq!([(); 5].map(|()| second_job.next()), [20, 30, 0, 10, 20].map(|offset| (offset, false)));
    }

    #[test]
    fn a_mix_has_its_share_of_reads_and_stays_in_its_region() {
        let workload = Workload { bs: 10, rw: Rw::RandMix, rwmixread: 70, ..Workload::default() };
        let mut pattern = Pattern::new(&workload, 45, 0, 1);
        let requests: Vec<_> = (0..100_000).map(|_| pattern.next()).collect();
        assert_eq!((requests.iter().filter(|(_, write)| *write).count() + 500) / 1000, 30);
        let offsets: std::collections::BTreeSet<_> = requests.iter().map(|(offset, _)| *offset).collect();
        assert_eq!(offsets, [0, 10, 20, 30].into());
    }

    #[test]
    fn a_window_shorter_than_a_beat_gets_its_share_of_beats() {
        let mut rng = Rng::with_seed(1);
        let hits = (0..100_000).filter(|_| Pace::new(1.0, 0, &mut rng).due_ns() < 300_000_000).count();
        assert_eq!((hits + 500) / 1000, 30);
    }
}
