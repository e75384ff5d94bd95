//! Streams of requests.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Points;
use crate::commands::session::Session;
use crate::commands::{console, limits, targets};
use crate::job;
use crate::load::{Target, WorkerPool, stream};
use crate::measure::Subject;
use crate::model::experiment::Point;
use crate::model::load::{Load, Requests};
use crate::model::naming::distinctions;
use crate::model::plan::Stream;
use crate::model::target::{TargetFacts, TargetKind};
use crate::model::units::show_size;
use crate::model::workload::Workload;

/// A point on its way to being ready, or the reason why it cannot run.
struct Draft<'a> {
    stream: &'a Stream,
    requests: Requests,
    point: Point,
    pool: Result<WorkerPool>,
}

/// Targets that are open, by the path that was asked for.
pub type Targets = BTreeMap<Option<PathBuf>, (Target, TargetFacts)>;

/// A point that cannot run is skipped, with its reason, unless none can: then that reason is the error.
pub fn set_up(session: &mut Session, streams: &[Stream], targets: &mut Targets) -> Result<Points> {
    let filled: Vec<Option<PathBuf>> = targets.keys().cloned().collect();
    let mut drafts = Vec::new();
    for stream in streams {
        let path = stream.target.as_deref();
        let threads = stream.workload.numjobs as usize + usize::from(stream.workload.sqpoll);
        if let Entry::Vacant(entry) = targets.entry(stream.target.clone()) {
            let sharing = streams.iter().filter(|other| other.target == stream.target);
            let target = targets::open(&session.host, path, &sharing.map(|s| &s.workload).collect::<Vec<_>>())?;
            let facts = targets::describe(&session.host, &target);
            if target.contents(job::MAX_BYTES).is_some_and(|bytes| job::is_job_file(&bytes)) {
                let path = &facts.path;
                console::note(&format!(
                    "{path} looks like a fio job file, and is read here as data. To run its jobs, use `iotoll job`."
                ));
            }
            entry.insert((target, facts));
        }
        let (target, facts) = &targets[&stream.target];
        let size = Some(target.region_bytes(&stream.workload));
        let mut workload = Workload { target: facts.path.clone(), size, ..stream.workload.clone() };
        let point = session.place(stream.workload.io_cpus.as_deref(), threads, &facts.device.disks)?;
        let mut engine = None;
        let checked = stream::choose_engine(&mut workload).and_then(|chosen| {
            engine = Some(chosen);
            target.check(&workload, targets::alignment(&session.host, target))?;
            check_polling(session, &workload, facts)
        });
        let requests = Requests { workload, target: facts.clone(), engine };
        drafts.push(Draft { stream, requests, point, pool: checked.map(|()| WorkerPool::default()) });
    }
    drafts = any_can_run(drafts)?;
    let buffer_bytes =
        drafts.iter().filter(|draft| draft.pool.is_ok()).map(|draft| draft.requests.workload.buffer_bytes()).sum();
    session.check_memory("the I/O buffers", buffer_bytes, "--bs, --iodepth or --numjobs")?;
    for (path, (target, facts)) in
        targets.iter().filter(|(path, (target, _))| target.kind() == TargetKind::Scratch && !filled.contains(path))
    {
        let users = drafts.iter().filter(|draft| draft.pool.is_ok() && draft.stream.target == *path);
        // Written through the cache only if that is where it will be read from.
        if let Some(buffered) = users.clone().map(|draft| draft.requests.workload.buffered).min() {
            let compress_percent = users.map(|draft| draft.requests.workload.compress_percent).max().unwrap_or(0);
            if facts.in_memory {
                session.check_memory("the scratch file", facts.size, "--size")?;
            }
            console::note(&format!("Writing a scratch file of {} in {}", show_size(facts.size), facts.path));
            target.fill(buffered, compress_percent, &session.stop)?;
        }
    }
    session.start_hogs()?;
    for draft in drafts.iter_mut().filter(|draft| draft.pool.is_ok()) {
        let (target, _) = &targets[&draft.stream.target];
        let spawned = stream::spawn(target, &draft.requests.workload, &draft.point.io_cpus, &session.stop);
        draft.pool = spawned.map_err(limits::explain).map(|(pool, features)| {
            draft.requests.engine.get_or_insert_default().features = features;
            pool
        });
        session.stop.check()?;
    }
    let names = distinctions(&drafts.iter().map(|draft| &draft.requests.workload).collect::<Vec<_>>());
    Ok(any_can_run(drafts)?.into_iter().zip(names).map(|(draft, name)| draft.finish(name)).collect())
}

/// Without poll queues, newer kernels accept a polled ring and quietly use interrupts.
pub fn check_polling(session: &Session, workload: &Workload, facts: &TargetFacts) -> Result<()> {
    let layers = || facts.device.layers.iter().filter(|_| workload.iopoll);
    if let Some(layer) = layers().find(|layer| session.host.can_poll(&layer.name) == Some(false)) {
        bail!(
            "--iopoll needs a device with poll queues, and queue/io_poll of {} is 0; for NVMe, load the driver with \
             poll_queues=N",
            layer.name
        );
    } else if workload.iopoll && layers().all(|layer| session.host.can_poll(&layer.name).is_none()) {
        console::note(&format!(
            "Whether {} has poll queues is unknown. Without them, --iopoll uses interrupts.",
            facts.path
        ));
    }
    Ok(())
}

impl Draft<'_> {
    fn finish(self, name: String) -> (Point, Subject) {
        let Requests { workload, target, .. } = &self.requests;
        let name = if name.is_empty() { workload.name() } else { name };
        let skipped = self.pool.as_ref().err().map(|error| format!("{error:#}"));
        let (device, target, flushes) = (target.device.clone(), workload.target.clone(), workload.rw.writes());
        let point = Point { name, load: Load::Stream(self.requests), skipped, ..self.point };
        (point, Subject { load: Box::new(self.pool.unwrap_or_default()), device, target, flushes })
    }
}

fn any_can_run(mut drafts: Vec<Draft<'_>>) -> Result<Vec<Draft<'_>>> {
    if drafts.iter().all(|draft| draft.pool.is_err()) {
        drafts.drain(..).try_for_each(|draft| draft.pool.map(drop))?;
    }
    Ok(drafts)
}
