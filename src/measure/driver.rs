//! Drives a machine through the windows of a schedule.

use anyhow::Result;
use fastrand::Rng;

use super::schedule::{Schedule, Step};
use super::{Machine, Sample, Snapshot};
use crate::load::Tally;
use crate::model::units::SECOND_NS;
use crate::model::{Disturbance, Program, Role, WRITEBACK_FLOOR_BYTES};

/// A slice is at least this part of the time so far, so that a command of any length makes few of them.
const SLICE_PARTS: u64 = 100;
/// The longest that a command is paused for one window.
const LONGEST_PAUSE_NS: u64 = SECOND_NS;

const TRACER_TRIAL: [Role; 6] = {
    let (off, on) = (Role::Untraced, Role::TracedQuiet);
    [off, on, on, off, off, on]
};

/// Measures until the schedule ends, or `enough` says so after a window.
pub fn run(
    machine: &mut impl Machine,
    schedule: &Schedule,
    mut deliver: impl FnMut(Sample),
    enough: impl Fn() -> bool,
) -> Result<()> {
    let (rng, start_ns) = (Rng::with_seed(schedule.timing.seed), machine.now_ns());
    let mut driver = Driver {
        machine,
        schedule,
        deliver: &mut deliver,
        enough: &enough,
        rng,
        start_ns,
        round: 0,
        latest: None,
        spent: (0, start_ns),
    };
    match schedule.program {
        Program::Rounds => driver.rounds(),
        Program::Once { repeats } | Program::Paused { repeats } => {
            driver.price_tracer()?;
            for _ in 0..repeats {
                for point in schedule.points() {
                    if !driver.execution(point)? {
                        return Ok(());
                    }
                }
            }
            Ok(())
        }
    }
}

