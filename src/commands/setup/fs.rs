//! The phases of the file-system suites.

use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::{Points, streams};
use crate::commands::session::Session;
use crate::commands::watchdog::Watchdog;
use crate::commands::{console, limits, targets};
use crate::load::fs::{self, Area, PhaseWork, bonnie, commit, files, iozone};
use crate::load::{Generator, Stop, Target};
use crate::measure::Subject;
use crate::model::UsageError;
use crate::model::experiment::Point;
use crate::model::kinds::{Phase, Suite};
use crate::model::load::{Load, Requests};
use crate::model::plan::Stream;
use crate::model::target::TargetFacts;
use crate::model::units::{KIB, MIB, SECOND_NS, show_size};
use crate::model::work::{FsFacts, FsWork};
use crate::model::workload::{EngineKind, Rw, Workload};

const LOG_BYTES: u64 = 16 * MIB;
/// The phases at a depth could go on for ever, so they get this long, and a file of at most this size.
const DEPTH_PHASE_NS: u64 = 3 * SECOND_NS / 2;
const DEPTH_FILE_BYTES: u64 = 256 * MIB;

/// A scratch file, and what all phases on it share.
struct Place {
    target: Target,
    facts: TargetFacts,
    base: Workload,
}

impl Place {
    fn point(&self, session: &Session, phase: Phase, workload: &Workload) -> Result<Point> {
        let requests = Requests { workload: workload.clone(), target: self.facts.clone(), engine: None };
        // The files have to go anyway, so their deletion may as well be measured to its end.
        // No limit, as the largest number that every reader of JSON keeps exact.
        let limit_ns = (phase == Phase::Delete).then_some((1 << 53) - 1);
        Ok(Point {
            name: phase.to_string().replace('_', " "),
            load: Load::Phase { phase, requests, limit_ns },
            ..session.place(None, workload.numjobs as usize, &self.facts.device.disks)?
        })
    }

    fn with_load(&self, point: Point, load: Box<dyn Generator>) -> (Point, Subject) {
        let flushes = point.load.workload().is_some_and(|workload| workload.rw.writes())
            || point.load.phase() == Some(Phase::Rewrite);
        (point, Subject { load, device: self.facts.device.clone(), target: self.facts.path.clone(), flushes })
    }

    fn spawn(&self, session: &Session, phases: &[PhaseWork]) -> Result<Points> {
        let spawn = |phase: &PhaseWork| {
            let point = self.point(session, phase.test, &phase.workload)?;
            let load = phase.spawn(&point.io_cpus, &session.stop).map_err(limits::explain)?;
            Ok(self.with_load(point, load))
        };
        phases.iter().map(spawn).collect()
    }
}

/// Gone when this is dropped, on every path out of the command.
struct Clearing(Area, Stop, Watchdog);

impl Drop for Clearing {
    fn drop(&mut self) {
        let (done, path) = (Stop::default(), self.0.path().display().to_string());
        let remark = || console::note(&format!("Removing {path}. Ctrl-C leaves that to the next run."));
        let cleared = std::thread::scope(|scope| {
            scope.spawn(|| done.sleep(std::time::Duration::from_secs(1)).is_ok().then(remark));
            let cleared = self.2.watch(&path, || self.0.clear(&self.1));
            done.request();
            cleared
        });
        if let Err(error) = cleared {
            console::note(&format!("Could not remove {path}: {error}"));
        }
    }
}

fn needs(work: &FsWork) -> (Suite, u64) {
    match work {
        FsWork::Bonnie { size, depths, .. } => {
            (Suite::Bonnie, size + if depths.is_empty() { 0 } else { DEPTH_FILE_BYTES.min(*size) })
        }
        FsWork::Iozone { sizes, .. } => (Suite::Iozone, sizes.iter().copied().max().unwrap_or(0)),
        // Two trees, of whole blocks and an inode for each file.
        FsWork::Files { count, file_bytes } => {
            (Suite::Files, 2 * count.unwrap_or(files::USUAL_COUNT) * (file_bytes.next_multiple_of(4 * KIB) + KIB))
        }
        FsWork::Commit { entry_bytes, .. } => (Suite::Commit, LOG_BYTES.max(*entry_bytes)),
    }
}

#[derive(Default)]
pub struct Scratch {
    file: Option<Target>,
    directory: Option<Clearing>,
}

