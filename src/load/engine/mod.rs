//! The boundary between the worker's loop and the kernel's ways to do I/O.

mod psync;

use std::fs::File;
use std::io;
use std::sync::Arc;

pub use psync::Psync;

use crate::model::workload::EngineKind;
pub use crate::sys::aio::Aio;
use crate::sys::memory::Buffers;
pub use crate::sys::uring::{Options, Uring};
use crate::sys::{Completion, Request};

pub trait Engine {
    /// Does one request to its end, and returns its result. `done` is empty before and after.
    #[inline]
    fn transfer(&mut self, request: Request, done: &mut Vec<Completion>) -> io::Result<i64> {
        self.queue(request)?;
        loop {
            self.complete(None, done)?;
            if let Some((_, result)) = done.pop() {
                return Ok(result);
            }
        }
    }

    /// The slot must not be in flight.
    fn slot_mut(&mut self, slot: usize) -> &mut [u8];

    fn queue(&mut self, request: Request) -> io::Result<()>;

    /// Submits what is queued, and does not wait.
    fn submit(&mut self) -> io::Result<()>;

    /// Submits what is queued, waits for a completion or the timeout, and adds all that is complete to `done`.
    fn complete(&mut self, timeout_ns: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()>;
}

impl Engine for Aio {
    #[inline]
    fn slot_mut(&mut self, slot: usize) -> &mut [u8] {
        Aio::slot_mut(self, slot)
    }

    #[inline]
    fn queue(&mut self, request: Request) -> io::Result<()> {
        Aio::queue(self, request);
        Ok(())
    }

    #[inline]
    fn submit(&mut self) -> io::Result<()> {
        Aio::submit(self)
    }

    #[inline]
    fn complete(&mut self, timeout_ns: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
        Aio::complete(self, timeout_ns, done)
    }
}

impl Engine for Uring {
    #[inline]
    fn slot_mut(&mut self, slot: usize) -> &mut [u8] {
        Uring::slot_mut(self, slot)
    }

    #[inline]
    fn queue(&mut self, request: Request) -> io::Result<()> {
        Uring::queue(self, request)
    }

    #[inline]
    fn submit(&mut self) -> io::Result<()> {
        Uring::submit(self)
    }

    #[inline]
    fn complete(&mut self, timeout_ns: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
        Uring::complete(self, timeout_ns, done)
    }
}

/// Whether the kernel lets this process use an engine, and with which optional features. It does no I/O.
pub fn probe(kind: EngineKind) -> io::Result<Vec<&'static str>> {
    let null = File::open("/dev/null").map_err(|error| io::Error::other(format!("cannot open /dev/null: {error}")))?;
    let (files, buffers) = (Arc::new([null]), Buffers::new(1, 1)?);
    match kind {
        EngineKind::Auto | EngineKind::Psync => Ok(Vec::new()),
        EngineKind::Libaio => Aio::new(files, buffers).map(|_| Vec::new()),
        EngineKind::IoUring => {
            let options =
                Options { sqpoll: false, iopoll: false, registers_files: true, registers_buffers: true, cpus: &[] };
            Uring::new(files, buffers, &options).map(|ring| ring.features().to_vec())
        }
    }
}
