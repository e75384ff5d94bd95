//! A request to stop, which any wait can include.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, select};

/// The error with which work unwinds when it was asked to stop.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Stopped;

/// Nothing is ever sent on the channel. Closing it wakes every waiter, now and later.
#[derive(Clone)]
pub struct Stop {
    sender: Arc<Mutex<Option<Sender<()>>>>,
    receiver: Receiver<()>,
}

impl Default for Stop {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(0);
        Self { sender: Arc::new(Mutex::new(Some(sender))), receiver }
    }
}

impl Stop {
    pub fn request(&self) {
        self.sender.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take();
    }

    pub fn check(&self) -> Result<(), Stopped> {
        if self.receiver.try_recv() == Err(TryRecvError::Disconnected) { Err(Stopped) } else { Ok(()) }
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
