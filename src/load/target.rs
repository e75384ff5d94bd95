//! What the workers read. Only a scratch file can be opened for writing.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags};
use rustix::io::Errno;

use super::{Stop, scratch};
use crate::model::UsageError;
use crate::model::shape::SyncFlag;
use crate::model::target::TargetKind;
use crate::model::units::show_size;
use crate::model::work::Space;
use crate::model::workload::Workload;
use crate::paths;

pub struct Target {
    /// For a scratch file, its directory.
    path: PathBuf,
    kind: TargetKind,
    file: File,
    size: u64,
}

fn cannot_open(path: &Path, error: io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        _ if paths::is_foreign_link(&error) => "name the place itself",
        io::ErrorKind::PermissionDenied => "ask for read access, or name a directory that you can write to",
        _ => "name a file, a block device or a directory",
    };
    anyhow!("cannot open {}: {error}; {remedy}", path.display())
}

/// Opening a FIFO blocks and opening a tape can rewind it, so the kind is settled first.
fn kind_of(path: &Path, found: &Metadata) -> Result<TargetKind> {
    let other = match found.file_type() {
        kind if kind.is_file() => return Ok(TargetKind::File),
        kind if kind.is_block_device() => return Ok(TargetKind::BlockDevice),
        kind if kind.is_char_device() && found.rdev() == rustix::fs::makedev(1, 5) => return Ok(TargetKind::Zero),
        kind if kind.is_char_device() => "a terminal or another character device",
        kind if kind.is_fifo() => "a FIFO",
        kind if kind.is_dir() => "a directory",
        _ => "a socket",
    };
    bail!("{} is {other}, which has no disk blocks to read; name a file, a block device or a directory", path.display())
}

