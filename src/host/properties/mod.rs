//! What the kernel can print is read exactly, and any other text does no harm.

mod cgroup;
mod disks;
mod interrupts;
mod memory;
mod mounts;
mod stat;
