//! Pausing a command so that it cannot be left paused. A second process is told each id before that one is stopped,
//! and continues them all if iotoll dies or falls silent.

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use crossbeam_channel::RecvTimeoutError;
use rustix::process::{Pid, Signal};

pub const SUBCOMMAND: &str = "__guard";
/// Not iotoll's, so that `pkill -9 iotoll` leaves the guard to do its work.
const NAME: &std::ffi::CStr = c"pause-guard";
/// Well above the longest quiet window.
const PATIENCE: Duration = Duration::from_secs(3);

fn signal_all(pids: &[i32], signal: Signal) {
    pids.iter().filter_map(|&pid| Pid::from_raw(pid)).for_each(|pid| _ = rustix::process::kill_process(pid, signal));
}

pub struct Guard {
    helper: Child,
    paused: Vec<i32>,
}

impl Guard {
    pub fn spawn() -> Result<Self> {
        let mut command = crate::load::helper_command(SUBCOMMAND);
        std::os::unix::process::CommandExt::arg0(&mut command, &*NAME.to_string_lossy());
        command.arg("-").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut helper = command.spawn().context("cannot start the guard of the paused command")?;
        // It speaks once it is out of reach of signals to iotoll's process group.
        let ready = helper.stdout.take().map(|mut out| std::io::Read::read_exact(&mut out, &mut [0]));
        ready.transpose().context("the guard of the paused command did not start")?;
        Ok(Self { helper, paused: Vec::new() })
    }

    /// Gives the guard the whole list of what is, or is about to be, paused.
    fn tell(&mut self) -> std::io::Result<()> {
        let line: String = self.paused.iter().map(|pid| format!("{pid} ")).chain(["\n".to_owned()]).collect();
        self.helper.stdin.as_mut().map_or(Ok(()), |input| input.write_all(line.as_bytes()))
    }

    /// Stops whatever `unstopped` finds, until it finds nothing new: a process may fork just before it is stopped.
    /// What somebody else had stopped is not touched, now or later.
    pub fn pause(&mut self, mut unstopped: impl FnMut() -> Vec<i32>) -> Result<()> {
        for _ in 0..10 {
            let (found, before) = (unstopped(), self.paused.len());
            let new: Vec<i32> = found.iter().copied().filter(|pid| !self.paused.contains(pid)).collect();
            self.paused.extend(new);
            self.tell().context("the guard of the paused command was ended, so it is not paused again")?;
            for pid in found.into_iter().filter_map(Pid::from_raw) {
                if rustix::process::kill_process(pid, Signal::STOP) == Err(rustix::io::Errno::PERM) {
                    bail!(
                        "cannot pause process {pid}, which is another user's; leave out --interleave, or run as root"
                    );
                }
            }
            if self.paused.len() == before {
                break;
            }
        }
        Ok(())
    }

    /// Children first, so that no shell wakes to find its job stopped.
    pub fn resume(&mut self) {
        self.paused.reverse();
        signal_all(&std::mem::take(&mut self.paused), Signal::CONT);
        let _ = self.tell();
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.resume();
        let _ = self.helper.wait();
    }
}

/// The guard's main function.
pub fn serve() -> Result<()> {
    let _ = rustix::thread::set_name(NAME);
    rustix::process::setsid()?;
    [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].into_iter().for_each(crate::sys::signal::ignore);
    let (send, lines) = crossbeam_channel::unbounded();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| send.send(line)));
    writeln!(std::io::stdout())?;
    let mut paused = Vec::new();
    loop {
        match lines.recv_timeout(PATIENCE) {
            Ok(line) => paused = line.split(' ').filter_map(|word| word.parse().ok()).filter(|&pid| pid > 0).collect(),
            Err(RecvTimeoutError::Timeout) => signal_all(&paused, Signal::CONT),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    signal_all(&paused, Signal::CONT);
    Ok(())
}
