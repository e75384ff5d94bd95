//! The flags of `iotoll run`.

use std::ffi::OsString;

use anyhow::Result;
use clap::{Args, ValueHint, value_parser};

use super::flags::{HogFlags, OutputFlags};
use crate::commands;
use crate::model::Outcome;
use crate::model::plan::{Format, Plan, Work};
use crate::model::work::{Program, Streams, Wrapped};

#[derive(Args)]
pub struct Run {
    /// The command and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    words: Vec<OsString>,
    /// Pause the command's whole process tree for quiet windows
    ///
    /// That gives a control throughout a long command, which then takes about twice as long. It is never left
    /// stopped, whatever happens to iotoll.
    #[arg(long, help_heading = "Measurement")]
    interleave: bool,
    /// Run the command this many times, or until it fails
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..=1000))]
    #[arg(help_heading = "Measurement")]
    repeat: u32,
    /// A line for the shell, run before each repeat and not measured
    #[arg(long, value_name = "COMMAND", help_heading = "Measurement", value_hint = ValueHint::CommandString)]
    prepare: Option<String>,
    /// Flush remote file systems too, before and after each run; one that does not answer holds iotoll up
    #[arg(long, help_heading = "Measurement")]
    sync: bool,
    #[command(flatten)]
    hogs: HogFlags,
    #[command(flatten)]
    output: OutputFlags,
    /// Also show the cost on each CPU
    #[arg(long, help_heading = "Output")]
    per_cpu: bool,
}

impl Run {
    pub fn run(self) -> Result<Outcome> {
        let Self { words, interleave, repeat: repeats, prepare, sync, hogs, output, per_cpu } = self;
        interleave.then(|| super::flags::require_hogs(hogs.hog, "--interleave")).transpose()?;
        let output = output.with(&hogs.stacks).per_cpu(per_cpu);
        let streams = if output.format == Format::Json { Streams::StdoutToStderr } else { Streams::Inherited };
        let name = Vec::from_iter(words.iter().map(|word| word.to_string_lossy())).join(" ");
        let work = Work::Command(Wrapped { name, words, prepare, interleave, sync, streams });
        let program = if interleave { Program::Paused { repeats } } else { Program::Once { repeats } };
        commands::measure::run(Plan { program, ..hogs.plan(work, 0)? }, output)
    }
}
