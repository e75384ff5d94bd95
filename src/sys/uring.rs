//! A queue of requests over io_uring.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use io_uring::types::{Fd, Fixed, SubmitArgs, Timespec};
use io_uring::{IoUring, Probe, opcode, squeue};

use super::memory::Buffers;
use super::{Completion, Request};

/// Short, so that the polling thread is asleep before a quiet window opens.
const SQPOLL_IDLE_MS: u32 = 10;

pub struct Options<'a> {
    pub sqpoll: bool,
    pub iopoll: bool,
    pub registers_files: bool,
    pub registers_buffers: bool,
    /// Where the kernel's helper threads may run. They do not inherit the worker's affinity.
    pub cpus: &'a [usize],
}

/// It must stay in the thread that built it.
pub struct Uring {
    ring: IoUring,
    files: Arc<[File]>,
    buffers: ManuallyDrop<Buffers>,
    fixed_file: bool,
    fixed_buffers: bool,
    in_flight: usize,
    features: Vec<&'static str>,
}

/// Builds a ring with as many of the task-run flags as this kernel knows.
fn build_ring(depth: u32, options: &Options<'_>) -> io::Result<(IoUring, Vec<&'static str>)> {
    const FLAGS: [&str; 3] = ["coop_taskrun", "single_issuer", "defer_taskrun"];
    // The kernel refuses the task-run flags beside a polling thread.
    let mut wanted = if options.sqpoll { 0 } else { FLAGS.len() };
    loop {
        let mut builder = IoUring::builder();
        if wanted > 0 {
            builder.setup_coop_taskrun();
        }
        if wanted > 1 {
            builder.setup_single_issuer();
        }
        if wanted > 2 {
            builder.setup_defer_taskrun();
        }
        if let Some(&cpu) = options.cpus.last().filter(|_| options.sqpoll) {
            builder.setup_sqpoll(SQPOLL_IDLE_MS).setup_sqpoll_cpu(cpu as u32);
        }
        if options.iopoll {
            builder.setup_iopoll();
        }
        match builder.build(depth) {
            Err(error) if wanted > 0 && error.raw_os_error() == Some(libc::EINVAL) => wanted -= 1,
            built => return built.map(|ring| (ring, FLAGS[..wanted].to_vec())),
        }
    }
}

impl Uring {
    pub fn new(files: Arc<[File]>, buffers: Buffers, options: &Options<'_>) -> io::Result<Self> {
        let (ring, mut features) = build_ring(buffers.slots() as u32, options)?;
        let submitter = ring.submitter();
        let mut probe = Probe::new();
        if submitter.register_probe(&mut probe).is_err() || !probe.is_supported(opcode::Read::CODE) {
            return Err(io::Error::other("this kernel's io_uring is older than Linux 5.6"));
        }
        // Each registration only saves CPU, and old kernels or a small RLIMIT_MEMLOCK refuse some.
        let _ = submitter.register_iowq_aff(&super::sched::cpu_set(options.cpus));
        let descriptors = Vec::from_iter(files.iter().map(File::as_raw_fd));
        let fixed_file = options.registers_files && submitter.register_files(&descriptors).is_ok();
        let slots: Vec<_> = (0..buffers.slots())
            .map(|slot| libc::iovec { iov_base: buffers.slot_ptr(slot).cast(), iov_len: buffers.slot_bytes() })
            .collect();
        // SAFETY: the buffers stay mapped for as long as requests can use them: see `drop`.
        let fixed_buffers = options.registers_buffers && unsafe { submitter.register_buffers(&slots) }.is_ok();
        features.extend(fixed_file.then_some("registered_files"));
        features.extend(fixed_buffers.then_some("registered_buffers"));
        let buffers = ManuallyDrop::new(buffers);
        Ok(Self { ring, files, buffers, fixed_file, fixed_buffers, in_flight: 0, features })
    }

    pub fn features(&self) -> &[&'static str] {
        &self.features
    }

    /// The slot must not be in flight.
    #[inline]
    pub fn slot_mut(&mut self, slot: usize) -> &mut [u8] {
        self.buffers.slot_mut(slot)
    }

    #[inline]
    fn entry(&self, request: Request) -> squeue::Entry {
        let Request { slot, file, offset, bytes, write } = request;
        let (buffer, bytes) = (self.buffers.slot_ptr(slot), bytes.min(self.buffers.slot_bytes() as u32));
        macro_rules! on {
            ($file:expr) => {
                match (write, self.fixed_buffers) {
                    (false, true) => opcode::ReadFixed::new($file, buffer, bytes, slot as u16).offset(offset).build(),
                    (true, true) => opcode::WriteFixed::new($file, buffer, bytes, slot as u16).offset(offset).build(),
                    (false, false) => opcode::Read::new($file, buffer, bytes).offset(offset).build(),
                    (true, false) => opcode::Write::new($file, buffer, bytes).offset(offset).build(),
                }
            };
        }
        let entry = if self.fixed_file { on!(Fixed(file as u32)) } else { on!(Fd(self.files[file].as_raw_fd())) };
        entry.user_data(slot as u64)
    }

    #[inline]
    pub fn queue(&mut self, request: Request) -> io::Result<()> {
        let entry = self.entry(request);
        // SAFETY: the entry points into `buffers`, which stay mapped until it completes: see `drop`.
        while unsafe { self.ring.submission().push(&entry) }.is_err() {
            // A polling thread can post a completion before it frees the entry.
            self.ring.submitter().squeue_wait()?;
        }
        self.in_flight += 1;
        Ok(())
    }

    #[inline]
    pub fn submit(&mut self) -> io::Result<()> {
        unless_passing(self.ring.submit())
    }

    /// Submits what is queued and waits for a completion or the timeout, in one system call.
    #[inline]
    pub fn complete(&mut self, timeout_ns: Option<u64>, done: &mut Vec<Completion>) -> io::Result<()> {
        // Before Linux 5.11 a wait has no timeout. A paced request then goes out late, and its latency shows it.
        let entered = match timeout_ns.filter(|_| self.ring.params().is_feature_ext_arg()) {
            Some(ns) => {
                let timeout = Timespec::from(std::time::Duration::from_nanos(ns));
                self.ring.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&timeout))
            }
            None => self.ring.submit_and_wait(1),
        };
        let before = done.len();
        done.extend(self.ring.completion().map(|entry| (entry.user_data() as usize, i64::from(entry.result()))));
        self.in_flight -= done.len() - before;
        unless_passing(entered)
    }
}

/// After these errors, the next call submits whatever is still queued.
#[inline]
fn unless_passing(entered: io::Result<usize>) -> io::Result<()> {
    match entered {
        Err(error) if !matches!(error.raw_os_error(), Some(libc::ETIME | libc::EINTR | libc::EAGAIN)) => Err(error),
        _ => Ok(()),
    }
}

impl Drop for Uring {
    /// Started reads cannot be cancelled, and closing the ring does not wait for them.
    fn drop(&mut self) {
        let mut done = Vec::new();
        while self.in_flight > 0 && self.complete(None, &mut done).is_ok() {}
        if self.in_flight == 0 {
            // SAFETY: the kernel is done with the buffers, and they are not used again. Otherwise they are leaked.
            unsafe { ManuallyDrop::drop(&mut self.buffers) };
        }
    }
}
