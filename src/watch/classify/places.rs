//! Whether a file or a path is on storage, and what the host calls it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rustix::fs::FileType;

use super::container_paths::ContainerPaths;
use super::views::Views;
use crate::host::{Host, MINOR_BITS, MountTable, Mounted};
use crate::model::units::SECOND_NS;
use crate::model::watch::rows::{Cgroup, Mount, Name};
use crate::trace::{File, Lookup, Owner, Target};

const TABLE_AGE_NS: u64 = 10 * SECOND_NS;
/// The first process, whose mounts are the host's, and iotoll.
const KNOWN_PROCESSES: [&str; 2] = ["1", "self"];
/// It makes up a guest's /proc.
pub const LXCFS: &str = "lxcfs";
/// File systems that are storage although their files name no device.
const WITHOUT_A_DEVICE: [&str; 18] = [
    "btrfs", "bcachefs", "zfs", "ubifs", "jffs2", "erofs", "ecryptfs", "fuse", "virtiofs", "9p", "nfs", "nfs4", "cifs",
    "smb3", "ceph", "afs", "lustre", "gpfs",
];
/// Those that have no storage under them.
const IN_MEMORY: [&str; 24] = [
    "proc",
    "sysfs",
    "tmpfs",
    "devtmpfs",
    "ramfs",
    "rootfs",
    "hugetlbfs",
    "cgroup",
    "cgroup2",
    "cpuset",
    "devpts",
    "mqueue",
    "debugfs",
    "tracefs",
    "securityfs",
    "selinuxfs",
    "configfs",
    "bpf",
    "nsfs",
    "pstore",
    "fusectl",
    "binfmt_misc",
    "nfsd",
    "rpc_pipefs",
];

/// A place on storage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub mount: Option<Mount>,
    pub file: Option<Name>,
    /// On an overlay, where its writes go.
    pub file_below: Option<Name>,
    /// The kernel's number for the block device under it.
    pub device: Option<u32>,
    /// Each call goes to the disk.
    pub is_direct: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Storage(Arc<Stored>),
    /// A pipe, a socket, /proc, tmpfs or shared memory.
    Elsewhere,
    /// Memory that maps no file.
    Anonymous,
    Unknown,
}

impl Place {
    /// On storage, but nothing says where.
    pub fn some_storage() -> Self {
        Self::Storage(Arc::default())
    }

    pub fn is_storage(&self) -> bool {
        matches!(self, Self::Storage(_))
    }
}

pub struct Places {
    host: Host,
    /// Those of `KNOWN_PROCESSES`.
    tables: [MountTable; 2],
    age_ns: u64,
    /// The devices of mounts whose files name none, by their source.
    sources: HashMap<String, Option<u32>>,
    /// The paths in /dev of block devices, by their numbers.
    nodes: HashMap<u32, Option<Name>>,
    /// File systems that neither table had when it was read for them, such as a container's own.
    unmounted: HashSet<u32>,
    views: Views,
    pub containers: ContainerPaths,
}

impl Places {
    pub fn new(host: Host) -> Self {
        let views = Views::new(host.clone());
        let (tables, sources, nodes, unmounted, containers) = Default::default();
        Self { host, tables, age_ns: u64::MAX, sources, nodes, unmounted, views, containers }
    }

    pub fn advance(&mut self, length_ns: u64) {
        self.age_ns = self.age_ns.saturating_add(length_ns);
        self.views.advance(length_ns);
        self.nodes.clear();
    }

    fn read_tables(&mut self) {
        self.tables = KNOWN_PROCESSES.map(|process| self.host.mount_table(process));
        self.sources.clear();
        self.age_ns = 0;
    }

    /// A container that is new may have brought a volume, which the host's mounts name.
    pub fn meet(&mut self, owner: &Owner) {
        let (Some(Cgroup::Path(cgroup)), Some(pid)) = (&owner.names.cgroup, owner.names.pid) else { return };
        if self.containers.is_due(cgroup) {
            if self.age_ns > 0 {
                self.read_tables();
            }
            let mut own = self.host.mount_table(&pid.to_string());
            // A short process is gone by now.
            if own.is_empty()
                && let Some(other) = self.host.process_in(cgroup)
            {
                own = self.host.mount_table(&other.to_string());
            }
            self.containers.learn(cgroup.clone(), &own, &self.tables[0]);
        }
    }

    fn find(&mut self, device: u32, inside: &str) -> Option<(Mounted, String)> {
        let search = |tables: &[MountTable]| {
            let (mount, path) = tables.iter().find_map(|table| table.find(device, inside))?;
            Some((mount.clone(), path))
        };
        let found = search(&self.tables);
        let is_old = self.age_ns > TABLE_AGE_NS;
        if is_old {
            self.unmounted.clear();
        }
        let is_new = found.is_none() && self.age_ns > 0 && self.unmounted.insert(device);
        if !is_old && !is_new {
            return found;
        }
        self.read_tables();
        search(&self.tables)
    }

