//! What every measuring command does: set up the hogs, run the loop, and deliver the result.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::delivery::Delivery;
use super::runner::collect;
use super::watchdog::Watchdog;
use crate::analysis;
use crate::host::Host;
use crate::load::command::{Setups, Victim};
use crate::load::hog::Hogs;
use crate::load::{Stalled, Stop, Stopped};
use crate::measure::{RealMachine, Schedule, Subject, WindowTracer};
use crate::model::experiment::{Ending, Experiment, Placement, Point};
use crate::model::hogs::HogFacts;
use crate::model::kinds::{HogKind, Kind};
use crate::model::machine::SMALL_MACHINE_CPUS;
use crate::model::plan::{Output, Plan, Work};
use crate::model::secrets::mask;
use crate::model::trace::{Tracing, Untraceable};
use crate::model::units::{MIB, show_bytes, show_cpus};
use crate::model::work::FsFacts;
use crate::model::{Cpu, Outcome, UsageError};
use crate::sys::sched;
use crate::trace::{self, Scope, Tracer};

/// Samples a second on each CPU, and the most on all together.
const SAMPLES_PER_S: u64 = 2000;
const MOST_SAMPLES_PER_S: u64 = 64_000;

pub struct Session {
    pub host: Host,
    pub stop: Stop,
    /// The measured CPUs.
    pub cpus: Vec<Cpu>,
    pub plan: Plan,
    pub fs: Option<FsFacts>,
    pub watchdog: Watchdog,
    delivery: Delivery,
    tracer: Option<Result<Tracer, Untraceable>>,
    victim: Option<Victim>,
    setups: Option<Setups>,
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

/// In RFC 3339.
pub fn now_in_words() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}

