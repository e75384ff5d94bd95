//! Which windows a run has, how long they are and in what order they come.

use fastrand::Rng;

use crate::model::choice::Rivals;
use crate::model::experiment::{Experiment, Role, Timing};
use crate::model::kinds::Kind;
use crate::model::load::Load;
use crate::model::units::MILLISECOND_NS;
use crate::model::work::Program;
use crate::model::workload::Workload;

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
/// A window is to be so many times as long as a request, as far as the runtime allows.
const REQUESTS_IN_WINDOW: u64 = 8;
/// With fewer rounds than this, a load of slow requests would seldom get a cost.
const MIN_STRETCHED_ROUNDS: u32 = 4;
/// A long run stretches its windows to keep at most this many, and so a bounded record.
const MAX_WINDOWS: u64 = 1400;
const MAX_CPU_WINDOWS: u64 = 40_000;
/// Below this rate the timer's cost is too small to be worth windows of its own.
const MIN_PACED_IOPS: f64 = 100.0;
/// A retest gets as much time for each of its two points as the others got, and at least this share of the runtime.
const LEAST_RETEST_SHARE: f64 = 0.25;

/// The kinds of window that a point takes.
#[derive(Clone, Copy, Debug)]
struct Needs {
    point: usize,
    /// Quiet and loaded windows: there are hogs, or a victim.
    hogs: bool,
    /// Every how many rounds it has an alone window, if ever.
    alone_every: Option<u32>,
    /// The same for a pacing window.
    pacing_every: Option<u32>,
    traces: bool,
    defers_work: bool,
    /// It is one workload, which keeps its queue full.
    is_flat_out: bool,
    limit_ns: Option<u64>,
}

impl Needs {
    fn of(index: usize, record: &Experiment, is_probe: bool) -> Self {
        let (point, hogs) = (&record.points[index], record.hogs.is_some());
        let alone_every = match point.load {
            _ if record.victim.is_some() || is_probe => None,
            // A log's latency is judged from these windows, so it needs many.
            Load::Phase { .. } => Some(1),
            // A few rounds must be enough to say what top shows, too.
            Load::Stream(_) if record.stops_early() => Some(2),
            Load::Stream(_) | Load::Group { .. } => Some(if hogs { 4 } else { 1 }),
            Load::Command { .. } | Load::Known(_) => None,
        };
        let takes_turns = point.load.workloads().any(|workload| workload.stint.is_some());
        let is_paced = hogs && !takes_turns && point.load.requests_per_s() >= Some(MIN_PACED_IOPS);
        Self {
            point: index,
            hogs: hogs || record.victim.is_some(),
            alone_every,
            // A probe has few rounds, and its timer is taken out of its cost at any rate.
            pacing_every: if is_probe { Some(1) } else { is_paced.then_some(2) },
            traces: record.sample_period_ns().is_some(),
            defers_work: point.load.phase().is_none() && point.load.workloads().any(Workload::defers_work),
            is_flat_out: point.load.workload().is_some_and(|workload| !workload.is_paced()),
            limit_ns: point.load.limit_ns(),
        }
    }

