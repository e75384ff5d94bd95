//! The measurement loop: rounds of windows, over a real or a simulated machine.

mod real;
mod schedule;
#[cfg(test)]
pub mod sim;
mod snapshot;

use anyhow::Result;

pub use self::real::{RealMachine, Subject};
pub use self::schedule::Schedule;
use self::snapshot::Snapshot;
use crate::load::Tally;
use crate::model::{Histogram, Role, Window};

/// What the loop needs of a machine. Any call that waits fails with `Stopped` when the user asks to stop.
pub trait Machine {
    fn now_ns(&self) -> u64;
    fn run_hogs(&mut self, run: bool);
    /// With `dry`, the workers keep their pace but issue no requests.
    fn start(&mut self, point: usize, dry: bool);
    /// Returns once all that the load caused is done, writeback included.
    fn finish(&mut self, point: usize) -> Result<Tally>;
    fn wait(&mut self, ns: u64) -> Result<()>;
    fn open_window(&mut self, point: usize) -> Snapshot;
    fn close_window(&mut self, point: usize) -> Result<Snapshot>;
}

/// A window that has just closed.
pub struct Sample {
    pub window: Window,
    pub latency: Histogram,
    /// Whether it was the last of its round.
    pub ends_round: bool,
    /// How much of the runtime has been used.
    pub spent_ns: u64,
}

/// Measures until the schedule ends or `deliver` breaks.
pub fn run(
    machine: &mut impl Machine,
    schedule: &Schedule,
    mut deliver: impl FnMut(Sample) -> std::ops::ControlFlow<()>,
) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(schedule.timing.seed);
    let (start_ns, mut spent_ns) = (machine.now_ns(), 0);
    let mut previous: Option<Snapshot> = None;
    for round in 0.. {
        if !schedule.has_time_for(round, spent_ns) {
            break;
        }
        let steps = schedule.steps(round, &mut rng);
        for (index, step) in steps.iter().enumerate() {
            let before_ns = machine.now_ns();
            let (open, close, tally) = measure_step(machine, schedule, step)?;
            let mut window = close.since(&open, step, round, start_ns);
            (window.io, window.audit) = (tally.io, tally.audit);
            window.own_cpu_ns = close.own_cpu_ns.saturating_sub(previous.as_ref().unwrap_or(&open).own_cpu_ns);
            // Settling counts too: after a suspension there, the load has a backlog and the hogs are cold.
            if close.suspensions != previous.as_ref().unwrap_or(&open).suspensions {
                window.disturbance = Some(crate::model::Disturbance::Suspended);
                spent_ns += schedule.step_ns();
            } else {
                spent_ns += machine.now_ns() - before_ns;
            }
            previous = Some(close);
            if deliver(Sample { window, latency: tally.latency, ends_round: index + 1 == steps.len(), spent_ns })
                .is_break()
            {
                return Ok(());
            }
        }
    }
    Ok(())
}

fn measure_step(
    machine: &mut impl Machine,
    schedule: &Schedule,
    step: &schedule::Step,
) -> Result<(Snapshot, Snapshot, Tally)> {
    let (point, loaded, dry) = (step.point, step.role != Role::Quiet, step.role == Role::Pacing);
    machine.run_hogs(step.role != Role::Alone);
    if loaded {
        machine.start(point, dry);
    }
    machine.wait(step.settle_ns)?;
    if loaded && step.defers_work {
        // The window must hold the writeback of its own writes, and of no others.
        let settling = machine.finish(point)?;
        let open = machine.open_window(point);
        machine.start(point, dry);
        machine.wait(schedule.timing.window_ns)?;
        let mut tally = machine.finish(point)?;
        tally.merge(&settling);
        return Ok((open, machine.close_window(point)?, tally));
    }
    let open = machine.open_window(point);
    machine.wait(schedule.timing.window_ns)?;
    let close = machine.close_window(point)?;
    Ok((open, close, if loaded { machine.finish(point)? } else { Tally::default() }))
}