pub fn command_line() -> Vec<String> {
    std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Of this command, on this machine, from now.
pub fn new_record(host: &Host, kind: Kind, cpus: Vec<Cpu>, mut points: Vec<Point>) -> Experiment {
    points.iter_mut().for_each(|point| point.settings = host.tuning(point.load.target()));
    let mut record = Experiment::new(kind, now_in_words(), host.facts(), cpus, points);
    record.command_line = command_line();
    record.mask_secrets();
    record
}

impl Session {
    /// Checks what can be checked without touching a target.
    pub fn new(plan: Plan, output: Output, stop: Stop) -> Result<Self> {
        // If it is inherited as ignored, the kernel discards the status of every child.
        crate::sys::signal::restore_default(libc::SIGCHLD);
        let mut allowed = sched::allowed_cpus().context("cannot find out which CPUs this process may use")?;
        let (host, cpus) = (Host::real(), plan.cpus.clone().unwrap_or_else(|| allowed.clone()));
        if cpus.iter().any(|cpu| !allowed.contains(cpu)) {
            // Those in isolcpus are outside every default mask, but may be asked for.
            allowed = sched::permitted_among(&[allowed, host.isolated_cpus()].concat())?;
        }
        require_within("--cpus", &cpus, &allowed, "this process may use")?;
        let watchdog =
            Watchdog::new(stop.clone(), plan.runtime_ns, if plan.work.kind() == Kind::Run { 125 } else { 1 });
        let inputs = Vec::from_iter(plan.work.targets().into_iter().flatten().chain(plan.work.job_file()));
        let delivery = Delivery::check(output, &inputs, &watchdog)?;
        let tracer = plan.trace.then(|| Tracer::load(host.clone(), Scope::Load, Some(cpus.clone())));
        tracer.iter().flat_map(|loaded| loaded.as_ref().err()).try_for_each(|why| delivery.do_without_tracer(why))?;
        let victim = plan.victim.clone().map(|line| Victim::new(line, &cpus)).transpose()?;
        let setups = (!plan.setups.is_empty()).then(|| Setups::new(plan.cleanup.clone(), cpus.clone())).transpose()?;
        Ok(Self { host, stop, cpus, plan, fs: None, watchdog, delivery, tracer, victim, setups, hogs: None })
    }

    /// A point with the CPUs that its load's threads run on. On a large machine they are pinned, so that few CPUs are
    /// involved.
    pub fn place(&self, asked: Option<&[Cpu]>, threads: usize, disks: &[String]) -> Result<Point> {
        let (io_cpus, placement) = match asked {
            Some(asked) => {
                require_within("--io-cpus", asked, &self.cpus, "the measured CPUs are")?;
                (asked.to_vec(), None)
            }
            None if self.cpus.len() > SMALL_MACHINE_CPUS => {
                let chosen: BTreeMap<Cpu, _> =
                    self.host.rank_cpus(&self.cpus, disks).into_iter().take(threads).collect();
                let worst = |fact: fn(&Placement) -> Option<bool>| chosen.values().map(fact).min().flatten();
                let placement =
                    Placement { full_speed: worst(|p| p.full_speed), near_device: worst(|p| p.near_device) };
                (chosen.into_keys().collect(), Some(placement))
            }
            None => (self.cpus.clone(), None),
        };
        Ok(Point { io_cpus, placement, ..Point::default() })
    }

    /// So much memory would push other people's data out.
    pub fn check_memory(&self, what: &str, bytes: u64, flags: &str) -> Result<()> {
        match self.host.available_memory_bytes() {
            Some(available) if bytes > available / 4 => bail!(UsageError(format!(
                "{what} would take {}, more than a quarter of the {} of memory available; lower {flags}",
                show_bytes(bytes as f64),
                show_bytes(available as f64)
            ))),
            _ => Ok(()),
        }
    }

    /// Call this before any worker exists: a process must not be started beside direct reads in flight.
    pub fn start_hogs(&mut self) -> Result<()> {
        // Half of a hog's share of the largest cache fits there, until I/O pushes it out.
        let usual = || self.host.cache_share_bytes(self.cpus[0]).map_or(4 * MIB, |bytes| bytes / 2);
        let working_set = match self.plan.hog {
            _ if self.hogs.is_some() => return Ok(()),
            HogKind::None | HogKind::Victim => return Ok(()),
            HogKind::Count => None,
            HogKind::Cache => Some(self.plan.hog_bytes.unwrap_or_else(usual)),
        };
        self.check_memory("the hogs", working_set.unwrap_or(0).saturating_mul(self.cpus.len() as u64), "--hog-size")?;
        self.hogs = Some(super::hogs::start(&self.host, &self.cpus, working_set, &self.stop)?);
        Ok(())
    }

    pub fn hog_facts(&self) -> Option<&HogFacts> {
        self.hogs.as_ref().map(|(_, facts)| facts)
    }

    pub fn hogs_pid(&self) -> Option<i32> {
        self.hogs.as_ref().map(|(hogs, _)| hogs.pid())
    }

    /// An empty record, and what fills it.
    pub fn begin(&mut self, points: Vec<(Point, Subject)>) -> (Experiment, Schedule, RealMachine) {
        let (points, subjects): (Vec<Point>, Vec<Subject>) = points.into_iter().unzip();
        let (hogs, hog_facts) = self.hogs.take().unzip();
        let period_ns = trace::period_ns(SAMPLES_PER_S.min(MOST_SAMPLES_PER_S / self.cpus.len() as u64).max(1));
        let (tracing, tracer) = match self.tracer.take() {
            Some(Ok(tracer)) => (Some(Tracing::On { period_ns }), Some(WindowTracer::new(tracer, period_ns))),
            unavailable => (unavailable.and_then(Result::err).map(Tracing::Unavailable), None),
        };
        let mut record = Experiment {
            hogs: hog_facts,
            victim: self.plan.victim.as_deref().map(mask),
            fs: self.fs.clone(),
            tracing,
            job: if let Work::Jobs(file) = &self.plan.work { Some(file.facts.clone()) } else { None },
            fail_above_share: self.plan.fail_above,
            program: self.plan.program,
            precision: self.plan.precision,
            is_quick: self.plan.is_quick,
            project_bytes_per_s: self.plan.project_bytes_per_s,
            ..new_record(&self.host, self.plan.work.kind(), self.cpus.clone(), points)
        };
        let schedule = Schedule::new(&record, self.plan.runtime_ns, self.plan.is_probe, fastrand::u64(..1 << 53));
        record.timing = schedule.timing;
        let victim = self.victim.take();
        let mut machine = RealMachine::new(self.host.clone(), &record, subjects, hogs, victim, self.stop.clone());
        machine.tracer = tracer;
        self.setups.take().into_iter().for_each(|runner| machine.use_setups(runner, &self.plan.setups, &record));
        (record, schedule, machine)
    }

    /// Measures the points, prints and saves the result, and says how it went.
    pub fn run(mut self, points: Vec<(Point, Subject)>) -> Result<Outcome> {
        let (mut record, schedule, machine) = self.begin(points);
        // Ctrl-C reaches helper processes too, and their end may be noticed first.
        let is_failure = |error: &anyhow::Error| !error.is::<Stopped>() && self.stop.check().is_ok();
        let ended = collect(machine, schedule, &mut record, true);
        record.ending = match &ended {
            Ok(()) => Ending::Complete,
            Err(error) if is_failure(error) => Ending::Failed(mask(&format!("{error:#}"))),
            Err(_) => Ending::Interrupted,
        };
        let report = analysis::analyse(&record);
        let failure = ended.err().filter(|_| record.ending != Ending::Interrupted);
        // The file to save in may be on the same dead disk.
        let is_stalled = failure.as_ref().is_some_and(|error| error.is::<Stalled>());
        self.watchdog.patience = if is_stalled { Duration::from_millis(1500) } else { Duration::from_secs(9) };
        let has_nothing = failure.is_some() && report.points.iter().all(|point| point.rounds == 0);
        let outcome = analysis::outcome(&report, &record);
        let delivered =
            if has_nothing { Ok(()) } else { self.delivery.deliver(&report, &record.into(), &self.watchdog) };
        failure.map_or(delivered, Err).map(|()| outcome)
    }
}
