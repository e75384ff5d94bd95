use std::sync::Arc;

use rustix::fs::FileType;
use zerocopy::FromZeros;

use super::{figures, only_the_database, table};
use crate::host::fixture::host;
use crate::model::blind_spots::BlindSpot;
use crate::model::watch::Slice;
use crate::model::watch::rows::{self, By, Cgroup};
use crate::trace::{
    Account, Burst, Channel, Deed, Errand, File, Frame, Lookup, Observed, Owner, Sample, Target, Touch,
};
use crate::watch::Filter;
use crate::watch::billing::Biller;

const VDA1: u32 = 254 << 20 | 1;
const TMPFS: u32 = 21;
const FUSE: u32 = 22;
const OVERLAY_ON_TMPFS: u32 = 23;
const OVERLAY_ON_DISK: u32 = 24;
const MOUNTS: &str = "1 0 254:1 / / rw - ext4 /dev/vda1 rw\n2 1 0:20 / /proc rw - proc proc rw\n\
                      3 1 0:21 / /run rw - tmpfs tmpfs rw\n4 1 0:22 / /mnt/s3 rw - fuse.s3fs s3fs rw\n\
                      5 1 0:23 / /mnt/ram rw - overlay overlay rw,lowerdir=/low,upperdir=/run/up\n\
                      6 1 0:24 / /mnt/top rw - overlay overlay rw,lowerdir=/low,upperdir=/up\n\
                      7 1 0:25 / /mnt/odd rw - newfs newfs rw";
const INTERRUPTS: &str =
    "CPU0\n36: 1 PCI-MSI 1-edge virtio1\n40: 1 PCI-MSI 2-edge eth0\nHYP: 900 Hypervisor callback interrupts";
/// Those of process 50, which has /srv/volume as its /data.
const CONTAINERS_MOUNTS: &str =
    "1 0 0:24 / / rw - overlay overlay rw\n2 1 254:1 /srv/volume /data rw - ext4 /dev/vda1 rw";

fn bill(filter: Filter, observed: &Observed) -> Slice {
    let (_root, host) = host(&[
        ("/sys/devices/virtio1/driver", "->/sys/bus/virtio/drivers/virtio_blk"),
        ("/sys/devices/virtio1/block/vda/device", "->/sys/devices/virtio1"),
        ("/sys/devices/virtio1/block/vda/mq/0", ""),
        ("/sys/devices/virtio1/block/vda/vda1/partition", "1"),
        ("/sys/block/vda", "->/sys/devices/virtio1/block/vda"),
        ("/sys/dev/block/254:1", "->/sys/devices/virtio1/block/vda/vda1"),
        ("/sys/class/block/vda1", "->/sys/devices/virtio1/block/vda/vda1"),
        ("/sys/devices/vmbus/channel/driver", "->/sys/bus/vmbus/drivers/hv_storvsc"),
        ("/sys/devices/vmbus/channel/host0/lun/driver", "->/sys/bus/scsi/drivers/sd"),
        ("/sys/devices/vmbus/channel/host0/lun/block/sda/device", "->/sys/devices/vmbus/channel/host0/lun"),
        ("/sys/block/sda", "->/sys/devices/vmbus/channel/host0/lun/block/sda"),
        ("/proc/interrupts", INTERRUPTS),
        ("/proc/self/mountinfo", MOUNTS),
        ("/proc/50/mountinfo", CONTAINERS_MOUNTS),
    ]);
    Biller::new(&host, filter).bill(observed)
}

/// Those under 10 are the kernel's.
fn owner(pid: i32, name: &str, cgroup: Option<&str>) -> Option<Arc<Owner>> {
    let is_kernel = pid < 10;
    let names = rows::Owner {
        cgroup: Some(cgroup.map_or(Cgroup::Unowned, |path| Cgroup::Path(path.into()))),
        program: Some(name.into()),
        pid: (!is_kernel).then_some(pid),
        thread: Some(name.into()),
    };
    Some(Arc::new(Owner { names, is_kernel, is_of_process: pid == 10, is_of_cgroup: false }))
}

