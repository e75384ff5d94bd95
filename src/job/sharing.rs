//! What follows from the jobs of a group running at once, and from jobs naming the same file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::files::resolved;
use crate::model::job::{JobTarget, PlannedJob};

fn stand_ins(job: &PlannedJob) -> impl Iterator<Item = &PathBuf> {
    job.extents().filter_map(|extent| extent.file.instead_of())
}

/// A job that reads a file while another writes it gets the same scratch file.
fn join_writers(group: &mut [PlannedJob]) {
    let written = group.iter().filter(|job| job.workload.rw.writes()).flat_map(PlannedJob::extents);
    let written: BTreeMap<PathBuf, JobTarget> =
        written.filter_map(|extent| Some((extent.file.instead_of()?.clone(), extent.file.clone()))).collect();
    for extent in group.iter_mut().flat_map(|job| job.threads.iter_mut().flatten()) {
        if let JobTarget::Existing(path) = &extent.file
            && let Some(scratch) = written.get(&resolved(path))
        {
            extent.file = scratch.clone();
        }
    }
}

/// `laid_out` has the files that earlier groups have left behind, and gains those that this one needs written.
pub fn share_files(group: &mut [PlannedJob], laid_out: &mut BTreeSet<PathBuf>) {
    join_writers(group);
    loop {
        laid_out.extend(group.iter().filter(|job| job.workload.fresh.is_none()).flat_map(stand_ins).cloned());
        let finds_data =
            |job: &&mut PlannedJob| job.workload.fresh.is_some() && stand_ins(job).any(|path| laid_out.contains(path));
        let Some(job) = group.iter_mut().find(finds_data) else { break };
        job.workload.fresh = None;
    }
    // A thread cannot empty a file that another is writing.
    let mut used = BTreeSet::new();
    let shared = BTreeSet::from_iter(group.iter().flat_map(stand_ins).filter(|&path| !used.insert(path)).cloned());
    for job in group {
        let is_shared = stand_ins(job).any(|path| shared.contains(path));
        let workload = &mut job.workload;
        workload.fresh_once = workload.fresh.is_some() && (workload.fresh_once || is_shared);
        laid_out.extend(stand_ins(job).cloned());
    }
}

/// Jobs that start and end together need no stints.
pub fn drop_equal_stints(group: &mut [PlannedJob]) {
    let first = group[0].workload.stint;
    let is_timed = first.is_some_and(|stint| stint.bytes.is_none());
    if group.len() == 1 || is_timed && group.iter().all(|job| job.workload.stint == first) {
        group.iter_mut().for_each(|job| job.workload.stint = None);
    }
}
