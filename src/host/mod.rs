//! /proc and /sys under a given root. Whatever is missing or unreadable is `None`.

mod activity;
mod causes;
mod cgroup;
mod container;
mod device;
mod disks;
mod facts;
mod hogs;
mod interrupts;
mod kernel;
mod limits;
mod local;
mod memory;
mod mount_table;
mod mounts;
mod owners;
#[cfg(test)]
mod properties;
mod stat;
mod tasks;
mod topology;
mod tuning;

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use activity::{Counters, Part, Reading, Served};
pub use causes::MachineCounters;
pub use cgroup::{CpuGroup, HogPlace};
pub use disks::TrafficCounter;
pub use interrupts::InterruptTable;
pub use local::LocalFilesystem;
pub use mount_table::{MINOR_BITS, MountTable, Mounted, moved};
pub use owners::{Cgroup, Names};
pub use stat::Stat;
pub use tasks::{Process, ProcessCounters, ProcessUse, RingThreads, TaskWalker, has_work_of_its_own, serves_disks};

#[derive(Clone, Debug)]
pub struct Host {
    root: PathBuf,
    /// Files that are read for every sample. Opening one costs about as much as reading it.
    kept_open: Arc<Mutex<BTreeMap<&'static str, File>>>,
}

impl Host {
    pub fn real() -> Self {
        Self::under("/".into())
    }

    pub fn under(root: PathBuf) -> Self {
        Self { root, kept_open: Arc::default() }
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        read_text(&self.path(path))
    }

    fn parse<T: procfs::FromRead>(&self, path: impl AsRef<Path>) -> Option<T> {
        T::from_read(self.read(path)?.as_bytes()).ok()
    }

    fn pids(&self) -> BTreeSet<i32> {
        self.ids_in("/proc")
    }

    fn ids_in(&self, directory: &str) -> BTreeSet<i32> {
        let entries = std::fs::read_dir(self.path(directory)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    fn read_often(&self, path: &'static str) -> Option<String> {
        let mut files = self.kept_open.lock().ok()?;
        match files.entry(path) {
            Entry::Occupied(entry) => read_from_start(entry.get()),
            Entry::Vacant(entry) => read_from_start(entry.insert(File::open(self.path(path)).ok()?)),
        }
    }
}

fn read_text(path: &Path) -> Option<String> {
    read_from_start(&File::open(path).ok()?)
}

/// A whole file, without its last newline. Files in /proc claim to be empty, and need not be UTF-8.
fn read_from_start(file: &File) -> Option<String> {
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(4096);
        let offset = bytes.len() as u64;
        if rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), offset).ok()? == 0 {
            break;
        }
    }
    bytes.truncate(bytes.trim_ascii_end().len());
    Some(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// How far a counter moved. Many are 32 bits wide. One that fell has wrapped if that makes a small step, and otherwise
/// was reset, and says nothing.
fn counter_step(now: u64, then: u64) -> Option<u64> {
    let wrapped = || (now + (1 << 32)).checked_sub(then).filter(|&step| then < 1 << 32 && step < 1 << 28);
    now.checked_sub(then).or_else(wrapped)
}

/// The names in a directory, sorted.
fn list(directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

#[cfg(test)]
pub mod fixture {
    use super::*;

    /// A host made of `files`. A text that starts with `->` makes a link to that path under the root.
    pub fn host(files: &[(&str, &str)]) -> (tempfile::TempDir, Host) {
        let root = tempfile::tempdir().unwrap();
        let host = Host::under(root.path().canonicalize().unwrap());
        for (path, text) in files {
            let path = host.path(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("->") {
                Some(to) => {
                    std::fs::create_dir_all(host.path(to)).unwrap();
                    std::os::unix::fs::symlink(host.path(to), path).unwrap();
                }
                None => std::fs::write(path, text).unwrap(),
            }
        }
        (root, host)
    }
}
