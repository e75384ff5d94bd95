//! The mounts that a process sees. Paths are worked out from text alone, so that no dead file system can hang iotoll.

use std::collections::HashMap;
use std::path::Path;

use procfs::process::MountInfo;

use super::Host;
use super::mounts::unescape;

/// Inside the kernel, a device's number has this many bits for its minor.
pub const MINOR_BITS: u32 = 20;
/// The kubelet's plugins whose volumes are no PersistentVolumes.
const VOLUMES_OF_ONE_POD: [&str; 5] = ["empty-dir", "configmap", "secret", "projected", "downward-api"];

#[derive(Clone, Debug)]
pub struct Mounted {
    /// As the kernel numbers it.
    pub device: u32,
    /// Which directory of the file system is mounted, and where.
    pub root: String,
    pub point: String,
    pub fs_type: String,
    pub source: String,
    /// Of an overlay, from the top. The first takes its writes, if it has any.
    pub layers: Vec<String>,
}

impl Mounted {
    fn of(mount: MountInfo) -> Option<Self> {
        let text = |escaped: &str| unescape(escaped).to_string_lossy().into_owned();
        let (major, minor) = mount.majmin.split_once(':')?;
        let options = ["upperdir", "lowerdir", "lowerdir+"];
        let layers = options.iter().filter_map(|name| mount.super_options.get(*name)?.as_ref());
        Some(Self {
            device: major.parse::<u32>().ok()? << MINOR_BITS | minor.parse::<u32>().ok()?,
            root: text(&mount.root),
            point: mount.mount_point.to_string_lossy().into_owned(),
            layers: layers.flat_map(|list| list.split(':')).map(text).collect(),
            source: mount.mount_source.unwrap_or_default(),
            fs_type: mount.fs_type,
        })
    }
}

/// `path` as it would be if `from` were at `to`.
pub fn moved(path: &str, from: &str, to: &str) -> Option<String> {
    let rest = Path::new(path).strip_prefix(from).ok()?.to_str()?;
    Some(if rest.is_empty() { to.to_owned() } else { format!("{}/{rest}", to.trim_end_matches('/')) })
}

/// The kubelet mounts a volume at `pods/UID/volumes/PLUGIN/NAME`, and one of a CSI driver at `mount` below that.
fn volume_at(point: &str) -> Option<&str> {
    let parts = Vec::from_iter(point.split('/'));
    let ([.., "pods", _, "volumes", plugin, name] | [.., "pods", _, "volumes", plugin, name, "mount"]) = parts[..]
    else {
        return None;
    };
    (!VOLUMES_OF_ONE_POD.contains(&plugin.strip_prefix("kubernetes.io~").unwrap_or(plugin))).then_some(name)
}

#[derive(Default)]
pub struct MountTable {
    by_point: HashMap<String, Mounted>,
    /// Those that show the most of a file system come first.
    by_device: HashMap<u32, Vec<Mounted>>,
    /// The names of PersistentVolumes, by their device and then by their directory in its file system. Those of one
    /// NFS export have the same of both, and then none is named.
    volumes: HashMap<u32, HashMap<String, Option<String>>>,
}

impl MountTable {
    pub fn is_empty(&self) -> bool {
        self.by_point.is_empty()
    }

    pub fn mounts(&self) -> impl Iterator<Item = &Mounted> {
        self.by_point.values()
    }

    /// The PersistentVolume that holds what is at `inside` on a file system, and the path in that volume.
    pub fn volume(&self, device: u32, inside: &str) -> Option<(&str, String)> {
        let volumes = self.volumes.get(&device)?;
        let (root, name) = Path::new(inside).ancestors().find_map(|above| volumes.get_key_value(above.to_str()?))?;
        Some((name.as_ref()?, moved(inside, root, "/")?))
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
            if let Some(name) = volume_at(&mount.point) {
                let on_device = table.volumes.entry(mount.device).or_default();
                let known = on_device.entry(mount.root.clone()).or_insert(Some(name.to_owned()));
                known.take_if(|known| known != name);
            }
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

#[cfg(test)]
mod tests {
    #[test]
    fn volumes_that_cannot_be_told_apart_are_not_named() {
        let mount = |device: u32, pod: u32, name: &str| {
            format!("1 0 0:{device} / /var/lib/kubelet/pods/{pod}/volumes/kubernetes.io~nfs/{name} rw - nfs4 a:/ rw\n")
        };
        let mounts = [mount(50, 1, "shared"), mount(50, 2, "shared"), mount(51, 3, "one"), mount(51, 4, "another")];
        let (_root, host) = crate::host::fixture::host(&[("/proc/1/mountinfo", &mounts.concat())]);
        let table = host.mount_table("1");
        assert_eq!([50, 51].map(|device| table.volume(device, "/x")), [Some(("shared", "/x".to_owned())), None]);
    }
}
