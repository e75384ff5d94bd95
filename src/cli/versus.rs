//! The flags of `iotoll versus`.

use anyhow::{Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueHint};

use super::flags::{self, HogFlags, OutputFlags};
use crate::commands;
use crate::model::plan::{Plan, Work};
use crate::model::work::{Program, Streams, Wrapped};
use crate::model::{Outcome, UsageError, units};

/// So many fit the screen.
const MOST_COMMANDS: usize = 10;
const MOST_TURNS: u32 = 1000;

#[derive(Args)]
pub struct Versus {
    /// Two to ten lines for the shell; each of the others is set against the first
    #[arg(value_name = "COMMAND", required = true, value_hint = ValueHint::CommandString)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    commands: Vec<String>,
    /// A line for the shell, run before each run and not measured; give it once, or once for each command
    #[arg(long, value_name = "COMMAND", help_heading = "Measurement", value_hint = ValueHint::CommandString)]
    prepare: Vec<String>,
    /// What to call a command in the result; the names go to the commands in order
    #[arg(long, value_name = "NAME", help_heading = "Output", value_parser = NonEmptyStringValueParser::new())]
    command_name: Vec<String>,
    /// The longest to go on for; the warm-up and three turns always run
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = flags::parse_runtime, help_heading = "Measurement")]
    runtime: u64,
    /// Exit 3 if a command surely costs more than this above the first, and 4 if that cannot be told
    #[arg(long, value_name = "PERCENT", value_parser = units::parse_percent, help_heading = "Measurement")]
    fail_above: Option<f64>,
    /// Flush remote file systems too, before and after each run; one that does not answer holds iotoll up
    #[arg(long, help_heading = "Measurement")]
    sync: bool,
    #[command(flatten)]
    hogs: HogFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Versus {
    pub fn run(self) -> Result<Outcome> {
        let Self { commands, prepare, command_name, runtime, fail_above, sync, hogs, output } = self;
        if !(2..=MOST_COMMANDS).contains(&commands.len()) {
            bail!(UsageError(format!("give 2 to {MOST_COMMANDS} commands, each in quotes; `iotoll run` measures one")));
        }
        let wrong_count = format!("give --prepare once, or once for each of the {} commands", commands.len());
        ensure!(prepare.len() <= 1 || prepare.len() == commands.len(), UsageError(wrong_count));
        let too_many = format!("give --command-name at most once for each of the {} commands", commands.len());
        ensure!(command_name.len() <= commands.len(), UsageError(too_many));
        flags::require_hogs(hogs.hog, "versus")?;
        let wrap = |(at, line): (usize, String)| Wrapped {
            words: ["/bin/sh", "-c", &line].map(Into::into).into(),
            name: command_name.get(at).cloned().unwrap_or(line),
            prepare: prepare.get(at).or(prepare.first()).cloned(),
            interleave: false,
            sync,
            streams: Streams::Discarded,
        };
        let (work, output) =
            (Work::Rivals(commands.into_iter().enumerate().map(wrap).collect()), output.with(&hogs.stacks));
        let plan = Plan { program: Program::Once { repeats: MOST_TURNS }, fail_above, ..hogs.plan(work, runtime)? };
        commands::measure::run(plan, output)
    }
}
