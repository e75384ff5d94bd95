//! Runs the loop on a thread of its own, so that neither analysis nor a slow terminal delays a window.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use super::console::Progress;
use crate::measure::{self, Listener, RealMachine, Sample, Schedule};
use crate::model::choice::Rivals;
use crate::model::experiment::{Experiment, is_checkpoint};
use crate::model::kinds::Kind;
use crate::model::work::Program;
use crate::{analysis, render};

pub struct Runner {
    /// It closes when the run has ended. An empty batch asks for the rivals of a retest.
    pub samples: Receiver<Vec<Sample>>,
    has_enough: Arc<AtomicBool>,
    rivals: Sender<Option<Rivals>>,
    sampler: JoinHandle<Result<()>>,
}

/// The sampler's end of a runner.
struct Outbox {
    batch: Vec<Sample>,
    is_due: fn(&Sample) -> bool,
    samples: Sender<Vec<Sample>>,
    has_enough: Arc<AtomicBool>,
    rivals: Receiver<Option<Rivals>>,
}

impl Outbox {
    fn flush(&mut self) {
        if !self.batch.is_empty() {
            let _ = self.samples.send(std::mem::take(&mut self.batch));
        }
    }
}

impl Listener for Outbox {
    fn take(&mut self, sample: Sample) {
        self.batch.push(sample);
        if self.batch.last().is_some_and(self.is_due) {
            self.flush();
        }
    }

    fn has_enough(&self) -> bool {
        self.has_enough.load(Relaxed)
    }

    fn choose_rivals(&mut self) -> Option<Rivals> {
        self.flush();
        self.samples.send(Vec::new()).ok()?;
        self.rivals.recv().ok()?
    }
}

impl Runner {
    /// Waking the receiver is a fair part of iotoll's own cost, so samples are held back until one `is_due`.
    pub fn start(mut machine: RealMachine, schedule: Schedule, is_due: fn(&Sample) -> bool) -> Result<Self> {
        let ((deliver, samples), (rivals, chosen)) = (crossbeam_channel::unbounded(), crossbeam_channel::bounded(1));
        let has_enough = Arc::<AtomicBool>::default();
        let mut outbox =
            Outbox { batch: Vec::new(), is_due, samples: deliver, has_enough: Arc::clone(&has_enough), rivals: chosen };
        let sample = move || {
            let ended = measure::run(&mut machine, &schedule, &mut outbox);
            outbox.flush();
            ended
        };
        let spawned = std::thread::Builder::new().name("iotoll-sampler".into()).spawn(sample);
        let sampler = spawned.context("cannot start the sampler").map_err(super::limits::explain)?;
        Ok(Self { samples, has_enough, rivals, sampler })
    }

    pub fn finish(self) -> Result<()> {
        self.sampler.join().ok().context("the sampler ended unexpectedly")?
    }
}

/// Fills the record, and shows progress. Without `patience`, a target that stalls ends the run at once.
pub fn collect(mut machine: RealMachine, schedule: Schedule, record: &mut Experiment, patience: bool) -> Result<()> {
    // The terminal is a wrapped command's own.
    let progress = Progress::new(record.kind != Kind::Run);
    if record.kind == Kind::Versus && progress.is_shown() {
        progress.note("Warming up: each command runs once.");
    }
    if patience {
        let progress = progress.clone();
        machine.wait_out_stalls(record.timing.runtime_ns, move |message| progress.note(&message));
    }
    let is_due: fn(&Sample) -> bool = match record.precision {
        _ if progress.is_shown() || record.program != Program::Rounds => |_| true,
        Some(_) => |sample| sample.ends_round,
        None if record.stops_early() => |sample| sample.ends_round && is_checkpoint(sample.window.round + 1),
        None => |_| false,
    };
    let (runner, mut report) = (Runner::start(machine, schedule, is_due)?, analysis::analyse(record));
    // Unlike a plain `recv`, a selection does not spin before it sleeps.
    let mut waiting = crossbeam_channel::Select::new();
    waiting.recv(&runner.samples);
    while let Ok(batch) = waiting.select().recv(&runner.samples) {
        if batch.is_empty() {
            runner.has_enough.store(false, Relaxed);
            let _ = runner.rivals.send(analysis::rivals(record).inspect(|&rivals| record.begin_retest(rivals)));
        }
        // The sampler had begun another round by the time that it was told.
        for sample in batch.into_iter().filter(|_| !runner.has_enough.load(Relaxed)) {
            record.push(sample.window, &sample.latency);
            let may_end = record.precision.is_some() || record.kind == Kind::Versus || record.is_at_checkpoint();
            if sample.ends_round && record.retest.is_none() && (progress.is_shown() || may_end) {
                report = analysis::analyse(record);
                runner.has_enough.store(analysis::has_enough(&report, record), Relaxed);
            }
            if progress.is_shown() {
                progress.show(render::progress::of_run(record, &report, sample.spent_ns));
            }
        }
    }
    runner.finish()
}
