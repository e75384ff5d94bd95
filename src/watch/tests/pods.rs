use std::sync::Arc;

use rustix::fs::FileType;

use crate::host::fixture::host;
use crate::model::watch::rows::{self, Cgroup};
use crate::trace::{Deed, Errand, File, Frame, Observed, Owner, Sample, Target};
use crate::watch::Filter;
use crate::watch::billing::Biller;

const ROOT_DISK: u32 = 254 << 20;
const DATA_DISK: u32 = 254 << 20 | 16;
const OVERLAY: u32 = 40;
const LXCFS: u32 = 41;
const NODES_MOUNTS: &str = "\
    1 0 254:0 / / rw - ext4 /dev/vda rw\n\
    2 1 254:0 /srv/a /var/lib/kubelet/pods/1/volumes/kubernetes.io~local-volume/pv-a rw - ext4 /dev/vda rw\n\
    3 1 254:16 / /var/lib/kubelet/plugins/kubernetes.io/csi/x/globalmount rw - xfs /dev/vdb rw\n\
    4 1 254:16 / /var/lib/kubelet/pods/1/volumes/kubernetes.io~csi/pvc-7/mount rw - xfs /dev/vdb rw\n\
    6 1 0:41 / /var/lib/lxcfs rw - fuse.lxcfs lxcfs rw\n\
    5 1 0:40 / /run/containerd/task/rootfs rw - overlay overlay rw,lowerdir=/snapshots/1,upperdir=/snapshots/2";
const CONTAINERS_MOUNTS: &str = "\
    1 0 0:40 / / rw - overlay overlay rw,lowerdir=/snapshots/1,upperdir=/snapshots/2\n\
    2 1 254:0 /srv/a /data rw - ext4 /dev/vda rw\n\
    3 1 254:0 /var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/tmp /scratch rw - ext4 /dev/vda rw";

fn write_by(owner: Owner, device: u32, path: &str) -> Sample {
    let file_type = FileType::RegularFile;
    let file = File { device, file_type, fs_type: "some".into(), path: path.into(), is_deleted: false };
    let errand = Errand {
        owner: Some(Arc::new(owner)),
        client: None,
        target: Target::File { file: file.into(), is_direct: false },
    };
    let frames = [Frame::named("vfs_write")].into_iter().collect();
    Sample { errand, deed: Deed::Write, names_a_file: true, frames, ..Sample::default() }
}

fn app_in(cgroup: &str) -> Owner {
    let cgroup = Some(Cgroup::Path(cgroup.into()));
    Owner {
        names: rows::Owner { cgroup, program: Some("app".into()), pid: Some(50), thread: None },
        ..Owner::default()
    }
}

fn on_a_node<T>(work: impl FnOnce(&mut Biller) -> T) -> T {
    let (_root, host) = host(&[("/proc/1/mountinfo", NODES_MOUNTS), ("/proc/50/mountinfo", CONTAINERS_MOUNTS)]);
    work(&mut Biller::new(&host, Filter::default()))
}

/// The file, mount and volume to which a write by a container is billed.
fn billed(cgroup: &str, name: &str, device: u32, path: &str) -> (String, String, Option<String>) {
    let cgroup = format!("{cgroup}/{}", "a".repeat(64));
    let seen = on_a_node(|biller| {
        let mut seen = biller.bill(&Observed::of_samples(1000, vec![write_by(app_in(&cgroup), device, path)]));
        seen.names.insert(cgroup.as_str().into(), name.into());
        biller.name_files(&mut seen);
        seen
    });
    let object = seen.rows.iter().next().unwrap().0.object.clone();
    let mount = object.mount.unwrap();
    (object.file.unwrap().to_string(), mount.path.to_string(), mount.volume.map(|name| name.to_string()))
}

#[test]
fn a_pods_file_goes_by_its_volume_or_as_its_container_sees_it() {
    let empty_dir = "/var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/tmp/x";
    let cases = [
        (ROOT_DISK, "/srv/a/wal/1", "pv-a:/wal/1", "/", Some("pv-a")),
        (DATA_DISK, "/base", "pvc-7:/base", "/var/lib/kubelet/plugins/kubernetes.io/csi/x/globalmount", Some("pvc-7")),
        (OVERLAY, "/var/log/app.log", "shop/db-0/main:/var/log/app.log", "/run/containerd/task/rootfs", None),
        (ROOT_DISK, "/snapshots/2/var/log/app.log", "shop/db-0/main:/var/log/app.log", "/", None),
        (ROOT_DISK, "/snapshots/1/bin/sh", "shop/db-0/main:/bin/sh", "/", None),
        (ROOT_DISK, empty_dir, "shop/db-0/main:/scratch/x", "/", None),
        (ROOT_DISK, "/srv/ab", "/srv/ab", "/", None),
    ];
    for (device, path, file, mount, volume) in cases {
        let expected = (file.to_owned(), mount.to_owned(), volume.map(str::to_owned));
        assert_eq!(billed("/kubepods/pod1", "shop/db-0/main", device, path), expected);
    }
}

#[test]
fn outside_a_pod_only_the_containers_root_is_renamed() {
    let tmp = "/var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/tmp/x";
    assert_eq!(billed("/docker", "web", OVERLAY, "/app.log").0, "web:/app.log");
    assert_eq!(billed("/docker", "web", ROOT_DISK, tmp).0, tmp);
}

#[test]
fn writeback_under_an_overlay_goes_to_the_writer_and_a_guests_proc_is_no_storage() {
    let flusher = Owner { names: rows::Owner::unowned("kworker/flush-254:0"), is_kernel: true, ..Owner::default() };
    let flushing = Sample { deed: Deed::None, names_a_file: false, ..write_by(flusher, ROOT_DISK, "/snapshots/2/log") };
    let flushing = Sample { frames: [Frame::named("wb_workfn")].into_iter().collect(), ..flushing };
    let samples = vec![write_by(app_in("/a"), OVERLAY, "/log"), flushing, write_by(app_in("/a"), LXCFS, "/proc/stat")];
    let seen = on_a_node(|biller| biller.bill(&Observed::of_samples(1000, samples)));
    assert_eq!(super::table(&seen, rows::By::Program), [("app", [1000, 0, 1000, 0])]);
}
