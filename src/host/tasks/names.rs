//! What the names of kernel threads say.

/// A kworker's name says which pool thread it is, which means nothing, and which queue it served last, which does.
pub fn group_name(name: &str) -> String {
    match name.strip_prefix("kworker/").map(|rest| rest.split_once(['-', '+'])) {
        Some(Some((_, queue))) => format!("kworker/{queue}"),
        Some(None) => "kworker".to_owned(),
        None => name.to_owned(),
    }
}

/// Whether a kernel thread works for memory management or for a guest. Such a one is judged as a user process is.
pub fn has_work_of_its_own(name: &str) -> bool {
    ["kdamond", "ksmd", "khugepaged", "vhost-", "kvm-"].iter().any(|start| name.starts_with(start))
}

/// Whether all of a thread's work is for a file system or a block device, by its group's name.
pub fn serves_disks(name: &str) -> bool {
    const STARTS: [&str; 23] = [
        "jbd2/",
        "xfs",
        "btrfs",
        "ext4-",
        "f2fs",
        "flush-",
        "writeback",
        "kblockd",
        "dio/",
        "dmcrypt_write",
        "nvme",
        "scsi_",
        "kswapd",
        "nfs",
        "rpciod",
        "xprtiod",
        "nbd",
        "iscsi",
        "cifs",
        "ceph-",
        "txg_",
        "z_rd_",
        "z_wr_",
    ];
    serves_io(name, false)
        || STARTS.iter().any(|start| name.strip_prefix("kworker/").unwrap_or(name).starts_with(start))
}

/// Whether a thread, by its group's name, may work for I/O that is issued on a measured CPU.
pub fn serves_io(name: &str, is_near: bool) -> bool {
    const BESIDE_THE_CALLER: [&str; 3] = ["kworker", "ksoftirqd/", "irq/"];
    const QUEUES: [&str; 8] = ["kcryptd", "kverityd", "dm-", "loop", "raid5", "btrfs-endio", "nvme_tcp", "iscsi_q"];
    let is_numbered = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    is_near && BESIDE_THE_CALLER.iter().any(|start| name.starts_with(start))
        || name.strip_prefix("kworker/").is_some_and(|queue| QUEUES.iter().any(|start| queue.starts_with(start)))
        || is_numbered("loop")
        || is_numbered("md") && name.contains("_raid")
        || name == "usb-storage"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kworkers_are_grouped_by_their_queue() {
        let names = ["kworker/u8:2-loop0", "kworker/0:1H+kcryptd-253:0", "kworker/1:0", "jbd2/vda-8"];
        assert_eq!(names.map(group_name), ["kworker/loop0", "kworker/kcryptd-253:0", "kworker", "jbd2/vda-8"]);
    }

    #[test]
    fn only_a_storage_layers_threads_serve_io_from_afar() {
        let names = ["kworker/kcryptd-253:0", "md0_raid5", "kworker/kblockd", "ksoftirqd/1", "md5sum", "postgres"];
        assert_eq!(names.map(|name| serves_io(name, true)), [true, true, true, true, false, false]);
        assert_eq!(names.map(|name| serves_io(name, false)), [true, true, false, false, false, false]);
    }
}
