//! The mounts that a process sees. Paths are worked out from text alone, so that no dead file system can hang iotoll.

use std::collections::HashMap;
use std::path::Path;

use procfs::process::MountInfo;

use super::Host;
use super::mounts::unescape;

/// Inside the kernel, a device's number has this many bits for its minor.
pub const MINOR_BITS: u32 = 20;

#[derive(Clone, Debug)]
pub struct Mounted {
    /// As the kernel numbers it.
    pub device: u32,
    /// Which directory of the file system is mounted, and where.
    pub root: String,
    pub point: String,
    pub fs_type: String,
    pub source: String,
    /// Of an overlay, the directory that takes its writes, or else its top layer.
    pub top_layer: Option<String>,
}

impl Mounted {
    fn of(mount: MountInfo) -> Option<Self> {
        let text = |escaped: &str| unescape(escaped).to_string_lossy().into_owned();
        let (major, minor) = mount.majmin.split_once(':')?;
        let layers =
            ["upperdir", "lowerdir", "lowerdir+"].iter().find_map(|name| mount.super_options.get(*name)?.as_ref());
        Some(Self {
            device: major.parse::<u32>().ok()? << MINOR_BITS | minor.parse::<u32>().ok()?,
            root: text(&mount.root),
            point: mount.mount_point.to_string_lossy().into_owned(),
            top_layer: layers.and_then(|list| list.split(':').next()).map(text),
            source: mount.mount_source.unwrap_or_default(),
            fs_type: mount.fs_type,
        })
    }
}

/// `path` as it would be if `from` were at `to`.
fn moved(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = Path::new(path).strip_prefix(from).ok()?.to_str()?;
    Some(if rest.is_empty() { to.to_owned() } else { format!("{}/{rest}", to.trim_end_matches('/')) })
}

#[derive(Default)]
pub struct MountTable {
    by_point: HashMap<String, Mounted>,
    /// Those that show the most of a file system come first.
    by_device: HashMap<u32, Vec<Mounted>>,
}

impl MountTable {
    pub fn is_empty(&self) -> bool {
        self.by_point.is_empty()
    }

    /// The mount that holds an absolute path, and the path inside its file system.
    pub fn locate(&self, path: &str) -> Option<(&Mounted, String)> {
        let mount = Path::new(path).ancestors().find_map(|above| self.by_point.get(above.to_str()?))?;
        Some((mount, moved(path, &mount.point, &mount.root)?))
    }

    /// The mount and the absolute path of what is at `inside` on a file system.
    pub fn find(&self, device: u32, inside: &str) -> Option<(&Mounted, String)> {
        self.by_device.get(&device)?.iter().find_map(|mount| Some((mount, moved(inside, &mount.root, &mount.point)?)))
    }
}

impl Host {
    /// `process` is an id, or `self`. The table is empty if it cannot be read.
    pub fn mount_table(&self, process: &str) -> MountTable {
        let mut table = MountTable::default();
        for mount in self.mounts_of(process).into_iter().filter_map(Mounted::of) {
            table.by_device.entry(mount.device).or_default().push(mount.clone());
            // Of several on one point, the last hides the others.
            table.by_point.insert(mount.point.clone(), mount);
        }
        for mounts in table.by_device.values_mut() {
            mounts.sort_by_key(|mount| mount.root.len());
        }
        table
    }
}
