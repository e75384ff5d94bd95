//! Loads the settings and the files that they name, at the start and on SIGHUP.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::policy::config::{self, Options};
use super::policy::{HOG_SHARE, PROBES_KEPT};
use super::shared::{Shared, log};
use super::textfile;
use crate::analysis::{self, Cell};
use crate::commands::watchdog::Watchdog;
use crate::host::Host;
use crate::model::units::MIB;
use crate::model::{Settings, UsageError};
use crate::store;
use crate::store::history::Reader;

pub struct Sources {
    pub flags: Options,
    pub config: Option<PathBuf>,
}

pub struct Loaded {
    pub settings: Settings,
    swept: Vec<(String, Cell)>,
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MIB).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!((bytes.len() as u64) < MIB, UsageError(format!("{} is too large to be a configuration", path.display())));
    Ok(store::decode(&bytes).into_owned())
}

fn read_config(path: &Path) -> Result<Options> {
    let options = Options::parse(&read_text(path)?, path.parent().unwrap_or(path));
    Ok(options.map_err(|mistake| UsageError(format!("{}, {mistake}", path.display())))?)
}

/// The points of a saved result that price a disk's reads.
fn read_sweep(path: &Path) -> Result<Vec<(String, Cell)>> {
    let (record, name) = (store::open(path)?, path.display());
    let (then, now) = (&record.machine, Host::real().facts());
    ensure!(
        then.cpu_model == now.cpu_model,
        "{name} was measured on another kind of CPU; run the sweep on this machine"
    );
    if (&then.kernel, &then.hostname) != (&now.kernel, &now.hostname) {
        log(&format!("{name} is from another kernel or host; check that its disks' names and costs still hold"));
    }
    let started = humantime::parse_rfc3339_weak(&record.started).with_context(|| format!("{name} has no time"))?;
    let (report, time_s) =
        (analysis::analyse(&record), started.duration_since(std::time::UNIX_EPOCH)?.as_secs() as i64);
    let cells = report.points.iter().enumerate().filter_map(|(index, point)| {
        let workload = point.load.workload().filter(|w| {
            !(w.rw.writes() || w.buffered || w.sqpoll || w.iopoll) && w.shape.is_plain() && w.setup.is_none()
        })?;
        let (finding, None) = analysis::finding(&record, &report, index) else { return None };
        finding.disk.clone().zip(Cell::of(workload.bs, &[(&finding, time_s)]))
    });
    let cells: Vec<_> = cells.collect();
    ensure!(
        !cells.is_empty(),
        "{name} has no sound measurement of direct reads from a disk; save one with `iotoll sweep`"
    );
    Ok(cells)
}

impl Sources {
    /// What is `in_use` is not checked again, since its disk may have died.
    pub fn load(&self, in_use: Option<&Settings>) -> Result<Loaded> {
        let (mut flags, mut file) =
            (self.flags.clone(), self.config.as_deref().map_or(Ok(Options::default()), read_config)?);
        // A target is known by its name, in the history too, whatever directory the daemon starts in.
        for probe in flags.probe.iter_mut().chain(&mut file.probe) {
            probe.target = std::path::absolute(&probe.target)?.components().collect();
        }
        let settings = flags.over(file).settle().map_err(|mistake| match &self.config {
            Some(path) if mistake.starts_with("line") => UsageError(format!("{}, {mistake}", path.display())),
            _ => UsageError(mistake),
        })?;
        let place = |key: &str, is_flag: bool| match self.config.as_deref().filter(|_| !is_flag) {
            Some(path) => {
                format!("{}, {}", path.display(), config::place_of(key, &read_text(path).unwrap_or_default()))
            }
            None => format!("--{key}"),
        };
        if let Some(to) =
            settings.textfile.as_ref().filter(|_| in_use.is_none_or(|old| old.textfile != settings.textfile))
        {
            let check = || textfile::check(to);
            let checked = if in_use.is_some() { check() } else { Watchdog::default().watch(to.path.display(), check) };
            checked.with_context(|| place("textfile", self.flags.textfile.is_some()))?;
        }
        let swept = settings
            .sweeps
            .iter()
            .map(|path| read_sweep(path).with_context(|| place("sweep", self.flags.sweep.contains(path))));
        let swept = swept.collect::<Result<Vec<_>>>()?.concat();
        Ok(Loaded { settings, swept })
    }
}

pub fn apply(Loaded { settings, swept }: Loaded, shared: &Shared) {
    let known: Vec<String> = shared.monitor().results.statuses().into_iter().map(|status| status.target).collect();
    let reader = Reader::open(&shared.state_dir).ok();
    let new = settings.probes.iter().map(|plan| plan.name()).filter(|target| !known.contains(target));
    let recalled: Vec<_> =
        new.filter_map(|target| Some((reader.as_ref()?.recall(&target, PROBES_KEPT as u32).ok()?, target))).collect();
    let mut monitor = shared.monitor();
    monitor.results.configure(&settings.probes, swept);
    for ((probes, shift), target) in recalled {
        monitor.results.restore(&target, probes, shift);
    }
    drop(monitor);
    let hog_share: f64 =
        settings.probes.iter().filter_map(|plan| Some(plan.runtime_ns as f64 / plan.every_ns? as f64)).sum();
    if hog_share > HOG_SHARE {
        log(&format!("with these intervals, hogs will run for about {:.0}% of the time", hog_share.min(1.0) * 100.0));
    }
    shared.set_settings(settings);
}

pub fn reload(sources: &Sources, shared: &Shared) {
    let old = shared.settings();
    let loaded = sources.load(Some(&old)).and_then(|new| match &new.settings {
        Settings { listen, .. } if *listen != old.listen => Err(anyhow!("a change of `listen` needs a restart")),
        Settings { state_dir, .. } if *state_dir != old.state_dir => {
            Err(anyhow!("a change of `state_dir` needs a restart"))
        }
        Settings { trace, .. } if *trace != old.trace => Err(anyhow!("a change of `trace` needs a restart")),
        _ => Ok(new),
    });
    let error = loaded.map(|new| apply(new, shared)).err().map(|error| format!("{error:#}"));
    shared.monitor().health.reload_error = error.clone();
    log(&error.map_or("reloaded".to_owned(), |error| format!("kept the old configuration: {error}")));
}
