//! A victim: the user's program in the hogs' place.
//!
//! A helper process, the keeper, starts each run and adopts whatever that leaves behind. So the whole tree can be ended,
//! even after iotoll has been killed.

use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::process::{self, Process};
use super::streams::{self, Input};
use super::tree::Tree;
use crate::load::Stop;
use crate::model::{Cpu, Exit};

pub const SUBCOMMAND: &str = "__keeper";
/// Not iotoll's, so that `pkill -9 iotoll` leaves the keeper to do its work.
const NAME: &std::ffi::CStr = c"victim-keeper";

type Answer = Result<Exit, String>;

pub struct Victim {
    line: String,
    keeper: Child,
    /// A byte starts a run. The keeper ends the victim and itself when this closes.
    orders: UnixStream,
    answers: Receiver<Answer>,
}

impl Victim {
    pub fn new(line: String, cpus: &[Cpu]) -> Result<Self> {
        let (orders, keepers_end) = UnixStream::pair()?;
        let mut command = crate::load::helper_command(SUBCOMMAND);
        command.arg0(&*NAME.to_string_lossy()).arg(&line).process_group(0).stdout(OwnedFd::from(keepers_end));
        // Outside the terminal's process group, reading it would stop the victim.
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        let keeper = process::spawn_on(&mut command, cpus).context("cannot start the keeper of --victim")?;
        let (lines, (deliver, answers)) = (BufReader::new(orders.try_clone()?).lines(), crossbeam_channel::unbounded());
        let mut parsed = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        std::thread::Builder::new().spawn(move || parsed.try_for_each(|answer| deliver.send(answer)))?;
        Ok(Self { line, keeper, orders, answers })
    }

    pub fn start(&mut self) -> Result<()> {
        self.orders.write_all(b".").context("the keeper of --victim was ended")
    }

    /// Whether the run has ended.
    pub fn wait(&self, stop: &Stop, timeout: Duration) -> Result<bool> {
        let (exit, line) = match stop.receive(&self.answers, timeout)? {
            Ok(answer) => (answer.map_err(|error| anyhow!("cannot run --victim: {error}"))?, &self.line),
            Err(RecvTimeoutError::Timeout) => return Ok(false),
            Err(RecvTimeoutError::Disconnected) => bail!("the keeper of --victim was ended"),
        };
        match exit {
            Exit { status: 1.., .. } => bail!("the command of --victim {exit}; check that it works by itself: {line}"),
            Exit { left_running: 1.., .. } => bail!(
                "the command of --victim returned while its work went on in the background, which iotoll has ended; \
                 make it wait for that work: {line}"
            ),
            Exit { consumed_stdin: true, .. } => bail!(
                "the command of --victim used up standard input, which is a pipe, so it cannot do the same work \
                 again; redirect the input from a file: {line}"
            ),
            _ => Ok(true),
        }
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.orders.shutdown(std::net::Shutdown::Both);
        let _ = self.keeper.wait();
    }
}

fn run_once(line: &str, tree: &Mutex<Tree>, input: &mut Input) -> Result<Exit> {
    let tree = || tree.lock().unwrap_or_else(PoisonError::into_inner);
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line).stdout(streams::sink()?).process_group(0);
    input.rewind();
    let process = {
        // No run begins once the tree is being ended.
        let _held = tree();
        Process::spawn(&mut command, &crate::sys::sched::allowed_cpus()?)?
    };
    let exit = process.reap()?;
    Ok(Exit { left_running: tree().end_all(), consumed_stdin: input.was_consumed(), ..exit })
}

/// The keeper's main function. Standard output is a socket to iotoll.
pub fn serve(line: &str) -> Result<()> {
    let _ = rustix::thread::set_name(NAME);
    let mut socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (tree, mut input, (order, orders)) =
        (Arc::new(Mutex::new(Tree::new()?)), Input::default(), std::sync::mpsc::channel());
    let (mut from_parent, same_tree) = (socket.try_clone()?, tree.clone());
    std::thread::Builder::new().spawn(move || {
        while from_parent.read_exact(&mut [0]).is_ok() && order.send(()).is_ok() {}
        let mut tree = same_tree.lock().unwrap_or_else(PoisonError::into_inner);
        tree.end_all();
        std::process::exit(0)
    })?;
    for () in orders {
        let answer: Answer = run_once(line, &tree, &mut input).map_err(|error| format!("{error:#}"));
        let _ = writeln!(socket, "{}", serde_json::to_string(&answer)?);
    }
    Ok(())
}
