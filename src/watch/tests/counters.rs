use super::{figures, only_the_database, table};
use crate::host::ProcessUse;
use crate::model::activity::DiskRate;
use crate::model::tasks::StorageBytes;
use crate::model::watch::rows::By;
use crate::watch::Filter;
use crate::watch::counted::{Moved, attribute};

#[test]
fn counters_name_whoever_did_disk_io_and_their_bound_holds_for_cache_hits_and_hidden_processes() {
    let process = |pid, name: &str, read: Option<u64>| {
        let storage = read.map(|read| StorageBytes { read, written: 0 });
        let ancestors = vec![pid, if pid < 40 { 10 } else { 1 }];
        (
            ProcessUse { pid, name: name.into(), is_kernel: pid < 10, ancestors, system_ns: 7, storage },
            Some("/a".into()),
        )
    };
    let disk = |name: &str| DiskRate {
        name: name.into(),
        read_bytes_per_s: 8192.0,
        written_bytes_per_s: 0.0,
        reads_per_s: 2.0,
        writes_per_s: 0.0,
        bytes_per_io: None,
        busy_percent: 0.0,
    };
    let moved = Moved {
        length_ns: 1_000_000_000,
        processes: vec![
            process(11, "db", Some(8192)),
            process(30, "cached", Some(0)),
            process(40, "hidden", None),
            process(3, "jbd2/vda-8", None),
        ],
        disks: vec![(disk("dm-0"), false), (disk("vda"), true)],
        interrupts_ns: None,
        kernel_ns: 100,
    };
    let seen = attribute(&moved, &Filter::default());
    assert_eq!((table(&seen, By::Process), figures(&seen.total)), (vec![("11 db", [7, 0, 0, 0])], [93, 0, 7, 2]));
    assert_eq!(table(&seen, By::Unowned), [("jbd2/vda-8", [0, 0, 7, 0]), ("other kernel time", [86, 0, 0, 0])]);
    assert_eq!(figures(&attribute(&moved, &only_the_database()).total), [14, 0, 0, 0]);
}
