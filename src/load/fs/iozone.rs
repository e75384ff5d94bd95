//! Iozone's write and read, over a matrix of file size by record size.

use anyhow::Result;

use super::PhaseWork;
use super::big_file::{Start, phase, read_blocks, write_blocks};
use crate::load::Target;
use crate::model::kinds::Phase;
use crate::model::workload::{Rw, Workload};

/// As in Iozone, a read follows its write with the cache as that left it.
pub fn phases(target: &Target, cells: &[Workload]) -> Result<Vec<PhaseWork>> {
    let both = |cell: &Workload| {
        let write = phase(Phase::Write, target, Workload { rw: Rw::Write, ..cell.clone() }, Start::Empty, write_blocks);
        [write, phase(Phase::Read, target, Workload { rw: Rw::Read, ..cell.clone() }, Start::AsItIs, read_blocks)]
    };
    cells.iter().flat_map(both).collect()
}
