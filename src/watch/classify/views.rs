//! Follows a call's path through the mounts that its process sees, and the symbolic links that samples have shown.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use crate::host::{Host, MountTable, Mounted};
use crate::model::units::SECOND_NS;
use crate::trace::{File, Lookup};

const AGE_NS: u64 = 10 * SECOND_NS;
const MOST_LINKS_KEPT: usize = 256;
const MOST_LINKS_IN_A_PATH: usize = 8;

#[derive(Default)]
struct View {
    mounts: MountTable,
    /// The text of each, by its path.
    links: HashMap<PathBuf, String>,
    age_ns: u64,
}

impl View {
    fn walk(&self, mut at: PathBuf, path: &str, links_left: &mut usize) -> PathBuf {
        for component in Path::new(path).components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = at.pop(),
                _ => at.push(component),
            }
            if let Some(target) = self.links.get(&at).filter(|_| *links_left > 0) {
                *links_left -= 1;
                at.pop();
                at = self.walk(at, target, links_left);
            }
        }
        at
    }
}

pub struct Views {
    host: Host,
    by_number: HashMap<u64, View>,
}

impl Views {
    pub fn new(host: Host) -> Self {
        Self { host, by_number: HashMap::new() }
    }

    pub fn advance(&mut self, length_ns: u64) {
        self.by_number.values_mut().for_each(|view| view.age_ns += length_ns);
        self.by_number.retain(|_, view| view.age_ns < 3 * AGE_NS);
    }

    /// `has_same_root` is another process, whose mounts stand in for those of `pid`.
    pub fn learn(&mut self, lookup: &Lookup, pid: Option<i32>, has_same_root: Option<&str>) {
        let view = self.by_number.entry(lookup.view).or_default();
        if view.mounts.is_empty() || view.age_ns > AGE_NS {
            // A short process is gone by now.
            let processes = pid.map(|pid| pid.to_string()).into_iter().chain(has_same_root.map(str::to_owned));
            if let Some(mounts) = processes.map(|id| self.host.mount_table(&id)).find(|mounts| !mounts.is_empty()) {
                view.mounts = mounts;
                view.age_ns = 0;
            }
        }
        if let Some((link, target)) = &lookup.link
            && let Some((_, path)) = view.mounts.find(link.device, &link.path)
        {
            if view.links.len() >= MOST_LINKS_KEPT {
                view.links.clear();
            }
            view.links.insert(path.into(), target.clone());
        }
    }

    /// The mount where a path ends, and the path inside its file system.
    pub fn resolve(&self, lookup: &Lookup, start: Option<&File>) -> Option<(Mounted, String)> {
        let view = self.by_number.get(&lookup.view)?;
        let start = match start {
            _ if lookup.path.starts_with('/') => PathBuf::new(),
            Some(directory) => view.mounts.find(directory.device, &directory.path)?.1.into(),
            None => return None,
        };
        let mut links_left = MOST_LINKS_IN_A_PATH;
        let end = view.walk(start, &lookup.path, &mut links_left);
        let (mount, inside) = view.mounts.locate(end.to_str()?)?;
        Some((mount.clone(), inside))
    }
}
