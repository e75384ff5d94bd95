use std::sync::Arc;

use super::counted::{self, Moved};
use super::disks::Disks;
use super::{Filter, traced};
use crate::host::fixture::host;
use crate::host::{Process, ProcessUse};
use crate::model::{DiskRate, Rows, Spent, StorageBytes, Watched};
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
fn busy_machine(filter: &Filter) -> Watched {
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
    let account =
        |requests| Account { requests, read_bytes: requests * 4096, soft_ns: requests * 10, ..Account::default() };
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
        ..Observed::default()
    };
    ["36", "40"].into_iter().for_each(|label| observed.lines.entry(label.into()).or_default().unbilled_ns = 80);
    traced::attribute(&observed, filter, &mut Disks::new(host))
}

/// Each row's own, interrupt and workers' time, and its requests.
fn table(rows: &Rows) -> Vec<(&str, [u64; 4])> {
    rows.0.iter().map(|(name, spent)| (name.as_str(), figures(spent))).collect()
}

fn figures(spent: &Spent) -> [u64; 4] {
    [spent.own.ns, spent.interrupts_ns, spent.workers.ns, spent.requests]
}

#[test]
fn each_cost_has_one_owner_and_one_disk_and_stacked_requests_count_once() {
    let seen = busy_machine(&Filter::default());
    assert_eq!(table(&seen.cgroups), [("/backup", [1000, 220, 0, 10]), ("/db", [1000, 360, 1000, 30])]);
    assert_eq!(table(&seen.processes), [("10 db", [1000, 360, 1000, 30]), ("20 tar", [1000, 100, 0, 10])]);
    assert_eq!(table(&seen.unowned_by_name), [("jbd2/vda1-8", [0, 0, 1000, 0])]);
    assert_eq!(table(&seen.disks), [("loop0", [1000, 100, 0, 10]), ("vda", [1000, 480, 2000, 40])]);
    assert_eq!((figures(&seen.total), seen.layers_ns.ns(None)), ([2000, 580, 2000, 40], 4580));
}

fn only_the_database() -> Filter {
    Filter { process: Some(Process { pid: 10, name: "db".into(), is_kernel: false, started: 0 }), cgroup: None }
}

#[test]
fn a_narrow_watch_has_only_its_own() {
    let seen = busy_machine(&only_the_database());
    assert_eq!(
        (figures(&seen.total), table(&seen.disks)),
        ([1000, 360, 1000, 30], vec![("vda", [1000, 360, 1000, 30])])
    );
    assert_eq!(seen.unowned, Spent::default());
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
    assert_eq!((table(&seen.processes), figures(&seen.total)), (vec![("11 db", [7, 0, 0, 0])], [7, 0, 7, 2]));
    let seen = counted::attribute(&moved(90_000.0), &Filter::default());
    assert_eq!(table(&seen.unowned_by_name), [("jbd2/vda-8", [0, 0, 7, 0]), ("other users' processes", [7, 0, 0, 0])]);
    assert_eq!(figures(&counted::attribute(&moved(90_000.0), &only_the_database()).total), [7, 0, 0, 0]);
}

#[test]
fn ten_thousand_owners_keep_the_tables_small_and_the_total_whole() {
    let mut all = Watched::default();
    for number in 0..10_000 {
        let (mut slice, spent) = (Watched::default(), Spent { interrupts_ns: 1, ..Spent::default() });
        super::bill::Payer { name: "job", pid: Some(number), cgroup: Some(&format!("/job{number}")) }
            .bill(&mut slice, &spent);
        super::bill::Payer { name: "db", pid: Some(1), cgroup: Some("/db") }.bill(&mut slice, &spent);
        all.add(&slice);
    }
    assert_eq!((all.total.interrupts_ns, all.cgroups.0["/db"].interrupts_ns), (20_000, 10_000));
    assert!(all.cgroups.0.len() <= 400 && all.processes.0.len() <= 400 && all.rows_dropped > 19_000);
}

#[test]
fn sampling_gives_way_to_the_hooks() {
    use super::{Pace, samples_per_s};
    assert_eq!([0.0, 0.005, 0.01, 0.5].map(|hooks| samples_per_s(Pace::Quick, hooks)), [800, 400, 200, 100]);
    assert_eq!(samples_per_s(Pace::AllDay, 0.0), 200);
}
