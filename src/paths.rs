//! Directories that files are made in. Root follows no symbolic link that another user owns.
//!
//! A path is walked one name at a time, and all that follows is done by descriptor. So nobody can put a link in its
//! place between the check and the use.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;
const ONLY_NAMED: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub struct Directory(OwnedFd);

#[derive(Debug, thiserror::Error)]
#[error("{} is another user's symbolic link, which root does not follow", .0.display())]
struct ForeignLink(OsString);

pub fn is_foreign_link(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<ForeignLink>())
}

#[derive(Default)]
struct Walk {
    links: usize,
}

impl Walk {
    /// Where `name` leads, if it is a link that may be followed.
    fn link(&mut self, parent: &Directory, name: &OsStr) -> io::Result<Option<PathBuf>> {
        let entry = match rustix::fs::openat(parent, name, ONLY_NAMED, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(None),
            entry => entry?,
        };
        let found = rustix::fs::fstat(&entry)?;
        if FileType::from_raw_mode(found.st_mode) != FileType::Symlink {
            return Ok(None);
        }
        if found.st_uid != 0 && rustix::process::geteuid().is_root() {
            return Err(io::Error::other(ForeignLink(name.to_owned())));
        }
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        let target = rustix::fs::readlinkat(&entry, "", Vec::new())?;
        Ok(Some(OsString::from_vec(target.into_bytes()).into()))
    }

    /// With a mode, missing directories are made. The end of a link never is: its disk may not be mounted.
    fn directory(&mut self, mut at: Directory, path: &Path, make: Option<Mode>) -> io::Result<Directory> {
        for name in path.components().map(Component::as_os_str) {
            let mut next = at.child(name);
            if let (Err(Errno::NOENT), Some(mode)) = (&next, make) {
                next = match rustix::fs::mkdirat(&at, name, mode) {
                    Ok(()) | Err(Errno::EXIST) => at.child(name),
                    Err(error) => Err(error),
                };
            }
            at = match next {
                Err(Errno::NOTDIR) if let Some(target) = self.link(&at, name)? => self.directory(at, &target, None)?,
                next => next?,
            };
        }
        Ok(at)
    }

    fn file(&mut self, at: Directory, path: &Path) -> io::Result<(Directory, OsString)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
        let at = self.directory(at, parent, None)?;
        match self.link(&at, name)? {
            Some(target) => self.file(at, &target),
            None => Ok((at, name.to_owned())),
        }
    }
}

pub fn unique_name(prefix: &str) -> OsString {
    format!("{prefix}{:016x}", fastrand::u64(..)).into()
}

impl Directory {
    /// A user who may not search the working directory can still use an absolute path.
    fn start_of(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::openat(CWD, if path.has_root() { "/" } else { "." }, ONLY_NAMED, Mode::empty())?))
    }

    fn child(&self, name: &OsStr) -> rustix::io::Result<Self> {
        rustix::fs::openat(self, name, ONLY_NAMED | OFlags::DIRECTORY, Mode::empty()).map(Self)
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Walk::default().directory(Self::start_of(path)?, path, None)
    }

    /// Makes those of its directories that are missing.
    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        Walk::default().directory(Self::start_of(path)?, path, Some(Mode::from_raw_mode(mode)))
    }

    /// The directory and name at the end of a file's links. The file need not exist.
    pub fn of_file(path: &Path) -> io::Result<(Self, OsString)> {
        Walk::default().file(Self::start_of(path)?, path)
    }

    /// `name` is not followed if it is a link. `mode` is for a new file.
    pub fn file(&self, name: impl AsRef<OsStr>, flags: OFlags, mode: u32) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(self, name.as_ref(), flags, Mode::from_raw_mode(mode))?.into())
    }

    pub fn new_file(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        self.file(name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)
    }

    /// Where the file system cannot make such a file, it has a name for a moment.
    pub fn nameless_file(&self) -> io::Result<File> {
        match self.file(".", OFlags::RDWR | OFlags::TMPFILE, 0o600) {
            Err(error)
                if matches!(Errno::from_io_error(&error), Some(Errno::OPNOTSUPP | Errno::ISDIR | Errno::NOENT)) =>
            {
                let name = unique_name(".iotoll-");
                let file = self.new_file(&name, 0o600)?;
                self.remove(&name).map(|()| file)
            }
            made => made,
        }
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(self, name, AtFlags::empty())?)
    }
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A path that leads to this very file or directory for as long as it is open, for calls that take no descriptor.
pub fn pinned(open: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", open.as_fd().as_raw_fd()).into()
}

/// A path without its links. Its last name need not exist.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    let (directory, name) = match Directory::open(path) {
        Ok(directory) => (directory, None),
        Err(_) => Directory::of_file(path).map(|(directory, name)| (directory, Some(name)))?,
    };
    // Without /proc it stays as it was given.
    let Ok(mut real) = pinned(&directory).read_link() else { return std::path::absolute(path) };
    real.extend(name);
    Ok(real)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_users_own_links_lead_where_the_kernel_takes_them() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().canonicalize().unwrap().join(name);
        std::fs::create_dir_all(path("a/b")).unwrap();
        for (name, target) in
            [("near", "a/b".into()), ("far", path("near")), ("a/b/up", "../new".into()), ("loop", "loop".into())]
        {
            symlink::<PathBuf, _>(target, path(name)).unwrap();
        }
        let end = |name| real(&path(name));
        assert_eq!(
            ["far/x", "near/../x", "far/up"].map(|name| end(name).unwrap()),
            ["a/b/x", "a/x", "a/new"].map(path)
        );
        for name in ["loop", "loop/x"] {
            assert_eq!(end(name).unwrap_err().raw_os_error(), Some(libc::ELOOP));
        }
        assert!(Directory::create(&path("far/c/d"), 0o700).is_ok() && path("a/b/c/d").is_dir());
        assert!(Directory::create(&path("far/up/d"), 0o700).is_err() && !path("a/new").exists());
    }

    #[test]
    fn a_link_that_takes_a_directorys_place_afterwards_gets_no_file() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        let directory = Directory::create(&path("asked"), 0o700).unwrap();
        std::fs::rename(path("asked"), path("moved")).unwrap();
        symlink(".", path("asked")).unwrap();
        directory.new_file("x".as_ref(), 0o600).unwrap();
        assert_eq!(["x", "moved/x"].map(|name| path(name).exists()), [false, true]);
    }
}
