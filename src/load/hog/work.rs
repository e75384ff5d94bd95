//! What a hog does between two looks at the clock.

use std::hint::black_box;

use crate::sys::clock::now_ns;

pub trait Work {
    /// No unit that merely runs slowly takes this long.
    const LEAST_GAP_NS: u64;
    fn unit(&mut self);
}

/// A chain of dependent operations on registers, which no compiler can shorten.
pub struct Arithmetic {
    state: u64,
    steps: u64,
}

impl Arithmetic {
    const UNIT_NS: u64 = 80;
    const TRIAL_STEPS: u64 = 20_000;

    pub fn calibrated() -> Self {
        let mut trial = Self { state: 1, steps: Self::TRIAL_STEPS };
        let time = |_| {
            let start_ns = now_ns();
            trial.unit();
            now_ns() - start_ns
        };
        let best_ns = (0..50).map(time).min().unwrap_or(0);
        Self { state: 1, steps: (Self::UNIT_NS * Self::TRIAL_STEPS / best_ns.max(1)).clamp(1, Self::TRIAL_STEPS) }
    }
}

impl Work for Arithmetic {
    const LEAST_GAP_NS: u64 = 0;

    #[inline(always)]
    fn unit(&mut self) {
        let mix = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.state = black_box((0..self.steps).fold(self.state, mix));
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine {
    next: u32,
}

/// A walk in which each cache line names the next, so that no prefetcher can hide a miss.
pub struct Walk {
    lines: Vec<CacheLine>,
    at: u32,
}

impl Walk {
    const STEPS: usize = 4;

    pub fn over(bytes: u64) -> Self {
        let count = (bytes / size_of::<CacheLine>() as u64).clamp(1, u32::MAX.into()) as u32;
        let mut lines: Vec<CacheLine> = (0..count).map(|next| CacheLine { next }).collect();
        // Swapping only with earlier lines makes a single cycle through all of them.
        let mut rng = fastrand::Rng::with_seed(bytes);
        (1..lines.len()).rev().for_each(|line| lines.swap(line, rng.usize(..line)));
        Self { lines, at: 0 }
    }
}

impl Work for Walk {
    /// Every step of a unit may miss all caches and the TLB, and that is slowdown, not a gap.
    const LEAST_GAP_NS: u64 = 2000;

    #[inline(always)]
    fn unit(&mut self) {
        self.at = black_box((0..Self::STEPS).fold(self.at, |at, _| self.lines[at as usize].next));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_visits_its_whole_working_set() {
        let walk = Walk::over(64_000);
        let path = std::iter::successors(Some(0), |&at| Some(walk.lines[at as usize].next));
        assert_eq!(path.take(1000).collect::<std::collections::BTreeSet<u32>>().len(), 1000);
    }
}
