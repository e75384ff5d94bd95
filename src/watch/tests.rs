use std::sync::Arc;

use super::counted::{self, Moved};
use super::disks::Disks;
use super::feed::{Feed, Source};
use super::{Filter, billing};
use crate::host::fixture::host;
use crate::host::{Process, ProcessUse};
use crate::model::watch::Slice;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::By;
use crate::model::{DiskRate, StorageBytes};
use crate::trace::{Account, Cgroup, Descriptor, Frame, Observed, Owner, Sample};

const VDA1: u32 = 254 << 20 | 1;

fn owner(pid: i32, name: &str, cgroup: Option<&str>) -> Option<Arc<Owner>> {
    let cgroup = cgroup.map(|path| Arc::new(Cgroup { path: path.into(), is_descendant: false }));
    Some(Arc::new(Owner { pid, name: name.into(), is_kernel: pid < 10, is_descendant: pid == 10, cgroup }))
}

fn sample(owner: &Option<Arc<Owner>>, descriptor: Descriptor, frames: &[&str]) -> Sample {
    let frames = frames.iter().copied().map(Frame::named).collect();
    Sample { owner: owner.clone(), syscall: libc::SYS_pread64 as _, descriptor, frames, ..Sample::default() }
}

/// A database and a backup on a partition of `vda`, the backup also through a loop device.
fn busy_machine(filter: &Filter) -> Slice {
    let (_root, host) = host(&[
        ("/sys/devices/virtio1/driver", "->/sys/bus/virtio/drivers/virtio_blk"),
        ("/sys/devices/virtio1/block/vda/device", "->/sys/devices/virtio1"),
        ("/sys/devices/virtio1/block/vda/mq/0", ""),
        ("/sys/devices/virtio1/block/vda/vda1/partition", "1"),
        ("/sys/block/vda", "->/sys/devices/virtio1/block/vda"),
        ("/sys/dev/block/254:1", "->/sys/devices/virtio1/block/vda/vda1"),
        ("/sys/class/block/vda1", "->/sys/devices/virtio1/block/vda/vda1"),
        ("/proc/interrupts", "CPU0\n36: 1 PCI-MSI 1-edge virtio1\n40: 1 PCI-MSI 2-edge eth0"),
    ]);
    let (db, backup, zeros) =
        (owner(10, "db", Some("/db")), owner(20, "tar", Some("/backup")), owner(30, "dd", Some("/")));
    let (journal, looper) = (owner(3, "jbd2/vda1-8", None), owner(4, "kworker/loop0", Some("/backup")));
    let account = |requests| Account {
        requests,
        read_bytes: requests * 4096,
        soft_ns: requests * 10,
        ..zerocopy::FromZeros::new_zeroed()
    };
    let mut observed = Observed {
        length_ns: 1_000_000,
        sample_ns: 1000,
        accounts: vec![
            (db.clone(), "vda".into(), account(30)),
            (backup.clone(), "loop0".into(), account(10)),
            (looper.clone(), "vda".into(), account(10)),
        ],
        samples: vec![
            sample(&db, Descriptor::OnDisk(VDA1), &["entry_SYSCALL_64"]),
            sample(&db, Descriptor::OnDisk(VDA1), &["irq_exit_rcu", "filemap_read"]),
            sample(&db, Descriptor::NoFile, &["file_update_time", "vfs_write"]),
            Sample { is_ring_worker: true, ..sample(&db, Descriptor::Unknown, &["filemap_read"]) },
            Sample { in_softirq: true, ..sample(&None, Descriptor::Unknown, &["bio_endio"]) },
            sample(&backup, Descriptor::Unknown, &["ext4_lookup"]),
            sample(&zeros, Descriptor::Unknown, &["read_zero", "vfs_read"]),
            sample(&journal, Descriptor::Unknown, &["schedule"]),
            sample(&owner(5, "rcu_preempt", None), Descriptor::Unknown, &["schedule"]),
        ],
        ..Observed::of_samples(0, Vec::new())
    };
    for label in ["36", "40"] {
        observed.lines.entry(label.into()).or_insert(zerocopy::FromZeros::new_zeroed()).hard_ns = 80;
    }
    billing::attribute(&observed, filter, &mut Disks::new(host))
}

/// Each row's own, interrupt and workers' time, and its requests.
fn table(seen: &Slice, by: By) -> Vec<(&'static str, [u64; 4])> {
    let name = |key: &_| {
        let key = by.name(key)?;
        let pid = key.owner.pid.map(|pid| pid.to_string().into());
        Some(
            Vec::from_iter([key.cgroup_path(), pid, key.owner.program, key.object.disk].into_iter().flatten())
                .join(" "),
        )
    };
    seen.rows.grouped(name).into_iter().map(|(name, cost)| (&*name.leak(), figures(&cost))).collect()
}

