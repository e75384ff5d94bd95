//! The slices of loads that end by themselves.

use anyhow::Result;

use super::{Closing, Driver};
use crate::load::Tally;
use crate::measure::schedule::Step;
use crate::measure::{Machine, Snapshot};
use crate::model::experiment::Role;
use crate::model::units::SECOND_NS;
use crate::model::work::Program;

/// With fewer, the runs' scatter gives no interval.
const FEWEST_TURNS: u32 = 3;
/// A slice is at least this part of the time so far, so that a command of any length makes few of them.
const SLICE_PARTS: u64 = 100;
/// The longest that a command is paused for one window.
const LONGEST_PAUSE_NS: u64 = SECOND_NS;

const TRACER_TRIAL: [Role; 6] = {
    let (off, on) = (Role::Untraced, Role::TracedQuiet);
    [off, on, on, off, off, on]
};

impl<M: Machine> Driver<'_, M> {
    pub(super) fn executions(&mut self, repeats: u32) -> Result<()> {
        self.price_tracer()?;
        for _ in 0..repeats {
            for point in self.schedule.points() {
                if !self.execution(point)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// In each turn every command runs once, in random order. The turn before the first warms up, and is not kept.
    pub(super) fn turns(&mut self, most: u32) -> Result<()> {
        self.price_tracer()?;
        let (mut order, mut turn_ns) = (Vec::from_iter(self.schedule.points()), 0);
        for turn in 0..=most {
            let before_ns = self.spent.0;
            // A quarter to spare, since turns differ.
            if turn > FEWEST_TURNS && before_ns + turn_ns + turn_ns / 4 > self.schedule.timing.runtime_ns {
                break;
            }
            self.is_warming_up = turn == 0;
            if !self.is_warming_up {
                self.rng.shuffle(&mut order);
            }
            for (at, &point) in order.iter().enumerate() {
                let before = self.begin(point)?;
                if self.listener.has_enough() {
                    return Ok(());
                }
                self.undisturbed(point, false)?;
                self.aftermath(point, &before, at + 1 == order.len())?;
            }
            (self.round, turn_ns) = (turn, self.spent.0 - before_ns);
        }
        Ok(())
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

    fn pauses(&self) -> bool {
        matches!(self.schedule.program, Program::Paused { .. })
    }

    /// Prepares a run, and measures the baseline before it. Returns the last edge.
    fn begin(&mut self, point: usize) -> Result<Snapshot> {
        self.machine.run_hogs(false);
        self.machine.prepare(point)?;
        if self.schedule.has_baselines() {
            // What is dirty now is not the load's, and must not be written in its windows.
            self.machine.start_flush()?;
            while !self.machine.wait_for_flush(SECOND_NS)? {}
        }
        self.machine.run_hogs(self.schedule.has_hogs());
        match self.schedule.has_baselines() && !self.pauses() {
            true => self.baseline(point, false),
            false => self.machine.open_window(point),
        }
    }

    /// One run, with its baselines and its aftermath. Returns whether it succeeded.
    fn execution(&mut self, point: usize) -> Result<bool> {
        let (before, has_baselines) = (self.begin(point)?, self.schedule.has_baselines());
        let status = if self.pauses() { self.paused(point)? } else { self.undisturbed(point, !has_baselines)? };
        if has_baselines {
            self.aftermath(point, &before, false)?;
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

    fn undisturbed(&mut self, point: usize, ends_round: bool) -> Result<u8> {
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
        self.emit(point, role, (&edge, &close), tally, Closing { load_ended: true, cut_short, ends_round });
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

    /// Follows the cost that arrives after a load's end: the writeback of what it wrote, and then a moment more.
    fn aftermath(&mut self, point: usize, before: &Snapshot, ends_round: bool) -> Result<()> {
        let mut edge = self.latest.clone().unwrap_or_else(|| before.clone());
        let start_ns = edge.at_ns;
        if edge.io_since(before).is_some_and(|io| io.written_bytes > 0) {
            self.machine.start_flush()?;
            while !self.machine.wait_for_flush(self.slice_ns(start_ns))? {
                edge = self.slice(point, Role::Aftermath, &edge, Closing::default())?;
            }
        }
        self.machine.wait(self.schedule.timing.settle_ns, None)?;
        self.slice(point, Role::Aftermath, &edge, Closing { ends_round, ..Closing::default() }).map(drop)
    }
}
