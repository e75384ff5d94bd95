//! Flags that several commands share.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint, value_parser};

use crate::model::units::{self, GIB, MILLISECOND_NS, SECOND_NS, show_size};
use crate::model::{
    Cpu, EngineKind, Format, HogKind, Named, Output, Plan, Rw, SaveTo, StackFiles, UsageError, Work, Workload,
};

/// How long `--precision` goes on for when no runtime is given.
const PRECISION_RUNTIME_NS: u64 = 600 * SECOND_NS;

/// A type of its own, or clap would take the list for a repeated flag.
#[derive(Clone, Debug)]
pub struct CpuList(pub Vec<Cpu>);

pub fn parse_cpu_list(text: &str) -> Result<CpuList, String> {
    units::parse_cpus(text).map(CpuList)
}

pub fn named<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    one_of(T::ALL)
}

fn one_of<T: Named + Send + Sync>(values: &'static [T]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|value| value.name()))
        .try_map(|text| T::from_name(&text).ok_or("unknown"))
}

pub fn parse_block_size(text: &str) -> Result<u64, String> {
    match units::parse_size(text)? {
        bytes if bytes > GIB => Err("a block can be at most 1 GiB; try 1M".to_owned()),
        bytes => Ok(bytes),
    }
}

pub fn parse_runtime(text: &str) -> Result<u64, String> {
    match units::parse_duration_ns(text)? {
        ns if ns < 100 * MILLISECOND_NS => Err("a measurement takes at least 100ms; try 15s".to_owned()),
        ns => Ok(ns),
    }
}

fn parse_count(text: &str, most: u32) -> Result<u32, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("expected a whole number from 1 to {most}"))
}

pub fn parse_depth(text: &str) -> Result<u32, String> {
    parse_count(text, 4096)
}

pub fn parse_jobs(text: &str) -> Result<u32, String> {
    parse_count(text, 1024)
}

pub fn parse_rate(text: &str) -> Result<u64, String> {
    parse_count(text, 1_000_000_000).map(u64::from)
}

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct WorkloadFlags {
    /// The size of each request
    #[arg(long, value_name = "SIZE", default_value = "1M", value_parser = parse_block_size)]
    bs: u64,
    /// Requests in flight for each job
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_depth)]
    iodepth: u32,
    /// How requests reach the kernel
    ///
    /// auto is psync at depth 1 and io_uring above. Where io_uring is refused it falls back to libaio or psync, and
    /// says so. An engine that you name is never replaced.
    #[arg(long, value_name = "ENGINE", default_value = "auto", value_parser = named::<EngineKind>())]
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
        let Self { bs, iodepth, ioengine, numjobs, io_cpus, access } = self;
        let io_cpus = io_cpus.map(|list| list.0);
        checked(Workload { bs, iodepth, ioengine, numjobs, io_cpus, ..access.workload(hog)? })
    }
}

pub fn checked(workload: Workload) -> Result<Workload> {
    if let Some(size) = workload.size.filter(|&size| size < workload.bs) {
        let (size, bs) = (show_size(size), show_size(workload.bs));
        bail!(UsageError(format!("a --size of {size} is less than one block of {bs}; raise --size or lower --bs")));
    }
    if workload.fdatasync.is_some() && !workload.rw.writes() {
        bail!(UsageError("--fdatasync needs writes; add --rw write, randwrite or randrw".to_owned()));
    }
    Ok(workload)
}

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct AccessFlags {
    /// The access pattern
    ///
    /// Writes go only to a scratch file, so they need a directory as the target, or none.
    #[arg(long, value_name = "PATTERN", default_value = "read", value_parser = named::<Rw>())]
    rw: Rw,
    /// The percentage of reads in randrw [default: 50]
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u8).range(0..=100))]
    rwmixread: Option<u8>,
    /// Requests a second, in total over all jobs (unlike fio's) [default: no limit]
    ///
    /// Latency then includes the time for which a request was overdue.
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    rate_iops: Option<u64>,
    /// Use this much of the target, from its start [default: all; a scratch file has 256M]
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
}

impl AccessFlags {
    pub fn workload(&self, hog: HogKind) -> Result<Workload> {
        let &Self { rw, rwmixread, rate_iops, size, buffered, fdatasync, sqpoll, iopoll } = self;
        if rwmixread.is_some() && rw != Rw::RandMix {
            bail!(UsageError("--rwmixread needs --rw randrw".to_owned()));
        }
        let rwmixread = rwmixread.unwrap_or(Workload::default().rwmixread);
        Ok(Workload { rw, rwmixread, rate_iops, size, buffered, fdatasync, sqpoll, iopoll, hog, ..Workload::default() })
    }
}

#[derive(Args)]
pub struct CpuFlags {
    /// The CPUs to measure, such as 0-3,8 [default: all that iotoll may use]
    #[arg(long, value_name = "LIST", value_parser = parse_cpu_list)]
    cpus: Option<CpuList>,
}

