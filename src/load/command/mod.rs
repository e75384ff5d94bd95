//! Other programs: a wrapped command as the load, and a victim in the hogs' place.

mod guard;
mod process;
mod setups;
mod signals;
mod streams;
mod tree;
mod victim;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_channel::Receiver;

use self::guard::Guard;
pub use self::guard::{SUBCOMMAND as GUARD_SUBCOMMAND, serve as serve_guard};
use self::process::Process;
pub use self::setups::Setups;
pub use self::signals::Relay;
use self::streams::Input;
use self::tree::Tree;
pub use self::victim::{SUBCOMMAND as KEEPER_SUBCOMMAND, Victim, serve as serve_keeper};
use super::{Generator, Meanwhile, Stop, Tally, Usage};
use crate::model::{CannotRun, Cpu, Exit, Streams, Wrapped};

pub struct Wrapper {
    wrapped: Wrapped,
    cpus: Vec<Cpu>,
    relay: Relay,
    tree: Tree,
    input: Input,
    /// Present when the command is paused for quiet windows.
    guard: Option<Guard>,
    running: Option<Process>,
    exit: Option<Exit>,
    at_start: Usage,
    /// The end of the first run's standard error, which says why it failed.
    complaint: Option<Receiver<String>>,
}

fn cannot_run(program: &OsString, error: &std::io::Error) -> CannotRun {
    let (status, remedy) = match error.kind() {
        ErrorKind::NotFound => (127, "check its name and PATH"),
        _ => (126, "check that it is an executable program"),
    };
    CannotRun { status, message: format!("cannot run {}: {error}; {remedy}", program.display()) }
}

impl Wrapper {
    pub fn new(wrapped: Wrapped, cpus: Vec<Cpu>, relay: Relay) -> Result<Self> {
        let guard = wrapped.interleave.then(Guard::spawn).transpose()?;
        Ok(Self {
            wrapped,
            cpus,
            relay,
            tree: Tree::new()?,
            input: Input::default(),
            guard,
            running: None,
            exit: None,
            at_start: Usage::default(),
            complaint: None,
        })
    }

    fn stdout(&self) -> std::io::Result<Stdio> {
        match self.wrapped.streams {
            Streams::Inherited => Ok(Stdio::inherit()),
            Streams::StdoutToStderr => streams::aside(),
            Streams::Discarded => streams::sink(),
        }
    }
}

impl Generator for Wrapper {
    fn prepare(&mut self, stop: &Stop, _: Meanwhile<'_>) -> Result<()> {
        if let Some(line) = &self.wrapped.prepare {
            process::run_line("--prepare", line, &self.cpus, self.stdout()?, stop)?;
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
            command.args(arguments).stdout(self.stdout()?);
            if self.wrapped.streams == Streams::Discarded {
                // Reading it costs CPU, so it is kept only from the warm-up.
                let (stderr, complaint) = match self.complaint {
                    None => streams::last_line()?,
                    Some(_) => (streams::sink()?, crossbeam_channel::never()),
                };
                self.complaint = Some(complaint);
                command.stdin(Stdio::null()).stderr(stderr);
            } else {
                self.input.rewind();
            }
            let spawn = || Process::spawn(&mut command, &self.cpus).map_err(|error| cannot_run(program, &error).into());
            self.running = Some(self.relay.adopt(spawn, Process::pid)?);
        }
        Ok(())
    }

    fn at_edge(&mut self, _: bool) -> Option<Usage> {
        Some(self.tree.usage(self.running.as_ref().map(Process::pid)))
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

    fn finish(&mut self, stop: &Stop, _: Meanwhile<'_>) -> Result<Tally> {
        if let Some(exit) = self.exit.filter(|exit| exit.status != 0 && self.wrapped.streams == Streams::Discarded) {
            stop.check()?;
            let said = self.complaint.as_ref().and_then(|line| line.recv_timeout(Duration::from_millis(200)).ok());
            let reason = said.unwrap_or_else(|| "check that it works by itself, and more than once".to_owned());
            bail!("the command `{}` {exit}; {reason}", self.wrapped.name);
        }
        if let Some(guard) = self.guard.as_mut().filter(|_| self.running.is_some()) {
            guard.pause(|| self.tree.unstopped())?;
        }
        let exit = self.exit.take().map(|exit| Exit { left_running: self.tree.unstopped().len(), ..exit });
        // Only on request, since it flushes everybody's data. It runs beside the windows that follow writeback.
        if exit.is_some() && self.wrapped.sync {
            std::thread::Builder::new().name("iotoll-io".into()).spawn(rustix::fs::sync)?;
        }
        let (now, mut tally) =
            (self.tree.usage(self.running.as_ref().map(Process::pid)), Tally { exit, ..Tally::default() });
        tally.add(0, now.read_bytes - self.at_start.read_bytes, now.written_bytes - self.at_start.written_bytes);
        Ok(tally)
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
