//! File-system workloads. Each phase is a load that ends by itself, and flushes its own writes before it does.

mod area;
mod big_file;
pub mod bonnie;
pub mod commit;
pub mod files;
pub mod iozone;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

pub use self::area::{Area, FILES_PER_DIRECTORY, clear_abandoned};
use super::pool::{Gate, Job};
use super::{Generator, Meanwhile, Stop, Tally, Usage, WorkerPool};
use crate::model::Cpu;
use crate::model::kinds::Phase;
use crate::model::units::MILLISECOND_NS;
use crate::model::workload::Workload;
use crate::sys::clock::now_ns;

/// A phase that can be repeated is, until it has lasted long enough to measure.
const SHORTEST_NS: u64 = 700 * MILLISECOND_NS;

type Reset = Arc<dyn Fn(&Gate) -> std::io::Result<()> + Send + Sync>;
type Pass = Arc<dyn Fn(&Gate, &mut Tally) -> std::io::Result<()> + Send + Sync>;

pub struct PhaseWork {
    pub test: Phase,
    pub workload: Workload,
    /// Brings the files to the state that a pass starts from. Only between repeated passes is it measured.
    reset: Reset,
    /// One job's work, once. It gives up when the gate closes.
    pass: Pass,
    repeats: bool,
}

fn failure(test: Phase, error: &std::io::Error) -> anyhow::Error {
    let remedy = match error.raw_os_error() {
        Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG) => "free some space, or ask for less",
        Some(libc::EINVAL) => "if the file system refuses O_DIRECT, leave out --direct",
        _ => "check the file system and the kernel's log (dmesg)",
    };
    anyhow!("the {test} phase failed: {error}; {remedy}")
}

impl PhaseWork {
    pub fn spawn(&self, cpus: &[Cpu], stop: &Stop) -> Result<Box<dyn Generator>> {
        let (mut pool, test, repeats) = (WorkerPool::default(), self.test, self.repeats);
        for job in 0..self.workload.numjobs {
            let (reset, pass) = (Arc::clone(&self.reset), Arc::clone(&self.pass));
            // A dry run only resets the files, so that a dead disk holds up a worker there too, and not the sampler.
            let run = move |gate: &Gate, dry: bool| {
                let (start_ns, mut tally) = (now_ns(), Tally::default());
                if dry {
                    return if job == 0 { reset(gate) } else { Ok(()) }.map(|()| tally);
                }
                pass(gate, &mut tally)?;
                while repeats && gate.is_running() && now_ns() - start_ns < SHORTEST_NS {
                    reset(gate)?;
                    pass(gate, &mut tally)?;
                }
                Ok(tally)
            };
            pool.spawn(cpus.to_vec(), stop, move || {
                let job: Job = Box::new(move |gate, dry| run(gate, dry).map_err(|error| failure(test, &error)));
                Ok((job, ()))
            })?;
        }
        Ok(Box::new(Resetting { pool }))
    }
}

struct Resetting {
    pool: WorkerPool,
}

impl Generator for Resetting {
    fn prepare(&mut self, stop: &Stop, meanwhile: Meanwhile<'_>) -> Result<()> {
        self.pool.start(true)?;
        self.pool.finish(stop, meanwhile).map(drop)
    }

    fn has_answered(&self) -> bool {
        self.pool.has_answered()
    }

    fn start(&mut self, dry: bool) -> Result<()> {
        self.pool.start(dry)
    }

    fn at_edge(&mut self, counting: bool) -> Option<Usage> {
        self.pool.at_edge(counting)
    }

    fn cpu_ns(&self) -> u64 {
        self.pool.cpu_ns()
    }

    fn wait(&mut self, stop: &Stop, timeout: Duration) -> Result<bool> {
        self.pool.wait(stop, timeout)
    }

    fn finish(&mut self, stop: &Stop, meanwhile: Meanwhile<'_>) -> Result<Tally> {
        self.pool.finish(stop, meanwhile)
    }
}

/// Drops one file's clean pages from the cache, and nobody else's.
fn drop_cache(file: &std::fs::File) -> std::io::Result<()> {
    Ok(rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?)
}
