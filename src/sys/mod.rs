//! All of the crate's `unsafe`, behind small owning types.

pub mod aio;
pub mod clock;
pub mod file;
pub mod memory;
pub mod process;
pub mod sched;
pub mod signal;
pub mod sqlite;
pub mod uring;

/// One transfer between a file and a slot of [`memory::Buffers`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub slot: usize,
    /// Its place among the thread's files.
    pub file: usize,
    pub offset: u64,
    /// At most the size of a slot.
    pub bytes: u32,
    pub write: bool,
}

/// A request's slot, and its byte count or negated errno.
pub type Completion = (usize, i64);

/// Turns a C return value of -1 into its errno.
fn check<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
