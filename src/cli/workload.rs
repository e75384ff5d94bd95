//! The flags that describe a workload.

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use strum::VariantArray;

use super::flags::{
    CpuList, one_of, parse_block_size, parse_byte_rate, parse_cpu_list, parse_depth, parse_jobs, parse_rate,
};
use crate::model::UsageError;
use crate::model::kinds::HogKind;
use crate::model::shape::{BlockSizes, Distribution, RateLimit, RateProcess, SyncFlag, Think};
use crate::model::units::{self, show_size};
use crate::model::workload::{EngineKind, Rw, Workload};

/// These are fio's other names for system calls that take the same path.
pub fn engine() -> impl TypedValueParser<Value = EngineKind> {
    let others = ["sync", "vsync", "pvsync", "pvsync2"].map(|name| PossibleValue::new(name).hide(true));
    let names = EngineKind::VARIANTS.iter().map(|kind| PossibleValue::new(kind.into_str())).chain(others);
    PossibleValuesParser::new(names).map(|name| name.parse().unwrap_or(EngineKind::Psync))
}

fn pattern() -> impl TypedValueParser<Value = Rw> {
    let names = Rw::VARIANTS
        .iter()
        .map(|rw| PossibleValue::new(rw.into_str()))
        .chain([PossibleValue::new("readwrite").hide(true)]);
    PossibleValuesParser::new(names).map(|name| name.parse().unwrap_or(Rw::Mix))
}

fn parse_offset(text: &str) -> Result<u64, String> {
    if text.trim() == "0" { Ok(0) } else { units::parse_size(text) }
}

/// A bare number is in microseconds, as in fio.
fn parse_pause(text: &str) -> Result<u64, String> {
    units::parse_duration_ns(&text.trim().parse::<u64>().map_or(text.to_owned(), |micros| format!("{micros}us")))
}

/// A type of its own, or clap would take the value for an optional one.
#[derive(Clone)]
struct Offsets(Option<Distribution>);

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct WorkloadFlags {
    /// The size of each request
    #[arg(long, value_name = "SIZE", default_value = "1M", value_parser = parse_block_size)]
    bs: u64,
    /// Several sizes with their percentages, such as 4k/70:64k/30
    #[arg(long, value_name = "SPLIT", conflicts_with_all = ["bs", "bsrange"], hide_short_help = true)]
    #[arg(value_parser = |text: &str| BlockSizes::parse_split(text, &parse_block_size))]
    bssplit: Option<BlockSizes>,
    /// Every multiple of the first size up to the second, such as 4k-64k
    #[arg(long, value_name = "RANGE", conflicts_with = "bs", hide_short_help = true)]
    #[arg(value_parser = |text: &str| BlockSizes::parse_range(text, &parse_block_size))]
    bsrange: Option<BlockSizes>,
    /// Requests in flight for each job
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_depth)]
    iodepth: u32,
    /// How requests reach the kernel
    ///
    /// auto is psync at depth 1 and io_uring above. Where io_uring is refused it falls back to libaio or psync, and
    /// says so. An engine that you name is never replaced.
    #[arg(long, value_name = "ENGINE", default_value = "auto", value_parser = engine())]
    ioengine: EngineKind,
    /// Worker threads
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_jobs)]
    numjobs: u32,
    /// Run the workers on these CPUs, which must be among --cpus
    ///
    /// By default they may use any measured CPU. Where more than 8 are measured, they are pinned to the last ones.
    #[arg(long, value_name = "LIST", value_parser = parse_cpu_list)]
    io_cpus: Option<CpuList>,
    #[command(flatten)]
    access: AccessFlags,
}

impl WorkloadFlags {
    pub fn workload(self, hog: HogKind) -> Result<Workload> {
        let Self { bs, bssplit, bsrange, iodepth, ioengine, numjobs, io_cpus, access } = self;
        let io_cpus = io_cpus.map(|list| list.0);
        let mut workload = Workload { bs, iodepth, ioengine, numjobs, io_cpus, ..access.workload(hog)? };
        bssplit.or(bsrange).into_iter().for_each(|sizes| workload.set_sizes([sizes.clone(), sizes]));
        checked(workload)
    }
}