    /// `fs_type` is needed for a file system that the host has not mounted.
    fn on_file_system(&mut self, device: u32, fs_type: &str, inside: &str, ending: &str, is_direct: bool) -> Place {
        if IN_MEMORY.contains(&fs_type) {
            return Place::Elsewhere;
        }
        let found = self.find(device, inside);
        let mount = found.as_ref().map(|(mount, _)| mount);
        // An overlay is what lies under it.
        let layer = mount.and_then(|mount| mount.layers.first());
        let base = layer.and_then(|layer| self.tables.iter().find_map(|table| table.locate(layer)));
        let base = base.map(|(base, _)| base).or(mount);
        let base_device = base.map_or(device, |base| base.device);
        let base_type = base.map_or(fs_type, |base| &base.fs_type);
        let (family, subtype) = base_type.split_once('.').unwrap_or((base_type, ""));
        if subtype == LXCFS {
            return Place::Elsewhere;
        }

        let block_device = if base_device >> MINOR_BITS != 0 {
            Some(base_device)
        } else if WITHOUT_A_DEVICE.contains(&family) || family == "overlay" {
            let source = base.map(|base| &base.source).filter(|source| source.starts_with("/dev/"));
            source.and_then(|source| {
                *self.sources.entry(source.clone()).or_insert_with(|| self.host.number_of_node(source))
            })
        } else {
            return if IN_MEMORY.contains(&family) { Place::Elsewhere } else { Place::Unknown };
        };
        let volume = self.tables[0].volume(device, inside);
        let path = match (&volume, &found) {
            (Some((volume, path)), _) => format!("{volume}:{path}"),
            (None, Some((_, path))) => path.clone(),
            (None, None) => format!("[{fs_type}]{inside}"),
        };
        let path = if ending.is_empty() { path } else { format!("{}{ending}", path.trim_end_matches('/')) };
        Place::Storage(Arc::new(Stored {
            mount: mount.map(|mount| Mount {
                path: mount.point.as_str().into(),
                fs_type: mount.fs_type.as_str().into(),
                volume: volume.map(|(name, _)| name.into()),
            }),
            file: Some(path.into()),
            file_below: layer.map(|layer| format!("{layer}{inside}").into()),
            device: block_device,
            is_direct,
        }))
    }

    fn of_file(&mut self, file: &File, is_direct: bool) -> Place {
        let ending = match file.file_type {
            FileType::BlockDevice => {
                let look_up = || self.host.name_of_number(file.device).map(|name| format!("/dev/{name}").into());
                let name = self.nodes.entry(file.device).or_insert_with(look_up).clone();
                return Place::Storage(Arc::new(Stored {
                    mount: None,
                    file: name,
                    file_below: None,
                    device: Some(file.device),
                    is_direct,
                }));
            }
            FileType::Directory => "/",
            FileType::RegularFile if file.is_deleted => " (deleted)",
            FileType::RegularFile | FileType::Symlink => "",
            _ => return Place::Elsewhere,
        };
        self.on_file_system(file.device, &file.fs_type, &file.path, ending, is_direct)
    }

    pub fn of_target(&mut self, target: &Target) -> Place {
        match target {
            Target::Unknown => Place::Unknown,
            Target::NotStorage | Target::Channel(_) => Place::Elsewhere,
            Target::File { file, is_direct } => self.of_file(file, *is_direct),
        }
    }

    /// Reads the mounts of the process `pid` if they are new, and notes the link that it was seen to follow.
    pub fn learn(&mut self, lookup: &Lookup, pid: Option<i32>) {
        let root = lookup.root.as_ref().filter(|root| self.find(root.device, &root.path).is_some());
        let has_it = |table: &MountTable| {
            root.and_then(|root| table.find(root.device, &root.path)).is_some_and(|(_, path)| path == "/")
        };
        self.views.learn(lookup, pid, self.tables.iter().position(has_it).map(|at| KNOWN_PROCESSES[at]));
    }

    /// Call [`Self::learn`] first.
    pub fn of_lookup(&mut self, lookup: &Lookup, start: &Target) -> Place {
        let start = if let Target::File { file, .. } = start { Some(&**file) } else { None };
        match (self.views.resolve(lookup, start), start) {
            (Some((mount, inside)), _) => self.on_file_system(mount.device, &mount.fs_type, &inside, "", false),
            // A relative path seldom leaves its file system.
            (None, Some(directory)) => self.of_file(directory, false),
            (None, None) => Place::Unknown,
        }
    }
}
