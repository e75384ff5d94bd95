//! Which windows a run has, how long they are and in what order they come.

use fastrand::Rng;

use crate::model::units::MILLISECOND_NS;
use crate::model::{HogKind, Kind, Point, Role, Timing};

/// Cost can arrive 100 ms after the I/O that caused it.
const SETTLE_NS: u64 = 110 * MILLISECOND_NS;
/// Short, because a CPU's speed wanders; and whole periods of a CPU quota, whose steal comes every 100 ms.
const WINDOW_NS: u64 = 200 * MILLISECOND_NS;
/// Differences of a few µs between sizes need them closely interleaved.
const LATENCY_WINDOW_NS: u64 = 60 * MILLISECOND_NS;
/// Without hogs there is no baseline to protect, and settling only has to fill the queue.
const PLAIN_SETTLE_NS: u64 = 20 * MILLISECOND_NS;
/// Settling varies by this part of itself, so that no window is in step with the tick or a periodic job.
const JITTER_PARTS: u64 = 8;
/// A short run shrinks its windows to keep this many rounds.
const MIN_ROUNDS: u32 = 5;
/// A long run stretches its windows to keep at most this many, and so a bounded record.
const MAX_WINDOWS: u64 = 1400;
const MAX_CPU_WINDOWS: u64 = 40_000;
/// Below this rate the timer's cost is too small to be worth windows of its own.
const MIN_PACED_IOPS: u64 = 100;

/// The kinds of window that a point takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    pub point: usize,
    pub hogs: bool,
    pub alone: bool,
    pub pacing: bool,
    pub defers_work: bool,
}

impl Needs {
    pub fn of(index: usize, point: &Point) -> Self {
        let workload = point.workload.as_ref();
        let hogs = workload.is_none_or(|workload| workload.hog != HogKind::None);
        Self {
            point: index,
            hogs,
            alone: workload.is_some(),
            pacing: hogs && workload.and_then(|workload| workload.rate_iops) >= Some(MIN_PACED_IOPS),
            defers_work: workload.is_some_and(|workload| workload.defers_work()),
        }
    }

    fn roles(&self, round: u32) -> Vec<Role> {
        let roles = [
            (Role::Quiet, self.hogs),
            (Role::Loaded, self.hogs),
            (Role::Alone, self.alone && (!self.hogs || round.is_multiple_of(4))),
            (Role::Pacing, self.pacing && round % 2 == 1),
        ];
        roles.into_iter().filter_map(|(role, wanted)| wanted.then_some(role)).collect()
    }
}

pub struct Step {
    pub point: usize,
    pub role: Role,
    pub settle_ns: u64,
    pub defers_work: bool,
}

pub struct Schedule {
    pub timing: Timing,
    needs: Vec<Needs>,
}

impl Schedule {
    pub fn new(kind: Kind, points: &[Point], cpus: usize, runtime_ns: u64, seed: u64) -> Self {
        let runnable = points.iter().enumerate().filter(|(_, point)| point.skipped.is_none());
        let needs: Vec<Needs> = runnable.map(|(index, point)| Needs::of(index, point)).collect();
        let settle_ns = if needs.iter().any(|needs| needs.hogs) { SETTLE_NS } else { PLAIN_SETTLE_NS };
        let window_ns = if kind == Kind::Latency { LATENCY_WINDOW_NS } else { WINDOW_NS };
        let mut schedule = Self { timing: Timing { seed, settle_ns, window_ns, runtime_ns }, needs };
        let fewest = (0..MIN_ROUNDS).map(|round| schedule.windows_in(round)).sum::<u64>().max(1);
        let most = MAX_WINDOWS.min(MAX_CPU_WINDOWS / cpus as u64).max(fewest);
        let step_ns = schedule.step_ns();
        let timing = &mut schedule.timing;
        if runtime_ns / fewest < step_ns {
            let shrink = |ns: u64| ns * (runtime_ns / fewest) / step_ns;
            (timing.settle_ns, timing.window_ns) = (shrink(settle_ns), shrink(window_ns).max(1));
        } else {
            timing.window_ns += (runtime_ns / most).saturating_sub(step_ns);
        }
        schedule
    }

    /// The time that a window takes on average, with its settling.
    pub fn step_ns(&self) -> u64 {
        self.timing.settle_ns + self.timing.settle_ns / JITTER_PARTS / 2 + self.timing.window_ns
    }

    fn windows_in(&self, round: u32) -> u64 {
        self.needs.iter().map(|needs| needs.roles(round).len() as u64).sum()
    }

    /// A round is begun if most of it fits. The first two always are, since one alone gives no interval.
    pub fn has_time_for(&self, round: u32, spent_ns: u64) -> bool {
        let round_ns = self.windows_in(round) * self.step_ns();
        let allowed_overrun_ns = (round_ns / 2).min(self.timing.runtime_ns / 25);
        round_ns > 0 && (round < 2 || spent_ns + round_ns <= self.timing.runtime_ns + allowed_overrun_ns)
    }

    /// Points in random order, and each one's windows together in random order, so that drift favours none.
    pub fn steps(&self, round: u32, rng: &mut Rng) -> Vec<Step> {
        let mut order = self.needs.clone();
        rng.shuffle(&mut order);
        let mut steps = Vec::new();
        for needs in order {
            let mut roles = needs.roles(round);
            rng.shuffle(&mut roles);
            // Nothing comes between the two that are compared: the further apart, the more the CPU's speed differs.
            roles.sort_by_key(|&role| !matches!(role, Role::Quiet | Role::Loaded));
            steps.extend(roles.into_iter().map(|role| Step {
                point: needs.point,
                role,
                settle_ns: self.timing.settle_ns + rng.u64(..=self.timing.settle_ns / JITTER_PARTS),
                defers_work: needs.defers_work,
            }));
        }
        steps
    }
}
