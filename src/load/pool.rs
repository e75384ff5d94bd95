//! The threads of one load, which start and stop together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::Thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::{Generator, Meanwhile, Stop, Tally, Usage};
use crate::model::Cpu;
use crate::sys::clock::{self, CpuClock};
use crate::sys::sched;

const CRASHED: &str = "a worker thread ended unexpectedly";

/// A limit of the process or the machine kept a worker from starting.
#[derive(Debug, thiserror::Error)]
#[error("cannot start worker {number}")]
pub struct OutOfResources {
    number: usize,
    #[source]
    pub error: std::io::Error,
}

/// What a running job looks at between requests.
#[derive(Default)]
pub struct Gate {
    running: AtomicBool,
    counting: AtomicBool,
    timing: AtomicBool,
    /// Set by the sampler, and cleared by any worker that is not stuck. Workers otherwise only read this cache line.
    asked: AtomicBool,
}

impl Gate {
    /// Shows that the calling worker is not stuck.
    #[inline]
    pub fn answer(&self) {
        if self.asked.load(Relaxed) {
            self.asked.store(false, Relaxed);
        }
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.answer();
        self.running.load(Relaxed)
    }

    /// Whether a window is open.
    #[inline]
    pub fn is_counting(&self) -> bool {
        self.counting.load(Relaxed)
    }

    /// Whether a window has opened since the start. Latencies are kept from then until the load has drained, or the
    /// slowest requests, which outlast their window, would be the ones left out.
    #[inline]
    pub fn is_timing(&self) -> bool {
        self.timing.load(Relaxed)
    }

    pub fn set_running(&self, running: bool) {
        self.running.store(running, Relaxed);
    }

    pub fn set_counting(&self, counting: bool) {
        self.counting.store(counting, Relaxed);
        self.timing.fetch_or(counting, Relaxed);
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
pub struct WorkerPool {
    gate: Arc<Gate>,
    members: Vec<Member>,
    /// How many members still owe their tally, and the sum of those that came.
    unfinished: usize,
    sum: Tally,
}

impl WorkerPool {
    /// Adds a thread, and builds its job there: a ring belongs to the thread that made it.
    pub fn spawn<T: Send + 'static>(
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
                    for dry in ordered {
                        // The kernel frees a thread whose CPUs go offline, and does not bring it back.
                        let _ = sched::pin(&cpus);
                        if report.send(job(&gate, dry)).is_err() {
                            break;
                        }
                    }
                }
            }
        };
        let spawned = std::thread::Builder::new().name("iotoll-io".into()).spawn(work);
        let number = self.members.len() + 1;
        let thread = spawned.map_err(|error| OutOfResources { number, error })?.thread().clone();
        let (clock, built) = stop.receive(&announced, Duration::MAX)?.ok().context(CRASHED)?.map_err(|error| {
            match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::raw_os_error) {
                Some(code @ (libc::EMFILE | libc::ENFILE | libc::ENOMEM)) => {
                    OutOfResources { number, error: std::io::Error::from_raw_os_error(code) }.into()
                }
                _ => error,
            }
        })?;
        stop.check()?;
        self.members.push(Member { thread, clock, orders, tallies });
        Ok(built)
    }

    fn close_gate(&self) {
        self.gate.set_running(false);
        self.members.iter().for_each(|member| member.thread.unpark());
    }
}

impl Generator for WorkerPool {
    fn start(&mut self, dry: bool) -> Result<()> {
        self.gate.timing.store(self.gate.is_counting(), Relaxed);
        self.gate.set_running(true);
        self.unfinished = self.members.len();
        self.members.iter().try_for_each(|member| member.orders.send(dry)).context(CRASHED)
    }

    fn at_edge(&mut self, counting: bool) -> Option<Usage> {
        self.gate.set_counting(counting);
        None
    }

    fn cpu_ns(&self) -> u64 {
        self.members.iter().filter_map(|member| member.clock.read_ns()).sum()
    }

    fn wait(&mut self, stop: &Stop, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        while let Some(member) = self.members[..self.unfinished].last() {
            match stop.receive(&member.tallies, timeout.saturating_sub(start.elapsed()))? {
                Ok(tally) => self.sum.merge(&tally?),
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => bail!(CRASHED),
            }
            self.unfinished -= 1;
        }
        Ok(true)
    }

    fn has_answered(&self) -> bool {
        let has_answered = !self.gate.asked.swap(true, Relaxed);
        // One that is only waiting for its next request's turn can answer too.
        self.members.iter().filter(|_| !has_answered).for_each(|member| member.thread.unpark());
        has_answered
    }

    fn finish(&mut self, stop: &Stop, meanwhile: Meanwhile<'_>) -> Result<Tally> {
        self.close_gate();
        while !self.wait(stop, Duration::from_millis(100))? {
            meanwhile(self.has_answered())?;
        }
        Ok(std::mem::take(&mut self.sum))
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.close_gate();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_that_was_freed_is_pinned_again() {
        let (all, stop, mut pool) = (sched::allowed_cpus().unwrap(), Stop::default(), WorkerPool::default());
        let (home, (tell, told)) = (vec![all[0]], crossbeam_channel::unbounded());
        let stray = move |_: &Gate, _| {
            tell.send(sched::allowed_cpus()?)?;
            sched::pin(&all)?;
            Ok(Tally::default())
        };
        pool.spawn(home.clone(), &stop, || Ok((Box::new(stray) as Job, ()))).unwrap();
        for _ in 0..2 {
            pool.start(false).unwrap();
            pool.finish(&stop, &mut |_| Ok(())).unwrap();
            assert_eq!(told.recv().unwrap(), home);
        }
    }
}
