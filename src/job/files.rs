//! Decides what a job reads and writes. A file that exists is only ever read; any other becomes a scratch file.

use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Overrides;
use super::draft::Options;
use crate::model::JobTarget;

/// One that is missing here is a device on the machine that the file was written for.
fn is_device(path: &Path) -> bool {
    match path.metadata().map(|found| found.file_type()) {
        Ok(kind) => kind.is_block_device() || kind.is_char_device(),
        Err(_) => path.starts_with("/dev") && !path.starts_with("/dev/shm"),
    }
}

/// Of a file or a block device.
pub fn length(target: &JobTarget) -> Option<u64> {
    let JobTarget::Existing(path) = target else { return None };
    let kind = path.metadata().ok()?.file_type();
    // Opening anything else may block.
    (kind.is_file() || kind.is_block_device()).then(|| std::fs::File::open(path).ok()?.seek(SeekFrom::End(0)).ok())?
}

pub fn target(options: &Options<'_>, writes: bool, overrides: &Overrides) -> Result<JobTarget> {
    let (names, directories) = (options.paths("filename")?, options.paths("directory")?);
    let refuse = |name: &str, reason: &str| options.draft.setting(name).map(|setting| setting.error(reason));
    let base = directories.first().cloned().unwrap_or_default();
    // fio would look in the working directory. DIR is the next most likely place.
    let places = |name: &PathBuf| [Some(base.join(name)), overrides.directory.as_ref().map(|dir| dir.join(name))];
    let find = |name: &PathBuf| places(name).into_iter().flatten().find(|path| path.exists());
    let device = names.iter().flat_map(places).flatten().find(|path| is_device(path));
    let existing = names.iter().find_map(find).filter(|_| !writes);
    let problem = match (&device, &existing) {
        (Some(_), _) if writes => refuse(
            "filename",
            "iotoll never writes to a device; remove this, and name a directory on that disk for a scratch file",
        ),
        (Some(_), None) if overrides.directory.is_none() => {
            refuse("filename", "there is no such device; correct this, or name a directory for a scratch file")
        }
        (_, Some(_)) if names.len() > 1 => refuse("filename", "iotoll reads one file for each job; give each a job"),
        (_, None) if directories.len() > 1 && overrides.directory.is_none() => {
            refuse("directory", "iotoll uses one directory for each job; give each a job")
        }
        _ => None,
    };
    if let Some(problem) = problem {
        bail!(problem);
    } else if let Some(path) = existing {
        return Ok(JobTarget::Existing(path));
    }
    let instead_of = names.first().map(|name| base.join(name));
    let own = instead_of.as_deref().map_or(Some(&*base), Path::parent).filter(|path| *path != "");
    if let Some(path) = own.filter(|path| overrides.directory.is_none() && !overrides.is_dry_run && !path.is_dir()) {
        let reason = format!("there is no directory {}; name one after the job file", path.display());
        let cause = if base.as_os_str().is_empty() || base.is_dir() { "filename" } else { "directory" };
        refuse(cause, &reason).map_or(Ok(()), Err)?;
    }
    Ok(JobTarget::Scratch { directory: overrides.directory.clone().or(own.map(Path::to_owned)), instead_of })
}
