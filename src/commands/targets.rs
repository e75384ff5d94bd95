//! Opens targets, and finds out what they are.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use crate::host::Host;
use crate::load::Target;
use crate::model::job::SCRATCH_BYTES;
use crate::model::target::{LayerKind, TargetFacts, TargetKind};
use crate::model::workload::Workload;

/// Opens a target for `workloads`. A directory, or none, gives a scratch file that is still to be filled.
pub fn open(host: &Host, path: Option<&Path>, workloads: &[&Workload]) -> Result<Target> {
    let end = |w: &&Workload| w.offset + w.size.unwrap_or(SCRATCH_BYTES.max(w.buffer_bytes()));
    open_sized(
        host,
        path,
        workloads.iter().map(end).max().unwrap_or(SCRATCH_BYTES),
        workloads.iter().all(|w| w.buffered),
    )
}

pub fn open_sized(host: &Host, path: Option<&Path>, size: u64, is_buffered: bool) -> Result<Target> {
    match path {
        None => anywhere(host, size),
        Some(path) if !path.is_dir() => Target::existing(path),
        Some(path) if host.is_in_memory(path) && !is_buffered => bail!(
            "{} is in memory ({}), not on a disk; name a directory on a disk, or use --buffered (in a fio job, \
             direct=0) to measure memory",
            path.display(),
            host.filesystem_of(path).unwrap_or_default()
        ),
        Some(path) => Target::scratch(path, size),
    }
}

pub fn name(path: Option<&Path>) -> String {
    path.map_or("the place for a scratch file".to_owned(), |path| path.display().to_string())
}

/// Where a scratch file may go, best first.
pub fn places(host: &Host, named: Option<&Path>) -> Vec<PathBuf> {
    if let Some(path) = named {
        return vec![path.to_owned()];
    }
    let from_environment = |name| std::env::var_os(name).map(PathBuf::from);
    let usual = [
        Some(".".into()),
        from_environment("TMPDIR"),
        Some("/var/tmp".into()),
        from_environment("HOME"),
        Some("/tmp".into()),
    ];
    let mut places: Vec<PathBuf> =
        usual.into_iter().flatten().filter(|path| path.is_dir() && !host.is_in_memory(path)).collect();
    // A local disk goes before a network mount or an overlay.
    places.sort_by_cached_key(|path| host.device_stack(path).disks.is_empty());
    places
}

/// A scratch file in the first place that is writable and has room.
fn anywhere(host: &Host, size: u64) -> Result<Target> {
    let mut first_error = None;
    for place in places(host, None) {
        match Target::scratch(&place, size) {
            Ok(target) => return Ok(target),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!("found no directory on a disk for a scratch file; name one")))
}

pub fn describe(host: &Host, target: &Target) -> TargetFacts {
    let (path, kind) = (target.path(), target.kind());
    let device = if kind == TargetKind::Zero { Default::default() } else { host.device_stack(path) };
    let on_memory_disk = device.disks.is_empty() && device.layers.iter().any(|layer| layer.kind == LayerKind::Memory);
    TargetFacts {
        path: path.to_string_lossy().into_owned(),
        kind,
        size: target.size(),
        filesystem: matches!(kind, TargetKind::File | TargetKind::Scratch).then(|| host.filesystem_of(path)).flatten(),
        in_memory: kind == TargetKind::Zero || on_memory_disk || host.is_in_memory(path),
        has_holes: target.has_holes(),
        is_uncounted: device.disks.iter().any(|disk| !host.counts_traffic(disk)),
        device,
    }
}

/// What direct I/O must be a multiple of, where that is known.
pub fn alignment(host: &Host, target: &Target) -> Option<u64> {
    target.direct_alignment().or_else(|| host.logical_block_bytes(target.device_number()?))
}
