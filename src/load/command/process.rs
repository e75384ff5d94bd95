//! A child process whose end can be waited for beside a request to stop.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::load::{Stop, Stopped};
use crate::model::{Cpu, Exit};
use crate::sys::{process, sched};

pub struct Process {
    pid: Pid,
    /// It closes when the process ends.
    ended: Receiver<()>,
}

impl Process {
    pub fn spawn(command: &mut Command, cpus: &[Cpu]) -> io::Result<Self> {
        // The child inherits the affinity of the thread that starts it.
        let own_cpus = sched::allowed_cpus()?;
        sched::pin(cpus)?;
        let child = command.spawn();
        sched::pin(&own_cpus)?;
        let (pid, (alive, ended)) = (Pid::from_child(&child?), crossbeam_channel::bounded(0));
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
        Ok(Exit { status: code as u8, signal: status.signal(), user_ns, system_ns, left_running: 0 })
    }
}

/// A line for the shell that iotoll runs for its own ends, and so ends when it is stopped.
pub struct Script {
    /// The flag that gave it.
    pub role: &'static str,
    pub line: String,
    pub cpus: Vec<Cpu>,
    /// It may use the terminal, as sudo does. Otherwise it gets a process group, which can be ended as a whole.
    pub foreground: bool,
}

impl Script {
    pub fn run(&self, stdout: Stdio, stop: &Stop) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(&self.line).stdin(Stdio::null()).stdout(stdout);
        if !self.foreground {
            command.process_group(0);
        }
        let process = Process::spawn(&mut command, &self.cpus).with_context(|| format!("cannot run {}", self.role))?;
        if let Err(stopped) = process.wait(stop, Duration::MAX) {
            let send =
                if self.foreground { rustix::process::kill_process } else { rustix::process::kill_process_group };
            // One that is stopped must wake to see the first.
            let _ = [Signal::TERM, Signal::CONT].map(|signal| send(process.pid, signal));
            return Err(stopped.into());
        }
        match process.reap()? {
            Exit { status: 0, .. } => Ok(()),
            exit => bail!("the command of {} {exit}; check that it works by itself: {}", self.role, self.line),
        }
    }
}
