//! The hogs, as the parent sees them. They live in a helper process, because the idle class yields only within its
//! own scheduling group.

mod board;
mod counter;
mod helper;
mod work;

use std::io::{BufRead, BufReader, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use self::board::Board;
pub use self::helper::serve;
use super::Stop;
use crate::model::units::{MILLISECOND_NS, show_cpus};
use crate::model::{Calibration, Cpu, HogCounts};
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

pub struct Hogs {
    helper: Child,
    /// The helper ends when this closes, which it does however the parent dies.
    lifeline: UnixStream,
    board: Board,
    deadline_ns: u64,
}

impl Hogs {
    /// Starts a calibrated, parked hog on each CPU. The helper is also tied to the life of the calling thread.
    /// With a working set they walk it, and otherwise they only count.
    pub fn spawn(cpus: &[Cpu], working_set: Option<u64>, stop: &Stop) -> Result<(Self, Setup)> {
        let hogs = Self::launch(cpus, working_set).context("cannot start the hogs; try fewer --cpus, or --hog none")?;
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

    fn launch(cpus: &[Cpu], working_set: Option<u64>) -> Result<Self> {
        let memory = SharedWords::create(Board::words(cpus.len()))?;
        let board = Board::new(SharedWords::map(memory.as_fd())?);
        let (lifeline, helpers_end) = UnixStream::pair()?;
        lifeline.set_read_timeout(Some(Duration::from_millis(100)))?;
        // The standard descriptors are the only ones that a child inherits without unsafe code.
        let mut command = super::helper_command(SUBCOMMAND);
        command.arg(show_cpus(cpus)).args(working_set.map(|bytes| bytes.to_string()));
        command.stdin(OwnedFd::from(helpers_end)).stdout(memory).stderr(Stdio::null());
        Ok(Self { helper: command.spawn()?, lifeline, board, deadline_ns: 0 })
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
