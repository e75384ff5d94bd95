//! Loads of known cost, for the self-test.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use fastrand::Rng;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::pool::{Gate, Job};
use super::{Generator, Stop, Tally, WorkerPool};
use crate::model::Cpu;
use crate::model::kinds::KnownLoad;
use crate::model::units::{MILLISECOND_NS, SECOND_NS};
use crate::sys::clock::{self, now_ns, thread_cpu_ns, timespec};
use crate::sys::sched;

pub const NEIGHBOUR_SUBCOMMAND: &str = "__neighbour";

type Run = Box<dyn FnMut(&Gate) -> Result<()>>;

pub fn spawn(load: KnownLoad, cpus: &[Cpu], stop: &Stop) -> Result<WorkerPool> {
    let mut pool = WorkerPool::default();
    pool.spawn(cpus.to_vec(), stop, move || {
        let mut run: Run = match load {
            KnownLoad::None => Box::new(rest),
            KnownLoad::Burn { share } => Box::new(move |gate| burn(gate, share)),
            KnownLoad::DodgeTick { share } => Box::new(move |gate| dodge_tick(gate, share)),
            KnownLoad::Neighbour { share } => {
                let mut neighbour = Neighbour::spawn(share)?;
                Box::new(move |gate| neighbour.run(gate))
            }
            KnownLoad::TimerStorm { per_s } => {
                let storm = Storm::new(per_s).context("timers are not permitted here")?;
                Box::new(move |gate| storm.run(gate))
            }
        };
        let job: Job = Box::new(move |gate, _| run(gate).map(|()| Tally::default()));
        Ok((job, ()))
    })?;
    Ok(pool)
}

fn rest(gate: &Gate) -> Result<()> {
    gate.sleep_until(u64::MAX, now_ns());
    Ok(())
}

/// Keeps the calling thread's CPU clock at a share of the time that has passed, the cost of waking included.
struct Budget {
    share: f64,
    start_ns: u64,
    start_cpu_ns: u64,
}

impl Budget {
    fn new(share: f64) -> Self {
        Self { share, start_ns: now_ns(), start_cpu_ns: thread_cpu_ns() }
    }

    /// Burns what is owed up to `horizon_ns`, but not beyond `limit_ns`.
    fn spend(&self, horizon_ns: u64, limit_ns: u64) {
        let owed_ns = self.start_cpu_ns + (self.share * (horizon_ns - self.start_ns) as f64) as u64;
        while let Some(left_ns) = owed_ns.checked_sub(thread_cpu_ns()).filter(|&ns| ns > 0 && now_ns() < limit_ns) {
            let until_ns = (now_ns() + left_ns).min(limit_ns);
            while now_ns() < until_ns {}
        }
    }
}

fn burn(gate: &Gate, share: f64) -> Result<()> {
    let (budget, mut rng) = (Budget::new(share), Rng::new());
    while gate.is_running() {
        // Cycles of random length cannot fall in step with the tick.
        let end_ns = now_ns() + rng.u64(5 * MILLISECOND_NS..15 * MILLISECOND_NS);
        budget.spend(end_ns, end_ns);
        gate.sleep_until(end_ns, now_ns());
    }
    Ok(())
}

/// When the timer tick last came, found by watching the clock that it drives.
fn find_tick(tick_ns: u64) -> u64 {
    let (mut coarse_ns, mut last_ns) = (clock::coarse_ns(), now_ns());
    let give_up_ns = last_ns + 10 * tick_ns;
    loop {
        let (coarse, now) = (clock::coarse_ns(), now_ns());
        // A step that was seen late, after a preemption, says nothing about the phase.
        if (coarse != coarse_ns && now - last_ns < tick_ns / 20) || now > give_up_ns {
            return now;
        }
        (coarse_ns, last_ns) = (coarse, now);
    }
}

fn dodge_tick(gate: &Gate, share: f64) -> Result<()> {
    let tick_ns = clock::tick_ns().max(MILLISECOND_NS);
    let first_ns = find_tick(tick_ns);
    let budget = Budget::new(share);
    while gate.is_running() {
        let now = now_ns();
        let next_ns = now + tick_ns - (now - first_ns) % tick_ns;
        gate.sleep_until(next_ns + tick_ns / 10, now);
        budget.spend(next_ns + tick_ns, next_ns + tick_ns * 8 / 10);
    }
    Ok(())
}

/// Timers that nobody waits for. Each is an interrupt that wakes no thread, and none needs privilege.
struct Storm {
    timers: Vec<std::os::fd::OwnedFd>,
    interval_ns: u64,
}

impl Storm {
    fn new(per_s: u32) -> Result<Self> {
        let timers = (0..200).map(|_| rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC));
        Ok(Self { timers: timers.collect::<Result<_, _>>()?, interval_ns: SECOND_NS / u64::from(per_s) })
    }

    fn run(&self, gate: &Gate) -> Result<()> {
        while gate.is_running() {
            // All are set before the first fires, so that the interrupts land on a hog and not on this thread.
            let mut at_ns = now_ns() + MILLISECOND_NS;
            for timer in &self.timers {
                let once = Itimerspec { it_interval: timespec(0), it_value: timespec(at_ns) };
                rustix::time::timerfd_settime(timer, TimerfdTimerFlags::ABSTIME, &once)?;
                at_ns += self.interval_ns;
            }
            gate.sleep_until(at_ns, now_ns());
        }
        Ok(())
    }
}

/// A process that starts or stops burning at each byte that it is sent.
struct Neighbour(Child);

impl Neighbour {
    fn spawn(share: f64) -> Result<Self> {
        let mut command = super::helper_command(NEIGHBOUR_SUBCOMMAND);
        command.arg(share.to_string()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(command.spawn().context("cannot start a second process")?))
    }

    fn run(&mut self, gate: &Gate) -> Result<()> {
        let orders = self.0.stdin.as_mut().context("the neighbour has no input")?;
        let mut toggle = || orders.write_all(b".").context("the neighbour process ended early");
        toggle()?;
        rest(gate)?;
        toggle()
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.wait();
    }
}

/// The neighbour's main function.
pub fn serve_neighbour(share: f64) -> Result<()> {
    let _ = rustix::thread::set_name(c"neighbour");
    let stop = Stop::default();
    let mut pool = spawn(KnownLoad::Burn { share }, &sched::allowed_cpus()?, &stop)?;
    let toggled = || std::io::stdin().read_exact(&mut [0]).is_ok();
    while toggled() {
        pool.start(false)?;
        toggled();
        pool.finish(&stop, &mut |_| Ok(()))?;
    }
    Ok(())
}
