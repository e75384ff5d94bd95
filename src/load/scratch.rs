//! Scratch files. They have no name, so nothing is left behind however iotoll ends.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use rustix::fs::{AtFlags, CWD, OFlags};
use rustix::io::Errno;
use rustix::process::Resource;

use super::{Stop, data};
use crate::model::units::{GIB, KIB, MIB, show_bytes, show_size};
use crate::model::work::Space;
use crate::paths::{self, Directory};
use crate::sys::memory::Buffers;

/// The file's length is a multiple of this, which suits any disk's direct I/O.
const GRAIN_BYTES: u64 = 64 * KIB;
const CHUNK_BYTES: u64 = MIB;
/// A bound on dirty data, and so on the time that a stop can be kept waiting.
const SYNC_BYTES: u64 = 16 * MIB;

/// This part of a file system is left free, up to a limit.
const RESERVE_PARTS: u64 = 20;
const MOST_RESERVED_INODES: u64 = 100_000;

/// `None` where the file system does not say.
pub fn space(file: &File) -> Option<Space> {
    let found = rustix::fs::fstatvfs(file).ok().filter(|found| found.f_blocks > 0)?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
    Some(Space { used_bytes: bytes(found.f_blocks.saturating_sub(found.f_bfree)), free_bytes: bytes(found.f_bavail) })
}

fn cannot_make(place: &Path, error: std::io::Error) -> anyhow::Error {
    anyhow!("cannot make a scratch file in {}: {error}; name a directory that you can write to", place.display())
}

pub fn create(place: &Path, size: u64) -> Result<File> {
    let file = Directory::open(place).and_then(|directory| directory.nameless_file());
    check_size(file.map_err(|error| cannot_make(place, error))?, place, size)
}

fn check_size(file: File, directory: &Path, size: u64) -> Result<File> {
    let size = size.next_multiple_of(GRAIN_BYTES);
    if let Some(limit) = rustix::process::getrlimit(Resource::Fsize).current.filter(|&limit| limit < size) {
        bail!(
            "files are limited to {} (ulimit -f), and the scratch file needs {}; lower --size",
            show_size(limit),
            show_size(size)
        );
    }
    check_room(&file, directory, size).map(|()| file)
}

/// Other people's writes must not start failing because of a measurement.
pub fn check_room(file: &File, directory: &Path, size: u64) -> Result<()> {
    let Some(Space { used_bytes, free_bytes: free }) = space(file) else { return Ok(()) };
    let reserve = (used_bytes.saturating_add(free) / RESERVE_PARTS).min(GIB);
    ensure!(
        free >= size + reserve,
        "not enough space in {}: {} is free, and the scratch file needs {} with {} to spare; lower --size, or name \
         another directory",
        directory.display(),
        show_bytes(free as f64),
        show_size(size),
        show_bytes(reserve as f64)
    );
    Ok(())
}

/// Nor must their files fail to be made. Some file systems have no fixed number of inodes, and report none.
pub fn check_inodes(file: &File, directory: &Path, wanted: u64) -> Result<()> {
    let Some(found) = rustix::fs::fstatvfs(file).ok().filter(|found| found.f_files > 0) else { return Ok(()) };
    let (free, reserve) = (found.f_favail, (found.f_files / RESERVE_PARTS).min(MOST_RESERVED_INODES));
    ensure!(
        free >= wanted + reserve,
        "not enough inodes in {}: {free} are free, and the scratch files need {wanted} with {reserve} to spare; lower \
         --nrfiles, or name another directory",
        directory.display()
    );
    Ok(())
}

/// Makes a scratch file that stays. It gets its name only once it is whole, and never replaces another.
pub fn keep(path: &Path, size: u64, stop: &Stop) -> Result<()> {
    let (place, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
    let directory = Directory::open(place).map_err(|error| cannot_make(place, error))?;
    let file = match directory.file(".", OFlags::TMPFILE | OFlags::RDWR, 0o600) {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::OPNOTSUPP | Errno::ISDIR)) => {
            bail!("the file system of {} cannot make a file safely; name an existing file", place.display())
        }
        file => check_size(file.map_err(|error| cannot_make(place, error))?, place, size)?,
    };
    fill(&file, place, size, 0, stop)?;
    let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
    match rustix::fs::linkat(CWD, paths::pinned(&file), &directory, name, AtFlags::SYMLINK_FOLLOW) {
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(error) => bail!("cannot make {}: {error}; name an existing file or a block device", path.display()),
    }
}

fn remedy(error: &std::io::Error, is_direct: bool) -> &'static str {
    match error.raw_os_error() {
        Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG) => "lower --size, or name another directory",
        Some(libc::EINVAL | libc::EOPNOTSUPP | libc::ENOSYS | libc::EPERM) if is_direct => {
            "its file system refuses writes with O_DIRECT; use --buffered (in a fio job, direct=0)"
        }
        _ if is_direct => {
            "check the kernel's log (dmesg); if the file system refuses O_DIRECT, use --buffered (in a fio job, direct=0)"
        }
        _ => "check the file system and the kernel's log (dmesg)",
    }
}

/// Writes random bytes throughout, so that no layer can share or skip a block, nor compress it more than was asked.
pub fn fill(file: &File, directory: &Path, size: u64, compress_percent: u8, stop: &Stop) -> Result<()> {
    let is_direct = rustix::fs::fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::DIRECT));
    let failed = |error: std::io::Error| {
        anyhow!("cannot write the scratch file in {}: {error}; {}", directory.display(), remedy(&error, is_direct))
    };
    let size = size.next_multiple_of(GRAIN_BYTES);
    let (mut buffers, mut rng) = (Buffers::new(1, CHUNK_BYTES as usize)?, fastrand::Rng::new());
    for offset in (0..size).step_by(CHUNK_BYTES as usize) {
        stop.check()?;
        // Another target on this file system, or somebody else, may have taken the room since the file was made.
        if offset.is_multiple_of(SYNC_BYTES) {
            check_room(file, directory, size - offset)?;
        }
        let chunk = &mut buffers.slot_mut(0)[..CHUNK_BYTES.min(size - offset) as usize];
        data::fill(chunk, compress_percent, &mut rng);
        file.write_all_at(chunk, offset).map_err(failed)?;
        let end = offset + chunk.len() as u64;
        if end == size || end.is_multiple_of(SYNC_BYTES) {
            file.sync_data().map_err(failed)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_advice_fits_the_failure() {
        let advice = |errno, is_direct| super::remedy(&std::io::Error::from_raw_os_error(errno), is_direct);
        assert_eq!(
            advice(libc::EINVAL, true),
            "its file system refuses writes with O_DIRECT; use --buffered (in a fio job, direct=0)"
        );
        assert!(advice(libc::ENOSPC, true).starts_with("lower --size"));
        assert!(!advice(libc::EINVAL, false).contains("--"));
    }
}
