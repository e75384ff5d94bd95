//! Builds the workers of a workload.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::data;
use super::engine::{Aio, Engine, Options, Psync, Uring, probe};
use super::pattern::Pattern;
use super::pool::Job;
use super::turns::Turns;
use super::worker::Worker;
use super::{Stop, Target, Timeline, WorkerPool};
use crate::model::load::{EngineFacts, Fallback};
use crate::model::workload::{EngineKind, Workload};
use crate::model::{Cpu, UsageError};
use crate::sys::file::take_private;
use crate::sys::memory::Buffers;

fn unavailable(kind: EngineKind, error: &std::io::Error) -> anyhow::Error {
    if let Some(code @ (libc::EMFILE | libc::ENFILE)) = error.raw_os_error() {
        return std::io::Error::from_raw_os_error(code).into();
    }
    let (cause, other) = match (kind, error.raw_os_error()) {
        (EngineKind::IoUring, Some(libc::EPERM | libc::EACCES)) => {
            (" (containers and the kernel.io_uring_disabled sysctl refuse it)", "libaio")
        }
        (EngineKind::IoUring, Some(libc::ENOMEM)) => (" (ulimit -l limits its rings)", "libaio"),
        (EngineKind::IoUring, _) => ("", "libaio"),
        (EngineKind::Libaio, Some(libc::EAGAIN)) => (" (the fs.aio-max-nr sysctl limits it)", "io_uring"),
        _ => ("", "io_uring"),
    };
    anyhow!("{kind} is not available: {error}{cause}; try --ioengine {other}, psync or auto")
}

/// Settles which engine a workload uses. Only `auto` may get another than it wanted.
pub fn choose_engine(workload: &mut Workload) -> Result<EngineFacts> {
    choose_among(workload, |kind| probe(kind).map(drop))
}

fn choose_among(workload: &mut Workload, probe: impl Fn(EngineKind) -> std::io::Result<()>) -> Result<EngineFacts> {
    let polls = workload.sqpoll || workload.iopoll;
    let refuse = |message: &str| Err(UsageError(message.to_owned()).into());
    let mut facts = EngineFacts { automatic: workload.ioengine == EngineKind::Auto, ..EngineFacts::default() };
    match workload.ioengine {
        _ if workload.iopoll && workload.buffered => return refuse("--iopoll needs direct I/O; leave out --buffered"),
        EngineKind::Psync | EngineKind::Libaio if polls => {
            return refuse("--sqpoll and --iopoll need --ioengine io_uring");
        }
        EngineKind::Psync if workload.iodepth > 1 => {
            return refuse("psync has one request in flight; use --numjobs, or --ioengine io_uring, for more");
        }
        EngineKind::Auto if polls => workload.ioengine = EngineKind::IoUring,
        EngineKind::Auto if workload.iodepth == 1 => workload.ioengine = EngineKind::Psync,
        EngineKind::Auto => {
            workload.ioengine = EngineKind::IoUring;
            if let Err(error) = probe(EngineKind::IoUring) {
                facts.fallback = Some(Fallback { wanted: EngineKind::IoUring, reason: error.to_string() });
                // Linux AIO blocks unless the I/O is direct.
                let aio_works = !workload.buffered && probe(EngineKind::Libaio).is_ok();
                (workload.ioengine, workload.iodepth) =
                    if aio_works { (EngineKind::Libaio, workload.iodepth) } else { (EngineKind::Psync, 1) };
            }
            return Ok(facts);
        }
        _ => {}
    }
    probe(workload.ioengine).map_err(|error| unavailable(workload.ioengine, &error))?;
    Ok(facts)
}

/// A job's place in its group.
#[derive(Clone)]
pub struct Seat {
    pub number: u32,
    /// Unless all of the group's jobs run all of the time.
    pub timeline: Option<Arc<Timeline>>,
}

/// Everything that one job is built from.
struct Recipe {
    workload: Workload,
    files: Vec<Arc<File>>,
    cpus: Vec<Cpu>,
    pattern: Pattern,
    seed: u64,
    seat: Option<Seat>,
}

impl Recipe {
    fn build(self) -> Result<(Job, Vec<&'static str>)> {
        let files: Arc<[File]> = take_private(&Vec::from_iter(self.files.iter().map(Arc::as_ref)))?.into();
        let Workload { ioengine, sqpoll, iopoll, .. } = self.workload;
        let mut buffers = Buffers::new(self.workload.buffer_slots(), self.workload.largest_bs() as usize)
            .context("cannot allocate I/O buffers; lower --bs, --iodepth or --numjobs")?;
        if self.workload.rw.writes() {
            let (mut rng, percent) = (fastrand::Rng::with_seed(self.seed), self.workload.compress_percent);
            (0..buffers.slots()).for_each(|slot| data::fill(buffers.slot_mut(slot), percent, &mut rng));
        }
        let own = Arc::clone(&files);
        match ioengine {
            EngineKind::Auto | EngineKind::Psync => self.job(files, Psync::new(own, buffers), Vec::new()),
            EngineKind::Libaio => {
                self.job(files, Aio::new(own, buffers).map_err(|e| unavailable(ioengine, &e))?, Vec::new())
            }
            EngineKind::IoUring => {
                let options = Options {
                    sqpoll,
                    iopoll,
                    registers_files: !self.workload.unregistered_files,
                    registers_buffers: !self.workload.unregistered_buffers,
                    cpus: &self.cpus,
                };
                let ring = Uring::new(own, buffers, &options).map_err(|error| unavailable(ioengine, &error))?;
                let features = ring.features().to_vec();
                self.job(files, ring, features)
            }
        }
    }

