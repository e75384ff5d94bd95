//! The reads and hogs of `top TARGET`. Each setting of the switches is a run of the one measurement loop.

use std::path::PathBuf;

use anyhow::{Context, Result};
use crossbeam_channel::Receiver;

use super::hog_time::HogTime;
use crate::commands::runner::Runner;
use crate::commands::session::Session;
use crate::commands::setup::Resources;
use crate::load::{Stop, Stopped};
use crate::measure::Sample;
use crate::model::activity::LiveLoad;
use crate::model::experiment::Experiment;
use crate::model::kinds::{HogKind, KnownLoad};
use crate::model::plan::{Output, Plan, SaveTo, Stream, Work};
use crate::model::units::SECOND_NS;
use crate::model::warning::Severity;
use crate::model::workload::Workload;
use crate::store::{Destination, Form};
use crate::{analysis, render};

/// Nobody's disk is read for ever because a terminal was forgotten.
const RUNTIME_NS: u64 = 400 * SECOND_NS;

pub struct Lab {
    target: Option<PathBuf>,
    resources: Resources,
    running: Option<(Runner, Stop)>,
    /// Of the latest run that had reads.
    record: Option<Experiment>,
    save: Option<SaveTo>,
    hog_time: HogTime,
}

impl Lab {
    /// Opens the target, and fills it if it is scratch, while errors can still be read.
    pub fn open(stream: Stream, save: Option<SaveTo>, hog_time: HogTime, stop: &Stop) -> Result<(Self, LiveLoad)> {
        let plan = Plan::new(Work::stream(stream.clone()), HogKind::None, RUNTIME_NS);
        let mut session = Session::new(plan, Output { save: save.clone(), ..Output::default() }, stop.clone())?;
        let mut resources = Resources::default();
        let points = resources.set_up_watched(&mut session)?;
        let target = points.iter().find_map(|(point, _)| Some(point.load.target()?.path.clone())).unwrap_or_default();
        let experiment = LiveLoad { workload: Workload { target, ..stream.workload }, ..LiveLoad::default() };
        Ok((Self { target: stream.target, resources, running: None, record: None, save, hog_time }, experiment))
    }

    pub fn samples(&self) -> Receiver<Vec<Sample>> {
        self.running.as_ref().map_or_else(crossbeam_channel::never, |(runner, _)| runner.samples.clone())
    }

    /// Ends the run, if there is one, and says why it failed if it had.
    pub fn halt(&mut self) -> Result<()> {
        let Some((runner, stop)) = self.running.take() else { return Ok(()) };
        self.hog_time.follow(None);
        stop.request();
        runner.finish().or_else(|error| if error.is::<Stopped>() { Ok(()) } else { Err(error) })
    }

    /// Starts afresh with the experiment's switches and workload.
    pub fn restart(&mut self, experiment: &mut LiveLoad) -> Result<()> {
        experiment.result = None;
        self.halt()?;
        if !experiment.reads && !experiment.hogs {
            return Ok(());
        }
        let (hog, stop) = (if experiment.hogs { HogKind::Count } else { HogKind::None }, Stop::default());
        let stream = Stream { target: self.target.clone(), workload: Workload { hog, ..experiment.workload.clone() } };
        let work = if experiment.reads { Work::stream(stream) } else { Work::Known(&[KnownLoad::None]) };
        let mut session = Session::new(Plan::new(work, hog, RUNTIME_NS), Output::default(), stop.clone())?;
        let points = self.resources.set_up(&mut session)?;
        self.hog_time.follow(session.hogs_pid());
        let (record, schedule, machine) = session.begin(points);
        self.record = if experiment.reads { Some(record) } else { self.record.take() };
        self.running = Some((Runner::start(machine, schedule, |_| true)?, stop));
        Ok(())
    }

    pub fn take_in(&mut self, sample: Sample, experiment: &mut LiveLoad) {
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
            let record = crate::model::record::Record::from(record);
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
