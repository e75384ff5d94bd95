//! The passes that Bonnie and Iozone make over one large scratch file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::Result;

use super::{PhaseWork, drop_cache};
use crate::load::pool::Gate;
use crate::load::{Tally, Target};
use crate::model::kinds::Phase;
use crate::model::workload::{Rw, Workload};
use crate::sys::memory::Buffers;

/// What a phase needs of the file before each pass.
#[derive(Clone, Copy)]
pub enum Start {
    Empty,
    Uncached,
    AsItIs,
}

pub struct Pass<'a> {
    pub file: &'a File,
    pub workload: &'a Workload,
    pub gate: &'a Gate,
    pub tally: &'a mut Tally,
}

pub fn phase(
    test: Phase,
    target: &Target,
    workload: Workload,
    start: Start,
    pass: fn(Pass<'_>) -> io::Result<()>,
) -> Result<PhaseWork> {
    let file = Arc::new(target.open_for(&Workload { rw: Rw::Write, ..workload.clone() })?);
    let (same_file, settings) = (Arc::clone(&file), workload.clone());
    Ok(PhaseWork {
        test,
        workload,
        reset: Arc::new(move |_| match start {
            Start::Empty => same_file.set_len(0),
            Start::Uncached => drop_cache(&same_file),
            Start::AsItIs => Ok(()),
        }),
        pass: Arc::new(move |gate, tally| pass(Pass { file: &file, workload: &settings, gate, tally })),
        repeats: true,
    })
}

impl Pass<'_> {
    /// The offsets of whole blocks, for as long as the gate is open. A phase that ran out of time leaves a shorter
    /// file, so those that read it go by its real length.
    pub fn blocks(&self, block_bytes: u64) -> io::Result<impl Iterator<Item = u64> + use<'_>> {
        let length =
            if self.workload.rw == Rw::Write { self.workload.size.unwrap_or(0) } else { self.file.metadata()?.len() };
        Ok((0..length / block_bytes).map(move |block| block * block_bytes).take_while(|_| self.gate.is_running()))
    }

    /// One block of random bytes, aligned for direct I/O. It is kept, since a pass over a small file is short.
    pub fn with_buffer<T>(&self, work: impl FnOnce(&mut [u8]) -> io::Result<T>) -> io::Result<T> {
        thread_local!(static KEPT: std::cell::RefCell<Option<Buffers>> = const { std::cell::RefCell::new(None) });
        KEPT.with_borrow_mut(|kept| match kept {
            Some(buffers) => work(buffers.slot_mut(0)),
            None => {
                let buffers = kept.insert(Buffers::new(1, self.workload.bs as usize)?);
                fastrand::fill(buffers.slot_mut(0));
                work(buffers.slot_mut(0))
            }
        })
    }

    /// Does `work` at each block in turn, and returns how many that was.
    pub fn each_block(&self, work: impl Fn(&mut [u8], u64) -> io::Result<()>) -> io::Result<u64> {
        self.with_buffer(|buffer| {
            self.blocks(self.workload.bs)?.try_fold(0, |done, at| work(buffer, at).map(|()| done + 1))
        })
    }
}

pub fn write_blocks(pass: Pass<'_>) -> io::Result<()> {
    let blocks = pass.each_block(|buffer, offset| pass.file.write_all_at(buffer, offset))?;
    pass.tally.add(blocks, 0, blocks * pass.workload.bs);
    pass.file.sync_data()
}

pub fn read_blocks(pass: Pass<'_>) -> io::Result<()> {
    let blocks = pass.each_block(|buffer, offset| pass.file.read_exact_at(buffer, offset))?;
    pass.tally.add(blocks, blocks * pass.workload.bs, 0);
    Ok(())
}
