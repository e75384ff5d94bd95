//! A file that is written whole or not at all.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use crate::model::UsageError;

pub struct Destination {
    path: PathBuf,
}

impl Destination {
    /// Finds out before a measurement, not after it, whether its result can be saved without harm to any of `inputs`.
    pub fn new<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let mut destination = Self { path: path.to_owned() };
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
            }
            Ok(_) => bail!("cannot save to {}: it is not a regular file; name a file", path.display()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(destination.failed(error)),
            Err(_) if path.file_name().is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                bail!("cannot save to {}: it has no file name; name a file", path.display())
            }
            Err(_) => {}
        }
        tempfile::tempfile_in(destination.directory()).map_err(|error| destination.failed(error))?;
        Ok(destination)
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

    pub fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.replace(contents).map_err(|error| self.failed(error))
    }

    fn replace(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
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
        draft.persist(&self.path)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_draft() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("result.json");
        let destination = Destination::new(&path, []).unwrap();
        destination.write(|out| out.write_all(b"old")).unwrap();
        let failure = destination.write(|out| out.write_all(b"new").and(Err(io::ErrorKind::StorageFull.into())));
        assert!(failure.unwrap_err().to_string().contains("no storage space"));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
