//! Drives a machine through the windows of a schedule.

mod executions;

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;

use super::schedule::{Schedule, Step, Stretch};
use super::{Listener, Machine, Sample, Snapshot};
use crate::load::Tally;
use crate::model::choice::Rivals;
use crate::model::experiment::{Disturbance, Extras, Role, is_checkpoint};
use crate::model::machine::Tuning;
use crate::model::units::MILLISECOND_NS;
use crate::model::work::Program;

/// The time that the listener gets at a checkpoint. If it takes longer, one more window is run and thrown away.
const DECISION_NS: u64 = 20 * MILLISECOND_NS;

/// Measures until the schedule ends, or the listener has enough.
pub fn run(machine: &mut impl Machine, schedule: &Schedule, listener: &mut dyn Listener) -> Result<()> {
    let (rng, start_ns) = (Rng::with_seed(schedule.timing.seed), machine.now_ns());
    let mut driver = Driver {
        machine,
        schedule,
        listener,
        rng,
        start_ns,
        round: 0,
        latest: None,
        spent: (0, start_ns),
        tuning: None,
        is_warming_up: false,
        request_ns: BTreeMap::new(),
    };
    match schedule.program {
        Program::Rounds => driver.rounds(),
        Program::Once { repeats } if schedule.takes_turns => driver.turns(repeats),
        Program::Once { repeats } | Program::Paused { repeats } => driver.executions(repeats),
    }
}

struct Driver<'a, M> {
    machine: &'a mut M,
    schedule: &'a Schedule,
    listener: &'a mut dyn Listener,
    rng: Rng,
    start_ns: u64,
    round: u32,
    /// The last closing edge.
    latest: Option<Snapshot>,
    /// The runtime used, and the time when that was so.
    spent: (u64, u64),
    /// What the last set-up left, until a window has carried it to the record.
    tuning: Option<Tuning>,
    is_warming_up: bool,
    /// How long each point's requests took when it last ran.
    request_ns: BTreeMap<usize, u64>,
}

/// How a window came to close.
#[derive(Clone, Copy, Default)]
struct Closing {
    load_ended: bool,
    cut_short: bool,
    ends_round: bool,
}

