//! Starts probes when they are due, one at a time, and ends those that pass a limit or hang.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::history_writer::Item;
use super::policy::{Job, Timetable, guard};
use super::probe::{self, Answer, Measured, Request};
use super::shared::Shared;
use crate::load::{self, Stopped};
use crate::model::experiment::Experiment;
use crate::model::probe::{Footprint, Obstacle, Probe, ProbeOutcome, Reason};
use crate::model::settings::ProbePoint;
use crate::model::units::SECOND_NS;
use crate::sys::clock;

/// For opening the target and making the probe file.
const SETUP_NS: u64 = 30 * SECOND_NS;
/// Beyond a probe's runtime and a tenth.
const GRACE_NS: u64 = 5 * SECOND_NS;
const CHECK: Duration = Duration::from_millis(500);
const LONGEST_SLEEP_NS: u64 = 3600 * SECOND_NS;

type Ending = Result<Box<Measured>, Obstacle>;

fn obstacle(reason: Reason, message: impl ToString) -> Ending {
    Err(Obstacle { reason, message: message.to_string() })
}

fn start(job: &Job, shared: &Shared) -> Result<(Child, Receiver<Answer>)> {
    let (pressure, limits) = (shared.monitor().pressure(), shared.settings().limits());
    let known_disk = shared.monitor().results.disk_of(&job.plan.name());
    let request = Request {
        point: ProbePoint { rate_iops: job.rate_iops, ..job.point },
        known_disk,
        runtime_ns: job.plan.runtime_ns,
        also: job.also.clone(),
        pressure,
        limits,
    };
    let request = serde_json::to_string(&request)?;
    let mut command = load::helper_command(probe::SUBCOMMAND);
    // In a group of its own, it is not ended by a Ctrl-C that the daemon has yet to see.
    command.arg(&job.plan.target).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, (deliver, answers)) = (command.spawn()?, crossbeam_channel::unbounded());
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    // Without this thread the pipes close, and the child ends by itself.
    let _ = super::spawn("answers", move || {
        let _ = writeln!(input, "{request}");
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_str(&line).ok()).for_each(|answer| _ = deliver.send(answer));
    });
    Ok((child, answers))
}

/// Notes in `began` when the hogs started, and where.
fn watch(
    job: &Job,
    answers: &Receiver<Answer>,
    shared: &Shared,
    began: &mut Option<(u64, Footprint)>,
) -> Result<Ending, Stopped> {
    let mut deadline_ns = clock::now_ns() + SETUP_NS;
    loop {
        match shared.stop.receive(answers, CHECK)? {
            Ok(Answer::Ended(ending)) => return Ok(ending),
            Ok(Answer::Began(footprint)) => {
                shared.monitor().probe_began(footprint.clone());
                deadline_ns = began.insert((clock::now_ns(), footprint)).0 + job.plan.runtime_ns / 10 * 11 + GRACE_NS;
            }
            Err(RecvTimeoutError::Disconnected) => {
                return Ok(obstacle(Reason::Error, "its process ended without a result"));
            }
            Err(RecvTimeoutError::Timeout) if clock::now_ns() > deadline_ns => {
                return Ok(obstacle(Reason::Hung, "it did not end in time; check the device"));
            }
            Err(RecvTimeoutError::Timeout) => {
                let (pressure, limits) = (shared.monitor().pressure(), shared.settings().limits());
                if let Some(passed) =
                    began.as_ref().and_then(|(_, footprint)| guard::obstacle(footprint, &pressure, &limits))
                {
                    return Ok(Err(passed));
                }
            }
        }
    }
}

fn is_running(child: &mut Child) -> bool {
    child.try_wait().is_ok_and(|status| status.is_none())
}

#[derive(Default)]
struct Prober {
    /// Processes that were killed but are still in the kernel, by target. None is ever waited for.
    stuck: Vec<(String, Child)>,
}

