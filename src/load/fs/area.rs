//! A scratch directory, for the one workload whose files need names.
//!
//! Its owner holds a lock on a marker inside, which the kernel releases however that process ends. So a later run can
//! tell an abandoned area from one in use, and from a directory that merely has such a name.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, Mode, OFlags};

use crate::load::Stop;
use crate::paths::{self, Directory};

pub const FILES_PER_DIRECTORY: u64 = 100;
const PREFIX: &str = ".iotoll-scratch-";
const OVERLAY_MAGIC: rustix::fs::FsWord = 0x794c_7630;
const MARKER: &str = "made-by-iotoll";

#[derive(Clone, Copy)]
pub enum Side {
    Original,
    Copy,
}

impl Side {
    fn letter(self) -> char {
        ['a', 'b'][self as usize]
    }

    fn directory(self, file: u64) -> String {
        format!("{}{}", self.letter(), file / FILES_PER_DIRECTORY)
    }

    fn file(self, number: u64) -> String {
        format!("{}/f{number}", self.directory(number))
    }
}

/// A copy of an area is somebody's data, so the marker holds for one directory only.
fn marker_text(directory: &OwnedFd) -> io::Result<String> {
    Ok(format!("iotoll scratch area in inode {}\n", rustix::fs::fstat(directory)?.st_ino))
}

