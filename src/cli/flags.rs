//! Flags that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use strum::IntoEnumIterator;

use crate::model::kinds::HogKind;
use crate::model::plan::{Detail, Format, Output, Plan, SaveTo, StackFiles, Work};
use crate::model::units::{self, GIB, MILLISECOND_NS, SECOND_NS};
use crate::model::watch::rows::By;
use crate::model::{Cpu, UsageError};

/// How long `--precision` goes on for when no runtime is given.
const PRECISION_RUNTIME_NS: u64 = 600 * SECOND_NS;

/// A type of its own, or clap would take the list for a repeated flag.
#[derive(Clone, Debug)]
pub struct CpuList(pub Vec<Cpu>);

pub fn parse_cpu_list(text: &str) -> Result<CpuList, String> {
    units::parse_cpus(text).map(CpuList)
}

pub fn one_of<T>(values: &[T]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: Copy + Into<&'static str> + FromStr<Err = strum::ParseError> + Send + Sync + 'static,
{
    PossibleValuesParser::new(values.iter().map(|&value| value.into())).try_map(|text| text.parse())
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

pub fn parse_byte_rate(text: &str) -> Result<u64, String> {
    let size = text.trim().strip_suffix("/s").unwrap_or(text);
    units::parse_size(size).map_err(|_| "expected bytes a second, such as 500M/s or 2GB/s".to_owned())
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
    /// The length of the whole measurement [default: at most 15s]
    ///
    /// Without --runtime or --precision, a measurement of reads stops once the cost is known to within 10% of itself or
    /// 1% of a CPU. Writes, --hog cache and --hog none take all 15s. A sweep or a job file takes 7s a point and at
    /// least 15s. --trace takes twice the full time.
    #[arg(long, value_name = "TIME", value_parser = parse_runtime)]
    runtime: Option<u64>,
    /// Go on until the cost is known to within this percentage of one CPU
    ///
    /// The run ends once it has ten rounds and the 95% interval of the total is that narrow on either side. --runtime
    /// is then the limit, 10m by default. A run that reaches the limit first exits 4.
    #[arg(long, value_name = "PERCENT", value_parser = units::parse_percent)]
    precision: Option<f64>,
    #[command(flatten)]
    pub hogs: HogFlags,
}

/// Enough for each point to have about ten rounds.
pub fn runtime_for(points: usize) -> u64 {
    (7 * points as u64).max(15) * SECOND_NS
}

impl MeasureFlags {
    pub fn leaves_the_length_open(&self) -> bool {
        self.runtime.is_none() && self.precision.is_none()
    }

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
        bail!(UsageError(format!("{flag} is about the cost, which needs hogs; leave out --hog none")));
    }
    Ok(())
}

#[derive(Args)]
#[command(next_help_heading = "Measurement")]
pub struct HogFlags {
    /// What runs beside the I/O
    ///
    /// count lives in registers. cache walks a working set, so that slowdown shows damage to caches and the memory
    /// bus. none gives a plain benchmark, without a cost.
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
    /// It uses eBPF, and needs root, or CAP_BPF, CAP_PERFMON and CAP_SYSLOG. Without those the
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
    /// Print every figure and warning, and not only the answer
    #[arg(long, short)]
    verbose: bool,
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
pub struct TableFlag {
    /// Print one of a watch's tables, at full length
    #[arg(long, value_name = "TABLE", value_parser = tables())]
    pub by: Option<By>,
}

fn tables() -> impl TypedValueParser<Value = By> {
    let names = By::iter().filter(|&by| by != By::Unowned).map(<&str>::from);
    clap::builder::PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl TableFlag {
    pub fn added_to(self, mut output: Output) -> Output {
        output.detail.by = self.by;
        output
    }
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
            detail: Detail { verbose: self.verbose, ..Detail::default() },
            ..Output::default()
        }
    }
}
