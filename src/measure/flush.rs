//! Writes out dirty data now, where the kernel would put that off for half a minute.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use rustix::fs::{Mode, OFlags};

use crate::host::{Host, LocalFilesystem};
use crate::load::{Stalled, Stop};
use crate::sys::clock::now_ns;

/// One flush that has not returned. It has a thread of its own, so that it can be left behind.
struct Pending {
    filesystem: LocalFilesystem,
    /// It closes when the flush returns.
    done: Receiver<()>,
    /// The requests that its disks had completed, and since when that was so.
    progress: (Option<u64>, u64),
}

#[derive(Default)]
pub struct Flusher {
    filesystems: Vec<LocalFilesystem>,
    /// Those that stopped answering.
    given_up: Vec<LocalFilesystem>,
    pending: Vec<Pending>,
}

/// With no mount point, it flushes the whole machine.
fn flush(filesystem: &LocalFilesystem) {
    if filesystem.mount_points.is_empty() {
        return rustix::fs::sync();
    }
    let open = |path| rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok();
    // What could not be written stays dirty, and the result says so.
    if let Some(directory) = filesystem.mount_points.iter().find_map(open) {
        let _ = rustix::fs::syncfs(directory);
    }
}

impl Flusher {
    /// This is slow, so call it outside the windows.
    pub fn find_filesystems(&mut self, host: &Host, remote_too: bool) {
        self.filesystems = if remote_too { vec![LocalFilesystem::default()] } else { host.local_filesystems() };
        self.filesystems.retain(|filesystem| !self.given_up.contains(filesystem));
    }

    pub fn start(&mut self) -> Result<()> {
        for filesystem in &self.filesystems {
            let (running, done) = crossbeam_channel::bounded(0);
            let its_own = filesystem.clone();
            std::thread::Builder::new().name("iotoll-flush".into()).spawn(move || {
                flush(&its_own);
                drop(running);
            })?;
            self.pending.push(Pending { filesystem: filesystem.clone(), done, progress: (None, now_ns()) });
        }
        Ok(())
    }

    /// Whether all have returned, or were given up.
    pub fn wait(&mut self, host: &Host, stop: &Stop, timeout: Duration) -> Result<bool> {
        let end = Instant::now() + timeout;
        while let Some(pending) = self.pending.last_mut() {
            let left = end.saturating_duration_since(Instant::now());
            if stop.receive(&pending.done, left)? == Err(RecvTimeoutError::Timeout) {
                if pending.is_alive(host) {
                    return Ok(false);
                }
                self.filesystems.retain(|filesystem| *filesystem != pending.filesystem);
                self.given_up.push(pending.filesystem.clone());
            }
            self.pending.pop();
        }
        Ok(true)
    }
}

impl Pending {
    fn is_alive(&mut self, host: &Host) -> bool {
        // Where its disks are unknown or count nothing, the machine's dirty data still moves.
        let requests = host.disk_counts(&self.filesystem.disks).map(|counts| counts.ops).filter(|&ops| ops > 0);
        let progress = requests.or_else(|| host.dirty_bytes());
        if progress != self.progress.0 {
            self.progress = (progress, now_ns());
        }
        Duration::from_nanos(now_ns() - self.progress.1) < Stalled::GIVE_UP
    }
}
