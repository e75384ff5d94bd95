//! A file that is written whole or not at all, and that costs nobody their data.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rustix::fs::{Access, AtFlags, OFlags};

use super::occupant::{Form, Occupant};
use crate::model::UsageError;
use crate::model::plan::SaveTo;
use crate::paths::{self, Directory};

/// It is looked up afresh for each use, since a measured command may remove the directory and make it again.
pub struct Destination {
    path: PathBuf,
    form: Form,
    force: bool,
}

/// Makes a file with the owner and permissions of `old`, or leaves none.
fn write_new(
    directory: &Directory,
    name: &OsStr,
    old: Option<&Metadata>,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let file = directory.new_file(name, old.map_or(0o666, |old| old.mode() & 0o777))?;
    let fill = || {
        if let Some(old) = old {
            // Root must not take a file from its owner. Others may not be allowed to give it back.
            let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
            file.set_permissions(old.permissions())?;
        }
        let mut out = BufWriter::new(&file);
        contents(&mut out)?;
        out.into_inner()?.sync_all()
    };
    fill().inspect_err(|_| _ = directory.remove(name))
}

/// To the first free name of NAME.bak, NAME.bak2 and so on. No glob or collector takes those for the real thing.
fn back_up(directory: &Directory, name: &OsStr, mut old: &File) -> io::Result<OsString> {
    old.rewind()?;
    for number in 1.. {
        let extension = if number == 1 { "bak".to_owned() } else { format!("bak{number}") };
        let backup = Path::new(name).with_added_extension(extension).into_os_string();
        match write_new(directory, &backup, Some(&old.metadata()?), |out| io::copy(&mut old, out).map(drop)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            kept => return kept.map(|()| backup),
        }
    }
    unreachable!("there is no last number")
}

fn existing(directory: &Directory, name: &OsStr) -> io::Result<Option<Metadata>> {
    match directory.file(name, OFlags::PATH, 0).and_then(|entry| entry.metadata()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found?).filter(Metadata::is_file)),
    }
}

impl Destination {
    /// Finds out before a measurement, not after it, whether its result can be saved without harm to any of `inputs`.
    pub fn new<'a>(to: &SaveTo, form: Form, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let path = &to.path;
        let destination = Self { path: path.to_owned(), form, force: to.force };
        let failed = |error| destination.failed(error);
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            bail!("cannot save to {}: it is not a regular file; name a file", path.display());
        } else if path.file_name().is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            bail!("cannot save to {}: it has no file name; name a file", path.display());
        }
        let (directory, name) = Directory::of_file(path).map_err(failed)?;
        if let Some(found) = existing(&directory, &name).map_err(failed)? {
            let is_same =
                |input: &Path| input.metadata().is_ok_and(|m| (m.dev(), m.ino()) == (found.dev(), found.ino()));
            if inputs.into_iter().any(is_same) {
                bail!(UsageError(format!(
                    "saving to {} would replace what is being read; choose another name",
                    path.display()
                )));
            }
            if ["/proc/self/fd/1", "/proc/self/fd/2"].iter().any(|stream| is_same(stream.as_ref())) {
                bail!(UsageError(format!("{} is where the output goes; use --json, or another name", path.display())));
            }
            // A rename would replace even a file that this user may not write.
            rustix::fs::accessat(&directory, &name, Access::WRITE_OK, AtFlags::empty())
                .map_err(|e| failed(e.into()))?;
            if !to.force && destination.judge(&directory, &name).map_err(failed)?.1 == Occupant::OtherKind {
                bail!(UsageError(format!(
                    "{} holds something other than {}; name another file, or replace it with --force",
                    path.display(),
                    form.name()
                )));
            }
        }
        directory.nameless_file().map_err(failed)?;
        Ok(destination)
    }

    /// Where it will be, however it was spelled.
    pub fn place(&self) -> PathBuf {
        paths::real(&self.path).unwrap_or_else(|_| self.path.clone())
    }

    fn failed(&self, error: io::Error) -> anyhow::Error {
        let remedy = match paths::is_foreign_link(&error) {
            true => "name the place itself",
            false => "choose a place that exists, is writable and has room",
        };
        anyhow!("cannot save to {}: {error}; {remedy}", self.path.display())
    }

    fn judge(&self, directory: &Directory, name: &OsStr) -> io::Result<(File, Occupant)> {
        let file = directory.file(name, OFlags::RDONLY | OFlags::NOCTTY, 0)?;
        self.form.occupant(&file).map(|occupant| (file, occupant))
    }

    /// Backs up the old file if it is worth keeping, and then returns a note for the user.
    fn keep_old(&self, directory: &Directory, name: &OsStr, is_complete: bool) -> io::Result<Option<String>> {
        let (old, why) = match self.judge(directory, name) {
            Ok((old, Occupant::CompleteResult)) if !is_complete => (old, "was a complete result, and this one is not"),
            Ok((_, Occupant::Replaceable | Occupant::CompleteResult)) => return Ok(None),
            Ok((_, Occupant::OtherKind)) | Err(_) if self.force => return Ok(None),
            Ok((old, Occupant::SameKind | Occupant::OtherKind)) => (old, "was not iotoll's"),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error),
        };
        let (backup, place) = (back_up(directory, name, &old)?, self.place());
        Ok(Some(format!("{} {why}. It is kept as {}.", place.display(), place.with_file_name(backup).display())))
    }

    /// Returns a note for the user, if the old file was first kept as a backup. The file is judged again now, since
    /// somebody may have put it there during the run.
    pub fn write(
        &self,
        is_complete: bool,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Option<String>> {
        let replace = || {
            let (directory, name) = Directory::of_file(&self.path)?;
            let old = existing(&directory, &name)?;
            let draft = paths::unique_name(".iotoll-");
            write_new(&directory, &draft, old.as_ref(), contents)?;
            let replaced = self.keep_old(&directory, &name, is_complete).and_then(|note| {
                rustix::fs::renameat(&directory, &draft, &directory, &name)?;
                Ok(note)
            });
            replaced.inspect_err(|_| _ = directory.remove(&draft))
        };
        replace().map_err(|error| self.failed(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_draft() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("result.json");
        let destination = Destination::new(&SaveTo { path: path.clone(), force: false }, Form::Result, []).unwrap();
        destination.write(true, |out| out.write_all(b"old")).unwrap();
        let failure = destination.write(true, |out| out.write_all(b"new").and(Err(io::ErrorKind::StorageFull.into())));
        assert!(failure.unwrap_err().to_string().contains("no storage space"));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_came_during_the_run_is_kept_and_so_is_every_backup() {
        let directory = tempfile::tempdir().unwrap();
        let file = |name: &str| directory.path().join(name);
        let destination = Destination::new(&SaveTo { path: file("a.json"), force: false }, Form::Result, []).unwrap();
        for text in ["first", "second"] {
            std::fs::write(file("a.json"), text).unwrap();
            assert!(destination.write(true, |out| out.write_all(b"new")).unwrap().unwrap().contains("a.json.bak"));
        }
        let texts = ["a.json", "a.json.bak", "a.json.bak2"].map(|name| std::fs::read_to_string(file(name)).unwrap());
        assert_eq!(texts, ["new", "first", "second"]);
    }
}
