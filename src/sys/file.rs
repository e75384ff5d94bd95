//! Calls on files that `rustix` lacks.

use std::io;
use std::os::fd::AsRawFd;

use super::check;

/// Starts writing a file's dirty pages. With `wait`, returns when they are written. It sends no cache flush,
/// and on an overlay it does nothing at all.
pub fn write_back(file: &std::fs::File, wait: bool) -> io::Result<()> {
    let waits = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    let flags = libc::SYNC_FILE_RANGE_WRITE | if wait { waits } else { 0 };
    // SAFETY: the call takes no pointers, and the descriptor is open.
    check(unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) }).map(drop)
}

/// The process that made the other end of a Unix socket. `rustix` cannot take the id of 0 that the kernel gives where
/// there is none, or where it is in another PID namespace.
pub fn peer_pid(socket: &std::os::fd::OwnedFd) -> Option<i32> {
    let (mut peer, mut bytes) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    let (socket, place) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `peer` is a valid place for `bytes` bytes.
    check(unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut bytes) }).ok()?;
    Some(peer.pid).filter(|&pid| pid > 0)
}

/// Second descriptors for `files`, in a table that the calling thread then has to itself. With a shared table, the
/// kernel takes and drops a reference in every system call. The thread must hold no other descriptor.
pub fn take_private(files: &[&std::fs::File]) -> io::Result<Vec<std::fs::File>> {
    // SAFETY: the new table is a copy, so `files` stay valid, and no descriptor made here goes to another thread.
    let is_private = unsafe { libc::unshare(libc::CLONE_FILES) } == 0;
    // Where that is refused, the table stays shared and only the saving is lost.
    if is_private {
        // The copies would hold pipes and connections open after their owners had closed them. Standard output goes
        // too, or its reader would wait for a worker that is stuck in the kernel.
        let mut kept = Vec::from_iter(files.iter().map(|file| file.as_raw_fd()).chain([0, 2, i32::MAX]));
        kept.sort_unstable();
        for gap in kept.windows(2).filter(|pair| pair[1] - pair[0] > 1) {
            // SAFETY: the table is this thread's own, and it uses none of these. Before Linux 5.9 they stay open.
            unsafe { libc::syscall(libc::SYS_close_range, gap[0] + 1, gap[1] - 1, 0) };
        }
    }
    files.iter().map(|file| file.try_clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_table_holds_nobody_elses_descriptor() {
        let (file, other) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let is_open =
            |file: &std::fs::File| std::fs::exists(format!("/proc/thread-self/fd/{}", file.as_raw_fd())).unwrap();
        let seen = std::thread::scope(|scope| {
            let look = || {
                drop(take_private(&[&file]).unwrap());
                (is_open(&file), is_open(&other))
            };
            scope.spawn(look).join().unwrap()
        });
        // SAFETY: neither call changes anything: no flag is given, and no descriptor has so high a number.
        let is_allowed = unsafe { libc::unshare(0) == 0 && libc::syscall(libc::SYS_close_range, -1, -1, 0) == 0 };
        assert_eq!((seen, is_open(&other)), ((true, !is_allowed), true));
    }
}
