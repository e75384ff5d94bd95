//! The file systems that can be flushed without waiting for a server or a daemon.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use procfs::process::MountInfo;

use super::disks::disk_name;
use super::mounts::unescape;
use super::{Host, list, read_text};

/// These keep their data on block devices.
const ON_DISK: [&str; 13] =
    ["bcachefs", "btrfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "jfs", "nilfs2", "ntfs3", "vfat", "xfs", "zfs"];
/// A path may lead through these.
const IN_MEMORY: [&str; 4] = ["devtmpfs", "ramfs", "rootfs", "tmpfs"];
/// Block devices that a server or a daemon serves, and the parts of a sysfs path that iSCSI, Fibre Channel and NVMe
/// over fabrics have.
const SERVED_DISKS: [&str; 5] = ["drbd", "etherd", "nbd", "rbd", "ublk"];
const SERVED_PATHS: [&str; 4] = ["/session", "/rport-", "/nvme-fabrics/", "/tcm_loop"];
/// A guard against cycles.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalFilesystem {
    pub mount_points: Vec<PathBuf>,
    /// Empty where they cannot be seen.
    pub disks: Vec<String>,
}

impl Host {
    /// Each writable one, once. It reads only /proc and /sys, so no mount can hold it up.
    pub fn local_filesystems(&self) -> Vec<LocalFilesystem> {
        let mounts = self.mounts();
        let mut found = BTreeMap::<&str, LocalFilesystem>::new();
        for mount in &mounts {
            let is_writable = mount.mount_options.contains_key("rw") && mount.super_options.contains_key("rw");
            if is_writable && holds_data(mount) && self.is_local(&mount.mount_point, &mounts, 0) {
                let filesystem = found.entry(&mount.majmin).or_default();
                filesystem.mount_points.push(mount.mount_point.clone());
                filesystem.disks = Vec::from_iter(self.block_of(mount).map(|block| disk_name(whole_disk(&block))));
            }
        }
        found.into_values().collect()
    }

    /// Whether every mount on the way to `path` is local, the hidden ones too.
    fn is_local(&self, path: &Path, mounts: &[MountInfo], depth: usize) -> bool {
        let is_local = |mount: &MountInfo| {
            let has_local_disks = || self.block_of(mount).is_none_or(|block| self.is_attached(&block, mounts, depth));
            IN_MEMORY.contains(&mount.fs_type.as_str()) || holds_data(mount) && has_local_disks()
        };
        mounts.iter().filter(|mount| path.starts_with(&mount.mount_point)).all(is_local)
    }

    /// Its directory in sysfs. The device number of btrfs names no device, but its source does.
    fn block_of(&self, mount: &MountInfo) -> Option<PathBuf> {
        let by_number = self.path(format!("/sys/dev/block/{}", mount.majmin)).canonicalize().ok();
        by_number.or_else(|| {
            let source = unescape(mount.mount_source.as_deref().filter(|source| source.starts_with("/dev/"))?);
            let node = self.path(&source).canonicalize().unwrap_or(source);
            self.path("/sys/class/block").join(node.file_name()?).canonicalize().ok()
        })
    }

    /// Whether a block device, and all below it, are in this machine and not suspended.
    fn is_attached(&self, block: &Path, mounts: &[MountInfo], depth: usize) -> bool {
        let block = whole_disk(block);
        let place = Path::new("/").join(block.strip_prefix(&self.root).unwrap_or(block));
        let is_served = SERVED_DISKS.iter().any(|prefix| disk_name(block).starts_with(prefix))
            || SERVED_PATHS.iter().any(|part| place.to_string_lossy().contains(part));
        let is_suspended = read_text(&block.join("dm/suspended")).is_some_and(|flag| flag == "1");
        if is_served || is_suspended || depth > MAX_DEPTH {
            return false;
        }
        if let Some(file) = read_text(&block.join("loop/backing_file")) {
            return self.is_local(Path::new(&file), mounts, depth + 1);
        }
        // The controllers of a multipathed NVMe namespace are beside it in its subsystem.
        let controllers = list(&block.join("device")).into_iter().map(|name| block.join("device").join(name));
        let mut transports = controllers.filter_map(|controller| read_text(&controller.join("transport")));
        let slaves = list(&block.join("slaves")).into_iter();
        let mut below = slaves.filter_map(|name| block.join("slaves").join(name).canonicalize().ok());
        transports.all(|transport| transport == "pcie")
            && below.all(|block| self.is_attached(&block, mounts, depth + 1))
    }
}