pub fn set_up(session: &mut Session, directory: Option<&Path>, work: FsWork, scratch: &mut Scratch) -> Result<Points> {
    let ((suite, bytes), hog) = (needs(&work), session.plan.hog);
    let base = Workload { ioengine: EngineKind::Psync, buffered: true, hog, size: Some(bytes), ..Workload::default() };
    if let Some(path) = directory.filter(|path| path.exists() && !path.is_dir()) {
        bail!(UsageError(format!(
            "{} is not a directory; fs needs one, and writes only files of its own",
            path.display()
        )));
    }
    // First, since what a killed run left may be using the space that this one needs.
    for abandoned in
        targets::places(&session.host, directory).iter().flat_map(|place| fs::clear_abandoned(place, &session.stop))
    {
        console::note(&format!("Removed {}, which an earlier run had left", abandoned.display()));
    }
    let target = targets::open(&session.host, directory, &[&base])?;
    let facts = targets::describe(&session.host, &target);
    let place = Place { base: Workload { target: facts.path.clone(), ..base }, target, facts };
    let max_p99_ns = if let FsWork::Commit { max_p99_ns, .. } = work { max_p99_ns } else { None };
    session.fs = Some(FsFacts { suite, space: place.target.space(), max_p99_ns });
    if place.facts.in_memory {
        session.check_memory("the scratch files", bytes, "their size or number")?;
    }
    console::note(&format!("Using up to {} of scratch space in {}", show_size(bytes), place.facts.path));
    session.start_hogs()?;
    let points = match work {
        FsWork::Bonnie { size, seekers, depths } => {
            let base = Workload { size: Some(size), ..place.base.clone() };
            let mut points = place.spawn(session, &bonnie::phases(&place.target, &base, seekers)?)?;
            points.extend(at_depths(session, &place, size, &depths)?);
            points
        }
        FsWork::Iozone { sizes, records, direct } => matrix(session, &place, &sizes, &records, direct)?,
        FsWork::Files { count, file_bytes } => {
            let failed =
                |error| anyhow!("cannot make a scratch directory in {}: {error}; name another", place.facts.path);
            let area = Area::create(place.target.path()).map_err(failed)?;
            scratch.directory =
                Some(Clearing(area.clone(), session.stop.clone(), Watchdog::new(session.stop.clone(), 0, 1)));
            let count = count.map_or_else(|| files::affordable_count(&area, file_bytes), Ok).map_err(failed)?;
            // Two trees, with their directories.
            place.target.check_inodes(2 * (count + count.div_ceil(fs::FILES_PER_DIRECTORY)))?;
            let base = Workload { bs: file_bytes, size: Some(count * file_bytes), ..place.base.clone() };
            place.spawn(session, &files::phases(area, count, &base))?
        }
        FsWork::Commit { entry_bytes, .. } => {
            let workload = Workload { rw: Rw::Write, bs: entry_bytes, fdatasync: Some(1), ..place.base.clone() };
            let point = place.point(session, Phase::Commit, &workload)?;
            let pool = commit::spawn(&place.target, &workload, &point.io_cpus, &session.stop)?;
            vec![place.with_load(point, Box::new(pool))]
        }
    };
    scratch.file = Some(place.target);
    Ok(points)
}

/// Bonnie's block and seek phases again, with direct I/O: behind the page cache, a depth would not reach the disk.
fn at_depths(session: &mut Session, place: &Place, size: u64, depths: &[u32]) -> Result<Points> {
    let tests = [(Phase::WriteBlock, Rw::Write), (Phase::ReadBlock, Rw::Read), (Phase::Seek, Rw::RandMix)];
    let stream = |iodepth, rw| {
        let (bs, rwmixread, size) = (bonnie::BLOCK_BYTES, bonnie::SEEKS_THAT_READ, Some(size.min(DEPTH_FILE_BYTES)));
        let workload = Workload { rw, bs, iodepth, rwmixread, size, hog: place.base.hog, ..Workload::default() };
        Stream { target: Some(place.target.path().to_owned()), workload }
    };
    let streams: Vec<Stream> = depths.iter().flat_map(|&depth| tests.map(|(_, rw)| stream(depth, rw))).collect();
    let mut points = streams::set_up(session, &streams, &mut Default::default())?;
    for ((point, _), &(phase, _)) in points.iter_mut().zip(tests.iter().cycle()) {
        let Load::Stream(requests) = std::mem::take(&mut point.load) else { unreachable!("they are all streams") };
        point.name = format!("{} at depth {}", phase.to_string().replace('_', " "), requests.workload.iodepth);
        point.load = Load::Phase { phase, requests, limit_ns: Some(DEPTH_PHASE_NS) };
    }
    Ok(points)
}

fn matrix(session: &Session, place: &Place, sizes: &[u64], records: &[u64], direct: bool) -> Result<Points> {
    let cell = |size: u64, bs: u64| Workload { bs, size: Some(size), buffered: !direct, ..place.base.clone() };
    let rows =
        sizes.iter().flat_map(|&size| records.iter().filter(move |&&bs| bs <= size).map(move |&bs| cell(size, bs)));
    let cells: Vec<Workload> = rows.collect();
    let alignment = targets::alignment(&session.host, &place.target);
    cells.iter().try_for_each(|cell| place.target.check(cell, alignment))?;
    let mut points = place.spawn(session, &iozone::phases(&place.target, &cells)?)?;
    for ((point, _), cell) in points.iter_mut().zip(cells.iter().flat_map(|cell| [cell, cell])) {
        point.name = format!("{} {} by {}", point.name, show_size(cell.size.unwrap_or(0)), show_size(cell.bs));
    }
    Ok(points)
}
