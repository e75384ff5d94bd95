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
use crate::load::stream::{self, Seat, Thread};
use crate::load::{Timeline, WorkerPool};
use crate::measure::Subject;
use crate::model::experiment::Point;
use crate::model::job::{JobFacts, JobFile, PlannedJob};
use crate::model::load::{Job, Load, Requests};
use crate::model::plan::Work;
use crate::model::target::TargetFacts;
use crate::model::workload::{EngineKind, Workload};

/// A job that is known to fit its files.
struct Draft {
    job: Job,
    threads: Vec<Thread>,
}

fn draft(session: &Session, group: usize, planned: &PlannedJob, files: &Files, facts: &mut JobFacts) -> Result<Draft> {
    let file_of = |extent| files.get(&Key::of(group, planned, extent));
    let mut devices = BTreeSet::new();
    let one_on_each = planned.extents().map(file_of).filter(|file| devices.insert(file.device_number()));
    let target = with_devices_of_all(one_on_each.map(|file| targets::describe(&session.host, file)).collect());
    let mut workload = Workload { target: target.path.clone(), ..planned.workload.clone() };
    // The file may have been written for another machine.
    if let Some(asked) = workload.io_cpus.take_if(|cpus| cpus.iter().any(|cpu| !session.cpus.contains(cpu))) {
        facts.approximate("cpus_allowed", "the CPUs that are not measured here are left out");
        let kept = Vec::from_iter(asked.into_iter().filter(|cpu| session.cpus.contains(cpu)));
        workload.io_cpus = Some(kept).filter(|cpus| !cpus.is_empty());
    }
    if workload.iopoll && (workload.buffered || check_polling(session, &workload, &target).is_err()) {
        facts.approximate("hipri", "polling needs direct I/O and a device with poll queues, so interrupts are used");
        workload.iopoll = false;
    }
    let engine = stream::choose_engine(&mut workload)?;
    let mut threads = Vec::new();
    for extents in &planned.threads {
        let mut thread = Thread { files: Vec::new(), regions: Vec::new(), start_share: 0.0 };
        for extent in extents {
            let file = file_of(extent);
            let offset = extent.region.start;
            let own = Workload { offset, size: Some(extent.region.end - offset), ..workload.clone() };
            file.check(&own, targets::alignment(&session.host, file))?;
            thread.files.push(Arc::new(file.open_for(&own)?));
            thread.regions.push(extent.region.clone());
        }
        threads.push(thread);
    }
    Ok(Draft {
        job: Job { name: planned.name.clone(), requests: Requests { workload, target, engine: Some(engine) } },
        threads,
    })
}

fn add_new<T: PartialEq + Clone>(all: &mut Vec<T>, more: &[T]) {
    all.extend(Vec::from_iter(more.iter().filter(|item| !all.contains(item)).cloned()));
}

/// The first of the targets.
fn with_devices_of_all(targets: Vec<TargetFacts>) -> TargetFacts {
    let mut disks = targets[0].clone();
    for target in &targets {
        add_new(&mut disks.device.layers, &target.device.layers);
        add_new(&mut disks.device.disks, &target.device.disks);
        add_new(&mut disks.device.interrupts, &target.device.interrupts);
        disks.in_memory &= target.in_memory;
        disks.has_holes |= target.has_holes;
        disks.is_uncounted |= target.is_uncounted;
    }
    disks
}

fn point(session: &Session, drafts: Vec<Draft>, facts: &mut JobFacts) -> Result<(Point, Subject)> {
    let disks = with_devices_of_all(drafts.iter().map(|draft| draft.job.requests.target.clone()).collect());
    let stints: Option<_> = drafts.iter().map(|draft| draft.job.requests.workload.stint).collect();
    let timeline = stints.map(Timeline::new).map(Arc::new);
    let (mut pool, mut jobs, mut used) = (WorkerPool::default(), Vec::new(), BTreeSet::new());
    let threads = drafts.iter().map(|draft| draft.threads.len() + usize::from(draft.job.requests.workload.sqpoll));
    let placed = session.place(None, threads.sum(), &disks.device.disks)?;
    for (number, Draft { mut job, threads }) in (0..).zip(drafts) {
        let Requests { workload, engine, .. } = &mut job.requests;
        let cpus = workload.io_cpus.as_ref().unwrap_or(&placed.io_cpus);
        let seat = Seat { number, timeline: timeline.clone() };
        let added = stream::add(&mut pool, threads, workload, Some(&seat), cpus, &session.stop);
        let features = added.map_err(limits::explain)?;
        let registrations = [
            ("fixedbufs", "registered_buffers", workload.unregistered_buffers),
            ("registerfiles", "registered_files", workload.unregistered_files),
        ];
        for (option, feature, is_off) in registrations {
            if workload.ioengine == EngineKind::IoUring && !is_off && !features.iter().any(|got| got == feature) {
                facts.approximate(option, "the kernel refused it; check ulimit -l and ulimit -n");
            }
        }
        engine.get_or_insert_default().features = features;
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
        let drafts = jobs.iter().map(|job| {
            session.stop.check()?;
            draft(session, at, job, files, &mut file.facts).with_context(|| format!("job {}", job.name))
        });
        groups.push(drafts.collect::<Result<Vec<_>>>()?);
    }
    files.fill(session)?;
    session.start_hogs()?;
    let points = groups.into_iter().map(|drafts| point(session, drafts, &mut file.facts)).collect();
    session.plan.work = Work::Jobs(file);
    points
}
