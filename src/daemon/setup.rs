//! Loads the settings, at the start and on SIGHUP.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::policy::config::{self, Flags, Settings};
use super::policy::{HOG_SHARE, PROBES_KEPT};
use super::shared::{Shared, log};
use super::textfile;
use crate::commands::watchdog::Watchdog;
use crate::model::UsageError;
use crate::model::units::MIB;
use crate::store;
use crate::store::history::Reader;

pub struct Sources {
    pub flags: Flags,
    pub config: Option<PathBuf>,
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MIB).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!((bytes.len() as u64) < MIB, UsageError(format!("{} is too large to be a configuration", path.display())));
    Ok(store::decode(&bytes).into_owned())
}

fn read_config(path: &Path) -> Result<Settings> {
    let settings = Settings::parse(&read_text(path)?, path.parent().unwrap_or(path));
    Ok(settings.map_err(|mistake| UsageError(format!("{}, {mistake}", path.display())))?)
}

impl Sources {
    fn place_of_textfile(&self) -> String {
        match &self.config {
            Some(path) if !self.flags.has("textfile") => {
                format!("{}, {}", path.display(), config::place_of("textfile", &read_text(path).unwrap_or_default()))
            }
            _ => "--textfile".to_owned(),
        }
    }

    /// What is `in_use` is not checked again, since its disk may have died.
    pub fn load(&self, in_use: Option<&Settings>) -> Result<Settings> {
        let file = self.config.as_deref().map_or_else(|| Ok(Settings::default()), read_config)?;
        // Only a relative target needs it, and a daemon may outlive the directory that it started in.
        let working_directory = std::env::current_dir().unwrap_or_default();
        let settings = file.with(&self.flags, &working_directory).map_err(|mistake| match &self.config {
            Some(path) if mistake.starts_with("line") => UsageError(format!("{}, {mistake}", path.display())),
            _ => UsageError(mistake),
        })?;
        if let Some(to) = settings.textfile()
            && in_use.and_then(Settings::textfile).as_ref() != Some(&to)
        {
            let check = || textfile::check(&to);
            let checked = if in_use.is_some() { check() } else { Watchdog::default().watch(to.path.display(), check) };
            checked.with_context(|| self.place_of_textfile())?;
        }
        Ok(settings)
    }
}

pub fn apply(settings: Settings, shared: &Shared) {
    if !settings.sweep.is_empty() {
        log("the key `sweep` has no effect; remove it");
    }
    let known: Vec<String> = shared.monitor().results.statuses().into_iter().map(|status| status.target).collect();
    let reader = Reader::open(&shared.state_dir).ok();
    let new = settings.plans.iter().map(|plan| plan.name()).filter(|target| !known.contains(target));
    let recalled: Vec<_> =
        new.filter_map(|target| Some((reader.as_ref()?.recall(&target, PROBES_KEPT as u32).ok()?, target))).collect();
    let mut monitor = shared.monitor();
    monitor.results.configure(&settings.plans);
    for ((probes, shift), target) in recalled {
        monitor.results.restore(&target, probes, shift);
    }
    drop(monitor);
    let hog_share: f64 =
        settings.plans.iter().filter_map(|plan| Some(plan.runtime_ns as f64 / plan.every_ns? as f64)).sum();
    if hog_share > HOG_SHARE {
        log(&format!("with these intervals, hogs will run for about {:.0}% of the time", hog_share.min(1.0) * 100.0));
    }
    shared.set_settings(settings);
}

pub fn reload(sources: &Sources, shared: &Shared) {
    let old = shared.settings();
    let loaded = sources.load(Some(&old)).and_then(|new| {
        ensure!(new.listen == old.listen, "a change of `listen` needs a restart");
        ensure!(new.state_dir == old.state_dir, "a change of `state_dir` needs a restart");
        ensure!(new.traces() == old.traces(), "a change of `trace` needs a restart");
        Ok(new)
    });
    let error = loaded.map(|new| apply(new, shared)).err().map(|error| format!("{error:#}"));
    shared.monitor().health.reload_error = error.clone();
    log(&error.map_or("reloaded".to_owned(), |error| format!("kept the old configuration: {error}")));
}
