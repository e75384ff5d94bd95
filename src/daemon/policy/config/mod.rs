//! The daemon's settings. Each is declared once, as a flag and as a key of the configuration file.

mod file;
mod probes;
mod values;

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};

pub use self::file::place_of;
use self::probes::ProbeOptions;
use self::values::{Address, BlockSize, Cap, Every, HostName, Rate, Runtime, Share};
use crate::model::plan::SaveTo;
use crate::model::settings::{Limits, ProbePlan};

// A key is its field's name, and a flag is that name with dashes.
#[derive(Clone, Debug, Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[group(skip)]
pub struct Settings {
    /// A port on loopback, or an address and port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9847")]
    pub listen: Address,
    /// Also answer requests for these host names, such as a proxy's
    ///
    /// On loopback the daemon otherwise answers only to localhost and loopback addresses. On another address it
    /// answers to any name, unless this is given.
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub allow_host: Vec<HostName>,
    /// Also serve what /proc hides from other users, such as each process's name and traffic
    #[arg(long)]
    pub serve_private: bool,
    /// Where the history is kept [default: $STATE_DIRECTORY, $XDG_STATE_HOME/iotoll or ~/.local/state/iotoll]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[serde(deserialize_with = "file::some_path")]
    pub state_dir: Option<PathBuf>,
    /// The most that the history may take
    #[arg(long, value_name = "SIZE", default_value = "64M")]
    pub history_size: Cap,
    /// Also write the metrics to this file, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[serde(deserialize_with = "file::some_path")]
    textfile: Option<PathBuf>,
    /// Let the textfile replace a file of another kind
    #[arg(long)]
    force: bool,
    /// Do not trace, and so have no cost for running I/O
    ///
    /// Otherwise the daemon traces with eBPF whenever it may. That needs root, or CAP_BPF, CAP_PERFMON
    /// and CAP_SYSLOG.
    #[arg(long = "no-trace", action = ArgAction::SetFalse)]
    trace: bool,
    /// Trace even if the file says `trace = false`
    #[arg(long = "trace", overrides_with = "trace")]
    #[serde(skip)]
    trace_anyway: bool,
    /// Measure reads of this block device or file; a directory gets one probe file of 64 MiB, which is kept
    #[arg(long, value_name = "TARGET", value_hint = ValueHint::AnyPath, help_heading = "Probes")]
    #[arg(value_parser = PathBufValueParser::new().map(ProbeOptions::of))]
    probe: Vec<ProbeOptions>,
    /// The time between a target's probes, give or take 10% [default: so that hogs run under 1% of the time]
    #[arg(long, value_name = "TIME", help_heading = "Probes")]
    probe_every: Option<Every>,
    /// The length of a probe
    #[arg(long, value_name = "TIME", default_value = "5s", help_heading = "Probes")]
    probe_runtime: Runtime,
    /// The block sizes that probes take in turn [default: 4k,32k,256k]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', help_heading = "Probes")]
    probe_bs: Option<Vec<BlockSize>>,
    /// The rates that probes take in turn [default: 250,1000,4000, up to 64 MiB/s]
    #[arg(long, value_name = "RATES", value_delimiter = ',', help_heading = "Probes")]
    probe_rate_iops: Option<Vec<Rate>>,
    /// Skip or cut short a probe when the CPUs are busier than this
    #[arg(long, value_name = "PERCENT", default_value = "80", help_heading = "Limits")]
    max_cpu_busy: Share,
    /// The same for the SMT sibling of a CPU that has a hog
    #[arg(long, value_name = "PERCENT", default_value = "65", help_heading = "Limits")]
    max_sibling_busy: Share,
    /// The same for the probed disk
    #[arg(long, value_name = "PERCENT", default_value = "90", help_heading = "Limits")]
    max_disk_busy: Share,
    /// Probe even where the hogs would compete with other work, as in most containers
    #[arg(long, help_heading = "Limits")]
    allow_unyielding_hogs: bool,
    /// It has no effect, and is read so that a stored configuration loads.
    #[arg(skip)]
    pub sweep: Vec<PathBuf>,
    /// Each of `probe`, completed by the settings for all probes.
    #[arg(skip)]
    #[serde(skip)]
    pub plans: Vec<ProbePlan>,
}

impl Default for Settings {
    fn default() -> Self {
        let no_flags = Self::augment_args(Command::new("daemon")).get_matches_from(["daemon"]);
        Self::from_arg_matches(&no_flags).expect("every setting has a default")
    }
}

impl Settings {
    /// Relative paths in the file start from `directory`.
    pub fn parse(text: &str, directory: &Path) -> Result<Self, String> {
        let mut settings: Self = file::read(text)?;
        for (probe, line) in settings.probe.iter_mut().zip(file::probe_lines(text)?) {
            probe.target = directory.join(&probe.target);
            probe.line = line;
        }
        for path in settings.state_dir.iter_mut().chain(&mut settings.textfile) {
            *path = directory.join(&path);
        }
        Ok(settings)
    }

    /// Puts the flags over these settings, and plans the probes of both.
    pub fn with(mut self, flags: &Flags, working_directory: &Path) -> Result<Self, String> {
        let mut from_file = std::mem::take(&mut self.probe);
        self.update_from_arg_matches(&flags.0).map_err(|error| error.to_string())?;
        // A target is known by its name, in the history too, whatever directory the daemon starts in.
        for probe in from_file.iter_mut().chain(&mut self.probe) {
            probe.target = working_directory.join(&probe.target).components().collect();
        }
        from_file.retain(|probe| self.probe.iter().all(|own| own.target != probe.target));
        self.probe.splice(..0, from_file);
        self.plans = probes::plans(&self)?;
        Ok(self)
    }

    pub fn traces(&self) -> bool {
        self.trace || self.trace_anyway
    }

    pub fn textfile(&self) -> Option<SaveTo> {
        self.textfile.clone().map(|path| SaveTo { path, force: self.force })
    }

    pub fn limits(&self) -> Limits {
        Limits {
            cpu: self.max_cpu_busy.0,
            sibling: self.max_sibling_busy.0,
            disk: self.max_disk_busy.0,
            hogs_must_yield: !self.allow_unyielding_hogs,
        }
    }
}

/// The settings that were typed. A flag's default must not go over the file.
pub struct Flags(ArgMatches);

impl Flags {
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_id(key)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut typed = matches.clone();
        for id in matches.ids().map(clap::Id::as_str) {
            if matches.value_source(id) == Some(ValueSource::DefaultValue) {
                typed.try_clear_id(id).expect("the id is one of its own");
            }
        }
        Ok(Self(typed))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        Settings::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Settings::augment_args_for_update(command)
    }
}

#[cfg(test)]
mod tests;
