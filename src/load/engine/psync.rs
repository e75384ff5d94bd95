//! One blocking `pread` or `pwrite` at a time.

use std::fs::File;
use std::io;
use std::sync::Arc;

use rustix::io::Errno;

use super::Engine;
use crate::sys::memory::Buffers;
use crate::sys::{Completion, Request};

pub struct Psync {
    file: Arc<File>,
    buffers: Buffers,
    queued: Option<Request>,
}

impl Psync {
    pub fn new(file: Arc<File>, buffers: Buffers) -> Self {
        Self { file, buffers, queued: None }
    }
}

impl Engine for Psync {
    #[inline]
    fn queue(&mut self, request: Request) -> io::Result<()> {
        self.queued = Some(request);
        Ok(())
    }

    #[inline]
    fn complete(&mut self, _: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
        let Some(Request { slot, offset, write }) = self.queued else { return Ok(()) };
        let buffer = self.buffers.slot_mut(slot);
        // rustix makes the system call itself, without the C library's bookkeeping for thread cancellation.
        let result = if write {
            rustix::io::pwrite(&*self.file, buffer, offset)
        } else {
            rustix::io::pread(&*self.file, buffer, offset)
        };
        if result != Err(Errno::INTR) {
            self.queued = None;
            done.push((slot, result.map_or_else(|errno| -i64::from(errno.raw_os_error()), |bytes| bytes as i64)));
        }
        Ok(())
    }
}
