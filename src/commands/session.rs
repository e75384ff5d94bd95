//! What every measuring command does: set up the hogs, run the loop, and deliver the result.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::console::{self, Progress};
use crate::host::Host;
use crate::load::hog::{Hogs, Setup};
use crate::load::{Stop, Stopped};
use crate::measure::{self, RealMachine, Schedule, Subject};
use crate::model::units::show_cpus;
use crate::model::{
    Cpu, Ending, Format, HogFacts, HogKind, Kind, Outcome, Output, Plan, Point, Record, Report, SMALL_MACHINE_CPUS,
    UsageError, Verdict,
};
use crate::store::Destination;
use crate::sys::sched;
use crate::{analysis, render};

pub struct Session {
    pub host: Host,
    pub stop: Stop,
    /// The measured CPUs.
    pub cpus: Vec<Cpu>,
    plan: Plan,
    output: Output,
    destination: Option<Destination>,
    hogs: Option<(Hogs, HogFacts)>,
}

fn require_within(flag: &str, asked: &[Cpu], allowed: &[Cpu], limit: &str) -> Result<()> {
    let outside: Vec<Cpu> = asked.iter().copied().filter(|cpu| !allowed.contains(cpu)).collect();
    if !outside.is_empty() {
        let (outside, allowed) = (show_cpus(&outside), show_cpus(allowed));
        bail!(UsageError(format!(
            "{flag} names CPU {outside}, which is not allowed: {limit} {allowed}; choose among those"
        )));
    }
    Ok(())
}

/// Why the hogs would take time from other people's work, if they would.
pub fn cannot_yield(host: &Host, setup: &Setup) -> Option<String> {
    let group = host.cpu_group();
    if let Some(error) = &setup.idle_class_error {
        Some(format!("they could not enter the idle class ({error})"))
    } else if group.is_root() {
        let error = setup.autogroup_error.as_ref().filter(|_| host.autogroups_enabled())?;
        Some(format!("they could not lower their session's weight ({error})"))
    } else {
        Some(format!("they yield only within the cgroup {}", group.competes_as()?))
    }
}

