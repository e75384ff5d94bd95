//! The memory that hogs and parent share. Each word has one writer and makes sense alone, so a hog that is starved
//! half-way through an update keeps nobody waiting.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use rustix::thread::futex;

use super::Reading;
use crate::model::experiment::HogCounts;
use crate::sys::clock::now_ns;
use crate::sys::memory::SharedWords;

/// Two cache lines, since some CPUs fetch them in pairs.
const SLOT_WORDS: usize = 16;

/// The deadline, then a slot for each hog.
pub struct Board(SharedWords);

#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub count: &'a AtomicU64,
    pub running_ns: &'a AtomicU64,
    pub stalled_ns: &'a AtomicU64,
    pub gaps: &'a AtomicU64,
    pub moves: &'a AtomicU64,
}

impl Slot<'_> {
    pub fn read(&self) -> Reading {
        let counts = HogCounts {
            count: self.count.load(Relaxed),
            running_ns: self.running_ns.load(Relaxed),
            stalled_ns: self.stalled_ns.load(Relaxed) as i64,
            gaps: self.gaps.load(Relaxed),
        };
        Reading { counts, moves: self.moves.load(Relaxed) }
    }
}

impl Board {
    pub fn words(hogs: usize) -> usize {
        (hogs + 1) * SLOT_WORDS
    }

    pub fn new(memory: SharedWords) -> Self {
        Self(memory)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot<'_>> {
        self.0.words().chunks_exact(SLOT_WORDS).skip(1).map(|words| Slot {
            count: &words[0],
            running_ns: &words[1],
            stalled_ns: &words[2],
            gaps: &words[3],
            moves: &words[4],
        })
    }

    /// Hogs run until this time.
    pub fn deadline(&self) -> &AtomicU64 {
        &self.0.words()[0]
    }

    pub fn set_deadline(&self, deadline_ns: u64) {
        self.deadline().store(deadline_ns, SeqCst);
    }

    pub fn wake(&self) {
        self.0.futex().fetch_add(1, SeqCst);
        let _ = futex::wake(self.0.futex(), futex::Flags::empty(), i32::MAX as u32);
    }

    /// Sleeps until the deadline lies ahead.
    pub fn rest(&self) {
        loop {
            let wakes = self.0.futex().load(SeqCst);
            if self.deadline().load(SeqCst) > now_ns() {
                return;
            }
            let _ = futex::wait(self.0.futex(), futex::Flags::empty(), wakes, None);
        }
    }
}
