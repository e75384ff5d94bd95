//! The flags of `iotoll watch`.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueHint, value_parser};

use super::flags::{self, OutputFlags, StackFlags, TableFlag};
use crate::commands;
use crate::model::Outcome;
use crate::model::past::Wanted;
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
    /// Look back, in the daemon's history, from this time: an age such as 10m, a local time such as 14:39, or RFC 3339
    #[arg(long, value_name = "TIME", conflicts_with_all = ["pid", "runtime", "hog"], allow_hyphen_values = true)]
    since: Option<String>,
    /// Where looking back ends [default: now]
    #[arg(long, value_name = "TIME", requires = "since", conflicts_with_all = ["pid", "runtime", "hog"], allow_hyphen_values = true)]
    until: Option<String>,
    /// The daemon's state directory [default: the user's own, or else /var/lib/iotoll]
    #[arg(long, value_name = "DIR", requires = "since", conflicts_with_all = ["pid", "runtime", "hog"], value_hint = ValueHint::DirPath)]
    state_dir: Option<PathBuf>,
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
        let Self { pid, cgroup, unit, runtime, since, until, state_dir, table, hog, output, stacks } = self;
        let output = table.added_to(output.with(&stacks));
        match since {
            Some(since) => {
                let wanted = cgroup.map(Wanted::Cgroup).or(unit.map(Wanted::Unit));
                commands::look_back::run(&since, until.as_deref(), state_dir, wanted, output)
            }
            None => commands::watch::run(&Narrowing { pid, cgroup, unit }, runtime, hog != "none", output),
        }
    }
}
