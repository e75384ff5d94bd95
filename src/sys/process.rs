//! Waiting for children, with their resource use.

use std::io;

use super::check;

/// User and system time, in nanoseconds.
fn times(usage: &libc::rusage) -> (u64, u64) {
    let nanos = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    (nanos(usage.ru_utime), nanos(usage.ru_stime))
}

fn no_usage() -> libc::rusage {
    // SAFETY: `rusage` is plain integers.
    unsafe { std::mem::zeroed() }
}

/// Waits for a child to end. Returns its wait status, and the user and system time that `time` would print.
pub fn reap(pid: i32) -> io::Result<(i32, (u64, u64))> {
    let (mut status, mut usage) = (0, no_usage());
    loop {
        // SAFETY: both pointers are to valid places for the results.
        match check(unsafe { libc::wait4(pid, &mut status, 0, &mut usage) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(|_| (status, times(&usage))),
        }
    }
}

/// The CPU time of all children that have been reaped, and of those that they reaped.
pub fn reaped_cpu_ns() -> u64 {
    let mut usage = no_usage();
    // SAFETY: `usage` is a valid place for the result.
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    let (user_ns, system_ns) = times(&usage);
    user_ns + system_ns
}
