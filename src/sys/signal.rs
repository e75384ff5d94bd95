//! The signals that `ctrlc` does not cover.

use std::sync::atomic::{AtomicU64, Ordering};

static RESUMES: AtomicU64 = AtomicU64::new(0);

extern "C" fn count_resume(_: libc::c_int) {
    RESUMES.fetch_add(1, Ordering::Relaxed);
}

/// Starts counting SIGCONT, the only trace that a suspension leaves.
pub fn watch_resumes() {
    // SAFETY: the handler only touches an atomic.
    unsafe { libc::signal(libc::SIGCONT, count_resume as *const () as libc::sighandler_t) };
}

pub fn resumes() -> u64 {
    RESUMES.load(Ordering::Relaxed)
}

pub fn ignore(signal: libc::c_int) {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

pub fn restore_default(signal: libc::c_int) {
    // SAFETY: the default action runs no code.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
