//! The state directory: where it is, who holds it, and the files in it.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::OFlags;

use super::FILE;
use crate::paths::{self, Directory};

/// Where the systemd unit keeps it.
const SYSTEM: &str = "/var/lib/iotoll";
/// Damaged databases are never deleted, so a disk that keeps damaging them must not fill up with them.
const MAX_SET_ASIDE: u32 = 3;

#[derive(Debug, thiserror::Error)]
#[error("another iotoll daemon is already using {}; stop it, or choose another --state-dir", .0.display())]
pub struct Locked(PathBuf);

pub fn default_directory() -> PathBuf {
    let named = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let of_systemd = named("STATE_DIRECTORY").and_then(|list| std::env::split_paths(&list).next());
    let of_user = named("XDG_STATE_HOME").or_else(|| Some(named("HOME")?.join(".local/state")));
    of_systemd.or(of_user.map(|base| base.join("iotoll"))).unwrap_or_else(|| SYSTEM.into())
}

/// The user's own history, or else the system's.
pub fn directory_to_read() -> PathBuf {
    [default_directory(), SYSTEM.into()]
        .into_iter()
        .find(|path| path.join(FILE).exists())
        .unwrap_or_else(default_directory)
}

/// Makes the directory, and holds it until the file is closed. This needs no space on the disk.
pub fn lock(directory: &Path) -> Result<File> {
    let failed = || format!("cannot use {} as the state directory", directory.display());
    let file =
        Directory::create(directory, 0o750).and_then(|made| made.file(".", OFlags::RDONLY, 0)).with_context(failed)?;
    // A daemon that has just been killed may take a moment to let go.
    for _ in 0..20 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
            Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
        }
    }
    Err(Locked(directory.to_owned()).into())
}

/// A database, its log and the log's index.
pub fn files(database: &Path) -> [PathBuf; 3] {
    ["", "-wal", "-shm"].map(|suffix| OsString::from_iter([database.as_os_str(), suffix.as_ref()]).into())
}

pub fn size_bytes(directory: &Path) -> u64 {
    files(&directory.join(FILE)).iter().filter_map(|path| path.metadata().ok()).map(|found| found.len()).sum()
}

pub fn names_aside() -> impl Iterator<Item = String> {
    (1..=MAX_SET_ASIDE).map(|number| format!("damaged-{number}.sqlite"))
}

/// Renames the database, and returns its new path.
pub fn set_aside(directory: &Path) -> Result<PathBuf> {
    let open = Directory::open(directory)?;
    let here = paths::pinned(&open);
    let free = names_aside().find(|name| !here.join(name).exists());
    let name = free.context("it is damaged, as were those before it; check the disk, and remove damaged-*.sqlite")?;
    // The database goes last, since SQLite would delete a log that it found alone.
    for (from, to) in files(&here.join(FILE)).into_iter().zip(files(&here.join(&name))).rev() {
        if from.exists() {
            std::fs::rename(from, to).context("it is damaged, and cannot be renamed")?;
        }
    }
    Ok(directory.join(name))
}
