//! The least that a program can do to read 4 KiB at random from a cached file: one thread, and no figure but a count.
//!
//! `bare FILE psync|io_uring SECONDS` prints its reads a second.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use io_uring::{IoUring, opcode, types};

const BLOCK_BYTES: usize = 4096;
const DEPTH: usize = 32;
/// The clock is read once in so many reads.
const BATCH: usize = 4096;

#[derive(Clone)]
#[repr(align(4096))]
struct Block([u8; BLOCK_BYTES]);

fn psync(file: &File, end: Instant, mut offset: impl FnMut() -> u64) -> Result<usize> {
    let (mut block, mut reads) = (Block([0; BLOCK_BYTES]), 0);
    while reads % BATCH != 0 || Instant::now() < end {
        ensure!(rustix::io::pread(file, &mut block.0, offset())? == BLOCK_BYTES, "a read was short");
        reads += 1;
    }
    Ok(reads)
}

#[allow(unsafe_code)]
fn ring(file: &File, end: Instant, mut offset: impl FnMut() -> u64) -> Result<usize> {
    let blocks = vec![Block([0; BLOCK_BYTES]); DEPTH].leak();
    let buffers =
        blocks.iter_mut().map(|block| libc::iovec { iov_base: block.0.as_mut_ptr().cast(), iov_len: BLOCK_BYTES });
    let buffers = Vec::from_iter(buffers);
    let mut ring: IoUring =
        IoUring::builder().setup_coop_taskrun().setup_single_issuer().setup_defer_taskrun().build(DEPTH as u32)?;
    ring.submitter().register_files(&[file.as_raw_fd()])?;
    // SAFETY: the buffers are never freed.
    unsafe { ring.submitter().register_buffers(&buffers) }?;
    let mut reads = 0;
    while reads % BATCH != 0 || Instant::now() < end {
        let mut queue = ring.submission();
        for (slot, buffer) in (0..).zip(&buffers) {
            let read = opcode::ReadFixed::new(types::Fixed(0), buffer.iov_base.cast(), BLOCK_BYTES as u32, slot);
            // SAFETY: as above.
            unsafe { queue.push(&read.offset(offset()).build()) }?;
        }
        drop(queue);
        ring.submit_and_wait(DEPTH)?;
        ensure!(ring.completion().all(|done| done.result() == BLOCK_BYTES as i32), "a read was short");
        reads += DEPTH;
    }
    Ok(reads)
}

fn main() -> Result<()> {
    let [_, path, engine, seconds] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: bare FILE psync|io_uring SECONDS")
    };
    let file = File::options().read(true).custom_flags(libc::O_NOATIME).open(path)?;
    let (length, mut rng) = (Duration::from_secs_f64(seconds.parse()?), fastrand::Rng::new());
    let blocks = file.metadata()?.len() / BLOCK_BYTES as u64;
    let (offset, start) = (|| rng.u64(..blocks) * BLOCK_BYTES as u64, Instant::now());
    let reads =
        if engine == "psync" { psync(&file, start + length, offset) } else { ring(&file, start + length, offset) }?;
    println!("{}", reads as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
