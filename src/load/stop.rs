//! A request to stop, which any wait can include.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, select};

/// The error with which work unwinds when it was asked to stop.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Stopped;

/// The error with which a measurement gives up on something that has stopped answering.
#[derive(Debug, thiserror::Error)]
#[error("{what} has not answered for {} s; check the device and the kernel's log (dmesg)", silence.as_secs())]
pub struct Stalled {
    pub what: String,
    pub silence: Duration,
}

impl Stalled {
    /// After so long a silence the user is told, and after the second, once the runtime is over, iotoll gives up.
    pub const NOTICE: Duration = Duration::from_secs(3);
    pub const GIVE_UP: Duration = Duration::from_secs(7);
}

/// Nothing is ever sent on the channel. Closing it wakes every waiter, now and later.
#[derive(Clone)]
pub struct Stop {
    sender: Arc<Mutex<Option<Sender<()>>>>,
    receiver: Receiver<()>,
    checks: Arc<AtomicU64>,
}

impl Default for Stop {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        Self { sender: Arc::new(Mutex::new(Some(sender))), receiver, checks: Arc::default() }
    }
}

impl Stop {
    pub fn request(&self) {
        self.sender.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take();
    }

    pub fn is_requested(&self) -> bool {
        self.receiver.try_recv() == Err(TryRecvError::Disconnected)
    }

    pub fn check(&self) -> Result<(), Stopped> {
        self.checks.fetch_add(1, Relaxed);
        if self.is_requested() { Err(Stopped) } else { Ok(()) }
    }

    /// Work that still checks for a stop is not stuck.
    pub fn checks(&self) -> u64 {
        self.checks.load(Relaxed)
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Stopped> {
        // Unlike `recv_timeout`, a selection does not spin before it sleeps.
        self.receive(&crossbeam_channel::never::<()>(), time).map(drop)
    }

    /// Waits for a message. Once a stop is requested it is no longer waited for, since a hung disk may never let it come.
    pub fn receive<T>(&self, from: &Receiver<T>, timeout: Duration) -> Result<Result<T, RecvTimeoutError>, Stopped> {
        select! {
            recv(from) -> message => Ok(message.map_err(|_| RecvTimeoutError::Disconnected)),
            recv(self.receiver) -> _ => Err(Stopped),
            default(timeout) => Ok(Err(RecvTimeoutError::Timeout)),
        }
    }
}
