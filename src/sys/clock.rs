//! Clocks, in nanoseconds.

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

fn nanos(time: Timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn timespec(ns: u64) -> Timespec {
    Timespec { tv_sec: (ns / 1_000_000_000) as _, tv_nsec: (ns % 1_000_000_000) as _ }
}

/// The monotonic clock, which every process shares.
#[inline]
pub fn now_ns() -> u64 {
    nanos(clock_gettime(ClockId::Monotonic))
}

/// Seconds since 1970, by a clock that can be set.
pub fn wall_s() -> i64 {
    clock_gettime(ClockId::Realtime).tv_sec
}

/// A clock that moves only at the timer tick.
pub fn coarse_ns() -> u64 {
    nanos(clock_gettime(ClockId::MonotonicCoarse))
}

pub fn tick_ns() -> u64 {
    nanos(clock_getres(ClockId::MonotonicCoarse))
}

/// The CPU time of the calling thread.
pub fn thread_cpu_ns() -> u64 {
    nanos(clock_gettime(ClockId::ThreadCPUTime))
}

/// The CPU clock of a process, or of a thread of this one.
#[derive(Clone, Copy, Debug)]
pub struct CpuClock(libc::clockid_t);

impl CpuClock {
    // The kernel's encoding, which spares the system call that `clock_getcpuclockid` makes to check the id.
    const SCHEDULER_TIME: libc::clockid_t = 2;
    const PER_THREAD: libc::clockid_t = 4;

    /// Any process's clock can be read, without privilege.
    pub fn of_process(pid: i32) -> Self {
        Self((!pid << 3) | Self::SCHEDULER_TIME)
    }

    /// Only this process's threads can be read.
    pub fn of_thread(tid: i32) -> Self {
        Self(Self::of_process(tid).0 | Self::PER_THREAD)
    }

    pub fn of_this_thread() -> Self {
        Self::of_thread(rustix::thread::gettid().as_raw_pid())
    }

    /// `None` once its owner is gone.
    pub fn read_ns(self) -> Option<u64> {
        let mut time = libc::timespec::default();
        // SAFETY: `time` is a valid place for the result.
        let result = unsafe { libc::clock_gettime(self.0, &mut time) };
        (result == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_by_id_are_the_callers_own() {
        let by_id = [
            (CpuClock::of_this_thread(), thread_cpu_ns as fn() -> u64),
            (CpuClock::of_process(std::process::id() as i32), || nanos(clock_gettime(ClockId::ProcessCPUTime))),
        ];
        for (clock, own) in by_id {
            let (before, read, after) = (own(), clock.read_ns().unwrap(), own());
            assert!(before <= read && read <= after);
        }
    }
}
