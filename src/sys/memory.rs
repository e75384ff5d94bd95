//! Mapped memory: I/O buffers, and words shared between processes.

use std::ffi::c_void;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{Advice, MapFlags, ProtFlags};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

struct Mapping {
    start: *mut c_void,
    length: usize,
}

// SAFETY: a mapping belongs to no thread, and its owners guard access to the contents.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every reference into it borrows from its owner.
        let _ = unsafe { rustix::mm::munmap(self.start, self.length) };
    }
}

/// Gives freed memory back to the kernel. glibc would keep most of what was freed in small pieces.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only releases pages that the allocator holds free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Page-aligned slots of equal size, one for each request in flight.
pub struct Buffers {
    mapping: Mapping,
    slots: usize,
    slot_bytes: usize,
    stride: usize,
}

impl Buffers {
    pub fn new(slots: usize, slot_bytes: usize) -> io::Result<Self> {
        let stride = slot_bytes.next_multiple_of(rustix::param::page_size());
        let length = stride.checked_mul(slots).ok_or(io::ErrorKind::OutOfMemory)?;
        // Populated now, so that no page fault is measured.
        let flags = MapFlags::PRIVATE | MapFlags::POPULATE;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe { rustix::mm::mmap_anonymous(std::ptr::null_mut(), length, READ_WRITE, flags) }?;
        // A fork would make these pages copy-on-write under a direct read.
        // SAFETY: the range is the new mapping, and no child uses it.
        let _ = unsafe { rustix::mm::madvise(start, length, Advice::LinuxDontFork) };
        Ok(Self { mapping: Mapping { start, length }, slots, slot_bytes, stride })
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    #[inline]
    pub fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    #[inline]
    pub(super) fn slot_ptr(&self, slot: usize) -> *mut u8 {
        assert!(slot < self.slots);
        self.mapping.start.cast::<u8>().wrapping_add(slot * self.stride)
    }

    #[inline]
    pub fn slot_mut(&mut self, slot: usize) -> &mut [u8] {
        // SAFETY: the slot lies in the mapping. Queues own their buffers, so the kernel is not using these.
        unsafe { std::slice::from_raw_parts_mut(self.slot_ptr(slot), self.slot_bytes) }
    }
}

/// Memory that several processes map, seen only as atomics: one futex, then 64-bit words.
pub struct SharedWords(Mapping);

impl SharedWords {
    /// The futex has a cache line pair to itself, and the words start on the next.
    const HEADER_BYTES: usize = 128;

    /// Makes zeroed memory for [`Self::map`].
    pub fn create(words: usize) -> io::Result<std::os::fd::OwnedFd> {
        let file = rustix::fs::memfd_create("iotoll", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&file, (Self::HEADER_BYTES + words * 8) as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(file)
    }

    pub fn map(file: BorrowedFd<'_>) -> io::Result<Self> {
        // The seal proves that this is no user's file, and that the mapping stays backed.
        let sealed = rustix::fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
        let length = rustix::fs::fstat(file)?.st_size as usize;
        if !sealed || length < Self::HEADER_BYTES {
            return Err(io::Error::other("not iotoll's shared memory"));
        }
        let (anywhere, flags) = (std::ptr::null_mut(), MapFlags::SHARED);
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe { rustix::mm::mmap(anywhere, length, READ_WRITE, flags, file.as_fd(), 0) }?;
        Ok(Self(Mapping { start, length }))
    }

    pub fn futex(&self) -> &AtomicU32 {
        // SAFETY: the header is mapped and aligned, and only ever accessed as this atomic.
        unsafe { AtomicU32::from_ptr(self.0.start.cast()) }
    }

    pub fn words(&self) -> &[AtomicU64] {
        let first = self.0.start.wrapping_byte_add(Self::HEADER_BYTES).cast();
        // SAFETY: the words are mapped and aligned, and only ever accessed as these atomics.
        unsafe { std::slice::from_raw_parts(first, (self.0.length - Self::HEADER_BYTES) / 8) }
    }
}
