//! Where each request goes, how large it is, and whether it writes.

use std::ops::Range;

use fastrand::Rng;

use super::offsets::Offsets;
use super::rota::Rota;
use crate::model::shape::BlockSizes;
use crate::model::workload::Workload;
use crate::sys::Request;

enum Order {
    /// Reads and writes each go through the region by themselves.
    Sequential {
        next: [u64; 2],
    },
    Random {
        offsets: Offsets,
        unit_bytes: u64,
        left_in_pass: u64,
        pass: u64,
    },
}

/// The requests of one job. Each lies wholly in its file's region, so a short transfer is always an error.
pub struct Pattern {
    rng: Rng,
    read_share: f64,
    /// `None` if all requests have `largest_bytes`.
    sizes: Option<[BlockSizes; 2]>,
    largest_bytes: u64,
    /// For each file.
    regions: Vec<(Range<u64>, Order)>,
    rota: Option<Rota>,
    /// Whether anything is to be done between passes.
    marks_passes: bool,
    has_ended_pass: bool,
}

fn draw(sizes: &BlockSizes, rng: &mut Rng) -> u64 {
    match sizes {
        BlockSizes::Range(least, most) => least * rng.u64(1..=most / least),
        BlockSizes::Split(split) => {
            let mut chance = rng.f64();
            let drawn = split.iter().find(|(_, share)| {
                chance -= share;
                chance < 0.0
            });
            drawn.unwrap_or(&split[0]).0
        }
    }
}

impl Order {
    fn new(workload: &Workload, length: u64, start_share: f64, rng: &mut Rng) -> Self {
        let largest_bytes = workload.largest_bs();
        if !workload.rw.is_random() {
            return Self::Sequential {
                next: [((length / largest_bytes) as f64 * start_share) as u64 * largest_bytes; 2],
            };
        }
        let unit_bytes = workload.blockalign.or(workload.all_sizes().into_iter().min()).unwrap_or(1);
        let places = (length - largest_bytes) / unit_bytes + 1;
        let offsets = Offsets::new(places, workload.distribution.as_ref(), workload.random_map, rng);
        let pass = (length / workload.bs).max(1);
        Self::Random { offsets, unit_bytes, left_in_pass: pass, pass }
    }
}

impl Pattern {
    /// Each region must hold the largest request. Sequential I/O begins `start_share` of the way through it.
    pub fn new(workload: &Workload, regions: &[Range<u64>], start_share: f64, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let ordered = |region: &Range<u64>| {
            (region.clone(), Order::new(workload, region.end - region.start, start_share, &mut rng))
        };
        let regions = regions.iter().map(ordered).collect();
        Self {
            rng,
            read_share: workload.read_share(),
            sizes: workload.sizes.clone(),
            largest_bytes: workload.largest_bs(),
            regions,
            rota: workload.files.map(Rota::new),
            marks_passes: workload.invalidate || workload.renews_files(),
            has_ended_pass: false,
        }
    }

    /// `write` goes over the mix.
    #[inline]
    pub fn next(&mut self, write: Option<bool>) -> Request {
        let write = write.unwrap_or_else(|| self.read_share < 1.0 && self.rng.f64() >= self.read_share);
        let bytes =
            self.sizes.as_ref().map_or(self.largest_bytes, |sizes| draw(&sizes[usize::from(write)], &mut self.rng));
        let file = self.rota.as_ref().map_or(0, Rota::file);
        let (region, order) = &mut self.regions[file];
        let offset = match order {
            Order::Sequential { next } => {
                let next = &mut next[usize::from(write)];
                self.has_ended_pass = region.start + *next + bytes + self.largest_bytes > region.end;
                std::mem::replace(next, if self.has_ended_pass { 0 } else { *next + bytes })
            }
            Order::Random { offsets, unit_bytes, left_in_pass, pass } => {
                self.has_ended_pass = *left_in_pass == 1;
                *left_in_pass = if self.has_ended_pass { *pass } else { *left_in_pass - 1 };
                offsets.draw(&mut self.rng) * *unit_bytes
            }
        };
        if let Some(rota) = &mut self.rota {
            self.has_ended_pass = rota.advance(self.has_ended_pass, &mut self.rng);
        }
        Request { slot: 0, file, offset: region.start + offset, bytes: bytes as u32, write }
    }

    /// Whether the last request was the last of its pass, where that matters.
    #[inline]
    pub fn has_ended_pass(&self) -> bool {
        self.marks_passes && self.has_ended_pass
    }

    /// Of a file's region.
    pub fn end(&self, file: usize) -> u64 {
        self.regions[file].0.end
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::shape::FileSet;
    use crate::model::workload::Rw;

    fn requests(workload: &Workload, region: Range<u64>) -> Vec<Request> {
        let mut pattern = Pattern::new(workload, &[region], 0.0, 1);
        (0..100_000).map(|_| pattern.next(None)).collect()
    }

    fn percent(requests: &[Request], holds: impl Fn(&Request) -> bool) -> usize {
        (requests.iter().filter(|request| holds(request)).count() + 500) / 1000
    }

    #[test]
    fn a_stream_wraps_before_a_partial_block() {
        let workload = Workload { bs: 10, invalidate: true, ..Workload::default() };
        let mut second_job = Pattern::new(&workload, std::slice::from_ref(&(100..145)), 0.5, 0);
        let seen = [(); 5].map(|()| (second_job.next(None).offset, second_job.has_ended_pass()));
        assert_eq!(seen, [(120, false), (130, true), (100, false), (110, false), (120, false)]);
    }

    #[test]
    fn files_take_turns_and_a_pass_ends_with_the_longest() {
        let pass = |run, is_random| {
            let files = Some(FileSet { count: 3, run, is_random });
            let workload = Workload { bs: 10, files, invalidate: true, ..Workload::default() };
            let mut pattern = Pattern::new(&workload, &[0..20, 0..40, 0..20], 0.0, 1);
            let files = [(); 8].map(|()| pattern.next(None).file);
            assert!(pattern.has_ended_pass());
            files
        };
        assert_eq!(pass(Some(1), false), [0, 1, 2, 0, 1, 2, 1, 1]);
        assert_eq!(pass(Some(2), false), [0, 0, 1, 1, 2, 2, 1, 1]);
        assert_eq!(pass(None, false), [0, 0, 1, 1, 1, 1, 2, 2]);
        assert_ne!(pass(Some(1), true), pass(Some(1), false));
    }

    #[test]
    fn a_mix_has_its_share_of_reads_and_stays_in_its_region() {
        for rw in [Rw::Mix, Rw::RandMix] {
            let all = requests(&Workload { bs: 10, rw, rwmixread: 70, ..Workload::default() }, 0..45);
            assert_eq!(percent(&all, |request| request.write), 30);
            assert_eq!(BTreeSet::from_iter(all.iter().map(|request| request.offset)), [0, 10, 20, 30].into());
        }
    }

    #[test]
    fn each_direction_has_its_sizes_at_aligned_offsets() {
        let mut workload = Workload { rw: Rw::RandMix, blockalign: Some(8), ..Workload::default() };
        workload.set_sizes([BlockSizes::Split(vec![(1, 0.2), (30, 0.8)]), BlockSizes::Range(4, 20)]);
        let all = requests(&workload, 16..70);
        assert_eq!(
            [1, 30, 4, 12, 20].map(|bytes| percent(&all, |request| request.bytes == bytes)),
            [10, 40, 10, 10, 10]
        );
        assert_eq!(BTreeSet::from_iter(all.iter().map(|request| request.offset)), [16, 24, 32, 40].into());
    }
}