impl<M: Machine> Driver<'_, M> {
    fn emit(&mut self, point: usize, role: Role, edges: (&Snapshot, &Snapshot), tally: Tally, closing: Closing) {
        let (open, close) = edges;
        let mut window = close.since(open, point, role, self.round, self.start_ns);
        window.io = close.io_since(open).unwrap_or(tally.io);
        (window.audit, window.exit, window.load_ended) = (tally.audit, tally.exit, closing.load_ended);
        (window.cut_short, window.extras) =
            (closing.cut_short, Extras { sums: tally.sums, tuning: self.tuning.take() });
        let (previous, now_ns) = (self.latest.as_ref().unwrap_or(open), self.machine.now_ns());
        window.own_cpu_ns = close.own_cpu_ns.saturating_sub(previous.own_cpu_ns);
        // Settling counts too: after a suspension there, the load has a backlog and the hogs are cold.
        let suspended = close.suspensions != previous.suspensions;
        let stalled = tally.has_stalled.then_some(Disturbance::Stalled);
        window.disturbance = suspended.then_some(Disturbance::Suspended).or(stalled).or(window.disturbance);
        self.spent = (self.spent.0 + if suspended { self.schedule.step_ns() } else { now_ns - self.spent.1 }, now_ns);
        self.latest = Some(close.clone());
        if !self.is_warming_up {
            let (latency, ends_round) = (tally.latency, closing.ends_round);
            self.listener.take(Sample { window, latency, ends_round, spent_ns: self.spent.0 });
        }
    }

    fn rounds(&mut self) -> Result<()> {
        if self.schedule.has_victim {
            // Its first run would also pay for cold caches.
            self.machine.run_victim(None)?;
        }
        self.rounds_until(self.schedule.first_part_ns(), None)?;
        let end_ns = self.schedule.retest_end_ns(self.listener.has_enough().then_some(self.spent.0));
        match self.schedule.retests().then(|| self.listener.choose_rivals()).flatten() {
            Some(rivals) => self.rounds_until(end_ns, Some(rivals)),
            None => Ok(()),
        }
    }

    fn rounds_until(&mut self, end_ns: u64, rivals: Option<Rivals>) -> Result<()> {
        let (first, mut last_round_ns) = (self.round, 0);
        loop {
            let (steps, before_ns) = (self.schedule.steps(self.round, rivals, &mut self.rng), self.spent.0);
            let is_stretched = self.schedule.points().any(|point| self.stretch(point).is_some());
            let round_ns = self.schedule.round_ns(steps.len(), last_round_ns, is_stretched);
            if !self.schedule.has_time_for(self.round - first, before_ns, round_ns, end_ns, is_stretched) {
                return Ok(());
            }
            let last = steps.last().map(|step| step.point);
            for visit in steps.chunk_by(|a, b| a.point == b.point) {
                let visited = self.visit(visit, Some(visit[0].point) == last);
                let cleaned = self.clean_up();
                visited.and(cleaned)?;
                if self.listener.has_enough() {
                    self.round += 1;
                    return Ok(());
                }
            }
            (self.round, last_round_ns) = (self.round + 1, self.spent.0 - before_ns);
            if self.schedule.stops_early && is_checkpoint(self.round) {
                self.machine.wait(DECISION_NS, None)?;
                if self.listener.has_enough() {
                    return Ok(());
                }
            }
        }
    }

    fn clean_up(&mut self) -> Result<()> {
        if !self.schedule.has_setups {
            return Ok(());
        }
        self.machine.run_hogs(false);
        self.machine.run_tracer(false).and(self.machine.clean_up())
    }

    /// One point's windows of a round, after its set-up.
    fn visit(&mut self, steps: &[Step], is_last: bool) -> Result<()> {
        if self.schedule.has_setups {
            self.tuning = self.machine.set_up(steps[0].point)?;
        }
        for (index, step) in steps.iter().enumerate() {
            let (open, close, tally) = self.fitted_step(step)?;
            let closing = Closing { ends_round: is_last && index + 1 == steps.len(), ..Closing::default() };
            self.emit(step.point, step.role, (&open, &close), tally, closing);
            if self.listener.has_enough() {
                break;
            }
        }
        Ok(())
    }

    /// A point's first window with requests is run again if they prove too slow for it.
    fn fitted_step(&mut self, step: &Step) -> Result<(Snapshot, Snapshot, Tally)> {
        let (open, close, tally) = self.step(step)?;
        if step.issues_requests() {
            let is_first = self.request_ns.insert(step.point, tally.request_ns).is_none();
            if is_first && self.stretch(step.point).is_some() && !tally.has_stalled {
                return self.fitted_step(step);
            }
        }
        Ok((open, close, tally))
    }

    fn stretch(&self, point: usize) -> Option<Stretch> {
        self.schedule.stretch(point, *self.request_ns.get(&point)?)
    }

    fn step(&mut self, step: &Step) -> Result<(Snapshot, Snapshot, Tally)> {
        let stretch = self.stretch(step.point).filter(|_| step.issues_requests());
        let window_ns = stretch.map_or(self.schedule.timing.window_ns, |stretch| stretch.window_ns);
        let (machine, point, dry) = (&mut *self.machine, step.point, step.role == Role::Pacing);
        let running = (!step.role.is_baseline()).then_some(point);
        let is_whole = stretch.is_some_and(|stretch| stretch.is_whole);
        // The window must hold the writeback of its own writes, and of no others.
        let drains = running.is_some() && step.defers_work || is_whole;
        let mut tally = Tally::default();
        machine.run_tracer(step.role.is_traced())?;
        machine.run_hogs(step.role != Role::Alone);
        if running.is_none() || is_whole {
            machine.wait(step.settle_ns, None)?;
        } else {
            machine.start(point, dry)?;
            // The window opens once requests are completing, and at no particular moment in their rhythm.
            let in_rhythm =
                |stretch: Stretch| step.settle_ns.max(stretch.request_ns) + self.rng.u64(..stretch.request_ns);
            machine.wait(stretch.map_or(step.settle_ns, in_rhythm), running)?;
            if drains {
                tally = machine.finish(point)?;
            }
        }
        let open = machine.open_window(point)?;
        if drains {
            machine.start(point, dry)?;
        }
        match self.schedule.has_victim && matches!(step.role, Role::Quiet | Role::Loaded) {
            true => machine.run_victim(running)?,
            false => drop(machine.wait(window_ns, running)?),
        }
        if drains {
            tally.merge(&machine.finish(point)?);
        }
        let close = machine.close_window(point, false)?;
        if running.is_some() && !drains {
            tally = machine.finish(point)?;
        }
        Ok((open, close, tally))
    }
}
