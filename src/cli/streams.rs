//! The flags of `iotoll measure`, `iotoll sweep` and `iotoll latency`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::flags::{self, MeasureFlags, OutputFlags};
use super::grid;
use super::workload::{self, AccessFlags, WorkloadFlags};
use crate::commands;
use crate::model::Outcome;
use crate::model::kinds::{HogKind, Kind};
use crate::model::plan::{Format, Plan, Stream, Work};
use crate::model::units::SECOND_NS;
use crate::model::workload::{EngineKind, Workload};

#[derive(Args)]
pub struct Measure {
    /// A file or block device to read, or a directory for a scratch file
    ///
    /// A scratch file has no name, holds incompressible data, and is gone however iotoll ends. Without a target it
    /// goes in the first of ., $TMPDIR, /var/tmp, $HOME and /tmp that is on a disk, is writable and has room.
    #[arg(value_hint = ValueHint::AnyPath)]
    target: Option<PathBuf>,
    #[command(flatten)]
    workload: WorkloadFlags,
    #[command(flatten)]
    measure: MeasureFlags,
    /// Time this line for the shell with and without the I/O, in place of the hogs
    ///
    /// It runs once to warm up, then twice in each of at least five rounds. Its standard output is discarded.
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["hog", "hog_size", "precision", "per_cpu"])]
    #[arg(value_hint = ValueHint::CommandString, help_heading = "Measurement")]
    victim: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
    /// Also show the cost on each CPU
    #[arg(long, help_heading = "Output")]
    per_cpu: bool,
}

impl Measure {
    pub fn run(self) -> Result<Outcome> {
        let Self { target, workload, measure, victim, output, per_cpu } = self;
        let hog = if victim.is_some() { HogKind::Victim } else { measure.hogs.hog };
        let work = Work::stream(Stream { target, workload: workload.workload(hog)? });
        let output = output.with(&measure.hogs.stacks).per_cpu(per_cpu);
        let is_quick = measure.leaves_the_length_open();
        let plan = Plan { hog, victim, is_quick, ..measure.plan(work, flags::runtime_for(1))? };
        commands::measure::run(plan, output)
    }
}

#[derive(Args)]
pub struct Sweep {
    #[command(flatten)]
    subjects: grid::Subjects,
    #[command(flatten)]
    lists: grid::Lists,
    #[command(flatten)]
    access: AccessFlags,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    output: OutputFlags,
    /// Print one row of CSV for each point, instead of text
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    csv: bool,
    /// Also project each point's cost to this rate, such as 2GB/s
    #[arg(long, value_name = "RATE", value_parser = flags::parse_byte_rate, help_heading = "Output")]
    project: Option<u64>,
}

impl Sweep {
    pub fn run(self) -> Result<Outcome> {
        let Self { subjects, lists, access, measure, output, csv, project } = self;
        let streams = grid::sweep(&subjects, &lists, access.workload(measure.hogs.hog)?)?;
        project.map(|_| flags::require_hogs(measure.hogs.hog, "--project")).transpose()?;
        // Two of a sweep's alternatives run again at its end.
        let retests =
            streams.len() > 1 && streams.iter().all(|other| other.workload.is_same_work(&streams[0].workload));
        let default_ns =
            flags::runtime_for(streams.len() + 2 * usize::from(retests && measure.hogs.hog != HogKind::None));
        if !lists.setups.is_empty() && lists.cleanup.is_none() {
            commands::note("Without --cleanup, each set-up must undo the others, and the last to run stays in force.");
        }
        let mut output = output.with(&measure.hogs.stacks);
        let plan = measure.plan(Work::Streams { kind: Kind::Sweep, streams }, default_ns)?;
        output.format = if csv { Format::Csv } else { output.format };
        commands::measure::run(
            Plan { project_bytes_per_s: project, setups: lists.setups, cleanup: lists.cleanup, ..plan },
            output,
        )
    }
}

#[derive(Args)]
pub struct Latency {
    #[command(flatten)]
    subjects: grid::Subjects,
    /// The sizes to fit over; 4k and 8k are always among them
    #[arg(long, value_name = "SIZES", value_delimiter = ',', default_value = "16k,32k,64k")]
    #[arg(value_parser = flags::parse_block_size, help_heading = "Workload")]
    bs: Vec<u64>,
    /// How requests reach the kernel
    #[arg(long, value_name = "ENGINE", default_value = "auto", help_heading = "Workload")]
    #[arg(value_parser = workload::engine())]
    ioengine: EngineKind,
    /// Go through the page cache, instead of using direct I/O
    #[arg(long, help_heading = "Workload")]
    buffered: bool,
    /// Run the worker on these CPUs
    #[arg(long, value_name = "LIST", value_parser = flags::parse_cpu_list, help_heading = "Workload")]
    io_cpus: Option<flags::CpuList>,
    /// The length of the whole measurement [default: 1s for each size on each target]
    #[arg(long, value_name = "TIME", value_parser = flags::parse_runtime, help_heading = "Measurement")]
    runtime: Option<u64>,
    #[command(flatten)]
    output: OutputFlags,
}

impl Latency {
    pub fn run(self) -> Result<Outcome> {
        let Self { subjects, bs, ioengine, buffered, io_cpus, runtime, output } = self;
        let (hog, io_cpus) = (HogKind::None, io_cpus.map(|list| list.0));
        let streams =
            grid::latency(&subjects, &bs, Workload { ioengine, buffered, io_cpus, hog, ..Workload::default() })?;
        let runtime_ns = runtime.unwrap_or(streams.len() as u64 * SECOND_NS);
        let plan = Plan::new(Work::Streams { kind: Kind::Latency, streams }, hog, runtime_ns);
        commands::measure::run(plan, output.output())
    }
}
