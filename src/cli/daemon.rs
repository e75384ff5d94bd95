//! The flags of `iotoll daemon` and `iotoll history`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, ValueHint};

use super::flags::Force;
use crate::commands;
use crate::daemon::policy::config::{Address, BlockSize, Cap, Every, Options, ProbeOptions, Rate, Runtime, Share};
use crate::model::units::{self, SECOND_NS};
use crate::model::{Format, Outcome};

#[derive(Args)]
pub struct Daemon {
    /// A TOML file of settings and probes; flags go over it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// A port on loopback, or an address and port [default: 127.0.0.1:9847]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<Address>,
    /// Where the history is kept [default: $STATE_DIRECTORY, $XDG_STATE_HOME/iotoll or ~/.local/state/iotoll]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state_dir: Option<PathBuf>,
    /// The most that the history may take [default: 64M]
    #[arg(long, value_name = "SIZE")]
    history_size: Option<Cap>,
    /// Also write the metrics to this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    textfile: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    /// Measure what all I/O costs, by disk and by cgroup, with eBPF
    ///
    /// It needs Linux 5.15 and root, or CAP_BPF, CAP_PERFMON and CAP_SYSLOG. Without those the daemon runs on, and
    /// says why it does not trace.
    #[arg(long)]
    trace: bool,
    /// Measure reads of this block device or file; a directory gets one probe file of 64 MiB, which is kept
    #[arg(long, value_name = "TARGET", value_hint = ValueHint::AnyPath, help_heading = "Probes")]
    probe: Vec<PathBuf>,
    /// The time between a target's probes, give or take 10% [default: so that hogs run under 1% of the time]
    #[arg(long, value_name = "TIME", help_heading = "Probes")]
    probe_every: Option<Every>,
    /// The length of a probe [default: 5s]
    #[arg(long, value_name = "TIME", help_heading = "Probes")]
    probe_runtime: Option<Runtime>,
    /// The block sizes that probes take in turn [default: 4k,32k,256k]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', help_heading = "Probes")]
    probe_bs: Option<Vec<BlockSize>>,
    /// The rates that probes take in turn [default: 250,1000,4000, up to 64 MiB/s]
    #[arg(long, value_name = "RATES", value_delimiter = ',', help_heading = "Probes")]
    probe_rate_iops: Option<Vec<Rate>>,
    /// Take a disk's cost model from a sweep that was saved on this machine
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Probes")]
    sweep: Vec<PathBuf>,
    /// Skip or cut short a probe when the CPUs are busier than this [default: 80]
    #[arg(long, value_name = "PERCENT", help_heading = "Limits")]
    max_cpu_busy: Option<Share>,
    /// The same for the SMT sibling of a CPU that has a hog [default: 65]
    #[arg(long, value_name = "PERCENT", help_heading = "Limits")]
    max_sibling_busy: Option<Share>,
    /// The same for the probed disk [default: 90]
    #[arg(long, value_name = "PERCENT", help_heading = "Limits")]
    max_disk_busy: Option<Share>,
    /// Probe even where the hogs would compete with other work, as in most containers
    #[arg(long, help_heading = "Limits")]
    allow_unyielding_hogs: bool,
    /// Sample the proc and sys under this directory, for tests and benchmarks
    #[arg(long, value_name = "DIR", default_value = "/", hide = true)]
    sample_root: PathBuf,
}

impl Daemon {
    pub fn run(self) -> Result<Outcome> {
        let flags = Options {
            listen: self.listen,
            state_dir: self.state_dir,
            textfile: self.textfile,
            force: self.force.force,
            trace: self.trace,
            history_size: self.history_size,
            sweep: self.sweep,
            max_cpu_busy: self.max_cpu_busy,
            max_sibling_busy: self.max_sibling_busy,
            max_disk_busy: self.max_disk_busy,
            allow_unyielding_hogs: self.allow_unyielding_hogs,
            probe_every: self.probe_every,
            probe_runtime: self.probe_runtime,
            probe_bs: self.probe_bs,
            probe_rate_iops: self.probe_rate_iops,
            probe: self.probe.into_iter().map(|target| ProbeOptions { target, ..ProbeOptions::default() }).collect(),
        };
        crate::daemon::run(crate::daemon::Sources { flags, config: self.config }, self.sample_root)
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
