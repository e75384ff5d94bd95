//! The threads of one load, which start and stop together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::Thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::{Stop, Tally};
use crate::model::Cpu;
use crate::sys::clock::{self, CpuClock};
use crate::sys::sched;

const CRASHED: &str = "a worker thread ended unexpectedly";

/// What a running job looks at between requests.
#[derive(Default)]
pub struct Gate {
    running: AtomicBool,
    counting: AtomicBool,
}

impl Gate {
    #[inline]
    pub fn is_running(&self) -> bool {
        self.running.load(Relaxed)
    }

    /// Whether a window is open.
    #[inline]
    pub fn is_counting(&self) -> bool {
        self.counting.load(Relaxed)
    }

    pub fn set_running(&self, running: bool) {
        self.running.store(running, Relaxed);
    }

    pub fn set_counting(&self, counting: bool) {
        self.counting.store(counting, Relaxed);
    }

    /// Sleeps until `deadline_ns`, or until the load is stopped. Returns the time then.
    pub fn sleep_until(&self, deadline_ns: u64, mut now_ns: u64) -> u64 {
        while now_ns < deadline_ns && self.is_running() {
            std::thread::park_timeout(Duration::from_nanos(deadline_ns - now_ns));
            now_ns = clock::now_ns();
        }
        now_ns
    }
}

/// Runs until the gate closes, and leaves nothing in flight. With `dry`, it keeps its pace but issues no requests.
pub type Job = Box<dyn FnMut(&Gate, bool) -> Result<Tally>>;

struct Member {
    thread: Thread,
    clock: CpuClock,
    orders: Sender<bool>,
    tallies: Receiver<Result<Tally>>,
}

/// Its threads are never joined, so that a hung disk cannot keep iotoll from reporting. Each owns what it uses.
#[derive(Default)]
pub struct Crew {
    gate: Arc<Gate>,
    members: Vec<Member>,
}

impl Crew {
    /// Adds a thread, and builds its job there: a ring belongs to the thread that made it.
    pub fn hire<T: Send + 'static>(
        &mut self,
        cpus: Vec<Cpu>,
        stop: &Stop,
        build: impl FnOnce() -> Result<(Job, T)> + Send + 'static,
    ) -> Result<T> {
        let (orders, ordered) = crossbeam_channel::bounded(1);
        let (report, tallies) = crossbeam_channel::bounded(1);
        let (announce, announced) = crossbeam_channel::bounded(1);
        let gate = Arc::clone(&self.gate);
        let work = move || {
            sched::tighten_timers();
            match sched::pin(&cpus).context("cannot pin a worker to its CPUs").and_then(|()| build()) {
                Err(error) => drop(announce.send(Err(error))),
                Ok((mut job, built)) => {
                    let _ = announce.send(Ok((CpuClock::of_this_thread(), built)));
                    while ordered.recv().is_ok_and(|dry| report.send(job(&gate, dry)).is_ok()) {}
                }
            }
        };
        let spawned = std::thread::Builder::new().name("iotoll-io".into()).spawn(work);
        let thread = spawned.context("cannot start a worker thread; lower --numjobs")?.thread().clone();
        let (clock, built) = stop.receive(&announced, Duration::MAX)?.ok().context(CRASHED)??;
        self.members.push(Member { thread, clock, orders, tallies });
        Ok(built)
    }

    pub fn start(&self, dry: bool) {
        self.gate.set_running(true);
        for member in &self.members {
            // A thread that is gone shows when its tally is collected.
            let _ = member.orders.send(dry);
        }
    }

    pub fn count(&self, counting: bool) {
        self.gate.set_counting(counting);
    }

    /// Brings the process's CPU clock up to date for workers that are running on other CPUs.
    pub fn flush_clocks(&self) {
        for member in &self.members {
            member.clock.read_ns();
        }
    }

    fn close_gate(&self) {
        self.gate.set_running(false);
        self.members.iter().for_each(|member| member.thread.unpark());
    }

    /// Stops the jobs and waits for them to drain, calling `meanwhile` ten times a second.
    pub fn finish(&self, stop: &Stop, mut meanwhile: impl FnMut()) -> Result<Tally> {
        self.close_gate();
        let mut sum = Tally::default();
        for member in &self.members {
            loop {
                meanwhile();
                match stop.receive(&member.tallies, Duration::from_millis(100))? {
                    Ok(tally) => break sum.merge(&tally?),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => bail!(CRASHED),
                }
            }
        }
        Ok(sum)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.close_gate();
    }
}