impl Prober {
    fn attempt(&mut self, job: &Job, shared: &Shared, began: &mut Option<(u64, Footprint)>) -> Result<Ending, Stopped> {
        self.stuck.retain_mut(|(_, child)| is_running(child));
        if self.stuck.iter().any(|(target, _)| *target == job.plan.name()) {
            return Ok(obstacle(Reason::Hung, "the last probe is still stuck in the kernel; check the device"));
        }
        // As a container's first process, the daemon inherits the hogs of probes that it killed.
        while self.stuck.is_empty()
            && matches!(rustix::process::wait(rustix::process::WaitOptions::NOHANG), Ok(Some(_)))
        {}
        let (mut child, answers) = match start(job, shared) {
            Ok(started) => started,
            Err(error) => return Ok(obstacle(Reason::Error, format!("cannot start its process: {error}"))),
        };
        let ending = watch(job, &answers, shared, began);
        let _ = child.kill();
        for _ in (0..50).take_while(|_| is_running(&mut child)) {
            std::thread::sleep(Duration::from_millis(10));
        }
        shared.monitor().probe_ended();
        self.stuck.push((job.plan.name(), child));
        ending
    }

    fn probe(&mut self, job: &Job, shared: &Shared) -> Result<(Probe, Option<Experiment>), Stopped> {
        let (time_s, mut began) = (clock::wall_s(), None);
        let ending = self.attempt(job, shared, &mut began)?;
        let outcome = match &ending {
            Ok(measured) if measured.doubt.is_some() => ProbeOutcome::Doubtful,
            Ok(_) => ProbeOutcome::Done,
            Err(Obstacle { reason: Reason::Hung | Reason::Error, .. }) => ProbeOutcome::Failed,
            Err(_) if began.is_some() => ProbeOutcome::CutShort,
            Err(_) => ProbeOutcome::Skipped,
        };
        let (reason, message, result, record) = match ending {
            Ok(measured) => (None, measured.doubt, Some(measured.finding), Some(measured.record)),
            Err(Obstacle { reason, message }) => (Some(reason), Some(message), None, None),
        };
        let hog_s = began.map_or(0.0, |(began_ns, _)| (clock::now_ns() - began_ns) as f64 / 1e9);
        Ok((
            Probe {
                id: None,
                time_s,
                target: job.plan.name(),
                point: job.point,
                outcome,
                reason,
                message,
                hog_s,
                result,
            },
            record,
        ))
    }
}

fn replan(timetable: &mut Timetable, shared: &Shared) {
    let (now_ns, statuses) = (clock::now_ns(), shared.monitor().results.statuses());
    let fresh = timetable.set_plans(&shared.settings().plans, now_ns);
    // Neither a restart nor a new plan earns the hogs more time.
    for last in statuses.iter().filter(|status| fresh.contains(&status.target)).flat_map(|status| &status.last_probe) {
        timetable.note(last, ((clock::wall_s() - last.time_s).max(0) as u64).saturating_mul(SECOND_NS), now_ns);
    }
}

/// `reloads` says when the settings have changed.
pub fn run(shared: &Shared, reloads: &Receiver<()>, keep: &Sender<Item>) {
    let (mut prober, mut timetable) = (Prober::default(), Timetable::new(fastrand::u64(..)));
    replan(&mut timetable, shared);
    loop {
        let wait_ns = timetable.next(clock::now_ns()).err().unwrap_or(0).min(LONGEST_SLEEP_NS);
        match shared.stop.receive(reloads, Duration::from_nanos(wait_ns)) {
            Ok(Ok(())) => replan(&mut timetable, shared),
            Ok(Err(RecvTimeoutError::Timeout)) => {}
            _ => return,
        }
        let start_ns = clock::now_ns();
        if let Ok(job) = timetable.next(start_ns) {
            let Ok(found) = prober.probe(&job, shared) else { return };
            timetable.note(&found.0, clock::now_ns() - start_ns, clock::now_ns());
            let _ = keep.send(Item::Probe(Box::new(found)));
        }
    }
}
