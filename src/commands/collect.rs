//! Runs the loop on a thread of its own, so that neither analysis nor a slow terminal delays a window.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, anyhow};

use super::console::{self, Progress};
use crate::measure::{self, RealMachine, Sample, Schedule};
use crate::model::units::show_bytes;
use crate::model::{Kind, Program, Record, Role};
use crate::{analysis, render};

/// Without `patience`, a target that stalls ends the run at once.
pub fn collect(mut machine: RealMachine, schedule: &Schedule, record: &mut Record, patience: bool) -> Result<()> {
    let (deliver, samples) = crossbeam_channel::unbounded();
    let precise = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // The terminal is a wrapped command's own.
        let progress = Progress::new(record.kind != Kind::Run);
        if patience {
            let progress = progress.clone();
            machine.wait_out_stalls(record.timing.runtime_ns, move |message| progress.note(&message));
        }
        // Waking this thread is a fair part of iotoll's own cost, so it gets samples only when it has a use for them.
        let (at_once, each_round) =
            (progress.is_shown() || record.program != Program::Rounds, record.precision.is_some());
        let enough = || precise.load(Relaxed);
        let sample = move || {
            let mut batch = Vec::new();
            let keep = |sample: Sample| {
                let is_due = at_once || each_round && sample.ends_round;
                batch.push(sample);
                if is_due {
                    let _ = deliver.send(std::mem::take(&mut batch));
                }
            };
            let ended = measure::run(&mut machine, schedule, keep, enough);
            let _ = deliver.send(batch);
            ended
        };
        let sampler = std::thread::Builder::new().name("iotoll-sampler".into()).spawn_scoped(scope, sample);
        let sampler = sampler
            .map_err(|error| super::limits::explain(anyhow::Error::new(error).context("cannot start the sampler")))?;
        let mut report = analysis::analyse(record);
        // Unlike a plain `recv`, a selection does not spin before it sleeps.
        let mut waiting = crossbeam_channel::Select::new();
        waiting.recv(&samples);
        for sample in std::iter::from_fn(|| waiting.select().recv(&samples).ok()).flatten() {
            // The sampler had begun another round by the time that it was told.
            if precise.load(Relaxed) {
                continue;
            }
            record.push(sample.window, &sample.latency);
            note_writeback(record);
            if sample.ends_round && (progress.is_shown() || record.precision.is_some()) {
                report = analysis::analyse(record);
                precise.store(
                    record.precision.is_some_and(|wanted| analysis::is_precise(&report.points, wanted)),
                    Relaxed,
                );
            }
            if progress.is_shown() {
                progress.show(render::progress::text(record, &report, sample.spent_ns));
            }
        }
        sampler.join().map_err(|_| anyhow!("the sampler ended unexpectedly"))?
    })
}

/// Says why nothing seems to happen, once it is clear that writeback is being waited for.
fn note_writeback(record: &Record) {
    let following = record.windows.iter().rev().take_while(|window| window.role == Role::Aftermath);
    if let (3, Some(bytes)) = (following.count(), record.windows.last().and_then(|window| window.dirty_bytes)) {
        let dirty = show_bytes(bytes as f64);
        console::note(&format!("Following the writeback of {dirty}, for half a minute or more. Ctrl-C reports now."));
    }
}
