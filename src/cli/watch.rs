//! The flags of `iotoll watch`.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, value_parser};

use super::flags::{self, OutputFlags, StackFlags, TableFlag};
use crate::commands;
use crate::model::Outcome;
use crate::model::watch::Narrowing;

#[derive(Args)]
pub struct Watch {
    /// Only this process and its descendants
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// Only this cgroup and those below it: a path as in /proc/PID/cgroup, or a directory under /sys/fs/cgroup
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    cgroup: Option<String>,
    /// Only this systemd unit
    #[arg(long, value_name = "NAME", conflicts_with = "cgroup", value_parser = NonEmptyStringValueParser::new())]
    unit: Option<String>,
    /// For how long to watch; Ctrl-C ends it early, with a result
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = flags::parse_runtime)]
    runtime: u64,
    #[command(flatten)]
    table: TableFlag,
    /// With none, no hog runs, and the entry and exit of interrupts are left out
    #[arg(long, value_name = "KIND", default_value = "count", value_parser = ["count", "none"])]
    hog: String,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    stacks: StackFlags,
}

impl Watch {
    pub fn run(self) -> Result<Outcome> {
        let Self { pid, cgroup, unit, runtime, table, hog, output, stacks } = self;
        commands::watch::run(
            &Narrowing { pid, cgroup, unit },
            runtime,
            hog != "none",
            table.added_to(output.with(&stacks)),
        )
    }
}
