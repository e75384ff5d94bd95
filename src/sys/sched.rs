//! Where and how eagerly the calling thread runs.

use std::io;

use libc::c_ulong;

use super::check;

const WORD_BITS: usize = c_ulong::BITS as usize;

/// The CPUs that the calling thread may use. `cpu_set_t` stops at 1024, so the mask is sized here.
pub fn allowed_cpus() -> io::Result<Vec<usize>> {
    let mut mask = vec![0 as c_ulong; 65_536 / WORD_BITS];
    // SAFETY: the size given is that of `mask`.
    check(unsafe { libc::sched_getaffinity(0, size_of_val(&*mask), mask.as_mut_ptr().cast()) })?;
    let used_words = mask.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
    Ok((0..used_words * WORD_BITS).filter(|cpu| mask[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1 == 1).collect())
}

/// The kernel's mask of `cpus`, at least as large as a `cpu_set_t`.
fn mask_of(cpus: &[usize]) -> Vec<c_ulong> {
    let last = cpus.iter().copied().max().unwrap_or(0).max(1023);
    let mut mask = vec![0; last / WORD_BITS + 1];
    for cpu in cpus {
        mask[cpu / WORD_BITS] |= 1 << (cpu % WORD_BITS);
    }
    mask
}

pub fn pin(cpus: &[usize]) -> io::Result<()> {
    let mask = mask_of(cpus);
    // SAFETY: the size given is that of `mask`.
    check(unsafe { libc::sched_setaffinity(0, size_of_val(&*mask), mask.as_ptr().cast()) }).map(drop)
}

/// Those of `cpus` that the calling thread's cpuset lets it ask for.
pub fn permitted_among(cpus: &[usize]) -> io::Result<Vec<usize>> {
    let own = allowed_cpus()?;
    let permitted = pin(cpus).and_then(|()| allowed_cpus());
    pin(&own).and(permitted)
}

/// Those of `cpus` that fit a `cpu_set_t`.
pub(super) fn cpu_set(cpus: &[usize]) -> libc::cpu_set_t {
    let mask = mask_of(cpus);
    // SAFETY: the mask is at least as large as a `cpu_set_t`, which is plain bits in the same layout.
    unsafe { mask.as_ptr().cast::<libc::cpu_set_t>().read_unaligned() }
}

pub fn current_cpu() -> usize {
    rustix::thread::sched_getcpu()
}

/// Drops the calling thread to nice 19 and the idle class. Without privilege there is no way back.
pub fn become_idle() -> io::Result<()> {
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19)?;
    let priority: libc::c_int = 0;
    // SAFETY: the kernel's `sched_param` is one int. The raw call is used because musl's wrapper is a stub.
    check(unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_IDLE, &priority) }).map(drop)
}

/// Asks for timers that fire on time. By default the kernel may add 50 µs.
pub fn tighten_timers() {
    // Late timers only show as latency, so a refusal is no reason to stop.
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_outside_the_mask_can_be_asked_for_and_the_mask_is_kept() {
        let all = allowed_cpus().unwrap();
        let (first, asked) = (all[0], [&all[..], &[60_000]].concat());
        let seen = std::thread::spawn(move || {
            pin(&[first]).unwrap();
            (permitted_among(&asked).unwrap(), allowed_cpus().unwrap())
        });
        assert_eq!(seen.join().unwrap(), (all, vec![first]));
    }

    #[test]
    fn a_mask_may_pass_1024_cpus() {
        let cpu = allowed_cpus().unwrap()[0];
        let seen = std::thread::spawn(move || {
            pin(&[cpu, 60_000]).unwrap();
            (allowed_cpus().unwrap(), current_cpu())
        });
        assert_eq!(seen.join().unwrap(), (vec![cpu], cpu));
    }
}
