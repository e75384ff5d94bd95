//! The flags of `iotoll daemon` and `iotoll history`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, ValueHint};

use super::flags::Force;
use crate::commands;
use crate::daemon::policy::config::Flags;
use crate::model::Outcome;
use crate::model::plan::Format;
use crate::model::units::{self, SECOND_NS};

#[derive(Args)]
pub struct Daemon {
    /// A TOML file of settings and probes; flags go over it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    /// Sample the proc and sys under this directory, for tests and benchmarks
    #[arg(long, value_name = "DIR", default_value = "/", hide = true)]
    sample_root: PathBuf,
}

impl Daemon {
    pub fn run(self) -> Result<Outcome> {
        crate::daemon::run(crate::daemon::Sources { flags: self.flags, config: self.config }, self.sample_root)
    }
}

fn parse_seconds(text: &str) -> Result<i64, String> {
    match units::parse_duration_ns(text)? / SECOND_NS {
        0 => Err("expected at least 1s".to_owned()),
        seconds => Ok(seconds as i64),
    }
}

fn parse_age(text: &str) -> Result<i64, String> {
    if text == "all" { Ok(commands::history::ALL_S) } else { parse_seconds(text) }
}

/// `None` is the newest.
#[derive(Clone)]
struct ProbeId(Option<i64>);

fn parse_probe_id(text: &str) -> Result<ProbeId, String> {
    let id = (text != "last").then(|| text.parse()).transpose();
    id.map(ProbeId).map_err(|_| "expected `last`, or a number from `iotoll history --probes`".to_owned())
}

#[derive(Args)]
#[command(group(ArgGroup::new("data").args(["json", "csv"])))]
pub struct History {
    /// The daemon's state directory [default: the user's own, or else /var/lib/iotoll]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state_dir: Option<PathBuf>,
    /// How far back to go, such as 30m, 7d or all
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = parse_age)]
    since: i64,
    /// List each probe, with its id, in place of the samples
    #[arg(long)]
    probes: bool,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Print CSV instead of text
    #[arg(long)]
    csv: bool,
    /// Sum the samples of JSON or CSV into steps of this length [default: as stored]
    #[arg(long, value_name = "TIME", value_parser = parse_seconds, requires = "data")]
    step: Option<i64>,
    /// Print a probe, or the `last` one, as a saved result for report and compare
    #[arg(long, value_name = "ID", value_parser = parse_probe_id, conflicts_with_all = ["since", "probes", "csv", "step"])]
    export: Option<ProbeId>,
    /// Write the exported probe to this file
    #[arg(long, value_name = "FILE", requires = "export", value_hint = ValueHint::FilePath)]
    save: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

impl History {
    pub fn run(self) -> Result<Outcome> {
        let Self { state_dir, since, probes, json, csv, step, export, save, force } = self;
        let format =
            [(json, Format::Json), (csv, Format::Csv)].into_iter().find_map(|(is_on, format)| is_on.then_some(format));
        match export {
            Some(ProbeId(id)) => commands::history::export(state_dir, id, force.save_to(save)),
            None => commands::history::show(state_dir, since, step, format.unwrap_or_default(), probes),
        }
    }
}