    fn roles(&self, round: u32) -> Vec<Role> {
        let roles = [
            (Role::Quiet, self.hogs),
            (Role::Loaded, self.hogs),
            (Role::TracedQuiet, self.traces),
            (Role::Traced, self.traces),
            (Role::Alone, self.alone_every.is_some_and(|every| round.is_multiple_of(every))),
            (Role::Pacing, self.pacing_every.is_some_and(|every| (round + 1).is_multiple_of(every))),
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

impl Step {
    pub fn issues_requests(&self) -> bool {
        !self.role.is_baseline() && self.role != Role::Pacing
    }
}

/// A longer window, for slow requests.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub window_ns: u64,
    pub request_ns: u64,
    /// The load starts and drains inside it, so that it holds every request and all of their cost.
    pub is_whole: bool,
}

pub struct Schedule {
    pub timing: Timing,
    pub program: Program,
    pub has_victim: bool,
    pub traces: bool,
    pub has_setups: bool,
    /// Its commands run in turns, for as long as the runtime lasts.
    pub takes_turns: bool,
    pub stops_early: bool,
    retest_share: f64,
    /// A probe must not stay longer on a disk because that is struggling.
    may_stretch: bool,
    needs: Vec<Needs>,
}

impl Schedule {
    /// For a record that has no windows yet.
    pub fn new(record: &Experiment, runtime_ns: u64, is_probe: bool, seed: u64) -> Self {
        let runnable = (0..record.points.len()).filter(|&point| record.points[point].skipped.is_none());
        let needs: Vec<Needs> = runnable.map(|point| Needs::of(point, record, is_probe)).collect();
        let settle_ns = if needs.iter().any(|needs| needs.hogs || needs.traces) { SETTLE_NS } else { PLAIN_SETTLE_NS };
        let window_ns = if record.kind == Kind::Latency { LATENCY_WINDOW_NS } else { WINDOW_NS };
        let (timing, program) = (Timing { seed, settle_ns, window_ns, runtime_ns }, record.program);
        let (has_victim, traces) = (record.victim.is_some(), record.sample_period_ns().is_some());
        let has_setups = record.points.iter().flat_map(|point| point.load.workloads()).any(|w| w.setup.is_some());
        let retest_share =
            if record.has_alternatives() { LEAST_RETEST_SHARE.max(2.0 / (needs.len() + 2) as f64) } else { 0.0 };
        let takes_turns = record.kind == Kind::Versus;
        let mut schedule = Self {
            timing,
            program,
            has_victim,
            traces,
            has_setups,
            takes_turns,
            stops_early: record.stops_early(),
            retest_share,
            may_stretch: !is_probe,
            needs,
        };
        if program != Program::Rounds || schedule.has_victim {
            return schedule;
        }
        let fewest = (0..MIN_ROUNDS).map(|round| schedule.windows_in(round)).sum::<u64>().max(1);
        let most = MAX_WINDOWS.min(MAX_CPU_WINDOWS / record.cpus.len() as u64).max(fewest);
        let (step_ns, first_ns) = (schedule.step_ns(), schedule.first_part_ns());
        let timing = &mut schedule.timing;
        if first_ns / fewest < step_ns {
            let shrink = |ns: u64| ns * (first_ns / fewest) / step_ns;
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

    /// For a point whose requests take so long. `None` if the usual window holds enough of them.
    pub fn stretch(&self, point: usize, request_ns: u64) -> Option<Stretch> {
        if !self.may_stretch || request_ns * REQUESTS_IN_WINDOW <= self.timing.window_ns {
            return None;
        }
        let is_flat_out = self.needs.iter().any(|needs| needs.point == point && needs.is_flat_out);
        let is_whole = is_flat_out && request_ns > self.timing.window_ns && !self.has_victim;
        // In requests: the shortest window, and what draining and settling add to it.
        let (fewest, added) = if is_whole { (1, 1) } else { (2, 3) };
        let windows = self.needs.len() as u64 * u64::from(MIN_ROUNDS + 2);
        let affordable = (self.first_part_ns() / windows / request_ns).saturating_sub(added);
        // A whole number of requests, since a full queue can complete all at once.
        let requests = affordable.clamp(fewest, REQUESTS_IN_WINDOW).max(self.timing.window_ns.div_ceil(request_ns));
        Some(Stretch { window_ns: requests * request_ns, request_ns, is_whole })
    }

    fn windows_in(&self, round: u32) -> u64 {
        self.needs.iter().map(|needs| needs.roles(round).len() as u64).sum()
    }

    pub fn retests(&self) -> bool {
        self.retest_share > 0.0
    }

    /// The part of the runtime in which all points run.
    pub fn first_part_ns(&self) -> u64 {
        self.timing.runtime_ns - (self.timing.runtime_ns as f64 * self.retest_share) as u64
    }

    /// A retest shrinks with a first part that `ended_early`.
    pub fn retest_end_ns(&self, ended_early: Option<u64>) -> u64 {
        ended_early.map_or(u64::MAX, |ns| (ns as f64 / (1.0 - self.retest_share)) as u64).min(self.timing.runtime_ns)
    }

    /// How long the next round should take. Only the last one shows what a victim, a set-up or slow requests add.
    pub fn round_ns(&self, windows: usize, last_round_ns: u64, is_stretched: bool) -> u64 {
        match windows as u64 * self.step_ns() {
            _ if self.has_victim => last_round_ns,
            ns if self.has_setups || is_stretched => ns.max(last_round_ns),
            ns => ns,
        }
    }

    /// A round is begun if most of it fits. The first few always are, since one alone gives no interval.
    pub fn has_time_for(
        &self,
        rounds_done: u32,
        spent_ns: u64,
        round_ns: u64,
        end_ns: u64,
        is_stretched: bool,
    ) -> bool {
        let fewest = match () {
            _ if self.has_victim => MIN_ROUNDS,
            _ if is_stretched && self.has_hogs() => MIN_STRETCHED_ROUNDS,
            _ => 2,
        };
        let allowed_overrun_ns = (round_ns / 2).min(self.timing.runtime_ns / 25);
        !self.needs.is_empty() && (rounds_done < fewest || spent_ns + round_ns <= end_ns + allowed_overrun_ns)
    }

    pub fn points(&self) -> impl Iterator<Item = usize> {
        self.needs.iter().map(|needs| needs.point)
    }

    pub fn has_hogs(&self) -> bool {
        self.needs.iter().any(|needs| needs.hogs)
    }

    /// Whether a load that ends by itself has quiet slices around it.
    pub fn has_baselines(&self) -> bool {
        self.has_hogs() || self.traces
    }

    pub fn settle_ns(&self, rng: &mut Rng) -> u64 {
        self.timing.settle_ns + rng.u64(..=self.timing.settle_ns / JITTER_PARTS)
    }

    /// On each side of a load that ends by itself. Where there are many such, each can have fewer.
    pub fn quiet_slices(&self) -> u32 {
        match self.program {
            _ if self.takes_turns => 1,
            Program::Once { repeats: 3.. } => 2,
            _ if self.needs.len() > 1 => 3,
            _ => 5,
        }
    }

    /// When a load that ends by itself is cut short: at its own limit, or its share of the runtime.
    pub fn limit_ns(&self, point: usize) -> u64 {
        let sharers = self.needs.iter().filter(|needs| needs.limit_ns.is_none()).count().max(1) as u64;
        let own_ns = self.needs.iter().find(|needs| needs.point == point).and_then(|needs| needs.limit_ns);
        own_ns.or(Some(self.timing.runtime_ns / sharers).filter(|&ns| ns > 0 && !self.takes_turns)).unwrap_or(u64::MAX)
    }

    /// Points in random order, and each one's windows together in random order, so that drift favours none.
    /// `rivals` have only their quiet and loaded windows, and the other points none.
    pub fn steps(&self, round: u32, rivals: Option<Rivals>, rng: &mut Rng) -> Vec<Step> {
        let mut order = self.needs.clone();
        if let Some(Rivals { first, rival }) = rivals {
            order.retain(|needs| [first, rival].contains(&needs.point));
            order
                .iter_mut()
                .for_each(|needs| (needs.alone_every, needs.pacing_every, needs.traces) = (None, None, false));
        }
        rng.shuffle(&mut order);
        let mut steps = Vec::new();
        for needs in order {
            let mut roles = needs.roles(round);
            rng.shuffle(&mut roles);
            // Nothing comes between the two that are compared: the further apart, the more the CPU's speed differs.
            roles.sort_by_key(|&role| (!matches!(role, Role::Quiet | Role::Loaded), !role.is_traced()));
            steps.extend(roles.into_iter().map(|role| Step {
                point: needs.point,
                role,
                settle_ns: self.settle_ns(rng),
                defers_work: needs.defers_work,
            }));
        }
        steps
    }
}
