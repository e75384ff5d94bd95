//! The flags of `iotoll selftest` and `iotoll doctor`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::flags::{self, CpuFlags, OutputFlags};
use crate::commands;
use crate::model::Outcome;
use crate::model::kinds::{HogKind, KnownLoad};
use crate::model::plan::{Format, Plan, Work};

#[derive(Args)]
pub struct Selftest {
    /// The length of the whole test
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = flags::parse_runtime)]
    runtime: u64,
    #[command(flatten)]
    cpus: CpuFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Selftest {
    pub fn run(self) -> Result<Outcome> {
        let Self { runtime, cpus, output } = self;
        let plan = Plan { cpus: cpus.list(), ..Plan::new(Work::Known(&KnownLoad::SELFTEST), HogKind::Count, runtime) };
        commands::measure::run(plan, output.output())
    }
}

#[derive(Args)]
pub struct Doctor {
    /// A file, block device or directory [default: where a scratch file would go]
    #[arg(value_hint = ValueHint::AnyPath)]
    target: Option<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> Result<Outcome> {
        let Self { target, json } = self;
        commands::doctor::run(target.as_deref(), if json { Format::Json } else { Format::Text })
    }
}
