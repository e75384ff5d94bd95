//! The groups of a job file.

mod files;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::files::Files;
use self::files::Key;
use super::Points;
use super::streams::check_polling;
use crate::commands::session::Session;
use crate::commands::{limits, targets};
use crate::load::WorkerPool;
use crate::load::stream::{self, Thread};
use crate::measure::Subject;
use crate::model::{Approximation, Job, JobFacts, JobFile, Load, PlannedJob, Point, Requests, TargetFacts, Work};

/// A job that is known to fit its files.
struct Draft {
    job: Job,
    threads: Vec<Thread>,
}

fn draft(
    session: &Session,
    planned: &PlannedJob,
    threads: &[(Key, u64)],
    files: &Files,
    facts: &mut JobFacts,
) -> Result<Draft> {
    let (first, mut workload) = (files.get(&threads[0].0), planned.workload.clone());
    let target = targets::describe(&session.host, first);
    workload.target = target.path.clone();
    // The file may have been written for another machine.
    let mut approximate = |option: &str, instead: &str| {
        let approximation = Approximation { option: option.to_owned(), instead: instead.to_owned() };
        facts.approximated.extend(Some(approximation).filter(|new| !facts.approximated.contains(new)));
    };
    if let Some(asked) = workload.io_cpus.take_if(|cpus| cpus.iter().any(|cpu| !session.cpus.contains(cpu))) {
        approximate("cpus_allowed", "the CPUs that are not measured here are left out");
        let kept = Vec::from_iter(asked.into_iter().filter(|cpu| session.cpus.contains(cpu)));
        workload.io_cpus = Some(kept).filter(|cpus| !cpus.is_empty());
    }
    if workload.iopoll && (workload.buffered || check_polling(session, &workload, &target).is_err()) {
        approximate("hipri", "polling needs direct I/O and a device with poll queues, so interrupts are used");
        workload.iopoll = false;
    }
    let (engine, alignment) = (stream::choose_engine(&mut workload)?, targets::alignment(&session.host, first));
    let thread = |(key, offset): &(Key, u64)| {
        let (file, mut own) = (files.get(key), workload.clone());
        own.shape.offset = *offset;
        file.check(&own, alignment)?;
        let region = *offset..offset + file.region_bytes(&own);
        Ok(Thread { file: Arc::new(file.open_for(&own)?), region, start_share: 0.0 })
    };
    let threads = threads.iter().map(thread).collect::<Result<_>>()?;
    workload.size = Some(first.region_bytes(&workload));
    Ok(Draft {
        job: Job { name: planned.name.clone(), requests: Requests { workload, target, engine: Some(engine) } },
        threads,
    })
}

fn add_new<T: PartialEq + Clone>(all: &mut Vec<T>, more: &[T]) {
    all.extend(Vec::from_iter(more.iter().filter(|item| !all.contains(item)).cloned()));
}

/// The first job's target, with the devices of all.
fn disks_of(drafts: &[Draft]) -> TargetFacts {
    let mut disks = drafts[0].job.requests.target.clone();
    for target in drafts.iter().map(|draft| &draft.job.requests.target) {
        add_new(&mut disks.device.layers, &target.device.layers);
        add_new(&mut disks.device.disks, &target.device.disks);
        add_new(&mut disks.device.interrupts, &target.device.interrupts);
        disks.in_memory &= target.in_memory;
        disks.has_holes |= target.has_holes;
        disks.is_uncounted |= target.is_uncounted;
    }
    disks
}

fn point(session: &Session, drafts: Vec<Draft>) -> Result<(Point, Subject)> {
    let (disks, mut pool, mut jobs, mut used) = (disks_of(&drafts), WorkerPool::default(), Vec::new(), BTreeSet::new());
    let threads = drafts.iter().map(|draft| draft.threads.len() + usize::from(draft.job.requests.workload.sqpoll));
    let placed = session.place(None, threads.sum(), &disks.device.disks)?;
    for (number, Draft { mut job, threads }) in (0..).zip(drafts) {
        let Requests { workload, engine, .. } = &mut job.requests;
        let cpus = workload.io_cpus.as_ref().unwrap_or(&placed.io_cpus);
        let added = stream::add(&mut pool, threads, workload, Some(number), cpus, &session.stop);
        engine.get_or_insert_default().features = added.map_err(limits::explain)?;
        used.extend(cpus.iter().copied());
        jobs.push(job);
    }
    let name = match &jobs[..] {
        [first, _, _, _, ..] => format!("{} and {} more", first.name, jobs.len() - 1),
        few => Vec::from_iter(few.iter().map(|job| &*job.name)).join(" + "),
    };
    let flushes = jobs.iter().any(|job| job.requests.workload.rw.writes());
    let subject = Subject { load: Box::new(pool), device: disks.device.clone(), target: disks.path.clone(), flushes };
    Ok((Point { name, load: Load::Group { jobs, disks }, io_cpus: Vec::from_iter(used), ..placed }, subject))
}

pub fn set_up(session: &mut Session, mut file: JobFile, files: &mut Files) -> Result<Points> {
    let buffers = file.groups.iter().flatten().map(|job| job.workload.buffer_bytes()).fold(0, u64::saturating_add);
    session.check_memory("the I/O buffers", buffers, "bs, iodepth or numjobs")?;
    files.open(session, &file.groups).map_err(limits::explain)?;
    let mut groups = Vec::new();
    for (at, jobs) in file.groups.iter().enumerate() {
        let drafts = jobs.iter().zip(files::of_group(at, jobs)).map(|(job, threads)| {
            session.stop.check()?;
            draft(session, job, &threads, files, &mut file.facts).with_context(|| format!("job {}", job.name))
        });
        groups.push(drafts.collect::<Result<Vec<_>>>()?);
    }
    session.plan.work = Work::Jobs(file);
    files.fill(session)?;
    session.start_hogs()?;
    groups.into_iter().map(|drafts| point(session, drafts)).collect()
}
