//! Writeback of one file.

use std::io;

use super::check;

/// Starts writing a file's dirty pages. With `wait`, returns when they are written. It sends no cache flush.
pub fn write_back(file: &std::fs::File, wait: bool) -> io::Result<()> {
    let waits = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    let flags = libc::SYNC_FILE_RANGE_WRITE | if wait { waits } else { 0 };
    // SAFETY: the call takes no pointers, and the descriptor is open.
    check(unsafe { libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(file), 0, 0, flags) }).map(drop)
}
