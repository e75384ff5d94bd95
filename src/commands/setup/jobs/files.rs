//! The files of a job file's threads: which share one, and how large each is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use crate::commands::session::Session;
use crate::commands::{console, targets};
use crate::load::Target;
use crate::model::units::show_size;
use crate::model::{JobTarget, PlannedJob};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    /// Whoever names this path.
    Named(PathBuf),
    /// This thread of each group. Groups take turns, so one file serves them all if they treat it alike.
    Thread { number: usize, is_buffered: bool, compress_percent: u8 },
    /// One thread of one group, which empties it.
    Appender { group: usize, number: usize },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// A directory, for a scratch file.
    path: Option<PathBuf>,
    /// `None` for a file that exists.
    owner: Option<Owner>,
}

/// Each of a group's jobs, with each thread's file and the offset of its region.
pub fn of_group(group: usize, jobs: &[PlannedJob]) -> Vec<Vec<(Key, u64)>> {
    let mut numbers = 0..;
    let threads = |PlannedJob { workload, file, offset_increment, .. }: &PlannedJob| {
        let (is_buffered, compress_percent) = (workload.buffered, workload.shape.compress_percent);
        let thread = |(at, number): (u64, usize)| {
            let (path, owner) = match file {
                JobTarget::Existing(path) => (Some(path.clone()), None),
                JobTarget::Scratch { directory, instead_of } => {
                    let owner = match instead_of {
                        _ if workload.shape.fresh.is_some() => Owner::Appender { group, number },
                        Some(path) => Owner::Named(path.clone()),
                        None => Owner::Thread { number, is_buffered, compress_percent },
                    };
                    (directory.clone(), Some(owner))
                }
            };
            (Key { path, owner }, workload.shape.offset.saturating_add(offset_increment.saturating_mul(at)))
        };
        (0..u64::from(workload.numjobs)).zip(&mut numbers).map(thread).collect()
    };
    jobs.iter().map(threads).collect()
}

struct Needs {
    bytes: u64,
    is_buffered: bool,
    compress_percent: u8,
}

#[derive(Default)]
pub struct Files(BTreeMap<Key, (Target, Needs)>);

impl Files {
    /// Opens them all, and checks that there is room, before anything is written.
    pub fn open(&mut self, session: &Session, groups: &[Vec<PlannedJob>]) -> Result<()> {
        let mut wanted = BTreeMap::<Key, Needs>::new();
        for (job, threads) in groups.iter().enumerate().flat_map(|(at, jobs)| jobs.iter().zip(of_group(at, jobs))) {
            for (key, offset) in threads {
                let needs = wanted.entry(key).or_insert(Needs { bytes: 0, is_buffered: true, compress_percent: 0 });
                needs.bytes = needs.bytes.max(offset.saturating_add(job.workload.size.unwrap_or(0)).min(1 << 60));
                needs.is_buffered &= job.workload.buffered;
                needs.compress_percent = needs.compress_percent.max(job.workload.shape.compress_percent);
            }
        }
        let mut by_directory = BTreeMap::<_, u64>::new();
        for (key, needs) in wanted.iter().filter(|(key, _)| key.owner.is_some()) {
            let sum = by_directory.entry(key.path.clone()).or_default();
            *sum = sum.saturating_add(needs.bytes).min(1 << 60);
        }
        let has_offset = |job: &PlannedJob| job.workload.shape.offset > 0 || job.offset_increment > 0;
        let (mut places, mut by_device) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
        for (directory, bytes) in by_directory {
            let is_buffered = wanted.iter().all(|(key, needs)| needs.is_buffered || key.path != directory);
            let place = targets::open_sized(&session.host, directory.as_deref(), 0, is_buffered)?;
            let sum = by_device.entry(place.device_number()).or_default();
            *sum = sum.saturating_add(bytes).min(1 << 60);
            place.check_room(*sum).map_err(|error| match groups.iter().flatten().any(has_offset) {
                true => anyhow!("{error}; a scratch file also holds its job's offset"),
                false => error,
            })?;
            if session.host.is_in_memory(place.path()) {
                session.check_memory("the scratch files", *sum, "--size")?;
            }
            places.insert(directory, place.path().to_owned());
        }
        for (key, needs) in wanted {
            session.stop.check()?;
            let target = match (&key.owner, &key.path) {
                (None, Some(path)) => Target::existing(path)?,
                _ => Target::scratch(&places[&key.path], needs.bytes)?,
            };
            self.0.insert(key, (target, needs));
        }
        Ok(())
    }

    pub fn get(&self, key: &Key) -> &Target {
        &self.0[key].0
    }

    pub fn fill(&self, session: &Session) -> Result<()> {
        let laid_out =
            self.0.iter().filter(|(key, _)| matches!(key.owner, Some(Owner::Named(_) | Owner::Thread { .. })));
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