/// Never through a symbolic link: root may be working in a directory that others can write to.
fn open_directory(parent: impl std::os::fd::AsFd, path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat(parent, path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

/// The names in a directory that are one of `letters` and then digits: the only ones that an area is given.
fn own_names(directory: &OwnedFd, letters: &[char]) -> Vec<String> {
    let entries = rustix::fs::Dir::read_from(directory).into_iter().flatten().flatten();
    let is_own = |name: &String| name.strip_prefix(letters).is_some_and(|digits| digits.parse::<u64>().is_ok());
    entries.filter_map(|entry| Some(entry.file_name().to_str().ok()?.to_owned())).filter(is_own).collect()
}

struct Held {
    path: PathBuf,
    parent: Directory,
    directory: OwnedFd,
    _locked_marker: File,
}

/// A handle. The area stays until [`Area::clear`].
#[derive(Clone)]
pub struct Area(Arc<Held>);

impl Area {
    pub fn create(place: &Path) -> io::Result<Self> {
        let (parent, name) = (Directory::open(place)?, paths::unique_name(PREFIX));
        rustix::fs::mkdirat(&parent, &name, Mode::RWXU)?;
        let directory = open_directory(&parent, name.as_ref())?;
        let mark = || {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut marker = File::from(rustix::fs::openat(&directory, MARKER, flags, Mode::RUSR | Mode::WUSR)?);
            // Whoever may write in the parent could have put a directory of theirs there, and would fill it with links.
            if rustix::fs::fstat(&directory)?.st_uid != rustix::fs::fstat(&marker)?.st_uid {
                return Err(io::Error::other("another user has replaced it"));
            }
            marker.lock()?;
            marker.write_all(marker_text(&directory)?.as_bytes()).map(|()| marker)
        };
        let marker = mark().inspect_err(|_| {
            let _ = rustix::fs::unlinkat(&directory, MARKER, AtFlags::empty());
            let _ = rustix::fs::unlinkat(&parent, &name, AtFlags::REMOVEDIR);
        })?;
        Ok(Self(Arc::new(Held { path: place.join(name), parent, directory, _locked_marker: marker })))
    }

    fn abandoned(path: PathBuf) -> Option<Self> {
        let parent = Directory::open(path.parent()?).ok()?;
        let directory = open_directory(&parent, path.file_name()?.as_ref()).ok()?;
        let is_own = rustix::fs::fstat(&directory).ok()?.st_uid == rustix::process::geteuid().as_raw();
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let marker = File::from(is_own.then(|| rustix::fs::openat(&directory, MARKER, flags, Mode::empty()))?.ok()?);
        let mut text = String::new();
        marker.try_lock().ok()?;
        (&marker).take(100).read_to_string(&mut text).ok()?;
        (text == marker_text(&directory).ok()?)
            .then(|| Self(Arc::new(Held { path, parent, directory, _locked_marker: marker })))
    }

    // All by descriptor: the area's own name may be in a directory where somebody else can change it.
    pub fn make_directory(&self, side: Side, file: u64) -> io::Result<()> {
        Ok(rustix::fs::mkdirat(&self.0.directory, side.directory(file), Mode::RWXU)?)
    }

    pub fn remove_directory(&self, side: Side, file: u64) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.0.directory, side.directory(file), AtFlags::REMOVEDIR)?)
    }

    pub fn create_file(&self, side: Side, number: u64) -> io::Result<File> {
        self.open_with(side, number, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
    }

    pub fn open(&self, side: Side, number: u64) -> io::Result<File> {
        self.open_with(side, number, OFlags::RDONLY)
    }

    fn open_with(&self, side: Side, number: u64, flags: OFlags) -> io::Result<File> {
        Ok(rustix::fs::openat(&self.0.directory, side.file(number), flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)?
            .into())
    }

    pub fn stat(&self, side: Side, number: u64) -> io::Result<()> {
        Ok(rustix::fs::statat(&self.0.directory, side.file(number), AtFlags::SYMLINK_NOFOLLOW).map(drop)?)
    }

    pub fn remove(&self, side: Side, number: u64) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.0.directory, side.file(number), AtFlags::empty())?)
    }

    pub fn sync(&self) -> io::Result<()> {
        Ok(rustix::fs::fsync(&self.0.directory)?)
    }

    pub fn is_on_overlay(&self) -> io::Result<bool> {
        Ok(rustix::fs::fstatfs(&self.0.directory)?.f_type == OVERLAY_MAGIC)
    }

    /// Removes what iotoll made. Anything else that was put there stays, and so does the area then.
    /// It goes on after a stop, and checks for one only to show that it is alive.
    pub fn clear(&self, stop: &Stop) -> io::Result<()> {
        let (top, letters) = (&self.0.directory, [Side::Original.letter(), Side::Copy.letter()]);
        // A worker that was interrupted may still be making its last file.
        for _ in 0..3 {
            for name in own_names(top, &letters) {
                let _ = stop.check();
                let Ok(directory) = open_directory(top, name.as_ref()) else { continue };
                own_names(&directory, &['f'])
                    .iter()
                    .for_each(|file| _ = rustix::fs::unlinkat(&directory, file, AtFlags::empty()));
                let _ = rustix::fs::unlinkat(top, &name, AtFlags::REMOVEDIR);
            }
        }
        // With the marker in place, a later run can try again.
        if !own_names(top, &letters).is_empty() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        rustix::fs::unlinkat(top, MARKER, AtFlags::empty())?;
        Ok(rustix::fs::unlinkat(&self.0.parent, self.0.path.file_name().unwrap_or_default(), AtFlags::REMOVEDIR)?)
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

/// Clears the areas in `parent` that killed runs of this user left, and returns their paths.
pub fn clear_abandoned(parent: &Path, stop: &Stop) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    let areas = named.filter_map(|entry| Area::abandoned(entry.path()));
    areas.filter(|area| area.clear(stop).is_ok()).map(|area| area.path().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_a_file(parent: &Path) -> Area {
        let area = Area::create(parent).unwrap();
        area.make_directory(Side::Copy, 0).unwrap();
        area.create_file(Side::Copy, 0).unwrap();
        area
    }

    #[test]
    fn only_an_abandoned_area_is_cleared_and_only_of_its_own_files() {
        let parent = tempfile::tempdir().unwrap();
        let parent = parent.path();
        let (in_use, abandoned) = (with_a_file(parent), with_a_file(parent).path().to_owned());
        let added_to = with_a_file(parent).path().to_owned();
        fs::write(added_to.join("b0/notes"), "precious").unwrap();
        let copied = parent.join(format!("{PREFIX}copy"));
        fs::create_dir_all(copied.join("a0")).unwrap();
        fs::copy(abandoned.join(MARKER), copied.join(MARKER)).unwrap();
        fs::write(copied.join("a0/f0"), "precious").unwrap();
        std::os::unix::fs::symlink(copied.join("a0"), added_to.join("a1")).unwrap();
        std::os::unix::fs::symlink(in_use.path(), parent.join(format!("{PREFIX}link"))).unwrap();

        assert_eq!(clear_abandoned(parent, &Stop::default()), std::slice::from_ref(&abandoned));
        let exist = [
            abandoned,
            added_to.join("b0/f0"),
            added_to.join("b0/notes"),
            copied.join("a0/f0"),
            in_use.path().join("b0/f0"),
        ];
        assert_eq!(exist.map(|path| path.exists()), [false, false, true, true, true]);
    }
}