    fn job<T>(self, files: Arc<[File]>, engine: impl Engine + 'static, built: T) -> Result<(Job, T)> {
        let mut worker = Worker::new(engine, files, self.workload, self.pattern, self.seed);
        let job = self.seat.as_ref().map(|seat| seat.number);
        worker.turns = self.seat.and_then(|seat| Some(Turns::new(seat.timeline?, seat.number as usize)));
        worker.try_out()?;
        Ok((Box::new(move |gate, dry| worker.run(gate, dry, job)), built))
    }
}

/// One of a workload's threads.
pub struct Thread {
    /// From [`Target::open_for`].
    pub files: Vec<Arc<File>>,
    /// Of each file.
    pub regions: Vec<Range<u64>>,
    /// How far into each its sequential I/O begins.
    pub start_share: f64,
}

/// Adds a workload's threads to a pool, idle. Returns the optional kernel features that all of them got.
pub fn add(
    pool: &mut WorkerPool,
    threads: Vec<Thread>,
    workload: &Workload,
    seat: Option<&Seat>,
    cpus: &[Cpu],
    stop: &Stop,
) -> Result<Vec<String>> {
    let mut common: Option<Vec<&str>> = None;
    for Thread { files, regions, start_share } in threads {
        let pattern = Pattern::new(workload, &regions, start_share, fastrand::u64(..));
        let recipe = Recipe {
            workload: workload.clone(),
            files,
            cpus: cpus.to_vec(),
            pattern,
            seed: fastrand::u64(..),
            seat: seat.cloned(),
        };
        let features = pool.spawn(cpus.to_vec(), stop, || recipe.build())?;
        common.get_or_insert_with(|| features.clone()).retain(|feature| features.contains(feature));
    }
    Ok(common.into_iter().flatten().map(str::to_owned).collect())
}

/// Starts a workload's threads on one target. They start apart, so that none reads what another has just cached.
pub fn spawn(target: &Target, workload: &Workload, cpus: &[Cpu], stop: &Stop) -> Result<(WorkerPool, Vec<String>)> {
    let (mut pool, file, offset) = (WorkerPool::default(), Arc::new(target.open_for(workload)?), workload.offset);
    let region = offset..offset + target.region_bytes(workload);
    let thread = |at: u32| Thread {
        files: vec![Arc::clone(&file)],
        regions: vec![region.clone()],
        start_share: f64::from(at) / f64::from(workload.numjobs),
    };
    let features = add(&mut pool, (0..workload.numjobs).map(thread).collect(), workload, None, cpus, stop)?;
    Ok((pool, features))
}

#[cfg(test)]
mod tests {
    use super::*;
    use EngineKind::*;

    fn choose(asked: Workload, refused: &[EngineKind]) -> Result<(EngineKind, u32, bool)> {
        let mut workload = asked;
        let denied = || std::io::Error::from_raw_os_error(libc::EPERM);
        let facts = choose_among(&mut workload, |kind| if refused.contains(&kind) { Err(denied()) } else { Ok(()) })?;
        Ok((workload.ioengine, workload.iodepth, facts.fallback.is_some()))
    }

    #[test]
    fn auto_falls_back_and_says_so() {
        let deep = || Workload { iodepth: 8, ..Workload::default() };
        assert_eq!(choose(Workload::default(), &[IoUring]).unwrap(), (Psync, 1, false));
        assert_eq!(choose(deep(), &[]).unwrap(), (IoUring, 8, false));
        assert_eq!(choose(deep(), &[IoUring]).unwrap(), (Libaio, 8, true));
        assert_eq!(choose(deep(), &[IoUring, Libaio]).unwrap(), (Psync, 1, true));
        assert_eq!(choose(Workload { buffered: true, ..deep() }, &[IoUring]).unwrap(), (Psync, 1, true));
    }

    #[test]
    fn a_named_engine_is_never_replaced() {
        for asked in
            [Workload { ioengine: IoUring, ..Workload::default() }, Workload { sqpoll: true, ..Workload::default() }]
        {
            let message = choose(asked, &[IoUring]).unwrap_err().to_string();
            assert!(message.starts_with("io_uring is not available: Operation not permitted"), "{message}");
        }
    }
}
