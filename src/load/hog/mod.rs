//! The hogs, as the parent sees them. They live in a helper process, because the idle class yields only within its
//! own scheduling group.

mod board;
mod counter;
mod helper;
mod stopwatch;
mod wakeups;
mod work;

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use self::board::Board;
pub use self::helper::serve;
use super::Stop;
use crate::model::Cpu;
use crate::model::experiment::HogCounts;
use crate::model::hogs::{Calibration, Gap, Wakeups};
use crate::model::units::{MILLISECOND_NS, show_cpus};
use crate::sys::clock::now_ns;
use crate::sys::memory::SharedWords;

pub const SUBCOMMAND: &str = "__hogs";

/// How long past the parent's next planned look the hogs keep running.
const GRACE_NS: u64 = 300 * MILLISECOND_NS;

/// What the helper managed to arrange.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Setup {
    pub calibration: Vec<Calibration>,
    pub idle_class_error: Option<String>,
    pub autogroup_error: Option<String>,
}

/// A hog's counters since it started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub counts: HogCounts,
    /// How often it has lost or regained its CPU, which happens when that goes offline.
    pub moves: u64,
}

impl Reading {
    pub fn is_home(&self) -> bool {
        self.moves.is_multiple_of(2)
    }
}

/// What hogs do between two looks at the clock.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Duty {
    Count,
    /// Through so many bytes.
    Walk(u64),
    TimeGaps,
}

/// The cgroup that the helper is to run in.
#[derive(Clone, Copy)]
pub enum Group<'a> {
    Own,
    /// By its list of processes. Where that cannot be written, the helper stays.
    Existing(&'a Path),
    /// A scope with this `CPUWeight` at the top of the user's systemd manager, which removes it when the helper ends.
    UserScope(&'a str),
}

fn command_in(group: Group<'_>) -> Command {
    let Group::UserScope(weight) = group else { return super::helper_command(SUBCOMMAND) };
    let mut command = Command::new("systemd-run");
    command.args(["--user", "--scope", "--quiet", "--collect", "--slice=-.slice", "--description=iotoll's hogs"]);
    command.arg(format!("--property=CPUWeight={weight}"));
    command.arg(format!("/proc/{}/exe", std::process::id())).arg(SUBCOMMAND);
    command
}

pub struct Hogs {
    helper: Child,
    /// The helper ends when this closes, which it does however the parent dies.
    lifeline: UnixStream,
    board: Board,
    deadline_ns: u64,
}

impl Hogs {
    /// Starts a calibrated, parked hog on each CPU. The helper is also tied to the life of the calling thread.
    pub fn spawn(cpus: &[Cpu], duty: Duty, group: Group<'_>, stop: &Stop) -> Result<(Self, Setup)> {
        let hogs = Self::launch(cpus, duty, group).context("cannot start the hogs; try fewer --cpus, or --hog none")?;
        if let Group::Existing(list) = group {
            let _ = std::fs::write(list, hogs.pid().to_string());
        }
        // A helper that has died is noticed below.
        let _ = (&hogs.lifeline).write_all(b".");
        let mut line = String::new();
        let mut reader = BufReader::new(&hogs.lifeline);
        while let Err(error) = reader.read_line(&mut line) {
            stop.check()?;
            if error.kind() != ErrorKind::WouldBlock {
                return Err(error).context("lost the hogs' process");
            }
        }
        stop.check()?;
        let answer: Result<Setup, String> = serde_json::from_str(&line).ok().context("the hogs' process died")?;
        Ok((hogs, answer.map_err(|error| anyhow!("cannot start the hogs: {error}; try other --cpus"))?))
    }

    fn launch(cpus: &[Cpu], duty: Duty, group: Group<'_>) -> Result<Self> {
        let memory = SharedWords::create(Board::words(cpus.len()))?;
        let board = Board::new(SharedWords::map(memory.as_fd())?);
        let (lifeline, helpers_end) = UnixStream::pair()?;
        lifeline.set_read_timeout(Some(Duration::from_millis(100)))?;
        // The standard descriptors are the only ones that a child inherits without unsafe code.
        let mut command = command_in(group);
        command.arg(show_cpus(cpus)).arg(serde_json::to_string(&duty)?);
        command.stdin(OwnedFd::from(helpers_end)).stdout(memory).stderr(Stdio::null());
        Ok(Self { helper: command.spawn()?, lifeline, board, deadline_ns: 0 })
    }

    /// Runs the hogs for a moment, beside threads that wake each other on the last two of their `cpus`.
    pub fn try_wakeups(&mut self, cpus: &[Cpu]) -> Result<Wakeups> {
        self.run_until(now_ns() + wakeups::LONGEST_TRIAL_NS);
        let hogs: Vec<_> = cpus.iter().copied().zip(self.board.slots()).collect();
        let seen = wakeups::trial([hogs[hogs.len().saturating_sub(2)], hogs[hogs.len() - 1]]);
        self.park();
        seen
    }

    /// Runs hogs whose duty is to time their gaps for `length`, and returns those.
    pub fn time_gaps(mut self, length: Duration) -> Result<Vec<Gap>> {
        self.run_until(now_ns() + length.as_nanos() as u64);
        std::thread::sleep(length);
        self.park();
        self.lifeline.set_read_timeout(Some(Duration::from_secs(5)))?;
        (&self.lifeline).write_all(b".")?;
        let mut line = String::new();
        BufReader::new(&self.lifeline).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    pub fn pid(&self) -> i32 {
        self.helper.id() as i32
    }

    /// Lets the hogs run until a little after `until_ns`. Returns whether they had run out of time and rested.
    pub fn run_until(&mut self, until_ns: u64) -> bool {
        let previous_ns = std::mem::replace(&mut self.deadline_ns, until_ns + GRACE_NS);
        self.board.set_deadline(self.deadline_ns);
        let resting = now_ns() >= previous_ns;
        if resting {
            self.board.wake();
        }
        resting && previous_ns != 0
    }

    pub fn park(&mut self) {
        self.deadline_ns = 0;
        self.board.set_deadline(0);
    }

    /// In the order of their CPUs.
    pub fn read(&self) -> Vec<Reading> {
        self.board.slots().map(|slot| slot.read()).collect()
    }

    pub fn check_alive(&mut self) -> Result<()> {
        match self.helper.try_wait() {
            Ok(Some(status)) => bail!("the hogs' process was ended from outside ({status}); run again"),
            _ => Ok(()),
        }
    }
}

impl Drop for Hogs {
    fn drop(&mut self) {
        let _ = self.helper.kill();
        // Idle-class threads die slowly on a busy machine, and the result must not wait for that.
        for _ in 0..100 {
            if !matches!(self.helper.try_wait(), Ok(None)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