impl Session {
    /// Checks what can be checked without touching a disk. `inputs` are files that must not be saved over.
    pub fn new<'a>(plan: Plan, output: Output, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let allowed = sched::allowed_cpus().context("cannot find out which CPUs this process may use")?;
        let cpus = plan.cpus.clone().unwrap_or_else(|| allowed.clone());
        require_within("--cpus", &cpus, &allowed, "this process may use")?;
        let destination = output.save.as_deref().map(|path| Destination::new(path, inputs)).transpose()?;
        Ok(Self { host: Host::real(), stop: console::stop_on_signals()?, cpus, plan, output, destination, hogs: None })
    }

    /// Where a load's threads run. On a large machine they are pinned, so that few CPUs are involved.
    pub fn io_cpus(&self, asked: Option<&[Cpu]>, threads: usize) -> Result<Vec<Cpu>> {
        Ok(match asked {
            Some(asked) => {
                require_within("--io-cpus", asked, &self.cpus, "the measured CPUs are").map(|()| asked.to_vec())?
            }
            // From the top, since CPU 0 tends to do the kernel's housekeeping.
            None if self.cpus.len() > SMALL_MACHINE_CPUS => {
                self.cpus[self.cpus.len().saturating_sub(threads)..].to_vec()
            }
            None => self.cpus.clone(),
        })
    }

    /// Call this before any worker exists: a process must not be started beside direct reads in flight.
    pub fn start_hogs(&mut self) -> Result<()> {
        if self.plan.hog != HogKind::None {
            let (hogs, setup) = Hogs::spawn(&self.cpus, &self.stop)?;
            let facts = HogFacts { cannot_yield: cannot_yield(&self.host, &setup), calibration: setup.calibration };
            self.hogs = Some((hogs, facts));
        }
        Ok(())
    }

    /// Measures the points, prints and saves the result, and says how it went.
    pub fn run(mut self, kind: Kind, points: Vec<(Point, Subject)>) -> Result<Outcome> {
        let (points, subjects): (Vec<Point>, Vec<Subject>) = points.into_iter().unzip();
        let (hogs, hog_facts) = self.hogs.take().unzip();
        let schedule = Schedule::new(kind, &points, self.cpus.len(), self.plan.runtime_ns, fastrand::u64(..1 << 53));
        let mut record = Record {
            kind,
            iotoll_version: env!("CARGO_PKG_VERSION").to_owned(),
            command_line: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
            started: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            machine: self.host.facts(),
            cpus: self.cpus.clone(),
            hogs: hog_facts,
            timing: schedule.timing,
            precision: self.plan.precision,
            project_bytes_per_s: self.plan.project_bytes_per_s,
            points,
            windows: Vec::new(),
            ending: Ending::Complete,
        };
        let machine = RealMachine::new(self.host.clone(), self.cpus.clone(), subjects, hogs, self.stop.clone());
        record.ending = match collect(machine, &schedule, &mut record) {
            Ok(()) => Ending::Complete,
            // Ctrl-C reaches helper processes too, and their end may be noticed first.
            Err(error) if error.is::<Stopped>() || self.stop.check().is_err() => Ending::Interrupted,
            Err(error) => Ending::Failed(format!("{error:#}")),
        };
        let report = analysis::analyse(&record);
        let is_empty = report.points.iter().all(|point| point.rounds == 0);
        let delivered = if is_empty && matches!(record.ending, Ending::Failed(_)) {
            Ok(())
        } else {
            self.deliver(&report, &record)
        };
        match &record.ending {
            Ending::Failed(message) => Err(anyhow!("{message}")),
            Ending::Interrupted => delivered.map(|()| Outcome::Interrupted),
            Ending::Complete => delivered.map(|()| outcome(&report, &record)),
        }
    }

    /// Neither a full disk nor a closed pipe keeps the result from going the other way.
    fn deliver(&self, report: &Report, record: &Record) -> Result<()> {
        let json = |out: &mut dyn std::io::Write| render::json::write_result(out, report, record);
        let saved = self.destination.as_ref().map_or(Ok(()), |destination| destination.write(json));
        let printed = console::print(|out| match self.output.format {
            Format::Text => out.write_all(render::text(report, self.output.per_cpu).as_bytes()),
            Format::Json => json(out),
            Format::Csv => render::csv::write(out, report),
        });
        saved.and(printed)
    }
}

fn outcome(report: &Report, record: &Record) -> Outcome {
    match report.selftest.as_ref().map(|selftest| selftest.verdict) {
        Some(Verdict::Fail) => Outcome::LimitNotMet,
        Some(Verdict::TooNoisy | Verdict::Skipped) => Outcome::TooNoisy,
        _ if record.precision.is_some_and(|precision| !analysis::is_precise(&report.points, precision)) => {
            Outcome::TooNoisy
        }
        _ => Outcome::Done,
    }
}

/// Samples on a thread of its own, so that neither analysis nor a slow terminal delays a window.
fn collect(mut machine: RealMachine, schedule: &Schedule, record: &mut Record) -> Result<()> {
    let (deliver, samples) = crossbeam_channel::unbounded();
    let stop_early = Stop::default();
    std::thread::scope(|scope| {
        let enough = stop_early.clone();
        let sample = move || {
            measure::run(&mut machine, schedule, |sample| {
                match enough.check().is_ok() && deliver.send(sample).is_ok() {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                }
            })
        };
        let sampler = std::thread::Builder::new().name("iotoll-sampler".into()).spawn_scoped(scope, sample)?;
        let progress = Progress::new();
        let mut report = analysis::analyse(record);
        // Unlike a plain `recv`, a selection does not spin before it sleeps.
        let mut waiting = crossbeam_channel::Select::new();
        waiting.recv(&samples);
        while let Ok(sample) = waiting.select().recv(&samples) {
            if stop_early.check().is_err() {
                continue;
            }
            record.push(sample.window, &sample.latency);
            if sample.ends_round && (progress.is_shown() || record.precision.is_some()) {
                report = analysis::analyse(record);
                if record.precision.is_some_and(|precision| analysis::is_precise(&report.points, precision)) {
                    stop_early.request();
                }
            }
            if progress.is_shown() {
                progress.show(render::progress::text(record, &report, sample.spent_ns));
            }
        }
        sampler.join().map_err(|_| anyhow!("the sampler ended unexpectedly"))?
    })
}
