//! One blocking `pread` or `pwrite` at a time.

use std::fs::File;
use std::io;
use std::sync::Arc;

use rustix::io::{pread, pwrite, retry_on_intr};

use super::Engine;
use crate::sys::memory::Buffers;
use crate::sys::{Completion, Request};

pub struct Psync {
    files: Arc<[File]>,
    buffers: Buffers,
    queued: Option<Request>,
}

impl Psync {
    pub fn new(files: Arc<[File]>, buffers: Buffers) -> Self {
        Self { files, buffers, queued: None }
    }
}

impl Engine for Psync {
    #[inline]
    fn slot_mut(&mut self, slot: usize) -> &mut [u8] {
        self.buffers.slot_mut(slot)
    }

    #[inline]
    fn transfer(
        &mut self,
        Request { slot, file, offset, bytes, write }: Request,
        _: &mut Vec<Completion>,
    ) -> io::Result<i64> {
        let (file, buffer) = (&self.files[file], &mut self.buffers.slot_mut(slot)[..bytes as usize]);
        // rustix makes the system call itself, without the C library's bookkeeping for thread cancellation.
        let result =
            retry_on_intr(|| if write { pwrite(file, buffer, offset) } else { pread(file, &mut *buffer, offset) });
        Ok(result.map_or_else(|errno| -i64::from(errno.raw_os_error()), |bytes| bytes as i64))
    }

    #[inline]
    fn queue(&mut self, request: Request) -> io::Result<()> {
        self.queued = Some(request);
        Ok(())
    }

    /// Its one request cannot be started without waiting for it.
    fn submit(&mut self) -> io::Result<()> {
        Ok(())
    }

    #[inline]
    fn complete(&mut self, _: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
        if let Some(request) = self.queued.take() {
            let result = self.transfer(request, done)?;
            done.push((request.slot, result));
        }
        Ok(())
    }
}