struct Driver<'a, M> {
    machine: &'a mut M,
    schedule: &'a Schedule,
    deliver: &'a mut dyn FnMut(Sample),
    enough: &'a dyn Fn() -> bool,
    rng: Rng,
    start_ns: u64,
    round: u32,
    /// The last closing edge.
    latest: Option<Snapshot>,
    /// The runtime used, and the time when that was so.
    spent: (u64, u64),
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
        window.cut_short = closing.cut_short;
        let (previous, now_ns) = (self.latest.as_ref().unwrap_or(open), self.machine.now_ns());
        window.own_cpu_ns = close.own_cpu_ns.saturating_sub(previous.own_cpu_ns);
        // Settling counts too: after a suspension there, the load has a backlog and the hogs are cold.
        let suspended = close.suspensions != previous.suspensions;
        let stalled = tally.has_stalled.then_some(Disturbance::Stalled);
        window.disturbance = suspended.then_some(Disturbance::Suspended).or(stalled).or(window.disturbance);
        self.spent = (self.spent.0 + if suspended { self.schedule.step_ns() } else { now_ns - self.spent.1 }, now_ns);
        self.latest = Some(close.clone());
        (self.deliver)(Sample {
            window,
            latency: tally.latency,
            ends_round: closing.ends_round,
            spent_ns: self.spent.0,
        });
    }

    fn rounds(&mut self) -> Result<()> {
        if self.schedule.has_victim {
            // Its first run would also pay for cold caches.
            self.machine.run_victim(None)?;
        }
        let mut last_round_ns = 0;
        while self.schedule.has_time_for(self.round, self.spent.0, last_round_ns) && !(self.enough)() {
            let before_ns = self.spent.0;
            self.one_round()?;
            last_round_ns = self.spent.0 - before_ns;
        }
        Ok(())
    }

    fn one_round(&mut self) -> Result<()> {
        let steps = self.schedule.steps(self.round, &mut self.rng);
        for (index, step) in steps.iter().enumerate() {
            let (open, close, tally) = self.step(step)?;
            let closing = Closing { ends_round: index + 1 == steps.len(), ..Closing::default() };
            self.emit(step.point, step.role, (&open, &close), tally, closing);
            if (self.enough)() {
                break;
            }
        }
        self.round += 1;
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Result<(Snapshot, Snapshot, Tally)> {
        let (machine, point, dry) = (&mut *self.machine, step.point, step.role == Role::Pacing);
        let running = (!step.role.is_baseline()).then_some(point);
        let mut tally = Tally::default();
        machine.run_tracer(step.role.is_traced())?;
        machine.run_hogs(step.role != Role::Alone);
        if running.is_some() {
            machine.start(point, dry)?;
        }
        machine.wait(step.settle_ns, running)?;
        // The window must hold the writeback of its own writes, and of no others.
        let drains = running.is_some() && step.defers_work;
        if drains {
            tally = machine.finish(point)?;
        }
        let open = machine.open_window(point)?;
        if drains {
            machine.start(point, dry)?;
        }
        match self.schedule.has_victim && matches!(step.role, Role::Quiet | Role::Loaded) {
            true => machine.run_victim(running)?,
            false => drop(machine.wait(self.schedule.timing.window_ns, running)?),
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

    /// A load that runs only once is traced throughout, so what that takes from the hogs is measured first.
    fn price_tracer(&mut self) -> Result<()> {
        let point = self.schedule.points().next().filter(|_| self.schedule.traces && self.schedule.has_hogs());
        for (point, role) in point.into_iter().flat_map(|point| TRACER_TRIAL.map(|role| (point, role))) {
            let step = Step { point, role, settle_ns: self.schedule.timing.settle_ns / 10, defers_work: false };
            let (open, close, tally) = self.step(&step)?;
            self.emit(point, role, (&open, &close), tally, Closing::default());
        }
        self.machine.run_tracer(self.schedule.traces)
    }

    /// One run of a load that ends by itself, with its baseline and its aftermath. Returns whether it succeeded.
    fn execution(&mut self, point: usize) -> Result<bool> {
        self.machine.run_hogs(false);
        self.machine.prepare(point)?;
        let (has_hogs, paused) = (self.schedule.has_hogs(), matches!(self.schedule.program, Program::Paused { .. }));
        self.machine.run_hogs(has_hogs);
        let before = match self.schedule.has_baselines() && !paused {
            true => self.baseline(point, false)?,
            false => self.machine.open_window(point)?,
        };
        let status = if paused { self.paused(point)? } else { self.undisturbed(point)? };
        if self.schedule.has_baselines() {
            self.aftermath(point, &before)?;
            self.baseline(point, true)?;
        }
        self.round += 1;
        Ok(status == 0)
    }

    /// Closes a slice, and opens the next at the same edge.
    fn slice(&mut self, point: usize, role: Role, open: &Snapshot, closing: Closing) -> Result<Snapshot> {
        let close = self.machine.close_window(point, true)?;
        self.emit(point, role, (open, &close), Tally::default(), closing);
        Ok(close)
    }

    fn slice_ns(&self, since: u64) -> u64 {
        self.schedule.timing.window_ns.max((self.machine.now_ns() - since) / SLICE_PARTS)
    }

    fn baseline(&mut self, point: usize, ends_round: bool) -> Result<Snapshot> {
        self.machine.wait(self.schedule.settle_ns(&mut self.rng), None)?;
        let mut edge = self.machine.open_window(point)?;
        for left in (0..self.schedule.quiet_slices()).rev() {
            self.machine.wait(self.schedule.timing.window_ns, None)?;
            edge = self.slice(
                point,
                Role::Quiet,
                &edge,
                Closing { ends_round: ends_round && left == 0, ..Closing::default() },
            )?;
        }
        Ok(edge)
    }

    fn undisturbed(&mut self, point: usize) -> Result<u8> {
        let has_hogs = self.schedule.has_hogs();
        let role = if has_hogs { Role::Loaded } else { Role::Alone };
        // A fresh edge, so that a short load is not charged for the delivery of the last slice.
        let mut edge = self.machine.open_window(point)?;
        let (start_ns, limit_ns) = (edge.at_ns, self.schedule.limit_ns(point));
        self.machine.start(point, false)?;
        let cut_short = loop {
            let ended = self.machine.wait(self.slice_ns(start_ns), Some(point))?;
            if ended || self.machine.now_ns() - start_ns >= limit_ns {
                break !ended;
            }
            edge = self.slice(point, role, &edge, Closing::default())?;
        };
        let tally = self.machine.finish(point)?;
        let (close, status) = (self.machine.close_window(point, true)?, tally.exit.map_or(0, |exit| exit.status));
        self.emit(
            point,
            role,
            (&edge, &close),
            tally,
            Closing { load_ended: true, cut_short, ends_round: !self.schedule.has_baselines() },
        );
        Ok(status)
    }

    /// All of a paused command's time is inside its loaded windows. Were it given time to settle, one that keeps a rate
    /// would use that to catch up, unmeasured. What it leaves for later is in a slice after each.
    fn paused(&mut self, point: usize) -> Result<u8> {
        self.machine.wait(self.schedule.settle_ns(&mut self.rng), None)?;
        let mut edge = self.machine.open_window(point)?;
        loop {
            let quiet_ns = self.slice_ns(self.start_ns).min(LONGEST_PAUSE_NS);
            // Somebody may have continued the command, and its guard needs a sign of life.
            self.machine.finish(point)?;
            self.machine.wait(quiet_ns, None)?;
            edge = self.slice(point, Role::Quiet, &edge, Closing::default())?;
            self.machine.start(point, false)?;
            self.machine.wait(quiet_ns + self.schedule.settle_ns(&mut self.rng), Some(point))?;
            let tally = self.machine.finish(point)?;
            let (close, exit) = (self.machine.close_window(point, true)?, tally.exit);
            let closing = Closing { load_ended: exit.is_some(), ..Closing::default() };
            self.emit(point, Role::Loaded, (&edge, &close), tally, closing);
            if let Some(exit) = exit {
                self.round += 1;
                return Ok(exit.status);
            }
            self.machine.wait(self.schedule.timing.settle_ns, None)?;
            edge = self.slice(point, Role::Aftermath, &close, Closing { ends_round: true, ..Closing::default() })?;
            self.round += 1;
        }
    }

    /// Follows the cost that arrives after a load's end: always for a moment, and then until its dirty data is written.
    fn aftermath(&mut self, point: usize, before: &Snapshot) -> Result<()> {
        let mut edge = self.latest.clone().unwrap_or_else(|| before.clone());
        let written_bytes = edge.io_since(before).map_or(0, |io| io.written_bytes);
        let (start_ns, delay_ns) = (edge.at_ns, self.machine.writeback_delay_ns());
        let floor = WRITEBACK_FLOOR_BYTES.max(written_bytes / 50);
        let dirty = |edge: &Snapshot| edge.dirty_bytes.unwrap_or(0);
        let left_any = written_bytes > WRITEBACK_FLOOR_BYTES && dirty(&edge) > dirty(before) + floor;
        let (mut length_ns, mut lowest) = (self.schedule.timing.settle_ns, (dirty(&edge), start_ns));
        loop {
            self.machine.wait(length_ns, None)?;
            edge = self.slice(point, Role::Aftermath, &edge, Closing::default())?;
            if dirty(&edge) + floor < lowest.0 {
                lowest = (dirty(&edge), edge.at_ns);
            }
            // Other people's dirty data may be written before the load's, so being back at their level proves
            // nothing until the kernel's delay has passed.
            let is_back = edge.at_ns - start_ns > delay_ns && dirty(&edge) <= dirty(before) + floor;
            if !left_any || dirty(&edge) <= floor || is_back || edge.at_ns - lowest.1 > delay_ns {
                return Ok(());
            }
            length_ns = self.slice_ns(start_ns);
        }
    }
}
