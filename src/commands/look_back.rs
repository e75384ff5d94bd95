//! `iotoll watch --since`: the watch of a stretch of the past, from the daemon's history.

use std::path::PathBuf;

use anyhow::Result;

use super::delivery::Delivery;
use super::session::command_line;
use super::watchdog::Watchdog;
use crate::analysis;
use crate::host::Host;
use crate::model::past::Wanted;
use crate::model::plan::Output;
use crate::model::record::Record;
use crate::model::stretch::Stretch;
use crate::model::watch::WatchRecord;
use crate::model::{Outcome, UsageError};
use crate::store::history::{self, Reader};

pub fn run(
    since: &str,
    until: Option<&str>,
    state_dir: Option<PathBuf>,
    mut wanted: Option<Wanted>,
    output: Output,
) -> Result<Outcome> {
    let asked = Stretch::parse(since, until, &jiff::ZonedDateTime::now()).map_err(UsageError)?;
    // The history has paths, and only this machine's mounts say which path a directory is.
    if let Some(Wanted::Cgroup(typed)) = &mut wanted
        && let Some(found) = Host::real().find_cgroup(typed)
    {
        *typed = found.path;
    }
    let reader = Reader::open(&state_dir.unwrap_or_else(history::directory_to_read))?;
    let watchdog = Watchdog::default();
    let files = reader.files();
    let delivery = Delivery::check(output, &files.each_ref().map(PathBuf::as_path), &watchdog)?;
    let record = WatchRecord { command_line: command_line(), ..reader.watch(asked, wanted.as_ref())?? };
    delivery.deliver(&analysis::watch::analyse(&record), &Record::Watch(record.into()), &watchdog)?;
    Ok(Outcome::Done)
}
