//! Spikes in words, and the command that opens one.

use std::path::Path;

use jiff::tz::TimeZone;

use crate::model::past::{Spike, Wanted};
use crate::model::stretch::{Stretch, show_utc};
use crate::render::document::{Block, Document};
use crate::render::format::{PLAIN, percent, tail};

const LISTED: usize = 20;

pub fn words(spike: &Spike) -> String {
    let cgroup = spike.cgroup.as_deref().filter(|&name| name != "/" || spike.program.is_none());
    let mut text = format!("{} of one CPU, from {:.0}%", percent(spike.cores), 100.0 * spike.usual_cores);
    let owner = match (&spike.program, cgroup.map(|name| tail(name, 60))) {
        (Some(program), Some(cgroup)) => Some(format!("{program} in {cgroup}")),
        (Some(program), None) => Some(program.to_string()),
        (None, cgroup) => cgroup.map(|name| format!("cgroup {name}")),
    };
    text.extend(owner.map(|owner| format!(": {owner}")));
    text.extend(spike.path.as_ref().map(|path| format!(", on {}", tail(path, 60))));
    text.extend(spike.finding.as_ref().map(|code| format!(" ({code})")));
    text
}

pub fn command(stretch: Stretch, wanted: Option<&Wanted>, state_dir: Option<&Path>) -> String {
    let flag = |name: &str, value: &str| format!(" --{name}={}", shlex::try_quote(value).unwrap_or_default());
    let mut line = format!("iotoll watch --since {} --until {}", show_utc(stretch.since_s), show_utc(stretch.until_s));
    line.extend(wanted.map(|wanted| match wanted {
        Wanted::Cgroup(path) => flag("cgroup", path),
        Wanted::Unit(name) => flag("unit", name),
    }));
    line.extend(state_dir.map(|path| flag("state-dir", &path.to_string_lossy())));
    line
}

/// The newest, oldest first.
pub fn write(page: &mut Document, spikes: &[Spike], state_dir: Option<&Path>, zone: &TimeZone) {
    let heading = match spikes.len() {
        0 => return,
        1..=LISTED => "Spikes".to_owned(),
        all => format!("Spikes, the last {LISTED} of {all}; --json lists them all"),
    };
    page.add([Block::Heading(heading)]);
    for spike in &spikes[spikes.len().saturating_sub(LISTED)..] {
        page.line(format!("  {}", spike.stretch.show(zone)));
        page.hanging(PLAIN, "    ", &words(spike));
        page.line(format!("    {}", command(spike.stretch, None, state_dir)));
    }
}
