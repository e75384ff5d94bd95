//! The six phases of Tim Bray's Bonnie.

use std::hint::black_box;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;

use anyhow::Result;

use super::PhaseWork;
use super::big_file::{Pass, Start, phase, read_blocks, write_blocks};
use crate::load::Target;
use crate::model::kinds::Phase;
use crate::model::workload::{Rw, Workload};

pub const BLOCK_BYTES: u64 = 8192;
/// The percentage of seeks that only read. The others also write their block back.
pub const SEEKS_THAT_READ: u8 = 90;
const SEEKS: u64 = 8192;
/// The buffer under the per-character phases is that of C's stdio.
const STDIO_BYTES: u64 = 4096;

pub fn phases(target: &Target, base: &Workload, seekers: u32) -> Result<Vec<PhaseWork>> {
    let of = |rw, bs| Workload { rw, bs, ..base.clone() };
    let seeking = Workload { numjobs: seekers, rwmixread: SEEKS_THAT_READ, ..of(Rw::RandMix, BLOCK_BYTES) };
    Ok(vec![
        phase(Phase::WriteChar, target, of(Rw::Write, 1), Start::Empty, write_characters)?,
        phase(Phase::WriteBlock, target, of(Rw::Write, BLOCK_BYTES), Start::Empty, write_blocks)?,
        phase(Phase::Rewrite, target, of(Rw::Read, BLOCK_BYTES), Start::Uncached, rewrite)?,
        phase(Phase::ReadChar, target, of(Rw::Read, 1), Start::Uncached, read_characters)?,
        phase(Phase::ReadBlock, target, of(Rw::Read, BLOCK_BYTES), Start::Uncached, read_blocks)?,
        phase(Phase::Seek, target, seeking, Start::Uncached, seek)?,
    ])
}

fn write_characters(pass: Pass<'_>) -> io::Result<()> {
    let (mut file, mut text, mut bytes) = (pass.file, [0; STDIO_BYTES as usize], 0);
    file.rewind()?;
    fastrand::fill(&mut text);
    let mut out = BufWriter::with_capacity(STDIO_BYTES as usize, file);
    for _ in pass.blocks(STDIO_BYTES)? {
        // Hidden from the compiler, which would otherwise turn the loop into one copy.
        text.iter().try_for_each(|&character| black_box(&mut out).write_all(&[character]))?;
        bytes += STDIO_BYTES;
    }
    out.flush()?;
    pass.tally.add(bytes, 0, bytes);
    pass.file.sync_data()
}

fn read_characters(pass: Pass<'_>) -> io::Result<()> {
    let (mut file, mut bytes) = (pass.file, 0);
    file.rewind()?;
    let mut input = BufReader::with_capacity(STDIO_BYTES as usize, file);
    for _ in pass.blocks(STDIO_BYTES)? {
        (0..STDIO_BYTES).try_for_each(|_| black_box(&mut input).read_exact(&mut [0]))?;
        bytes += STDIO_BYTES;
    }
    pass.tally.add(bytes, bytes, 0);
    Ok(())
}

fn change_block(pass: &Pass<'_>, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    buffer[0] = buffer[0].wrapping_add(1);
    pass.file.write_all_at(buffer, offset)
}

fn rewrite(pass: Pass<'_>) -> io::Result<()> {
    let blocks = pass
        .each_block(|buffer, at| pass.file.read_exact_at(buffer, at).and_then(|()| change_block(&pass, buffer, at)))?;
    pass.tally.add(blocks, blocks * BLOCK_BYTES, blocks * BLOCK_BYTES);
    pass.file.sync_data()
}

fn seek(pass: Pass<'_>) -> io::Result<()> {
    let (blocks, mut rng) = (pass.file.metadata()?.len() / BLOCK_BYTES, fastrand::Rng::new());
    // In a small file, more would mostly find blocks that earlier seeks had brought into the cache.
    let wanted = SEEKS.min(blocks.div_ceil(8)).div_ceil(pass.workload.numjobs.into());
    let (mut reads, mut writes) = (0, 0);
    pass.with_buffer(|buffer| {
        while reads < wanted && pass.gate.is_running() {
            let offset = rng.u64(..blocks) * BLOCK_BYTES;
            pass.file.read_exact_at(buffer, offset)?;
            reads += 1;
            if rng.u8(..100) >= SEEKS_THAT_READ {
                change_block(&pass, buffer, offset)?;
                writes += 1;
            }
        }
        Ok(())
    })?;
    pass.tally.add(reads, reads * BLOCK_BYTES, writes * BLOCK_BYTES);
    pass.file.sync_data()
}
