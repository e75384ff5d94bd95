//! How large fio makes a job's files, and which part of each the job uses.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;

use super::Overrides;
use super::draft::Options;
use super::values::Amount;
use crate::model::job::SCRATCH_BYTES;
use crate::model::workload::Workload;

/// No disk is larger, and sums of such sizes do not overflow.
const MAX_BYTES: u64 = 1 << 56;

pub struct Layout {
    /// Of each thread, over all of its files.
    pub size: Option<Amount>,
    /// The least and the most, of each file.
    file_size: Option<(u64, u64)>,
    offset: Amount,
    increment: Amount,
    /// Of an offset that is a percentage.
    alignment: u64,
    block_bytes: u64,
    files: u64,
    /// Of each thread, where nothing says.
    default_bytes: u64,
    /// The job goes once through its files from their start, and so may end before they do.
    is_one_sweep: bool,
    rng: Rng,
}

impl Layout {
    pub fn read(options: &Options<'_>, overrides: &Overrides, workload: &Workload, files: usize) -> Result<Self> {
        let size = options.amount("size")?.filter(|size| !matches!(size, Amount::Bytes(0) | Amount::Percent(0)));
        let block_bytes = workload.all_sizes().into_iter().min().unwrap_or(1);
        Ok(Self {
            size: overrides.size.map(Amount::Bytes).or(size),
            file_size: options.file_size()?.filter(|&(_, most)| most > 0 && overrides.size.is_none()),
            offset: options.amount("offset")?.unwrap_or(Amount::Bytes(0)),
            increment: options.amount("offset_increment")?.unwrap_or(Amount::Bytes(0)),
            alignment: options.count("offset_align")?.unwrap_or(block_bytes),
            block_bytes,
            files: files as u64,
            default_bytes: SCRATCH_BYTES.max(workload.buffer_bytes()),
            is_one_sweep: !options.is_on("time_based", false)? && !workload.rw.is_random(),
            rng: Rng::with_seed(0),
        })
    }

    pub fn has_sizes(&self) -> bool {
        matches!(self.size, Some(Amount::Bytes(_))) || self.file_size.is_some()
    }

    /// What each thread moves in one pass, if that is not all of its regions.
    pub fn pass_bytes(&self) -> Option<u64> {
        if let Some(Amount::Bytes(bytes)) = self.size { Some(bytes) } else { None }
    }

    fn draw_file_size(&mut self) -> Option<u64> {
        let (least, most) = self.file_size?;
        if least == most {
            return Some(most);
        }
        Some((self.rng.u64(least..=most) / self.block_bytes).max(1) * self.block_bytes)
    }

    /// For a thread's next file, which has `length` if it exists: the size that fio gives it, and the region in use.
    pub fn next(&mut self, thread: u64, length: Option<u64>) -> (u64, Range<u64>) {
        let file_size = self.draw_file_size();
        let share = self.pass_bytes().map(|bytes| bytes / self.files);
        // A file that is still to be made from `size` has no length to take a percentage of.
        let whole = length.or(file_size).unwrap_or(if share.is_some() { 0 } else { self.default_bytes / self.files });
        let offset = self.offset.of(whole).saturating_add(self.increment.of(whole).saturating_mul(thread));
        let mut offset = offset.min(MAX_BYTES);
        if matches!(self.offset, Amount::Percent(_)) || matches!(self.increment, Amount::Percent(_)) {
            offset = offset.next_multiple_of(self.alignment);
        }
        let rest = file_size.unwrap_or(whole).saturating_sub(offset);
        let bytes = match (self.size, share, file_size) {
            (Some(percent @ Amount::Percent(_)), ..) => percent.of(file_size.unwrap_or(whole)).min(rest),
            (_, Some(share), None) => share,
            (_, Some(share), Some(_)) if self.is_one_sweep => rest.min(share.max(self.block_bytes)),
            (_, None, None) if length.is_none() => whole,
            _ => rest,
        };
        let region = offset..offset + bytes.min(MAX_BYTES);
        (region.end.max(file_size.unwrap_or(0)), region)
    }
}
