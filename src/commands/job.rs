//! `iotoll job`: the cost of a fio job file, or of fio's flags.

use std::path::Path;

use anyhow::{Result, ensure};

use super::console;
use crate::host::Host;
use crate::job::{self, Surroundings};
pub use crate::job::{Overrides, Source, is_option};
use crate::load::Target;
use crate::model::job::JobFile;
use crate::model::plan::{Format, MAX_POINTS, Output, Plan};
use crate::model::{Outcome, UsageError};
use crate::render;

/// By its contents, whatever its name.
pub fn is_job_file(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|found| found.is_file() && found.len() <= job::MAX_BYTES);
    let contents = || Target::existing(path).ok()?.contents(job::MAX_BYTES);
    is_small && contents().is_some_and(|bytes| job::is_job_file(&bytes))
}

pub fn read(source: &Source, overrides: &Overrides) -> Result<JobFile> {
    if let Some(directory) = overrides.directory.as_ref().filter(|path| !path.is_dir()) {
        let message = format!("{} is not a directory; name one for the scratch files", directory.display());
        return Err(UsageError(message).into());
    }
    let (machine, variable) = (Host::real().facts(), |name: &str| std::env::var(name).ok());
    let around = Surroundings {
        memory_bytes: machine.memory_bytes,
        cpus: machine.online_cpu_count,
        page_bytes: rustix::param::page_size(),
        variable: &variable,
    };
    let file = job::read(source, overrides, &around)?;
    let too_many = format!("that makes more than {MAX_POINTS} groups; choose some with --section");
    ensure!(file.groups.len() <= MAX_POINTS || overrides.is_dry_run, UsageError(too_many));
    Ok(file)
}

pub fn show(file: &JobFile, format: Format) -> Result<Outcome> {
    let printed = console::print(|out| match format {
        Format::Json => render::json::write_dry_run(out, file),
        _ => out.write_all(render::job::dry_run(file).as_bytes()),
    });
    printed.map(|()| Outcome::Done)
}

pub fn run(notes: &[String], plan: Plan, output: Output) -> Result<Outcome> {
    notes.iter().for_each(|note| console::note(note));
    super::measure::run(plan, output)
}
