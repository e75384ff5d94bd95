//! Names a job's files as fio does. A file that exists is only ever read; a scratch file stands in for any other.

use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Overrides;
use super::draft::Options;
use super::syntax::Place;
use crate::model::job::JobTarget;
use crate::paths;

/// Over all jobs. Each needs a descriptor.
pub const MAX_FILES: usize = 65_536;
const DEFAULT_FORMAT: &str = "$jobname.$jobnum.$filenum";

/// One that is missing here is a device on the machine that the file was written for.
fn is_device(path: &Path) -> bool {
    match path.metadata().map(|found| found.file_type()) {
        Ok(kind) => kind.is_block_device() || kind.is_char_device(),
        Err(_) => path.starts_with("/dev") && !path.starts_with("/dev/shm"),
    }
}

/// Of a file or a block device.
pub fn length(path: &Path) -> Option<u64> {
    let found = path.metadata().ok()?;
    if found.file_type().is_block_device() {
        return std::fs::File::open(path).ok()?.seek(SeekFrom::End(0)).ok();
    }
    found.is_file().then_some(found.len())
}

/// The one spelling of a path, whose end need not exist.
pub fn resolved(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    for ancestor in path.ancestors() {
        match paths::real(ancestor) {
            Ok(mut real) => {
                real.extend(path.components().skip(ancestor.components().count()));
                return real;
            }
            // The link stays in the path, so that no scratch file is made through it.
            Err(error) if paths::is_foreign_link(&error) => break,
            Err(_) => {}
        }
    }
    path
}

/// Adds the regular files under a directory that hold a block, up to one more than there may be.
fn walk(directory: &Path, least_bytes: u64, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in directory.read_dir()? {
        let entry = entry?;
        let facts = entry.metadata()?;
        if found.len() > MAX_FILES {
            break;
        } else if facts.is_dir() {
            walk(&entry.path(), least_bytes, found)?;
        } else if facts.is_file() && facts.len() >= least_bytes {
            found.push(entry.path());
        }
    }
    Ok(())
}

/// What a job's options say about the names and places of its files.
pub struct Names<'a> {
    options: &'a Options<'a>,
    overrides: &'a Overrides,
    section: &'a Place,
    directories: Vec<PathBuf>,
    /// All of the job's threads share these.
    listed: Vec<PathBuf>,
    /// For the names that fio makes up where none is listed.
    format: String,
    /// For each thread.
    pub count: usize,
    /// The option that names them, unless fio's default does.
    pub option: Option<&'static str>,
}

impl<'a> Names<'a> {
    pub fn read(
        options: &'a Options<'a>,
        overrides: &'a Overrides,
        section: &'a Place,
        job: &str,
        block_bytes: u64,
    ) -> Result<Self> {
        let mut directories = options.paths("directory")?;
        let mut listed = options.paths("filename")?;
        let under = options.get("opendir", |text| {
            let mut found = Vec::new();
            walk(Path::new(text), block_bytes, &mut found).map_err(|error| format!("cannot list it: {error}"))?;
            found.sort();
            if found.is_empty() { Err("it has no file that holds a block".to_owned()) } else { Ok(found) }
        })?;
        if let Some(found) = under {
            listed = found;
            directories.clear();
        }
        let format = options.get("filename_format", |text| Ok(text.to_owned()))?.filter(|text| !text.is_empty());
        let format = format.as_deref().unwrap_or(DEFAULT_FORMAT).replace("$jobname", job);
        let made_up = options.within("nrfiles", 1, MAX_FILES as u64)?.unwrap_or(1) as usize;
        let count = if listed.is_empty() { made_up } else { listed.len() };
        let option = ["opendir", "filename", "filename_format"].into_iter().find(|name| options.is_given(name));
        Ok(Self { options, overrides, section, directories, listed, format, count, option })
    }

    fn refusal(&self, option: &str, reason: &str) -> anyhow::Error {
        self.options.draft.setting(option).map_or_else(|| self.section.error(reason), |setting| setting.error(reason))
    }

    /// Where fio would have one of a thread's files, or where it is found in the directory of iotoll's own flags.
    pub fn path(&self, thread: usize, file: usize, writes: bool) -> Result<PathBuf> {
        let made_up = || self.format.replace("$jobnum", &thread.to_string()).replace("$filenum", &file.to_string());
        let name = self.listed.get(file).cloned().unwrap_or_else(|| made_up().into());
        // Threads are dealt out to the directories only if they have files of their own.
        let turn = if self.listed.is_empty() { thread % self.directories.len().max(1) } else { 0 };
        let directory = self.directories.get(turn);
        // fio puts the directory before an absolute name too.
        let path = directory.map_or(name.clone(), |directory| directory.join(name.strip_prefix("/").unwrap_or(&name)));
        let elsewhere = self.overrides.directory.as_ref().map(|directory| directory.join(&name));
        let path = elsewhere.filter(|other| !path.exists() && other.exists()).unwrap_or(path);

        let option = self.option.unwrap_or("directory");
        if writes && (is_device(&path) || is_device(&name)) {
            let reason =
                "iotoll never writes to a device; remove this, and name a directory on that disk for a scratch file";
            bail!(self.refusal(option, reason));
        } else if self.overrides.directory.is_some() || path.exists() {
            return Ok(path);
        } else if is_device(&path) {
            bail!(
                self.refusal(option, "there is no such device; correct this, or name a directory for a scratch file")
            );
        }
        // fio would make a missing mount point, and measure the disk under it.
        let (option, needed) = match directory {
            Some(directory) => ("directory", Some(directory.as_path())),
            None => (option, self.listed.get(file).filter(|name| name.is_absolute()).and_then(|name| name.parent())),
        };
        if let Some(missing) = needed.filter(|needed| !self.overrides.is_dry_run && !needed.is_dir()) {
            let reason = format!("there is no directory {}; name one after the job file", missing.display());
            bail!(self.refusal(option, &reason));
        }
        Ok(path)
    }

    /// A scratch file on the file system that holds `path`, or would.
    pub fn stand_in(&self, path: &Path) -> JobTarget {
        let instead_of = resolved(path);
        let is_place = |above: &&Path| self.overrides.is_dry_run || above.is_dir();
        let own = instead_of.ancestors().skip(1).find(is_place).unwrap_or(Path::new("."));
        JobTarget::Scratch { directory: self.overrides.directory.as_deref().unwrap_or(own).to_owned(), instead_of }
    }
}