/// An overlay's data is on another mount, which only a container cannot see.
fn holds_data(mount: &MountInfo) -> bool {
    ON_DISK.contains(&mount.fs_type.as_str()) || mount.fs_type == "overlay" && mount.mount_point == Path::new("/")
}

fn whole_disk(block: &Path) -> &Path {
    block.parent().filter(|_| block.join("partition").exists()).unwrap_or(block)
}

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_that_a_server_or_a_daemon_can_hold_up_is_local() {
        let mounts = [
            "8:1 / / rw - ext4 /dev/sda1 rw",
            "8:1 /srv /bound rw - ext4 /dev/sda1 rw",
            "0:5 / /run rw - tmpfs none rw",
            "7:0 / /run/image rw - ext4 /dev/loop0 rw",
            "0:6 / /nfs rw - nfs4 host:/ rw",
            "0:7 / /fuse rw - fuse.sshfs host: rw",
            "8:16 / /nfs/below rw - xfs /dev/sdb rw",
            "7:1 / /image-on-nfs rw - ext4 /dev/loop1 rw",
            "253:0 / /lvm-on-iscsi rw - xfs /dev/mapper/a rw",
            "253:1 / /suspended rw - xfs /dev/mapper/b rw",
            "259:0 / /nvme-tcp rw - xfs /dev/nvme0n1 rw",
            "0:8 / /btrfs-on-nbd rw - btrfs /dev/nbd0 rw",
            "8:48 / /read-only ro - ext4 /dev/sdd ro",
        ];
        let mounts = mounts.map(|line| format!("1 0 {line}\n")).concat();
        let (_root, host) = crate::host::fixture::host(&[
            ("/proc/self/mountinfo", &mounts),
            ("/sys/dev/block/8:1", "->/sys/devices/ata1/block/sda/sda1"),
            ("/sys/devices/ata1/block/sda/sda1/partition", "1"),
            ("/sys/dev/block/7:0", "->/sys/devices/virtual/block/loop0"),
            ("/sys/devices/virtual/block/loop0/loop/backing_file", "/var/image"),
            ("/sys/dev/block/7:1", "->/sys/devices/virtual/block/loop1"),
            ("/sys/devices/virtual/block/loop1/loop/backing_file", "/nfs/image"),
            ("/sys/dev/block/253:0", "->/sys/devices/virtual/block/dm-0"),
            ("/sys/devices/virtual/block/dm-0/slaves/sdc", "->/sys/devices/host2/session1/block/sdc"),
            ("/sys/dev/block/253:1", "->/sys/devices/virtual/block/dm-1"),
            ("/sys/devices/virtual/block/dm-1/dm/suspended", "1"),
            ("/sys/dev/block/259:0", "->/sys/devices/nvme-subsys0/nvme0n1"),
            ("/sys/devices/nvme-subsys0/nvme0n1/device/nvme0/transport", "tcp"),
            ("/sys/class/block/nbd0", "->/sys/devices/virtual/block/nbd0"),
        ]);
        let found = host.local_filesystems().into_iter().map(|one| format!("{:?} {:?}", one.mount_points, one.disks));
        assert_eq!(Vec::from_iter(found), [r#"["/run/image"] ["loop0"]"#, r#"["/", "/bound"] ["sda"]"#]);
    }
}
