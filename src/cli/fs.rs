//! The flags of `iotoll fs`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, Subcommand, ValueHint, value_parser};

use super::flags::{self, HogFlags, OutputFlags};
use crate::commands;
use crate::model::plan::{Plan, Work};
use crate::model::units::{self, MIB, SECOND_NS};
use crate::model::work::{FsWork, Program};
use crate::model::{Outcome, UsageError};

#[derive(Args)]
pub struct Common {
    /// Where to put the scratch files [default: the first of ., $TMPDIR, /var/tmp, $HOME and /tmp on a disk]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// The most that the phases may take in all; a slow one is cut short [default: 60s; for commit, 15s, or 30s with --trace]
    #[arg(long, value_name = "TIME", value_parser = flags::parse_runtime, help_heading = "Measurement")]
    runtime: Option<u64>,
    #[command(flatten)]
    hogs: HogFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Subcommand)]
pub enum Fs {
    /// Write, rewrite, read and seek in one large file, as Bonnie does
    Bonnie {
        /// The size of the file
        #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = units::parse_size)]
        size: u64,
        /// Threads in the seek phase
        #[arg(long, value_name = "N", default_value = "3", value_parser = flags::parse_jobs)]
        seekers: u32,
        /// Repeat the block and seek phases at each of these depths, with direct I/O
        #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = flags::parse_depth)]
        iodepth: Vec<u32>,
        #[command(flatten)]
        common: Common,
    },
    /// Write and read over a matrix of file size by record size, as Iozone does
    Iozone {
        /// File sizes
        #[arg(long, value_name = "SIZES", value_delimiter = ',', default_value = "64k,1M,16M,256M")]
        #[arg(value_parser = units::parse_size)]
        size: Vec<u64>,
        /// Record sizes
        #[arg(long, value_name = "SIZES", value_delimiter = ',', default_value = "4k,64k,1M")]
        #[arg(value_parser = flags::parse_block_size)]
        bs: Vec<u64>,
        /// Bypass the page cache
        #[arg(long)]
        direct: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Create, stat, read, copy and delete a tree of small files
    Files {
        /// The number of files [default: 8000, or fewer where deleting them would take over 12 s]
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=10_000_000))]
        nrfiles: Option<u64>,
        /// The size of each file
        #[arg(long, value_name = "SIZE", default_value = "4k", value_parser = flags::parse_block_size)]
        filesize: u64,
        #[command(flatten)]
        common: Common,
    },
    /// Append and fdatasync, as a database's log does
    Commit {
        /// The size of each append
        #[arg(long, value_name = "SIZE", default_value = "4k", value_parser = flags::parse_block_size)]
        bs: u64,
        /// Exit 3 if the 99th percentile without hogs is above this, such as 10ms; and 4 if commits were too few
        #[arg(long, value_name = "TIME", value_parser = units::parse_duration_ns)]
        max_p99: Option<u64>,
        #[command(flatten)]
        common: Common,
    },
}

fn distinct<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values.dedup();
    values
}

impl Fs {
    pub fn run(self) -> Result<Outcome> {
        let refuse = |message: &str| bail!(UsageError(message.to_owned()));
        let (work, common) = match self {
            Self::Bonnie { size: ..MIB, .. } => return refuse("Bonnie's file needs a --size of at least 1M"),
            Self::Iozone { ref size, ref bs, .. } if bs.iter().min() > size.iter().max() => {
                return refuse("no record fits any file; lower --bs or raise --size");
            }
            Self::Iozone { ref size, ref bs, .. } if size.len() * bs.len() > 128 => {
                return refuse("that makes more than 128 cells; shorten the lists");
            }
            Self::Bonnie { size, seekers, iodepth, common } => {
                (FsWork::Bonnie { size, seekers, depths: distinct(iodepth) }, common)
            }
            Self::Iozone { size, bs, direct, common } => {
                (FsWork::Iozone { sizes: distinct(size), records: distinct(bs), direct }, common)
            }
            Self::Files { nrfiles, filesize, common } => {
                (FsWork::Files { count: nrfiles, file_bytes: filesize }, common)
            }
            Self::Commit { bs, max_p99, common } => (FsWork::Commit { entry_bytes: bs, max_p99_ns: max_p99 }, common),
        };
        let (program, default_s) = match work {
            FsWork::Commit { .. } => (Program::Rounds, 15 * common.hogs.windows()),
            _ => (Program::Once { repeats: 1 }, 60),
        };
        let work = Work::Fs { directory: common.directory, work };
        let output = common.output.with(&common.hogs.stacks);
        let plan = common.hogs.plan(work, common.runtime.unwrap_or(default_s * SECOND_NS))?;
        commands::measure::run(Plan { program, ..plan }, output)
    }
}
