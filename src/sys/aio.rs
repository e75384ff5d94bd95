//! A queue of requests over Linux's native AIO.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use libc::{c_long, c_ulong};

use super::memory::Buffers;
use super::{Completion, Request, check};

/// The kernel's `struct iocb`. The two fields whose order depends on endianness are both left zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Control {
    data: u64,
    key_and_flags: u64,
    opcode: u16,
    priority: i16,
    fd: u32,
    buffer: u64,
    bytes: u64,
    offset: u64,
    unused: [u64; 2],
}

/// The kernel's `struct io_event`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Event {
    data: u64,
    control: u64,
    result: i64,
    unused: i64,
}

pub struct Aio {
    context: c_ulong,
    files: Arc<[File]>,
    buffers: Buffers,
    controls: Box<[Control]>,
    queued: Vec<*const Control>,
    events: Box<[Event]>,
}

impl Aio {
    pub fn new(files: Arc<[File]>, buffers: Buffers) -> io::Result<Self> {
        let (depth, mut context) = (buffers.slots(), 0 as c_ulong);
        // SAFETY: `context` is zero, and a valid place for the result.
        check(unsafe { libc::syscall(libc::SYS_io_setup, depth as c_long, &mut context) })?;
        let (controls, events) = (vec![Control::default(); depth].into(), vec![Event::default(); depth].into());
        Ok(Self { context, files, buffers, controls, queued: Vec::with_capacity(depth), events })
    }

    /// The slot must not be in flight.
    #[inline]
    pub fn slot_mut(&mut self, slot: usize) -> &mut [u8] {
        self.buffers.slot_mut(slot)
    }

    #[inline]
    pub fn queue(&mut self, request: Request) {
        self.controls[request.slot] = Control {
            data: request.slot as u64,
            opcode: u16::from(request.write),
            fd: self.files[request.file].as_raw_fd() as u32,
            buffer: self.buffers.slot_ptr(request.slot) as u64,
            bytes: u64::from(request.bytes).min(self.buffers.slot_bytes() as u64),
            offset: request.offset,
            ..Control::default()
        };
        self.queued.push(self.controls.as_ptr().wrapping_add(request.slot));
    }

    #[inline]
    pub fn submit(&mut self) -> io::Result<()> {
        while !self.queued.is_empty() {
            let (count, list) = (self.queued.len() as c_long, self.queued.as_ptr());
            // SAFETY: each control points into `buffers`, which outlives the context.
            let accepted = check(unsafe { libc::syscall(libc::SYS_io_submit, self.context, count, list) })?;
            self.queued.drain(..accepted as usize);
        }
        Ok(())
    }

    /// Submits what is queued, then waits for a completion or the timeout.
    #[inline]
    pub fn complete(&mut self, timeout_ns: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
        self.submit()?;
        // This call takes the kernel's old timespec of two longs.
        let timeout = timeout_ns.map(|ns| [(ns / 1_000_000_000) as c_long, (ns % 1_000_000_000) as c_long]);
        let timeout = timeout.as_ref().map_or(std::ptr::null(), |time| time.as_ptr());
        let (least, most, events) = (1 as c_long, self.events.len() as c_long, self.events.as_mut_ptr());
        // SAFETY: `events` has room for `most`, and `timeout` is null or valid.
        match check(unsafe { libc::syscall(libc::SYS_io_getevents, self.context, least, most, events, timeout) }) {
            Ok(count) => done.extend(self.events[..count as usize].iter().map(|e| (e.data as usize, e.result))),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Drop for Aio {
    fn drop(&mut self) {
        // SAFETY: the context is ours. The call waits for requests in flight, so the buffers can be freed after it.
        unsafe { libc::syscall(libc::SYS_io_destroy, self.context) };
    }
}