impl CpuFlags {
    pub fn list(self) -> Option<Vec<Cpu>> {
        self.cpus.map(|list| list.0)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Measurement")]
pub struct MeasureFlags {
    /// The length of the whole measurement [default: 15s; for a sweep, 7s a point; twice that with --trace]
    #[arg(long, value_name = "TIME", value_parser = parse_runtime)]
    runtime: Option<u64>,
    /// Go on until the toll is known to within this percentage of one CPU
    ///
    /// The run ends once it has ten rounds and the 95% interval of the total is that narrow on either side. --runtime
    /// is then the limit, 10m by default. A run that reaches the limit first exits 4.
    #[arg(long, value_name = "PERCENT", value_parser = units::parse_percent)]
    precision: Option<f64>,
    #[command(flatten)]
    pub hogs: HogFlags,
}

impl MeasureFlags {
    pub fn plan(self, work: Work, default_runtime_ns: u64) -> Result<Plan> {
        let Self { runtime, precision, hogs } = self;
        precision.map(|_| require_hogs(hogs.hog, "--precision")).transpose()?;
        let default_runtime_ns = default_runtime_ns * hogs.windows();
        let runtime_ns = runtime.or(precision.map(|_| PRECISION_RUNTIME_NS)).unwrap_or(default_runtime_ns);
        Ok(Plan { precision, ..hogs.plan(work, runtime_ns)? })
    }
}

pub fn require_hogs(hog: HogKind, flag: &str) -> Result<()> {
    if hog == HogKind::None {
        bail!(UsageError(format!("{flag} is about the toll, which needs hogs; leave out --hog none")));
    }
    Ok(())
}

#[derive(Args)]
#[command(next_help_heading = "Measurement")]
pub struct HogFlags {
    /// What runs beside the I/O
    ///
    /// count lives in registers. cache walks a working set, so that slowdown shows damage to caches and the memory
    /// bus. none gives a plain benchmark, without a toll.
    #[arg(long, value_name = "KIND", default_value = "count")]
    #[arg(value_parser = one_of(&[HogKind::Count, HogKind::Cache, HogKind::None]))]
    pub hog: HogKind,
    /// The working set of each cache hog [default: half of its share of the largest cache]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    hog_size: Option<u64>,
    #[command(flatten)]
    cpus: CpuFlags,
    /// Also show the cost by kernel layer, and each interrupt's time
    ///
    /// It uses eBPF, and needs Linux 5.15 and root, or CAP_BPF, CAP_PERFMON and CAP_SYSLOG. Without those the
    /// measurement still runs, with a warning.
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    pub stacks: StackFlags,
}

#[derive(Args, Clone)]
pub struct StackFlags {
    /// Write the traced stacks to this file as an SVG flame graph
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Output")]
    flamegraph: Option<PathBuf>,
    /// Write the traced stacks to this file in folded form, in microseconds
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Output")]
    folded: Option<PathBuf>,
}

impl StackFlags {
    pub fn added_to(&self, output: Output, force: Force) -> Output {
        let [flamegraph, folded] = [&self.flamegraph, &self.folded].map(|path| force.save_to(path.clone()));
        Output { stacks: StackFiles { flamegraph, folded }, ..output }
    }
}

impl HogFlags {
    fn traces(&self) -> bool {
        self.trace || self.stacks.flamegraph.is_some() || self.stacks.folded.is_some()
    }

    /// Tracing has as many windows again, so a steady load's default runtime is this many times as long.
    pub fn windows(&self) -> u64 {
        1 + u64::from(self.traces())
    }

    pub fn plan(self, work: Work, runtime_ns: u64) -> Result<Plan> {
        if self.hog_size.is_some() && self.hog != HogKind::Cache {
            bail!(UsageError("--hog-size needs --hog cache".to_owned()));
        }
        Ok(Plan {
            trace: self.traces(),
            cpus: self.cpus.list(),
            hog_bytes: self.hog_size,
            ..Plan::new(work, self.hog, runtime_ns)
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Print JSON instead of text, with the raw record inside
    #[arg(long)]
    json: bool,
    /// Also write the JSON to this file, atomically
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    save: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

#[derive(Args, Clone, Copy)]
pub struct Force {
    /// Let an output replace a file of another kind
    #[arg(long)]
    pub force: bool,
}

impl Force {
    pub fn save_to(self, path: Option<PathBuf>) -> Option<SaveTo> {
        path.map(|path| SaveTo { path, force: self.force })
    }
}

impl OutputFlags {
    pub fn with(self, stacks: &StackFlags) -> Output {
        let force = self.force;
        stacks.added_to(self.output(), force)
    }

    pub fn output(self) -> Output {
        Output {
            format: if self.json { Format::Json } else { Format::Text },
            save: self.force.save_to(self.save),
            ..Output::default()
        }
    }
}
