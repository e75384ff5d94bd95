//! /proc and /sys under a given root. Whatever is missing or unreadable is `None`.

mod cgroup;
mod device;
mod disks;
mod facts;
mod interrupts;
mod mounts;
mod stat;
mod tasks;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use cgroup::CpuGroup;
pub use interrupts::InterruptTable;
pub use stat::Stat;
pub use tasks::TaskWalker;

#[derive(Clone, Debug)]
pub struct Host {
    root: PathBuf,
}

impl Host {
    pub fn real() -> Self {
        Self { root: PathBuf::from("/") }
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        read_text(&self.path(path))
    }
}

/// A whole file, without its last newline. Names in /proc need not be UTF-8.
fn read_text(path: &Path) -> Option<String> {
    // These files claim to be empty. Without room to start with, each would take many small reads.
    let mut bytes = Vec::with_capacity(8192);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

/// The names in a directory, sorted.
fn list(directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

#[cfg(test)]
mod fixture {
    use super::*;

    /// A host made of `files`. A text that starts with `->` makes a link to that path under the root.
    pub fn host(files: &[(&str, &str)]) -> (tempfile::TempDir, Host) {
        let root = tempfile::tempdir().unwrap();
        let host = Host { root: root.path().canonicalize().unwrap() };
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
