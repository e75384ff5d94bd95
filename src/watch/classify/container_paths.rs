//! Names a container's files as it sees them, since the host's paths to them mean nothing to people.

use std::collections::HashMap;

use crate::host::{MountTable, moved};
use crate::model::watch::Slice;
use crate::model::watch::cgroups::{container_id, is_in_a_pod};
use crate::model::watch::rows::{Key, Name};

/// A container is forgotten after so many slices without I/O.
const SLICES_KEPT: u32 = 600;
/// Its mounts are looked for in at most so many slices.
const MOST_TRIES: u32 = 5;
/// The start of a path on an overlay that the host has not mounted.
const UNMOUNTED_OVERLAY: &str = "[overlay]";

#[derive(Default)]
struct Container {
    /// Each directory of the host's, with where the container has it. The longest comes first.
    directories: Vec<(String, String)>,
    idle_slices: u32,
    tries: u32,
    was_tried_in_this_slice: bool,
}

/// By cgroup.
#[derive(Default)]
pub struct ContainerPaths(HashMap<Name, Container>);

impl ContainerPaths {
    /// Whether it is a container whose mounts are still to be learned.
    pub fn is_due(&self, cgroup: &str) -> bool {
        match self.0.get(cgroup) {
            Some(known) => known.directories.is_empty() && known.tries < MOST_TRIES && !known.was_tried_in_this_slice,
            None => container_id(cgroup).is_some(),
        }
    }

    /// Outside pods only the root is renamed, since users choose the host's paths of the other mounts themselves.
    pub fn learn(&mut self, cgroup: Name, own: &MountTable, hosts: &MountTable) {
        let mut directories = Vec::new();
        for mount in own.mounts().filter(|mount| mount.point == "/" || is_in_a_pod(&cgroup)) {
            let on_host = hosts.find(mount.device, &mount.root).map(|(_, path)| path);
            let unmounted = || (mount.point == "/" && mount.fs_type == "overlay").then(|| UNMOUNTED_OVERLAY.to_owned());
            if on_host.as_ref() == Some(&mount.point) {
                continue;
            }
            // Writeback, disk requests and mappings see the layers under an overlay.
            let paths = on_host.or_else(unmounted).into_iter().chain(mount.layers.clone());
            directories.extend(paths.map(|path| (path, mount.point.clone())));
        }
        let container = self.0.entry(cgroup).or_default();
        container.tries += 1;
        container.was_tried_in_this_slice = true;
        // The runtime's own helper starts out in the container's cgroup, with the host's root.
        if directories.iter().any(|(_, inside)| inside == "/") {
            directories.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then(a.cmp(b)));
            container.directories = directories;
        }
    }

    fn inside(&self, key: &Key) -> Option<String> {
        let file = key.object.file.as_ref()?;
        let directories = &self.0.get(&key.cgroup_path()?)?.directories;
        let path = directories.iter().find_map(|(on_host, inside)| moved(file, on_host, inside))?;
        Some(if file.ends_with('/') && !path.ends_with('/') { path + "/" } else { path })
    }

    /// To `CONTAINER:/path`. The slice must have its cgroups' names.
    pub fn rename(&mut self, seen: &mut Slice) {
        for (cgroup, container) in &mut self.0 {
            container.idle_slices = if seen.names.contains_key(cgroup) { 0 } else { container.idle_slices + 1 };
            container.was_tried_in_this_slice = false;
        }
        self.0.retain(|_, container| container.idle_slices < SLICES_KEPT);
        if self.0.is_empty() {
            return;
        }
        let names = &seen.names;
        seen.rows.rename(|key| {
            let name = key.cgroup_path().and_then(|path| names.get(&path));
            if let Some((name, path)) = name.zip(self.inside(key)) {
                key.object.file = Some(format!("{name}:{path}").into());
            }
        });
    }
}