fn inode(device: u32, path: &str, file_type: FileType) -> Arc<File> {
    Arc::new(File { device, file_type, fs_type: "some".into(), path: path.into(), is_deleted: false })
}

fn file(device: u32, path: &str) -> Target {
    Target::File { file: inode(device, path, FileType::RegularFile), is_direct: false }
}

fn errand(owner: &Option<Arc<Owner>>, target: Target) -> Errand {
    Errand { owner: owner.clone(), client: None, target }
}

fn sample(owner: &Option<Arc<Owner>>, deed: Deed, target: Target, frames: &[&str]) -> Sample {
    let names_a_file = matches!(deed, Deed::Read | Deed::Write | Deed::Close | Deed::LookUp);
    let frames = frames.iter().copied().map(Frame::named).collect();
    Sample { errand: errand(owner, target), deed, names_a_file, frames, ..Sample::default() }
}

fn touch(owner: &Option<Arc<Owner>>, deed: Deed, target: Target, count: u64) -> Touch {
    Touch { owner: owner.clone(), deed, target, count, ..Touch::default() }
}

fn account(requests: u64) -> Account {
    Account { requests, read_bytes: requests * 4096, soft_ns: requests * 10, ..Account::new_zeroed() }
}

/// A database and a backup on a partition of `vda`, the backup also through a loop device.
fn busy_machine() -> Observed {
    let db = owner(10, "db", Some("/db"));
    let backup = owner(20, "tar", Some("/backup"));
    let journal = owner(3, "jbd2/vda1-8", None);
    let looper = owner(4, "kworker/loop0", Some("/backup"));
    let rows = || file(VDA1, "/rows");
    let samples = vec![
        sample(&db, Deed::Read, rows(), &["entry_SYSCALL_64"]),
        sample(&db, Deed::Read, rows(), &["irq_exit_rcu", "filemap_read"]),
        sample(&db, Deed::Read, rows(), &["bpf_trace_run1", "blk_mq_submit_bio"]),
        sample(&db, Deed::Write, Target::NotStorage, &["file_update_time", "vfs_write"]),
        Sample { is_ring_worker: true, ..sample(&db, Deed::None, Target::Unknown, &["ext4_file_read_iter"]) },
        sample(&backup, Deed::Read, Target::Unknown, &["vfs_read"]),
        sample(&journal, Deed::None, Target::Unknown, &["schedule"]),
        sample(&owner(5, "rcu_preempt", None), Deed::None, Target::Unknown, &["schedule"]),
        sample(&db, Deed::None, Target::Unknown, &[]),
    ];
    let mut observed = Observed::of_samples(1000, samples);
    observed.accounts = vec![
        (errand(&db, rows()), Some("vda".into()), account(30)),
        (errand(&backup, Target::Unknown), Some("loop0".into()), account(10)),
        (errand(&looper, Target::Unknown), Some("vda".into()), account(10)),
    ];
    for label in ["36", "40"] {
        observed.lines.entry(label.into()).or_insert(FromZeros::new_zeroed()).hard_ns = 80;
    }
    observed.totals.hard_ns = 160;
    observed
}

#[test]
fn each_cost_has_one_owner_and_stacked_requests_count_once_and_all_kernel_time_goes_somewhere() {
    let seen = bill(Filter::default(), &busy_machine());
    assert_eq!(table(&seen, By::Cgroup), [("/backup", [0, 220, 0, 10]), ("/db", [1000, 360, 1000, 30])]);
    assert_eq!(table(&seen, By::Process), [("10 db", [1000, 360, 1000, 30]), ("20 tar", [0, 100, 0, 10])]);
    assert_eq!(table(&seen, By::Unowned), [("jbd2/vda1-8", [0, 0, 1000, 0])]);
    assert_eq!(table(&seen, By::Disk), [("loop0", [0, 100, 0, 10]), ("vda", [1000, 480, 1000, 40])]);
    assert_eq!(table(&seen, By::File), [("/rows", [1000, 360, 0, 30])]);
    assert_eq!((figures(&seen.total), seen.layers_ns.ns(None)), ([1000, 580, 2000, 40], 3580));
    let other = seen.other.unwrap();
    assert_eq!([other.not_io.sum(), other.undecided.sum()], [4080.0, 1000.0]);
    // The cached read led to no request.
    assert_eq!(seen.total.for_requests.sum(), 1580.0);
}

