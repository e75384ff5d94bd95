//! The standard streams of a command that runs more than once. Each run must get to do the same work.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::process::Stdio;
use std::time::Duration;

use crossbeam_channel::Receiver;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::SeekFrom;

const TAIL_BYTES: usize = 600;
const TAIL_LINES: usize = 4;
/// Waking for each line would add to the cost of a command that says much.
const READ_EVERY: Duration = Duration::from_millis(10);
const CHUNK_BYTES: usize = 32 << 10;

/// Takes output and keeps none. It is not /dev/null, for which tar reads no file and grep stops at the first match.
pub fn sink() -> io::Result<Stdio> {
    Ok(File::options().write(true).open("/dev/zero")?.into())
}

/// Takes output, and sends its last lines once every writer has gone.
pub fn last_lines() -> io::Result<(Stdio, Receiver<String>)> {
    let ((mut reader, writer), (sender, receiver)) = (io::pipe()?, crossbeam_channel::bounded(1));
    std::thread::Builder::new().spawn(move || {
        let (mut tail, mut chunk) = (Vec::new(), [0; CHUNK_BYTES]);
        while let Ok(count @ 1..) = reader.read(&mut chunk) {
            tail.extend(&chunk[..count]);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            if count < CHUNK_BYTES / 2 {
                std::thread::sleep(READ_EVERY);
            }
        }
        let tail = String::from_utf8_lossy(&tail);
        let lines = Vec::from_iter(tail.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()));
        if !lines.is_empty() {
            let _ = sender.send(lines[lines.len().saturating_sub(TAIL_LINES)..].join(" | "));
        }
    })?;
    Ok((writer.into(), receiver))
}

/// Standard error, for a command's standard output.
pub fn aside() -> io::Result<Stdio> {
    let found = File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?;
    let is_null = found.file_type().is_char_device() && found.rdev() == rustix::fs::makedev(1, 3);
    if is_null { sink() } else { Ok(io::stderr().into()) }
}

/// What a pipe or a socket holds, and whether its writer has gone.
fn waiting() -> Option<(u64, bool)> {
    let stdin = io::stdin();
    let mut polled = [PollFd::new(&stdin, PollFlags::RDHUP)];
    rustix::event::poll(&mut polled, Some(&Timespec::default())).ok()?;
    let has_ended = polled[0].revents().intersects(PollFlags::HUP | PollFlags::RDHUP);
    Some((rustix::io::ioctl_fionread(&stdin).ok()?, has_ended))
}

/// Standard input, as it was before the first run.
#[derive(Default)]
pub struct Input {
    /// A file's offset.
    start: Option<u64>,
    before_run: Option<(u64, bool)>,
}

impl Input {
    /// Call this before each run.
    pub fn rewind(&mut self) {
        let place = self.start.map_or(SeekFrom::Current(0), SeekFrom::Start);
        self.start = rustix::fs::seek(io::stdin(), place).ok();
        self.before_run = (self.start.is_none() && !io::stdin().is_terminal()).then(waiting).flatten();
    }

    /// Whether the last run took data that no later one can have.
    pub fn was_consumed(&self) -> bool {
        let Some(((before, had_ended), (after, has_ended))) = self.before_run.zip(waiting()) else { return false };
        after < before || after == 0 && has_ended && !had_ended
    }
}
