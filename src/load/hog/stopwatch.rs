//! A hog's work that notes when each of its gaps began and ended.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::work::Work;
use crate::model::Cpu;
use crate::model::hogs::Gap;
use crate::sys::clock::now_ns;

/// No interrupt is shorter, with its entry and its handler.
const SHORTEST_GAP_NS: u64 = 1000;
const MOST_GAPS: usize = 8192;

/// The start and the end of each gap. It takes no lock, since its hog may be starved at any moment.
pub struct GapLog {
    cpu: Cpu,
    gaps: Vec<[AtomicU64; 2]>,
}

impl GapLog {
    pub fn new(cpu: Cpu) -> Self {
        Self { cpu, gaps: std::iter::repeat_with(Default::default).take(MOST_GAPS).collect() }
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let times = self.gaps.iter().map(|[start, end]| (start.load(Relaxed), end.load(Relaxed)));
        times.take_while(|&(_, end_ns)| end_ns > 0).map(|(start_ns, end_ns)| Gap { cpu: self.cpu, start_ns, end_ns })
    }
}

pub struct Stopwatch {
    room: std::slice::Iter<'static, [AtomicU64; 2]>,
    last_ns: u64,
}

impl Stopwatch {
    pub fn new(log: &'static GapLog) -> Self {
        Self { room: log.gaps.iter(), last_ns: now_ns() }
    }
}

impl Work for Stopwatch {
    const LEAST_GAP_NS: u64 = 0;

    #[inline(always)]
    fn unit(&mut self) {
        let end_ns = now_ns();
        let start_ns = std::mem::replace(&mut self.last_ns, end_ns);
        if end_ns - start_ns >= SHORTEST_GAP_NS
            && let Some([start, end]) = self.room.next()
        {
            start.store(start_ns, Relaxed);
            end.store(end_ns, Relaxed);
        }
    }
}
