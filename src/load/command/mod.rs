//! Other programs: a wrapped command or a rival as the load, and a victim in the hogs' place.

mod guard;
mod keeper;
mod process;
mod rival;
mod setups;
mod signals;
mod streams;
mod tree;
mod victim;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use self::guard::Guard;
pub use self::guard::{SUBCOMMAND as GUARD_SUBCOMMAND, serve as serve_guard};
use self::keeper::Keeper;
pub use self::keeper::{SUBCOMMAND as KEEPER_SUBCOMMAND, serve as serve_keeper};
use self::process::Process;
pub use self::rival::Rival;
pub use self::setups::Setups;
pub use self::signals::Relay;
use self::streams::Input;
use self::tree::Tree;
pub use self::victim::Victim;
use super::{Generator, Meanwhile, Stop, Tally, Usage};
use crate::model::Cpu;
use crate::model::work::{CannotRun, Exit, Streams, Wrapped};

pub struct Wrapper {
    wrapped: Wrapped,
    cpus: Vec<Cpu>,
    relay: Relay,
    tree: Tree,
    input: Input,
    /// Present when the command is paused for quiet windows.
    guard: Option<Guard>,
    /// Present when there is a line to prepare with.
    keeper: Option<Keeper>,
    running: Option<Process>,
    exit: Option<Exit>,
    at_start: Usage,
    /// When the command began, which with pauses is before `at_start`.
    at_birth: Usage,
}

fn cannot_run(program: &OsString, error: &std::io::Error) -> CannotRun {
    let (status, remedy) = match error.kind() {
        ErrorKind::NotFound => (127, "check its name and PATH"),
        _ => (126, "check that it is an executable program"),
    };
    CannotRun { status, message: format!("cannot run {}: {error}; {remedy}", program.display()) }
}

fn stdout(streams: Streams) -> std::io::Result<Stdio> {
    match streams {
        Streams::Inherited => Ok(Stdio::inherit()),
        Streams::StdoutToStderr => streams::aside(),
        Streams::Discarded => streams::sink(),
    }
}

impl Wrapper {
    pub fn new(wrapped: Wrapped, cpus: Vec<Cpu>, relay: Relay) -> Result<Self> {
        let guard = wrapped.interleave.then(Guard::spawn).transpose()?;
        let keeper = match wrapped.prepare {
            Some(_) => Some(Keeper::with_output(&cpus, stdout(wrapped.streams)?)?),
            None => None,
        };
        Ok(Self {
            keeper,
            wrapped,
            cpus,
            relay,
            tree: Tree::new()?,
            input: Input::default(),
            guard,
            running: None,
            exit: None,
            at_start: Usage::default(),
            at_birth: Usage::default(),
        })
    }
}

impl Generator for Wrapper {
    fn prepare(&mut self, stop: &Stop, _: Meanwhile<'_>) -> Result<()> {
        if let Some(keeper) = &mut self.keeper {
            keeper.prepare(self.wrapped.prepare.as_deref(), stop)?;
        }
        self.tree.disown_all();
        Ok(())
    }

    fn start(&mut self, _: bool) -> Result<()> {
        self.at_start = self.tree.latest().clone();
        self.guard.iter_mut().for_each(Guard::resume);
        if self.running.is_none() {
            let (program, arguments) = self.wrapped.words.split_first().context("there is no command")?;
            let mut command = Command::new(program);
            command.args(arguments).stdout(stdout(self.wrapped.streams)?);
            self.input.rewind();
            self.at_birth = self.at_start.clone();
            let spawn = || Process::spawn(&mut command, &self.cpus).map_err(|error| cannot_run(program, &error).into());
            self.running = Some(self.relay.adopt(spawn, Process::pid)?);
        }
        Ok(())
    }

    fn at_edge(&mut self, _: bool) -> Option<Usage> {
        Some(self.tree.usage(self.running.as_ref().map(Process::pid)))
    }

    fn keeper_pid(&self) -> Option<i32> {
        self.keeper.as_ref().map(Keeper::pid)
    }

    fn flushes_all(&self) -> bool {
        self.wrapped.sync
    }

    fn wait(&mut self, stop: &Stop, timeout: Duration) -> Result<bool> {
        if self.running.is_none() {
            return Ok(true);
        }
        if let Some(process) = self.running.take_if(|process| process.wait(stop, timeout).unwrap_or(false)) {
            let was_signalled = self.relay.release();
            self.exit = Some(Exit { consumed_stdin: self.input.was_consumed(), ..process.reap()? });
            // The user meant the signal for iotoll too.
            if was_signalled {
                stop.request();
            }
        } else {
            stop.check()?;
        }
        Ok(self.running.is_none())
    }

    fn finish(&mut self, _: &Stop, _: Meanwhile<'_>) -> Result<Tally> {
        if let Some(guard) = self.guard.as_mut().filter(|_| self.running.is_some()) {
            guard.pause(|| self.tree.unstopped())?;
        }
        let now = self.tree.usage(self.running.as_ref().map(Process::pid));
        let exit = self.exit.take().map(|exit| self.tree.complete(exit, &self.at_birth));
        Ok(now.tally_since(&self.at_start, exit))
    }
}

impl Drop for Wrapper {
    /// A failure of the measurement is no reason to harm the command, which may be somebody's backup.
    fn drop(&mut self) {
        self.guard.take();
        if let Some(process) = self.running.take() {
            let _ = process.wait(&Stop::default(), Duration::MAX);
            self.relay.release();
            if let Ok(exit) = process.reap() {
                let _ =
                    writeln!(std::io::stderr(), "iotoll: the command ran on unmeasured, and exited {}", exit.status);
            }
        }
    }
}