impl Target {
    /// Opens a file or block device, read-only.
    pub fn existing(path: &Path) -> Result<Self> {
        let failed = |error| cannot_open(path, error);
        kind_of(path, &path.metadata().map_err(failed)?)?;
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::open(path, flags, Mode::empty()).map_err(|errno| failed(errno.into()))?);
        let found = file.metadata().map_err(failed)?;
        let kind = kind_of(path, &found)?;
        let size = match kind {
            TargetKind::Zero => 1 << 40,
            TargetKind::BlockDevice => file.seek(SeekFrom::End(0)).map_err(failed)?,
            _ => found.len(),
        };
        Ok(Self { path: path.to_owned(), kind, file, size })
    }

    /// Makes a nameless file, which holds nothing until [`Self::fill`].
    pub fn scratch(directory: &Path, size: u64) -> Result<Self> {
        let path = paths::real(directory).map_err(|error| cannot_open(directory, error))?;
        Ok(Self { file: scratch::create(&path, size)?, path, kind: TargetKind::Scratch, size })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn kind(&self) -> TargetKind {
        self.kind
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The number of the device that the target is, or is on.
    pub fn device_number(&self) -> Option<u64> {
        let found = self.file.metadata().ok()?;
        Some(if self.kind == TargetKind::BlockDevice { found.rdev() } else { found.dev() })
    }

    pub fn space(&self) -> Option<Space> {
        scratch::space(&self.file)
    }

    /// Whether its file system has room for so much scratch space in all.
    pub fn check_room(&self, bytes: u64) -> Result<()> {
        scratch::check_room(&self.file, &self.path, bytes)
    }

    /// All of a small file, without a mark on its access time.
    pub fn contents(&self, most_bytes: u64) -> Option<Vec<u8>> {
        let file =
            (self.kind == TargetKind::File && self.size <= most_bytes).then(|| self.reopen(false, true, None))?;
        let mut bytes = Vec::new();
        file.ok()?.take(most_bytes).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    pub fn check_inodes(&self, wanted: u64) -> Result<()> {
        scratch::check_inodes(&self.file, &self.path, wanted)
    }

    /// Whether some of the file has never been written, so that the CPU makes up zeros for it.
    pub fn has_holes(&self) -> bool {
        let first_hole = rustix::fs::seek(&self.file, rustix::fs::SeekFrom::Hole(0));
        self.kind == TargetKind::File && first_hole.is_ok_and(|offset| offset < self.size)
    }

    /// What direct I/O must be a multiple of, where the kernel says. Zero means that there is no direct I/O.
    pub fn direct_alignment(&self) -> Option<u64> {
        let found = rustix::fs::statx(&self.file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN).ok()?;
        (found.stx_mask & StatxFlags::DIOALIGN.bits() != 0).then_some(found.stx_dio_offset_align.into())
    }

    pub fn region_bytes(&self, workload: &Workload) -> u64 {
        workload.size.unwrap_or(self.size.saturating_sub(workload.offset))
    }

    /// Whether a workload fits this target. `alignment` is as for [`Self::direct_alignment`].
    pub fn check(&self, workload: &Workload, alignment: Option<u64>) -> Result<()> {
        let largest = workload.largest_bs();
        let (path, bs, size) = (self.path.display(), show_size(largest), show_size(self.size));
        self.open_for(workload)?;
        if self.size == 0 {
            bail!("{path} is empty; name a file with data in it, a block device or a directory");
        } else if workload.offset > 0 && self.size < workload.offset + self.region_bytes(workload).max(largest) {
            let offset = show_size(workload.offset);
            bail!("{path} is too small: it holds {size}, and I/O begins at {offset}; lower the offset, or --size");
        } else if self.size < largest {
            bail!("{path} is too small: it holds {size}, less than one block of {bs}; lower --bs");
        } else if self.size < self.region_bytes(workload) {
            bail!("{path} is too small: it holds {size}, less than --size; lower --size or leave it out");
        }
        let sizes = workload.all_sizes().into_iter().map(|bytes| ("a block size", "--bs", bytes));
        let places =
            [("an offset", "--offset", workload.offset), ("a blockalign", "that", workload.blockalign.unwrap_or(0))];
        let misfit = |unit| sizes.chain(places).find(|(.., bytes)| !bytes.is_multiple_of(unit));
        match alignment.filter(|_| !workload.buffered) {
            Some(0) => Err(self.no_direct_io()),
            Some(unit) if let Some((what, flag, bytes)) = misfit(unit) => bail!(UsageError(format!(
                "{what} of {} is not aligned: direct I/O on {path} needs a multiple of {unit} bytes; change {flag}, \
                 or use --buffered (in a fio job, direct=0)",
                show_size(bytes)
            ))),
            _ => Ok(()),
        }
    }

    fn no_direct_io(&self) -> anyhow::Error {
        let path = self.path.display();
        anyhow!(
            "{path} does not support direct I/O (O_DIRECT); use --buffered (in a fio job, direct=0), or another target"
        )
    }

    /// Writes a scratch file's data. Other targets are left alone.
    pub fn fill(&self, buffered: bool, compress_percent: u8, stop: &Stop) -> Result<()> {
        if self.kind != TargetKind::Scratch {
            return Ok(());
        }
        scratch::fill(&self.reopen(true, buffered, None)?, &self.path, self.size, compress_percent, stop)
    }

    pub fn open_for(&self, workload: &Workload) -> Result<File> {
        self.reopen(workload.rw.writes(), workload.buffered, workload.sync)
    }

    /// The one place where a target gets a descriptor for I/O, and so the one guard of other people's data.
    fn reopen(&self, write: bool, buffered: bool, sync: Option<SyncFlag>) -> Result<File> {
        if write && self.kind != TargetKind::Scratch {
            bail!(UsageError(format!(
                "refusing to write to {}: iotoll writes only to scratch files of its own; name a directory instead",
                self.path.display()
            )));
        }
        let access = if write { OFlags::RDWR } else { OFlags::RDONLY };
        // rustix's `DSYNC` is O_SYNC on Linux.
        let sync = sync.map_or(0, |flag| if flag == SyncFlag::Sync { libc::O_SYNC } else { libc::O_DSYNC });
        let flags = access
            | OFlags::from_bits_retain(sync as u32)
            | OFlags::CLOEXEC
            | if buffered { OFlags::empty() } else { OFlags::DIRECT };
        // By descriptor, since a scratch file has no name and another's may have changed hands.
        let open = |flags| rustix::fs::open(format!("/proc/self/fd/{}", self.file.as_raw_fd()), flags, Mode::empty());
        // Only a file's owner may leave its access time alone.
        match open(flags | OFlags::NOATIME).or_else(|_| open(flags)) {
            Ok(file) => Ok(file.into()),
            Err(Errno::INVAL) if !buffered => Err(self.no_direct_io()),
            Err(Errno::NOENT) => bail!("cannot open {} again through /proc; mount /proc", self.path.display()),
            Err(errno) => Err(cannot_open(&self.path, errno.into())),
        }
    }
}
