//! The reads and hogs of `top TARGET`. Each setting of the switches is a run of the one measurement loop.

use std::path::PathBuf;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;

use crate::commands::session::Session;
use crate::commands::streams::{self, Targets};
use crate::load::{Stop, Stopped, known};
use crate::measure::{self, Sample, Subject};
use crate::model::units::SECOND_NS;
use crate::model::{
    Experiment, HogKind, Kind, KnownLoad, Output, Plan, Point, Record, SaveTo, Severity, Stream, Workload,
};
use crate::store::{Destination, Form};
use crate::{analysis, render};

/// Nobody's disk is read for ever because a terminal was forgotten.
const RUNTIME_NS: u64 = 400 * SECOND_NS;

struct Running {
    stop: Stop,
    sampler: JoinHandle<Result<()>>,
    samples: Receiver<Sample>,
}

pub struct Lab {
    target: Option<PathBuf>,
    targets: Targets,
    running: Option<Running>,
    /// Of the latest run that had reads.
    record: Option<Record>,
    save: Option<SaveTo>,
}

impl Lab {
    /// Opens the target, and fills it if it is scratch, while errors can still be read.
    pub fn open(stream: Stream, save: Option<SaveTo>, stop: &Stop) -> Result<(Self, Experiment)> {
        let (plan, output) = (Plan::new(HogKind::None, RUNTIME_NS), Output { save: save.clone(), ..Output::default() });
        let mut session = Session::with_stop(plan, output, stream.target.as_deref(), stop.clone())?;
        let mut targets = Targets::default();
        let points = streams::prepare_on(&mut session, std::slice::from_ref(&stream), &mut targets)?;
        let target = points.iter().find_map(|(point, _)| Some(point.target.as_ref()?.path.clone())).unwrap_or_default();
        let experiment = Experiment { workload: Workload { target, ..stream.workload }, ..Experiment::default() };
        Ok((Self { target: stream.target, targets, running: None, record: None, save }, experiment))
    }

    pub fn samples(&self) -> Receiver<Sample> {
        self.running.as_ref().map_or_else(crossbeam_channel::never, |running| running.samples.clone())
    }

    /// Ends the run, if there is one, and says why it failed if it had.
    pub fn halt(&mut self) -> Result<()> {
        let Some(running) = self.running.take() else { return Ok(()) };
        running.stop.request();
        let ended = running.sampler.join().ok().context("the sampler ended unexpectedly")?;
        ended.or_else(|error| if error.is::<Stopped>() { Ok(()) } else { Err(error) })
    }

    /// Starts afresh with the experiment's switches and workload.
    pub fn restart(&mut self, experiment: &mut Experiment) -> Result<()> {
        experiment.result = None;
        self.halt()?;
        if !experiment.reads && !experiment.hogs {
            return Ok(());
        }
        let (hog, stop) = (if experiment.hogs { HogKind::Count } else { HogKind::None }, Stop::default());
        let mut session = Session::with_stop(Plan::new(hog, RUNTIME_NS), Output::default(), [], stop.clone())?;
        let points = if experiment.reads {
            let stream =
                Stream { target: self.target.clone(), workload: Workload { hog, ..experiment.workload.clone() } };
            streams::start_workers(&mut session, &[stream], &mut self.targets)?
        } else {
            session.start_hogs()?;
            let load = Box::new(known::spawn(KnownLoad::None, &session.cpus, &stop)?);
            vec![(Point::default(), Subject::new(load, Default::default()))]
        };
        let (record, schedule, mut machine) = session.begin(Kind::Measure, points);
        self.record = if experiment.reads { Some(record) } else { self.record.take() };
        let (deliver, samples) = crossbeam_channel::unbounded();
        let sample = move || measure::run(&mut machine, &schedule, |sample| _ = deliver.send(sample), || false);
        let sampler = std::thread::Builder::new().name("iotoll-sampler".into()).spawn(sample)?;
        self.running = Some(Running { stop, sampler, samples });
        Ok(())
    }

    pub fn take_in(&mut self, sample: Sample, experiment: &mut Experiment) {
        let Some(record) = self.record.as_mut().filter(|_| experiment.reads) else { return };
        record.push(sample.window, &sample.latency);
        if sample.ends_round && experiment.hogs {
            let mut report = analysis::analyse(record);
            let grave = report.warnings.into_iter().find(|warning| warning.concern.severity() > Severity::Note);
            (experiment.result, experiment.warning) =
                (report.points.pop(), grave.map(|warning| render::warnings::word(&warning.concern, None)));
        }
    }

    /// Saves on a thread of its own, so that a dead disk cannot freeze the screen. What to tell the user comes later.
    pub fn save(&self) -> Result<Receiver<String>> {
        let record = self.record.as_ref().context("there is nothing to save yet; r starts the reads")?;
        let named = || PathBuf::from(format!("iotoll-{}.json", record.started.replace([':', '-'], "")));
        let to = self.save.clone().unwrap_or_else(|| SaveTo { path: named(), force: false });
        let (record, target, (tell, told)) = (record.clone(), self.target.clone(), crossbeam_channel::bounded(1));
        let save = move || -> Result<String> {
            let (destination, report) =
                (Destination::new(&to, Form::Result, target.as_deref())?, analysis::analyse(&record));
            let note =
                destination.write(record.is_complete(), |out| render::json::write_result(out, &report, &record))?;
            Ok(note.unwrap_or_else(|| format!("Saved to {}", to.path.display())))
        };
        std::thread::Builder::new().spawn(move || tell.send(save().unwrap_or_else(|error| format!("{error:#}"))))?;
        Ok(told)
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.halt();
    }
}
