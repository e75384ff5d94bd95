//! Whether reads came from a disk. The kernel's count for the process shows holes and caches, and the disks' own count
//! shows those under a loop device too. Either can be missing, stuck or mean something else.

use crate::analysis::estimates::divide;
use crate::model::experiment::{Audit, DiskCounts};
use crate::model::target::{Filesystem, LayerKind, TargetFacts};
use crate::model::warning::Unproven;

/// Counts from start to stop are exact, so little needs to be allowed for.
pub const FROM_DEVICE_SHARE: f64 = 0.98;

pub fn has_loop(target: &TargetFacts) -> bool {
    target.device.layers.iter().any(|layer| layer.kind == LayerKind::Loop)
}

/// The disks' counts, unless they stand still whatever the disks do. Under a loop device, a cache may be the cause.
pub fn disk_counts(target: &TargetFacts, audit: &Audit) -> Option<DiskCounts> {
    let was_asked = audit.process_read_bytes > Some(0) || audit.written_bytes > 0;
    let is_stuck = |disks: &DiskCounts| *disks == DiskCounts::default() && was_asked && !has_loop(target);
    audit.disks.filter(|disks| !target.is_uncounted && !is_stuck(disks))
}

/// The share of the bytes read that came from a disk. `None` if there were no reads.
pub fn from_device(target: &TargetFacts, audit: &Audit) -> Option<Result<f64, Unproven>> {
    if target.in_memory {
        return Some(Ok(0.0));
    }
    let share = |bytes: u64| divide(bytes as f64, audit.read_bytes as f64).map(|share| share.min(1.0));
    let (process, counted) = (audit.process_read_bytes.and_then(share), disk_counts(target, audit));
    let disks = counted.and_then(|disks| share(disks.read_bytes));
    let is_all = |share: f64| share >= FROM_DEVICE_SHARE;
    let ends_in_no_disk = !target.device.layers.is_empty() && target.device.disks.is_empty();
    (audit.read_bytes > 0).then(|| {
        match (Filesystem::of(target.filesystem.as_deref().unwrap_or_default()), process, disks) {
            (Filesystem::Zfs, ..) => Err(Unproven::Zfs),
            (Filesystem::Fuse, _, disks) => disks.ok_or(Unproven::Fuse),
            // What never left the page cache is known not to have come from a disk.
            (Filesystem::Remote, process, _) => {
                process.filter(|&share| share > 0.0 && !is_all(share)).ok_or(Unproven::Remote)
            }
            (_, Some(0.0), Some(disks)) if is_all(disks) => Err(Unproven::ProcessUncounted),
            (_, Some(process), Some(disks)) => Ok(process.min(disks)),
            (_, Some(process), None) if is_all(process) && audit.disks.is_some() => Err(Unproven::DiskUncounted),
            (_, Some(process), None) if is_all(process) && (has_loop(target) || ends_in_no_disk) => {
                Err(Unproven::NoCounts)
            }
            _ => process.or(disks).ok_or(Unproven::NoCounts),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::target::DeviceStack;
    use crate::model::workload::Workload;

    /// Of 100 bytes read, as the process and the disks count them.
    fn judge(filesystem: &str, process: u64, disks: Option<u64>) -> Result<f64, Unproven> {
        let on_disk = crate::measure::sim::stream(Workload::default()).load.target().cloned().unwrap();
        let device = if disks.is_some() { on_disk.device.clone() } else { DeviceStack::default() };
        let disks = disks.map(|read_bytes| DiskCounts { read_bytes, ops: read_bytes, ..DiskCounts::default() });
        let audit = Audit { read_bytes: 100, process_read_bytes: Some(process), disks, ..Audit::default() };
        from_device(&TargetFacts { filesystem: Some(filesystem.into()), device, ..on_disk }, &audit).unwrap()
    }

    #[test]
    fn only_counts_that_mean_a_disk_prove_one() {
        assert_eq!([judge("ext4", 100, Some(100)), judge("ext4", 0, Some(0))], [Ok(1.0), Ok(0.0)]);
        assert_eq!([judge("ext4", 100, Some(40)), judge("overlay", 100, None)], [Ok(0.4), Ok(1.0)]);
        assert_eq!(judge("ext4", 100, Some(0)), Err(Unproven::DiskUncounted));
        assert_eq!(judge("ext4", 0, Some(100)), Err(Unproven::ProcessUncounted));
        assert_eq!([judge("zfs", 100, None), judge("zfs", 0, None)], [Err(Unproven::Zfs); 2]);
        assert_eq!([judge("nfs4", 100, None), judge("nfs", 10, None)], [Err(Unproven::Remote), Ok(0.1)]);
        assert_eq!([judge("fuse.sshfs", 0, None), judge("virtiofs", 100, None)], [Err(Unproven::Fuse); 2]);
        assert_eq!(judge("fuseblk", 0, Some(100)), Ok(1.0));
    }
}