#[test]
fn a_narrow_watch_has_only_its_own() {
    let seen = bill(only_the_database(), &busy_machine());
    assert_eq!((figures(&seen.total), table(&seen, By::Unowned)), ([1000, 360, 1000, 30], vec![]));
    assert_eq!(seen.other.map(|other| [other.not_io.sum(), other.undecided.sum()]), Some([3000.0, 0.0]));
}

#[test]
fn a_threaded_handler_is_an_interrupt_of_the_owner_of_its_request() {
    let mut handler = sample(&owner(3, "irq/36-virtio1", None), Deed::None, Target::Unknown, &["irq_thread"]);
    handler.errand.client = owner(10, "db", Some("/db"));
    let network = sample(&owner(4, "irq/40-eth0", None), Deed::None, Target::Unknown, &["irq_thread"]);
    let seen = bill(Filter::default(), &Observed::of_samples(1000, vec![handler, network]));
    assert_eq!(table(&seen, By::Process), [("10 db", [0, 1000, 0, 0])]);
    assert_eq!(table(&seen, By::Disk), [("vda", [0, 1000, 0, 0])]);
    assert_eq!(seen.other.map(|other| other.not_io.sum()), Some(1000.0));
}

#[test]
fn hyper_vs_interrupts_are_missed_only_when_one_of_its_disks_works() {
    let mut observed = busy_machine();
    observed.blind_spots = [BlindSpot::Rings].into();
    let mut seen = bill(Filter::default(), &observed);
    assert_eq!(seen.blind_spots, [BlindSpot::Rings].into());
    let mut observed = busy_machine();
    observed.accounts.push((Errand::default(), Some("sda".into()), account(1)));
    seen.add(&bill(Filter::default(), &observed));
    assert_eq!(seen.blind_spots, [BlindSpot::HyperVInterrupts, BlindSpot::Rings].into());
}

/// Where each of some samples of one process went.
fn verdicts(samples: Vec<Sample>, touches: &[Touch]) -> Vec<&'static str> {
    let verdict = |sample| {
        let mut observed = Observed::of_samples(1000, vec![sample]);
        observed.events.touches = touches.into();
        let seen = bill(Filter::default(), &observed);
        match (table(&seen, By::File).first(), seen.other.unwrap().undecided.sum() > 0.0) {
            (Some((file, _)), _) => *file,
            _ if seen.total.cpu_s() > 0.0 => "some storage",
            (_, true) => "undecided",
            _ => "not I/O",
        }
    };
    samples.into_iter().map(verdict).collect()
}

