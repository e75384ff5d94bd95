//! Opens the files of a job file's threads, and writes those that must hold data.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::commands::session::Session;
use crate::commands::{console, targets};
use crate::load::Target;
use crate::model::job::{Extent, JobTarget, PlannedJob};
use crate::model::units::show_size;

/// No disk is larger, and a reserve can be added to it.
const MAX_BYTES: u64 = 1 << 60;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    file: JobTarget,
    /// Groups take turns, so one that must find the file new has its own.
    new_in_group: Option<usize>,
}

impl Key {
    pub fn of(group: usize, job: &PlannedJob, extent: &Extent) -> Self {
        Self { file: extent.file.clone(), new_in_group: job.workload.fresh.map(|_| group) }
    }

    fn is_scratch(&self) -> bool {
        matches!(self.file, JobTarget::Scratch { .. })
    }
}

struct Needs {
    bytes: u64,
    is_buffered: bool,
    compress_percent: u8,
}

fn needs(groups: &[Vec<PlannedJob>]) -> BTreeMap<Key, Needs> {
    let mut wanted = BTreeMap::new();
    for (group, job) in groups.iter().enumerate().flat_map(|(at, jobs)| jobs.iter().map(move |job| (at, job))) {
        for extent in job.extents() {
            let nothing = Needs { bytes: 0, is_buffered: true, compress_percent: 0 };
            let needs = wanted.entry(Key::of(group, job, extent)).or_insert(nothing);
            needs.bytes = needs.bytes.max(extent.file_bytes);
            needs.is_buffered &= job.workload.buffered;
            needs.compress_percent = needs.compress_percent.max(job.workload.compress_percent);
        }
    }
    wanted
}

/// Whether each file system has room for all of its scratch files.
fn check_room(session: &Session, wanted: &BTreeMap<Key, Needs>, has_offsets: bool) -> Result<()> {
    let mut by_directory = BTreeMap::<_, Vec<&Needs>>::new();
    for (key, needs) in wanted.iter().filter(|(key, _)| key.is_scratch()) {
        by_directory.entry(key.file.path()).or_default().push(needs);
    }
    let mut by_device = BTreeMap::<_, (u64, u64)>::new();
    for (directory, files) in by_directory {
        let place = targets::open_sized(&session.host, Some(directory), 0, files.iter().all(|file| file.is_buffered))?;
        let (bytes, count) = by_device.entry(place.device_number()).or_default();
        *bytes = files.iter().fold(*bytes, |sum, file| (sum + file.bytes).min(MAX_BYTES));
        *count += files.len() as u64;
        place.check_room(*bytes).map_err(|error| match has_offsets {
            true => anyhow!("{error}; a scratch file also holds its job's offset"),
            false => error,
        })?;
        place.check_inodes(*count)?;
        if session.host.is_in_memory(place.path()) {
            session.check_memory("the scratch files", *bytes, "--size")?;
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Files(BTreeMap<Key, (Target, Needs)>);

impl Files {
    /// Opens them all, and checks that there is room, before anything is written.
    pub fn open(&mut self, session: &Session, groups: &[Vec<PlannedJob>]) -> Result<()> {
        let wanted = needs(groups);
        let has_offsets = groups.iter().flatten().flat_map(PlannedJob::extents).any(|extent| extent.region.start > 0);
        check_room(session, &wanted, has_offsets)?;
        // A file without a name must stay open, and the usual soft limit allows only a few hundred.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        for (key, needs) in wanted {
            session.stop.check()?;
            let target = match &key.file {
                JobTarget::Existing(path) => Target::existing(path)?,
                JobTarget::Scratch { directory, .. } => Target::scratch(directory, needs.bytes)?,
            };
            self.0.insert(key, (target, needs));
        }
        Ok(())
    }

    pub fn get(&self, key: &Key) -> &Target {
        &self.0[key].0
    }

    pub fn fill(&self, session: &Session) -> Result<()> {
        let laid_out = self.0.iter().filter(|(key, _)| key.is_scratch() && key.new_in_group.is_none());
        let files = Vec::from_iter(laid_out.map(|(_, file)| file));
        if let Some((first, _)) = files.first() {
            let size = show_size(files.iter().map(|(target, _)| target.size()).sum());
            let others =
                if files.iter().all(|(other, _)| other.path() == first.path()) { "" } else { " and elsewhere" };
            console::note(&format!("Writing {size} of scratch files in {}{others}", first.path().display()));
        }
        files.iter().try_for_each(|(file, needs)| file.fill(needs.is_buffered, needs.compress_percent, &session.stop))
    }
}
