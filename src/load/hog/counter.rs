//! A hog: a thread that counts, and notices when it did not.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::board::{Board, Slot};
use super::work::Work;
use crate::model::units::MILLISECOND_NS;
use crate::model::{Calibration, Cpu};
use crate::sys::clock::{now_ns, thread_cpu_ns};
use crate::sys::sched;

/// A gap is this many units long. A busy SMT sibling or a lower clock can double a unit, and that is no gap.
const GAP_UNITS: u64 = 5;
/// Reading the CPU clock is a system call, so it is done only this often.
const BOOKKEEPING_NS: u64 = MILLISECOND_NS;

pub struct Counter<W> {
    work: W,
    pub calibration: Calibration,
}

impl<W: Work> Counter<W> {
    /// Takes a few milliseconds, on the CPU that the calling thread is pinned to.
    pub fn calibrate(mut work: W, cpu: Cpu) -> Self {
        // Timed in runs of 16, in case the clock's own steps are as long as a unit.
        let (mut runs_ns, mut last_ns) = ([0; 255], now_ns());
        for run_ns in &mut runs_ns {
            let start_ns = last_ns;
            for _ in 0..16 {
                work.unit();
                last_ns = now_ns();
            }
            *run_ns = last_ns - start_ns;
        }
        let unit_ns = (*runs_ns.select_nth_unstable(127).1 / 16).max(1);
        Self {
            work,
            calibration: Calibration { cpu, unit_ns, gap_threshold_ns: W::LEAST_GAP_NS.max(unit_ns * GAP_UNITS) },
        }
    }

    /// It publishes running time rather than gaps. A gap that is still open then counts in the window that it falls in.
    pub fn run(mut self, board: &Board, slot: Slot<'_>) -> ! {
        let Calibration { unit_ns, gap_threshold_ns, .. } = self.calibration;
        let deadline = board.deadline();
        let (mut count, mut running_ns, mut gaps) = (0, 0, 0);
        loop {
            board.rest();
            let mut last_ns = now_ns();
            while last_ns < deadline.load(Relaxed) {
                let bookkeeping_ns = last_ns + BOOKKEEPING_NS;
                while last_ns < bookkeeping_ns {
                    self.work.unit();
                    let now = now_ns();
                    let elapsed_ns = now - std::mem::replace(&mut last_ns, now);
                    if elapsed_ns > gap_threshold_ns {
                        gaps += 1;
                        slot.gaps.store(gaps, Relaxed);
                        // The unit was still done, on either side of the gap.
                        running_ns += unit_ns;
                    } else {
                        running_ns += elapsed_ns;
                    }
                    count += 1;
                    slot.count.store(count, Relaxed);
                    slot.running_ns.store(running_ns, Relaxed);
                }
                slot.stalled_ns.store(thread_cpu_ns().wrapping_sub(running_ns), Relaxed);
                self.stay_home(board, slot);
                last_ns = now_ns();
            }
        }
    }

    /// The kernel moves a thread whose CPU goes offline. There it would only take time from another hog.
    fn stay_home(&self, board: &Board, slot: Slot<'_>) {
        let cpu = self.calibration.cpu;
        if sched::current_cpu() != cpu {
            slot.moves.fetch_add(1, Relaxed);
            while sched::pin(&[cpu]).is_err() {
                std::thread::sleep(Duration::from_millis(100));
                board.rest();
            }
            slot.moves.fetch_add(1, Relaxed);
        }
    }
}
