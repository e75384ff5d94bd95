//! A child process whose end can be waited for beside a request to stop.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::load::{Stop, Stopped};
use crate::model::Cpu;
use crate::model::work::Exit;
use crate::sys::{process, sched};

const GRACE: Duration = Duration::from_millis(500);

pub struct Process {
    pid: Pid,
    /// It closes when the process ends.
    ended: Receiver<()>,
}

/// The child inherits the affinity of the thread that starts it.
pub fn spawn_on(command: &mut Command, cpus: &[Cpu]) -> io::Result<Child> {
    let own_cpus = sched::allowed_cpus()?;
    sched::pin(cpus)?;
    let child = command.spawn();
    sched::pin(&own_cpus).and(child)
}

impl Process {
    pub fn spawn(command: &mut Command, cpus: &[Cpu]) -> io::Result<Self> {
        let (pid, (alive, ended)) = (Pid::from_child(&spawn_on(command, cpus)?), crossbeam_channel::bounded(0));
        // It leaves the process unreaped, so that its id stays its own and its time is counted exactly once.
        std::thread::Builder::new().spawn(move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
            drop(alive);
        })?;
        Ok(Self { pid, ended })
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    /// Whether it has ended.
    pub fn wait(&self, stop: &Stop, timeout: Duration) -> Result<bool, Stopped> {
        Ok(stop.receive(&self.ended, timeout)? == Err(RecvTimeoutError::Disconnected))
    }

    pub fn reap(self) -> Result<Exit> {
        let (status, (user_ns, system_ns)) = process::reap(self.pid()).context("cannot wait for the command")?;
        let status = ExitStatus::from_raw(status);
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
        Ok(Exit { status: code as u8, signal: status.signal(), user_ns, system_ns, ..Exit::default() })
    }
}

/// Runs the line of a `flag`. It may use the terminal, as sudo does, and is ended when iotoll is stopped.
pub fn run_line(flag: &str, line: &str, cpus: &[Cpu], stdout: Stdio, stop: &Stop) -> Result<()> {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line).stdin(Stdio::null()).stdout(stdout);
    let process = Process::spawn(&mut command, cpus).with_context(|| format!("cannot run {flag}"))?;
    if let Err(stopped) = process.wait(stop, Duration::MAX) {
        let send = |signal| rustix::process::kill_process(process.pid, signal);
        // One that is stopped must wake to see the first. None may go on beside its own clean-up.
        let _ = [Signal::TERM, Signal::CONT].map(send);
        if !process.wait(&Stop::default(), GRACE)? {
            let _ = send(Signal::KILL);
        }
        return Err(stopped.into());
    }
    match process.reap()? {
        Exit { status: 0, .. } => Ok(()),
        exit => bail!("the command of {flag} {exit}; check that it works by itself: {line}"),
    }
}
