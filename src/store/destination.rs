//! A file that is written whole or not at all, and that costs nobody their data.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use tempfile::NamedTempFile;

use super::occupant::{Form, Occupant};
use crate::model::{SaveTo, UsageError};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

pub struct Destination {
    path: PathBuf,
    form: Form,
    force: bool,
}

/// Where a link to a file that is still to be made leads. The kernel has just agreed to follow it.
fn end_of_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS + 1).last().unwrap_or_default()
}

impl Destination {
    /// Finds out before a measurement, not after it, whether its result can be saved without harm to any of `inputs`.
    pub fn new<'a>(to: &SaveTo, form: Form, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let path = &to.path;
        let mut destination = Self { path: path.to_owned(), form, force: to.force };
        match path.metadata() {
            Ok(found) if found.is_file() => {
                let is_same =
                    |input: &Path| input.metadata().is_ok_and(|m| (m.dev(), m.ino()) == (found.dev(), found.ino()));
                if inputs.into_iter().any(is_same) {
                    bail!(UsageError(format!(
                        "saving to {} would replace what is being read; choose another name",
                        path.display()
                    )));
                }
                let streams = [1, 2].map(|descriptor| PathBuf::from(format!("/proc/self/fd/{descriptor}")));
                if streams.iter().any(|stream| is_same(stream)) {
                    bail!(UsageError(format!(
                        "{} is where the output goes; use --json, or another name",
                        path.display()
                    )));
                }
                // A rename would replace even a file that this user may not write, and a link rather than its file.
                rustix::fs::access(path, rustix::fs::Access::WRITE_OK).map_err(|e| destination.failed(e.into()))?;
                destination.path = path.canonicalize().map_err(|error| destination.failed(error))?;
                if !to.force && form.occupant(path).map_err(|error| destination.failed(error))? == Occupant::OtherKind {
                    bail!(UsageError(format!(
                        "{} holds something other than {}; name another file, or replace it with --force",
                        path.display(),
                        form.name()
                    )));
                }
            }
            Ok(_) => bail!("cannot save to {}: it is not a regular file; name a file", path.display()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(destination.failed(error)),
            Err(_) if path.file_name().is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                bail!("cannot save to {}: it has no file name; name a file", path.display())
            }
            Err(_) => destination.path = end_of_links(path),
        }
        tempfile::tempfile_in(destination.directory()).map_err(|error| destination.failed(error))?;
        Ok(destination)
    }

    /// Where it will be, however it was spelled.
    pub fn place(&self) -> PathBuf {
        self.directory().canonicalize().unwrap_or_default().join(self.path.file_name().unwrap_or_default())
    }

    fn directory(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn failed(&self, error: io::Error) -> anyhow::Error {
        anyhow!(
            "cannot save to {}: {}; choose a place that exists, is writable and has room",
            self.path.display(),
            error
        )
    }

    /// Returns a note for the user, if the old file was first kept as a backup. The file is judged again now, since
    /// somebody may have put it there during the run.
    pub fn write(
        &self,
        is_complete: bool,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Option<String>> {
        let replace = || {
            let draft = self.draft(contents)?;
            let why = match self.form.occupant(&self.path) {
                Ok(Occupant::Replaceable) => None,
                Ok(Occupant::CompleteResult) => (!is_complete).then_some("was a complete result, and this one is not"),
                Ok(Occupant::OtherKind) | Err(_) if self.force => None,
                Ok(Occupant::SameKind | Occupant::OtherKind) => Some("was not iotoll's"),
                Err(error) => return Err(error),
            };
            let backup = why.map(|why| self.back_up().map(|backup| (why, backup))).transpose()?;
            draft.persist(&self.path)?;
            Ok(backup
                .map(|(why, backup)| format!("{} {why}. It is kept as {}.", self.path.display(), backup.display())))
        };
        replace().map_err(|error| self.failed(error))
    }

    fn draft(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<NamedTempFile> {
        let old = self.path.metadata().ok();
        let permissions = old.as_ref().map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let draft =
            tempfile::Builder::new().prefix(".iotoll-").permissions(permissions).tempfile_in(self.directory())?;
        if let Some(old) = old {
            // Root must not take a file from its owner. Others may not be allowed to give it back.
            let _ = std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
            draft.as_file().set_permissions(old.permissions())?;
        }
        let mut out = BufWriter::new(draft.as_file());
        contents(&mut out)?;
        out.into_inner()?.sync_all()?;
        Ok(draft)
    }

    /// To the first free name of NAME.bak, NAME.bak2 and so on. No glob or collector takes those for the real thing.
    fn back_up(&self) -> io::Result<PathBuf> {
        let mut copy = self.draft(|out| io::copy(&mut std::fs::File::open(&self.path)?, out).map(drop))?;
        for number in 1.. {
            let backup =
                self.path.with_added_extension(if number == 1 { "bak".to_owned() } else { format!("bak{number}") });
            match copy.persist_noclobber(&backup) {
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => copy = taken.file,
                kept => return Ok(kept.map(|_| backup)?),
            }
        }
        unreachable!("there is no last number")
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
