//! Runs the loop on a thread of its own, so that neither analysis nor a slow terminal delays a window.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;

use super::console::{self, Progress};
use crate::measure::{self, RealMachine, Sample, Schedule};
use crate::model::units::show_bytes;
use crate::model::{Kind, Program, Record, Role};
use crate::{analysis, render};

pub struct Runner {
    /// It closes when the run has ended.
    pub samples: Receiver<Vec<Sample>>,
    has_enough: Arc<AtomicBool>,
    sampler: JoinHandle<Result<()>>,
}

impl Runner {
    /// Waking the receiver is a fair part of iotoll's own cost, so samples are held back until one `is_due`.
    pub fn start(mut machine: RealMachine, schedule: Schedule, is_due: fn(&Sample) -> bool) -> Result<Self> {
        let ((deliver, samples), has_enough) = (crossbeam_channel::unbounded(), Arc::<AtomicBool>::default());
        let enough = Arc::clone(&has_enough);
        let sample = move || {
            let mut batch = Vec::new();
            let keep = |sample: Sample| {
                batch.push(sample);
                if batch.last().is_some_and(is_due) {
                    let _ = deliver.send(std::mem::take(&mut batch));
                }
            };
            let ended = measure::run(&mut machine, &schedule, keep, || enough.load(Relaxed));
            let _ = deliver.send(batch);
            ended
        };
        let spawned = std::thread::Builder::new().name("iotoll-sampler".into()).spawn(sample);
        let sampler = spawned.context("cannot start the sampler").map_err(super::limits::explain)?;
        Ok(Self { samples, has_enough, sampler })
    }

    pub fn finish(self) -> Result<()> {
        self.sampler.join().ok().context("the sampler ended unexpectedly")?
    }
}

/// Fills the record, and shows progress. Without `patience`, a target that stalls ends the run at once.
pub fn collect(mut machine: RealMachine, schedule: Schedule, record: &mut Record, patience: bool) -> Result<()> {
    // The terminal is a wrapped command's own.
    let progress = Progress::new(record.kind != Kind::Run);
    if patience {
        let progress = progress.clone();
        machine.wait_out_stalls(record.timing.runtime_ns, move |message| progress.note(&message));
    }
    let is_due: fn(&Sample) -> bool = match record.precision {
        _ if progress.is_shown() || record.program != Program::Rounds => |_| true,
        Some(_) => |sample| sample.ends_round,
        None => |_| false,
    };
    let (runner, mut report) = (Runner::start(machine, schedule, is_due)?, analysis::analyse(record));
    // Unlike a plain `recv`, a selection does not spin before it sleeps.
    let mut waiting = crossbeam_channel::Select::new();
    waiting.recv(&runner.samples);
    for sample in std::iter::from_fn(|| waiting.select().recv(&runner.samples).ok()).flatten() {
        // The sampler had begun another round by the time that it was told.
        if runner.has_enough.load(Relaxed) {
            continue;
        }
        record.push(sample.window, &sample.latency);
        note_writeback(record);
        if sample.ends_round && (progress.is_shown() || record.precision.is_some()) {
            report = analysis::analyse(record);
            let is_precise = record.precision.is_some_and(|wanted| analysis::is_precise(&report.points, wanted));
            runner.has_enough.store(is_precise, Relaxed);
        }
        if progress.is_shown() {
            progress.show(render::progress::text(record, &report, sample.spent_ns));
        }
    }
    runner.finish()
}

/// Says why nothing seems to happen, once it is clear that writeback is being waited for.
fn note_writeback(record: &Record) {
    let following = record.windows.iter().rev().take_while(|window| window.role == Role::Aftermath);
    if let (3, Some(bytes)) = (following.count(), record.windows.last().and_then(|window| window.dirty_bytes)) {
        let dirty = show_bytes(bytes as f64);
        console::note(&format!("Following the writeback of {dirty}, for half a minute or more. Ctrl-C reports now."));
    }
}
