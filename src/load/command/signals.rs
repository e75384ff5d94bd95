//! While a command runs, signals are the command's. At other times they stop the measurement.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::process::{Pid, Signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::load::Stop;
use crate::sys::signal::is_ignored;

#[derive(Default)]
struct State {
    command: Option<Pid>,
    asked_to_end: bool,
}

#[derive(Clone)]
pub struct Relay {
    state: Arc<Mutex<State>>,
    stop: Stop,
}

impl Relay {
    /// `ctrlc` will not do here: it says neither which signal came nor who sent it.
    pub fn install(stop: Stop) -> Result<Self> {
        // One that is ignored stays so, and the command inherits that.
        let wanted = [SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2].into_iter().filter(|&s| !is_ignored(s));
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted).context("cannot handle signals")?;
        let relay = Self { state: Arc::default(), stop };
        let handle = relay.clone();
        let listen = move || signals.forever().for_each(|info| handle.pass_on(info.si_signo, info.si_code));
        std::thread::Builder::new().spawn(listen)?;
        Ok(relay)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn pass_on(&self, number: i32, origin: i32) {
        let mut state = self.state();
        match (state.command, Signal::from_named_raw(number)) {
            (Some(pid), Some(signal)) => {
                state.asked_to_end |= matches!(number, SIGINT | SIGTERM | SIGQUIT);
                // A key at the terminal signals the whole process group, so the command has that one already.
                if origin != libc::SI_KERNEL || number == SIGHUP {
                    let _ = rustix::process::kill_process(pid, signal);
                }
            }
            _ if matches!(number, SIGUSR1 | SIGUSR2) => {}
            _ => self.stop.request(),
        }
    }

    /// Starts the command, unless a stop has been requested. No signal is lost between its birth and its id being known.
    pub fn adopt<T>(&self, spawn: impl FnOnce() -> Result<T>, pid: fn(&T) -> i32) -> Result<T> {
        let mut state = self.state();
        self.stop.check()?;
        let spawned = spawn()?;
        state.command = Pid::from_raw(pid(&spawned));
        Ok(spawned)
    }

    /// Call this before the command is reaped. Returns whether it had been asked to end.
    pub fn release(&self) -> bool {
        std::mem::take(&mut *self.state()).asked_to_end
    }
}