#[test]
fn a_path_is_judged_by_where_it_ends_and_named_as_the_host_sees_it() {
    let look_up = |pid, start: Option<(u32, &str)>, path: &str, link: Option<(&str, &str)>| {
        let root = if pid == 50 { OVERLAY_ON_DISK } else { VDA1 };
        let lookup = Lookup {
            path: path.into(),
            root: Some(inode(root, "/", FileType::Directory)),
            view: root.into(),
            link: link.map(|(path, target)| (inode(VDA1, path, FileType::Symlink), target.into())),
        };
        let directory =
            |(device, path)| Target::File { file: inode(device, path, FileType::Directory), is_direct: false };
        let start = start.map_or(Target::Unknown, directory);
        Sample {
            lookup: Some(lookup),
            ..sample(&owner(pid, "walker", Some("/")), Deed::LookUp, start, &["link_path_walk"])
        }
    };
    let cases = [
        (look_up(30, None, "/etc/./x/../hosts", None), "/etc/hosts"),
        (look_up(30, None, "/proc/1/stat", None), "not I/O"),
        (look_up(30, Some((VDA1, "/")), "run/lock", None), "not I/O"),
        (look_up(30, Some((TMPFS, "/a")), "../../etc/hosts", None), "/etc/hosts"),
        (look_up(30, None, "/var/run/lock", Some(("/var/run", "../run"))), "not I/O"),
        (look_up(30, None, "/mnt/s3/bucket", None), "/mnt/s3/bucket"),
        (look_up(30, None, "/mnt/ram/a", None), "not I/O"),
        (look_up(30, None, "/mnt/odd/a", None), "undecided"),
        (look_up(50, None, "/data/base", None), "/srv/volume/base"),
        (look_up(50, None, "/proc/no-mount-here", None), "/mnt/top/proc/no-mount-here"),
    ];
    let (samples, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(verdicts(samples, &[]), expected);
}

#[test]
fn a_call_that_shows_no_file_goes_by_its_owners_habit_and_its_frames() {
    let [mapper, sharer, stranger] = [30, 31, 32].map(|pid| owner(pid, &format!("program{pid}"), Some("/")));
    let touches = [
        touch(&mapper, Deed::Fault, file(VDA1, "/index"), 1),
        touch(&mapper, Deed::Open, file(VDA1, "/opened"), 1),
        Touch { is_ring: true, ..touch(&mapper, Deed::Read, file(VDA1, "/on-ring"), 1) },
        touch(&sharer, Deed::Fault, Target::NotStorage, 1),
        touch(&sharer, Deed::Open, Target::NotStorage, 1),
        Touch { is_ring: true, ..touch(&sharer, Deed::Read, Target::NotStorage, 1) },
    ];
    let blind = |owner, deed, frames: &[&str]| sample(owner, deed, Target::Unknown, frames);
    let cases = [
        (blind(&mapper, Deed::None, &["handle_mm_fault", "exc_page_fault"]), "/index"),
        (blind(&mapper, Deed::None, &["do_anonymous_page", "exc_page_fault"]), "not I/O"),
        (blind(&mapper, Deed::Unmap, &["unmap_vmas"]), "/index"),
        (blind(&mapper, Deed::Close, &["dput"]), "/opened"),
        (blind(&mapper, Deed::Close, &["sock_close"]), "not I/O"),
        (blind(&mapper, Deed::Wait, &["io_cqring_wait"]), "/on-ring"),
        (blind(&mapper, Deed::None, &["copy_process"]), "not I/O"),
        (blind(&sharer, Deed::None, &["filemap_map_pages", "exc_page_fault"]), "not I/O"),
        (blind(&sharer, Deed::Close, &["dput"]), "not I/O"),
        (blind(&sharer, Deed::Wait, &["io_cqring_wait"]), "not I/O"),
        (blind(&sharer, Deed::None, &["do_swap_page", "exc_page_fault"]), "some storage"),
        (sample(&sharer, Deed::Write, Target::NotStorage, &["shrink_node", "tcp_sendmsg"]), "some storage"),
        (sample(&sharer, Deed::Read, file(OVERLAY_ON_TMPFS, "/a"), &["ovl_read_iter"]), "not I/O"),
        (blind(&stranger, Deed::None, &["handle_mm_fault", "exc_page_fault"]), "undecided"),
    ];
    let (samples, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(verdicts(samples, &touches), expected);
}

#[test]
fn a_kernel_thread_works_for_its_client_or_for_the_only_writer_of_its_file() {
    let [logger, other] = [(30, "logger"), (31, "other")].map(|(pid, name)| owner(pid, name, Some("/app")));
    let flusher = owner(2, "kworker/flush-254:0", None);
    let writing = |owner, path| sample(owner, Deed::Write, file(VDA1, path), &["vfs_write"]);
    let flushing = |owner, path| sample(owner, Deed::None, file(VDA1, path), &["do_writepages"]);
    let mut crypt = sample(&owner(3, "kworker/kcryptd", None), Deed::None, Target::Unknown, &["kcryptd_crypt"]);
    crypt.errand.client = other.clone();
    let elsewhere = owner(2, "kworker/flush-254:0", Some("/backup"));
    let samples = vec![
        writing(&logger, "/own"),
        writing(&logger, "/shared"),
        writing(&other, "/shared"),
        flushing(&flusher, "/own"),
        flushing(&flusher, "/shared"),
        flushing(&elsewhere, "/own"),
        crypt,
    ];
    let seen = bill(Filter::default(), &Observed::of_samples(1, samples));
    let programs = [("kworker/flush-254:0", [0, 0, 2, 0]), ("logger", [2, 0, 1, 0]), ("other", [1, 0, 1, 0])];
    assert_eq!(table(&seen, By::Program), programs);
    assert_eq!(table(&seen, By::Cgroup), [("/app", [3, 0, 2, 0]), ("/backup", [0, 0, 1, 0])]);
}

#[test]
fn a_servers_whole_time_and_storages_share_of_the_packets_are_io() {
    let server = owner(30, "s3fs", Some("/"));
    let listener = owner(31, "indexer", Some("/"));
    let packet = || Sample { softirq: Some(3), ..sample(&None, Deed::None, Target::Unknown, &["tcp_v4_rcv"]) };
    let samples = vec![
        sample(&owner(40, "cat", Some("/")), Deed::Read, file(FUSE, "/a"), &["fuse_simple_request"]),
        sample(&server, Deed::Read, Target::Channel(Channel::Fuse), &["fuse_dev_read"]),
        sample(&server, Deed::None, Target::Unknown, &[]),
        sample(&listener, Deed::Read, Target::Channel(Channel::Scanner), &["fanotify_read"]),
        sample(&listener, Deed::None, Target::Unknown, &[]),
        packet(),
        packet(),
    ];
    let mut observed = Observed::of_samples(100, samples);
    (observed.totals.packets, observed.totals.storage_packets) = (40, 10);
    let seen = bill(Filter::default(), &observed);
    assert_eq!(
        table(&seen, By::Program),
        [("cat", [100, 0, 0, 0]), ("network", [0, 50, 0, 0]), ("s3fs", [0, 0, 200, 0])]
    );
    assert_eq!(table(&seen, By::Mount), [("/mnt/s3", [100, 0, 200, 0])]);
    assert_eq!(seen.other.map(|other| [other.not_io.sum(), other.servers_user.sum()]), Some([250.0, 100.0]));
}

#[test]
fn calls_are_scaled_to_the_time_that_the_bursts_stand_for_and_for_their_hooks_slowdown() {
    let logger = owner(30, "logger", Some("/"));
    let in_burst =
        |burst, deed, count, bytes| Touch { burst, bytes, ..touch(&logger, deed, file(VDA1, "/log"), count) };
    let mut observed = Observed::of_samples(1, Vec::new());
    observed.bursts = [1, 2].map(|number| Burst { number, length_ns: 1000, stands_for_ns: 100_000 }).into();
    observed.burst_costs_ns = vec![400.0];
    observed.events.touches =
        vec![in_burst(1, Deed::Write, 8, 128), in_burst(2, Deed::Write, 8, 128), in_burst(2, Deed::Sync, 4, 0)];
    let seen = bill(Filter::default(), &observed);
    let counts =
        [seen.total.calls, seen.total.syncs, seen.total.asked_written_bytes].map(|amount| amount.sum().round());
    assert_eq!((counts, seen.counted_ns), ([2500.0, 500.0, 32_000.0], 200_000));
    assert_eq!(
        [seen.total.asked_written_bytes.variance(), seen.total.syncs.variance()].map(f64::round),
        [0.0, 250_000.0]
    );
}

#[test]
fn a_busy_threads_own_tally_corrects_the_scale_unless_it_works_in_spurts() {
    let calls = |between_bursts| {
        let writes =
            |burst| Touch { burst, ..touch(&owner(30, "logger", None), Deed::Write, file(VDA1, "/log"), 1000) };
        let mut observed = Observed::of_samples(1, Vec::new());
        observed.bursts = [1, 2].map(|number| Burst { number, length_ns: 1000, stands_for_ns: 100_000 }).into();
        observed.events.touches = vec![writes(1), writes(2)];
        observed.events.tallies = [((1, 0), [0, 1000]), ((2, 0), [between_bursts, between_bursts + 1000])].into();
        bill(Filter::default(), &observed).total.calls.sum()
    };
    assert_eq!([120_000, 5000].map(calls), [220_000.0, 200_000.0]);
}
