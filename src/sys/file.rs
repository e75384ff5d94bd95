//! Calls on files that `rustix` lacks.

use std::io;

use super::check;

/// Starts writing a file's dirty pages. With `wait`, returns when they are written. It sends no cache flush.
pub fn write_back(file: &std::fs::File, wait: bool) -> io::Result<()> {
    let waits = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    let flags = libc::SYNC_FILE_RANGE_WRITE | if wait { waits } else { 0 };
    // SAFETY: the call takes no pointers, and the descriptor is open.
    check(unsafe { libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(file), 0, 0, flags) }).map(drop)
}

/// A second descriptor for `file`, in a table that the calling thread then has to itself. With a shared table, the
/// kernel takes and drops a reference in every system call. The thread must hold no other descriptor.
pub fn take_private(file: &std::fs::File) -> io::Result<std::fs::File> {
    // Where this is refused, the table stays shared and only the saving is lost.
    // SAFETY: the new table is a copy, so `file` stays valid, and no descriptor made here goes to another thread.
    unsafe { libc::unshare(libc::CLONE_FILES) };
    file.try_clone()
}
