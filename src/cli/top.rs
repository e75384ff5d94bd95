//! The flags of `iotoll top`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint, value_parser};

use super::flags::Force;
use super::workload::WorkloadFlags;
use crate::commands;
use crate::model::kinds::HogKind;
use crate::model::plan::{Format, Stream};
use crate::model::units::{self, MILLISECOND_NS};
use crate::model::{Outcome, UsageError};

fn parse_interval(text: &str) -> Result<u64, String> {
    match units::parse_duration_ns(text)? {
        ns if ns < 10 * MILLISECOND_NS => Err("the kernel counts in steps of 10ms; try 1s".to_owned()),
        ns => Ok(ns),
    }
}

#[derive(Args)]
pub struct Top {
    /// A file, block device or directory that keys can start reading
    #[arg(value_hint = ValueHint::AnyPath)]
    target: Option<PathBuf>,
    /// The time between samples
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: u64,
    /// Stop after this many intervals
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Print the three classic lines for each interval (the default in a pipe)
    #[arg(long)]
    plain: bool,
    /// Print one JSON object a line
    #[arg(long, conflicts_with = "plain")]
    json: bool,
    /// Show copies of /proc, taken --interval apart, instead of this machine
    #[arg(long, value_name = "DIR", num_args = 2.., conflicts_with = "target", value_hint = ValueHint::DirPath)]
    replay: Vec<PathBuf>,
    /// Where the s key saves [default: iotoll-TIME.json]
    #[arg(long, value_name = "FILE", requires = "target", value_hint = ValueHint::FilePath)]
    save: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    workload: WorkloadFlags,
}

impl Top {
    pub fn run(self) -> Result<Outcome> {
        let Self { target, interval: interval_ns, count, plain, json, replay, save, force, workload } = self;
        let save = force.save_to(save);
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let has_screen = std::io::stdout().is_terminal() && std::io::stdin().is_terminal() && !is_dumb;
        let format = if json { Some(Format::Json) } else { (plain || !has_screen).then_some(Format::Text) };
        let workload = workload.workload(HogKind::None)?;
        if target.is_some() && format.is_some() {
            bail!(UsageError(
                "reads are started by a key, which needs the full screen; or use `iotoll TARGET`".to_owned()
            ));
        } else if workload.rw.writes() {
            bail!(UsageError("top only reads; use --rw read or randread".to_owned()));
        }
        let stream = target.map(|target| Stream { target: Some(target), workload });
        commands::top::run(commands::top::Top { interval_ns, count, replay, format, stream, save })
    }
}