pub fn checked(workload: Workload) -> Result<Workload> {
    if let Some(size) = workload.size.filter(|&size| size < workload.largest_bs()) {
        let (size, bs) = (show_size(size), show_size(workload.largest_bs()));
        bail!(UsageError(format!("a --size of {size} is less than one block of {bs}; raise --size or lower --bs")));
    }
    let rw = workload.rw;
    let [writes, random, rate] = [
        (rw.writes(), "writes; add --rw write, randwrite or randrw"),
        (rw.is_random(), "random offsets; add --rw randread, randwrite or randrw"),
        (workload.rate.is_some(), "a rate; add --rate-iops or --rate-bytes"),
    ];
    let needs = [
        ("--fdatasync", workload.fdatasync.is_some(), writes),
        ("--fsync", workload.fsync.is_some(), writes),
        ("--end-fsync", workload.end_fsync, writes),
        ("--sync", workload.sync.is_some(), writes),
        ("--blockalign", workload.blockalign.is_some(), random),
        ("--random-distribution", workload.distribution.is_some(), random),
        ("--rate-process", workload.poisson, rate),
    ];
    for (flag, is_given, (is_met, what)) in needs {
        ensure!(is_met || !is_given, UsageError(format!("{flag} needs {what}")));
    }
    Ok(workload)
}

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct AccessFlags {
    /// The access pattern
    ///
    /// Writes go only to a scratch file, so they need a directory as the target, or none.
    #[arg(long, value_name = "PATTERN", default_value = "read", value_parser = pattern())]
    rw: Rw,
    /// The percentage of reads in rw and randrw [default: 50]
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u8).range(0..=100))]
    rwmixread: Option<u8>,
    /// Requests a second, in total over all jobs (unlike fio's) [default: no limit]
    ///
    /// Latency then includes the time for which a request was overdue.
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    rate_iops: Option<u64>,
    /// Use this much of the target [default: all; a scratch file has 256M]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    size: Option<u64>,
    /// Go through the page cache, instead of using direct I/O
    #[arg(long)]
    buffered: bool,
    /// Each job calls fdatasync after every N writes
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    fdatasync: Option<u64>,
    /// Let a kernel thread poll for submissions (io_uring)
    #[arg(long)]
    sqpoll: bool,
    /// Poll the device for completions (io_uring, direct I/O, a device with poll queues)
    #[arg(long)]
    iopoll: bool,
    #[command(flatten)]
    shape: ShapeFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Shape of the workload")]
struct ShapeFlags {
    /// Begin this far into the target
    #[arg(long, value_name = "SIZE", value_parser = parse_offset, hide_short_help = true)]
    offset: Option<u64>,
    /// Random offsets are multiples of this [default: the smallest block]
    #[arg(long, value_name = "SIZE", value_parser = parse_block_size, hide_short_help = true)]
    blockalign: Option<u64>,
    /// Skew the random offsets: zipf:1.2, pareto:0.2, or zoned:80/20:20/80 for 80% of the requests on the first 20%
    #[arg(long, value_name = "KIND", hide_short_help = true)]
    #[arg(value_parser = |text: &str| Distribution::parse(text).map(Offsets))]
    random_distribution: Option<Offsets>,
    /// Bytes a second, in total over all jobs, such as 100M
    #[arg(long, value_name = "RATE", value_parser = parse_byte_rate, conflicts_with = "rate_iops", hide_short_help = true)]
    rate_bytes: Option<u64>,
    /// Whether paced requests are evenly spaced or arrive at random [default: linear]
    #[arg(long, value_name = "KIND", value_parser = one_of(RateProcess::VARIANTS), hide_short_help = true)]
    rate_process: Option<RateProcess>,
    /// Each job pauses for this long after each request; a bare number is in microseconds
    #[arg(long, value_name = "TIME", value_parser = parse_pause, hide_short_help = true)]
    thinktime: Option<u64>,
    /// Each job calls fsync after every N writes
    #[arg(long, value_name = "N", value_parser = parse_rate, hide_short_help = true)]
    fsync: Option<u64>,
    /// Each job calls fsync whenever it stops, within the measured time
    #[arg(long, hide_short_help = true)]
    end_fsync: bool,
    /// Open the scratch file with O_SYNC or O_DSYNC
    #[arg(long, value_name = "KIND", value_parser = one_of(SyncFlag::VARIANTS), hide_short_help = true)]
    sync: Option<SyncFlag>,
    /// Make this share of a scratch file's data zeros, so that it compresses [default: 0]
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u8).range(0..=100), hide_short_help = true)]
    buffer_compress_percentage: Option<u8>,
}

impl AccessFlags {
    pub fn workload(&self, hog: HogKind) -> Result<Workload> {
        ensure!(
            self.rwmixread.is_none() || self.rw.is_mixed(),
            UsageError("--rwmixread needs --rw randrw or rw".to_owned())
        );
        let (flags, usual) = (&self.shape, Workload::default());
        Ok(Workload {
            rw: self.rw,
            rwmixread: self.rwmixread.unwrap_or(usual.rwmixread),
            rate: self.rate_iops.map(RateLimit::RequestsPerS).or(flags.rate_bytes.map(RateLimit::BytesPerS)),
            size: self.size,
            buffered: self.buffered,
            fdatasync: self.fdatasync,
            sqpoll: self.sqpoll,
            iopoll: self.iopoll,
            offset: flags.offset.unwrap_or(0),
            blockalign: flags.blockalign,
            distribution: flags.random_distribution.clone().and_then(|offsets| offsets.0),
            poisson: flags.rate_process == Some(RateProcess::Poisson),
            think: flags.thinktime.filter(|&ns| ns > 0).map(|ns| Think { ns, blocks: 1 }),
            fsync: flags.fsync,
            end_fsync: flags.end_fsync,
            sync: flags.sync,
            compress_percent: flags.buffer_compress_percentage.unwrap_or(0),
            hog,
            ..usual
        })
    }
}