fn figures(cost: &Cost) -> [u64; 4] {
    [cost.own, cost.interrupts, cost.workers, cost.requests].map(|amount| amount.sum().round() as u64)
}

#[test]
fn each_cost_has_one_owner_and_one_disk_and_stacked_requests_count_once() {
    let seen = busy_machine(&Filter::default());
    assert_eq!(table(&seen, By::Cgroup), [("/backup", [1000, 220, 0, 10]), ("/db", [1000, 360, 1000, 30])]);
    assert_eq!(table(&seen, By::Process), [("10 db", [1000, 360, 1000, 30]), ("20 tar", [1000, 100, 0, 10])]);
    assert_eq!(table(&seen, By::Unowned), [("jbd2/vda1-8", [0, 0, 1000, 0])]);
    assert_eq!(table(&seen, By::Disk), [("loop0", [1000, 100, 0, 10]), ("vda", [1000, 480, 2000, 40])]);
    assert_eq!((figures(&seen.total), seen.layers_ns.ns(None)), ([2000, 580, 2000, 40], 4580));
}

fn only_the_database() -> Filter {
    Filter { process: Some(Process { pid: 10, name: "db".into(), is_kernel: false, started: 0 }), cgroup: None }
}

#[test]
fn a_narrow_watch_has_only_its_own() {
    let seen = busy_machine(&only_the_database());
    assert_eq!(
        (figures(&seen.total), table(&seen, By::Disk)),
        ([1000, 360, 1000, 30], vec![("vda", [1000, 360, 1000, 30])])
    );
    assert_eq!(seen.unowned(), Cost::default());
}

#[test]
fn counters_list_only_processes_that_did_disk_io() {
    let process = |pid, name: &str, read: Option<u64>| {
        let storage = read.map(|read| StorageBytes { read, written: 0 });
        (
            ProcessUse { pid, name: name.into(), is_kernel: pid < 10, ancestors: vec![pid, 10], system_ns: 7, storage },
            Some("/a".into()),
        )
    };
    let disk = |name: &str, read_bytes_per_s| DiskRate {
        name: name.into(),
        read_bytes_per_s,
        written_bytes_per_s: 0.0,
        reads_per_s: 2.0,
        writes_per_s: 0.0,
        bytes_per_io: None,
        busy_percent: 0.0,
    };
    let moved = |bytes| Moved {
        length_ns: 1_000_000_000,
        processes: vec![
            process(11, "db", Some(8192)),
            process(30, "zeros", Some(0)),
            process(40, "hidden", None),
            process(3, "jbd2/vda-8", None),
        ],
        disks: vec![(disk("dm-0", bytes), false), (disk("vda", bytes), true)],
        interrupts_ns: None,
    };
    let seen = counted::attribute(&moved(8192.0), &Filter::default());
    assert_eq!((table(&seen, By::Process), figures(&seen.total)), (vec![("11 db", [7, 0, 0, 0])], [7, 0, 7, 2]));
    let seen = counted::attribute(&moved(90_000.0), &Filter::default());
    assert_eq!(table(&seen, By::Unowned), [("jbd2/vda-8", [0, 0, 7, 0]), ("other users' processes", [7, 0, 0, 0])]);
    assert_eq!(figures(&counted::attribute(&moved(90_000.0), &only_the_database()).total), [7, 0, 0, 0]);
}

/// Its second and third readings fail, and the fourth starts afresh.
struct Faltering(u64);

impl Source for Faltering {
    fn read(&mut self) -> anyhow::Result<Slice> {
        self.0 += 1;
        anyhow::ensure!(!(2..=3).contains(&self.0), "the map is gone");
        Ok(Slice { length_ns: if self.0 == 4 { 0 } else { 7 }, ..Slice::default() })
    }
}

#[test]
fn the_feed_goes_on_after_an_error_and_counts_the_time_that_it_lost() {
    let mut feed = Feed::new(Faltering(0), &host(&[]).1, None);
    let readings = [(); 5].map(|()| {
        let seen = feed.take();
        (seen.length_ns, seen.lost.time_ns > 0, feed.error.is_some())
    });
    assert_eq!(readings, [(7, false, false), (0, true, true), (0, true, true), (0, true, false), (7, false, false)]);
}
