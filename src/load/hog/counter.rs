//! A hog: a thread that counts, and notices when it did not.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::board::{Board, Slot};
use super::work::Work;
use crate::model::Cpu;
use crate::model::hogs::{Calibration, Yields};
use crate::model::units::MILLISECOND_NS;
use crate::sys::clock::{now_ns, thread_cpu_ns};
use crate::sys::sched;

/// A gap is this many units long. A busy SMT sibling or a lower clock can double a unit, and that is no gap.
const GAP_UNITS: u64 = 5;
/// Reading the CPU clock is a system call, so it is done only this often.
const BOOKKEEPING_NS: u64 = MILLISECOND_NS;
/// A SCHED_IDLE thread that has the CPU can keep a woken thread waiting until the next tick. So a hog calls
/// `sched_yield` this often, or less where the call is so slow that it would take over a part in `YIELD_PARTS`.
const YIELD_EVERY_NS: u64 = 20_000;
const YIELD_PARTS: u64 = 20;
const LONGEST_TURN_NS: u64 = 200_000;

/// The median time of one `step`. It is timed in runs, in case the clock's own steps are as long.
fn median_ns<const RUNS: usize>(steps: u64, mut step: impl FnMut()) -> u64 {
    let mut runs_ns = [(); RUNS].map(|()| {
        let (start_ns, mut last_ns) = (now_ns(), 0);
        for _ in 0..steps {
            step();
            last_ns = now_ns();
        }
        last_ns - start_ns
    });
    (*runs_ns.select_nth_unstable(RUNS / 2).1 / steps).max(1)
}

pub struct Counter<W> {
    work: W,
    pub calibration: Calibration,
}

impl<W: Work> Counter<W> {
    /// Takes a few milliseconds, on the CPU that the calling thread is pinned to.
    pub fn calibrate(mut work: W, cpu: Cpu) -> Self {
        let unit_ns = median_ns::<255>(16, || work.unit());
        // Beside other work, a yield gives the CPU away. Only the thread's own clock shows what the call takes.
        let start_ns = thread_cpu_ns();
        let wall_ns = median_ns::<31>(1, rustix::thread::sched_yield);
        let call_ns = wall_ns.min((thread_cpu_ns() - start_ns) / 31);
        let every_ns = (call_ns * YIELD_PARTS).clamp(YIELD_EVERY_NS, LONGEST_TURN_NS);
        let (gap_threshold_ns, yields) = (W::LEAST_GAP_NS.max(unit_ns * GAP_UNITS), Yields { every_ns, call_ns });
        Self { work, calibration: Calibration { cpu, unit_ns, gap_threshold_ns, yields: Some(yields) } }
    }

    /// It publishes running time rather than gaps. A gap that is still open then counts in the window that it falls in.
    pub fn run(mut self, board: &Board, slot: Slot<'_>) -> ! {
        let Calibration { unit_ns, gap_threshold_ns, yields, .. } = self.calibration;
        let Yields { every_ns, call_ns } = yields.expect("it was calibrated");
        // A turn is a count of units and not a time, so that yields take the same share at any speed of the CPU.
        let (turn_units, yield_gap_ns) = ((every_ns / unit_ns).max(1), 3 * call_ns + gap_threshold_ns);
        let deadline = board.deadline();
        let (mut count, mut running_ns, mut gaps) = (0, 0, 0);
        loop {
            board.rest();
            let mut last_ns = now_ns();
            while last_ns < deadline.load(Relaxed) {
                let bookkeeping_ns = last_ns + BOOKKEEPING_NS;
                while last_ns < bookkeeping_ns {
                    for _ in 0..turn_units {
                        self.work.unit();
                        let now = now_ns();
                        let elapsed_ns = now - std::mem::replace(&mut last_ns, now);
                        if elapsed_ns > gap_threshold_ns {
                            gaps += 1;
                            // The unit was still done, on either side of the gap.
                            running_ns += unit_ns;
                        } else {
                            running_ns += elapsed_ns;
                        }
                        count += 1;
                        slot.count.store(count, Relaxed);
                        slot.running_ns.store(running_ns, Relaxed);
                    }
                    rustix::thread::sched_yield();
                    let now = now_ns();
                    let elapsed_ns = now - std::mem::replace(&mut last_ns, now);
                    // A call that came straight back was the hog's own work, however its time varies.
                    let is_gap = elapsed_ns > yield_gap_ns;
                    (gaps, running_ns) =
                        (gaps + u64::from(is_gap), running_ns + if is_gap { call_ns } else { elapsed_ns });
                    slot.gaps.store(gaps, Relaxed);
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
