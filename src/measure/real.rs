//! The machine that iotoll is running on.

use std::time::Duration;

use anyhow::Result;

use super::Machine;
use super::flush::Flusher;
use super::lease::{Lease, NAP_NS};
use super::snapshot::{CpuSnapshot, Snapshot};
use super::stall::{ASK_NS, StallWatch};
use super::tracing::WindowTracer;
use crate::host::{CpuGroup, Host, InterruptTable, RingThreads, Stat, TaskWalker, TrafficCounter};
use crate::load::command::{Setups, Victim};
use crate::load::hog::{Hogs, Reading};
use crate::load::{Generator, Meanwhile, Stop, Tally, Usage};
use crate::model::Cpu;
use crate::model::choice::Setup;
use crate::model::experiment::{Audit, DiskCounts, Experiment, InterruptCounts, Traffic};
use crate::model::load::Load;
use crate::model::machine::Tuning;
use crate::model::target::{DeviceStack, TargetFacts};
use crate::model::tasks::StorageBytes;
use crate::model::units::MILLISECOND_NS;
use crate::model::work::Program;
use crate::model::workload::EngineKind;
use crate::sys::clock::{self, CpuClock, now_ns};
use crate::sys::signal;

/// A point's load, and the hardware that it uses.
pub struct Subject {
    pub load: Box<dyn Generator>,
    pub device: DeviceStack,
    /// What to call it if it stops answering.
    pub target: String,
    /// Whether it waits for its own writes, which can take long on a disk that is well.
    pub flushes: bool,
}

impl Subject {
    /// A load that has no target to stall.
    pub fn new(load: Box<dyn Generator>, device: DeviceStack) -> Self {
        Self { load, device, target: "the load".to_owned(), flushes: false }
    }
}

/// Where no disk counts a flush, as on NFS, the machine's dirty data still falls.
fn flushed(host: &Host, disks: &[String]) -> Option<u64> {
    host.disk_counts(disks).map(|counts| counts.written_bytes).or_else(|| Some(u64::MAX - host.dirty_bytes()?))
}

/// The kernel's I/O counters at the start of a load.
#[derive(Default)]
struct Started {
    at_ns: u64,
    process_read_bytes: Option<u64>,
    disks: Option<DiskCounts>,
}

/// The counters that must agree to the microsecond.
struct Edge {
    snapshot: Snapshot,
    readings: Vec<Reading>,
    usage: Option<Usage>,
}

type SetupsByPoint = Vec<Option<(Setup, TargetFacts)>>;

pub struct RealMachine {
    host: Host,
    group: CpuGroup,
    cpus: Vec<Cpu>,
    /// By point. A skipped one has an empty pool.
    subjects: Vec<Subject>,
    lease: Lease,
    victim: Option<Victim>,
    flusher: Flusher,
    pub tracer: Option<WindowTracer>,
    /// What runs set-ups; and for each point its own, with the target whose settings that may change.
    setups: Option<(Setups, SetupsByPoint)>,
    closes: usize,
    stop: Stop,
    /// The thread that analyses and draws.
    main_thread: CpuClock,
    /// `None` unless some point uses io_uring.
    rings: Option<RingThreads>,
    tasks: TaskWalker,
    traffic: TrafficCounter,
    /// Whether the load is a wrapped command, and whether one of iotoll's own is running.
    has_command: bool,
    is_loaded: bool,
    /// Whether the loads end by themselves.
    has_runs: bool,
    opening_interrupts: Option<(u64, String)>,
    started: Started,
}

impl RealMachine {
    /// Call this on the main thread, then use the machine on one other.
    pub fn new(
        host: Host,
        record: &Experiment,
        subjects: Vec<Subject>,
        hogs: Option<Hogs>,
        victim: Option<Victim>,
        stop: Stop,
    ) -> Self {
        signal::watch_resumes();
        let (cpus, loads) = (record.cpus.clone(), || record.points.iter().map(|point| &point.load));
        let uses_rings = loads().flat_map(Load::workloads).any(|workload| workload.ioengine == EngineKind::IoUring);
        let helpers =
            subjects.iter().filter_map(|subject| subject.load.keeper_pid()).chain(hogs.as_ref().map(Hogs::pid));
        let own_pids = helpers.chain([std::process::id() as i32]).collect();
        let is_subset = host.stat().is_some_and(|stat| stat.cpus.keys().any(|cpu| !cpus.contains(cpu)));
        Self {
            group: host.cpu_group(),
            tasks: TaskWalker::new(host.clone(), own_pids, is_subset.then(|| cpus.clone())),
            host,
            cpus,
            lease: Lease {
                hogs,
                running: false,
                lapses: 0,
                stalls: StallWatch::default(),
                has_stalled: false,
                tell: Box::new(drop),
            },
            victim,
            flusher: Flusher::default(),
            tracer: None,
            setups: None,
            closes: 0,
            stop,
            main_thread: CpuClock::of_this_thread(),
            rings: uses_rings.then(RingThreads::default),
            traffic: TrafficCounter::default(),
            has_command: loads().any(Load::is_command),
            is_loaded: false,
            has_runs: record.program != Program::Rounds,
            subjects,
            opening_interrupts: None,
            started: Started::default(),
        }
    }

    /// Without this, a stall ends the run at once. With it, `tell` gets a message, and the run waits until `runtime_ns`
    /// from now.
    pub fn wait_out_stalls(&mut self, runtime_ns: u64, tell: impl Fn(String) + Send + 'static) {
        (self.lease.stalls.patient_until_ns, self.lease.tell) = (Some(now_ns() + runtime_ns), Box::new(tell));
    }

    /// Each point whose workload names one of `all` has that run before its visits.
    pub fn use_setups(&mut self, runner: Setups, all: &[Setup], record: &Experiment) {
        let own = |load: &Load| {
            let setup = all.iter().find(|setup| load.workload().and_then(|w| w.setup.as_ref()) == Some(&setup.name));
            setup.cloned().zip(load.target().cloned())
        };
        self.setups = Some((runner, record.points.iter().map(|point| own(&point.load)).collect()));
    }

    /// Lets a load prepare or drain, which `work` does.
    fn waiting_for<T>(
        &mut self,
        point: usize,
        work: impl FnOnce(&mut dyn Generator, &Stop, Meanwhile<'_>) -> Result<T>,
    ) -> Result<T> {
        let (Subject { load, device, target, flushes }, lease, host) =
            (&mut self.subjects[point], &mut self.lease, &self.host);
        lease.renew(now_ns() + NAP_NS);
        let flushed = || flushes.then(|| flushed(host, &device.disks)).flatten();
        let done = work(&mut **load, &self.stop, &mut |has_answered| {
            self.tracer.as_mut().map_or(Ok(()), WindowTracer::keep_up)?;
            lease.follow(target, has_answered, flushed)
        });
        lease.stalls.restart(now_ns());
        done
    }

    fn look_for_stall(&mut self, running: Option<usize>) -> Result<()> {
        let Some(point) = running.filter(|_| self.lease.stalls.is_due(now_ns())) else { return Ok(()) };
        let Subject { load, device, target, flushes } = &self.subjects[point];
        self.lease.follow(target, load.has_answered(), || flushes.then(|| flushed(&self.host, &device.disks)).flatten())
    }

    /// The hogs' counters and the time, read again if this thread lost the CPU between them.
    fn read_hogs(&self) -> (u64, Vec<Reading>) {
        let limit_ns = 50_000 + 500 * self.cpus.len() as u64;
        let mut tries = 0;
        loop {
            let (before_ns, readings, after_ns) = (now_ns(), self.lease.hogs.as_ref().map(Hogs::read), now_ns());
            tries += 1;
            if after_ns - before_ns < limit_ns || tries == 5 {
                return (before_ns.midpoint(after_ns), readings.unwrap_or_default());
            }
        }
    }

    fn edge(&mut self, point: usize, counting: bool) -> Edge {
        let (at_ns, readings) = self.read_hogs();
        let usage = self.subjects[point].load.at_edge(counting);
        let io_cpu_ns = self.subjects[point].load.cpu_ns()
            + self.rings.as_mut().map_or(0, |rings| rings.cpu_ns(&self.host))
            + usage.as_ref().map_or(0, |usage| usage.cpu_ns);
        let own_cpu_ns = self.main_thread.read_ns().unwrap_or(0) + clock::thread_cpu_ns();
        self.lease.renew(at_ns);
        let suspensions = self.lease.lapses + signal::resumes();
        Edge {
            snapshot: Snapshot { at_ns, io_cpu_ns, own_cpu_ns, suspensions, ..Snapshot::default() },
            readings,
            usage,
        }
    }

    fn complete(&mut self, edge: &Edge, stat: Option<Stat>) -> Snapshot {
        let (mut snapshot, readings) = (edge.snapshot.clone(), &edge.readings);
        if let Some(Usage { read_bytes, written_bytes, .. }) = edge.usage {
            snapshot.command_bytes = Some(StorageBytes { read: read_bytes, written: written_bytes });
        }
        if self.has_runs {
            snapshot.dirty_bytes = self.host.dirty_bytes();
        }
        for (index, &cpu) in self.cpus.iter().enumerate() {
            let times = stat.as_ref().and_then(|stat| stat.cpus.get(&cpu).copied());
            let hog = readings.get(index).copied();
            // A container's /proc/stat may renumber the CPUs, so a hog that is at home outweighs a missing line.
            if times.is_some() || stat.is_none() || hog.is_some_and(|hog| hog.is_home() && self.lease.running) {
                snapshot.cpus.insert(cpu, CpuSnapshot { hog, times });
            }
        }
        snapshot.all_times = stat.filter(|stat| stat.cpus.keys().eq(snapshot.cpus.keys())).map(|stat| stat.all);
        snapshot.throttled = self.group.throttled();
        snapshot
    }

    /// While one of iotoll's own loads runs, its audit reads the disks' counts already.
    fn read_traffic(&mut self, point: usize) -> Option<Traffic> {
        if self.is_loaded {
            self.traffic = TrafficCounter::default();
            return None;
        }
        self.traffic.read(&self.host, &self.subjects[point].device.disks)
    }

    fn walks_tasks(&self) -> bool {
        self.lease.running || self.has_command
    }

    fn read_interrupts(&self) -> Option<(u64, String)> {
        let at_ns = now_ns();
        Some((at_ns, self.host.interrupts_text()?))
    }

    fn interrupts_since_opening(&mut self, point: usize, reopen: bool) -> Option<InterruptCounts> {
        let (now_ns, now) = self.read_interrupts()?;
        let (then_ns, then) = std::mem::replace(&mut self.opening_interrupts, reopen.then(|| (now_ns, now.clone())))?;
        let (moved, lines) = (InterruptTable::between(&then, &now)?, &self.subjects[point].device.interrupts);
        let device = moved.by_cpu(|row| lines.iter().any(|line| line.label == row.label));
        // The timer that ended the window was an interrupt, so a table that stood still is made up.
        let all =
            Some(moved.by_cpu(|_| true)).filter(|all| !all.is_empty() || now_ns - then_ns < 20 * MILLISECOND_NS)?;
        Some(InterruptCounts { length_ns: now_ns - then_ns, all, device })
    }

    fn read_io_counters(&self, point: usize) -> Started {
        let disks = self.host.disk_counts(&self.subjects[point].device.disks);
        Started { at_ns: now_ns(), process_read_bytes: self.host.process_read_bytes(), disks }
    }
}

impl Machine for RealMachine {
    fn now_ns(&self) -> u64 {
        now_ns()
    }

    fn run_hogs(&mut self, run: bool) {
        self.lease.running = run;
        self.lease.hogs.iter_mut().filter(|_| !run).for_each(Hogs::park);
    }

    fn run_tracer(&mut self, run: bool) -> Result<()> {
        self.tracer.as_mut().map_or(Ok(()), |tracer| tracer.run(run))
    }

    fn run_victim(&mut self, running: Option<usize>) -> Result<()> {
        self.victim.as_mut().map_or(Ok(()), Victim::start)?;
        while !self.victim.as_ref().map_or(Ok(true), |victim| victim.wait(&self.stop, Duration::from_nanos(ASK_NS)))? {
            self.look_for_stall(running)?;
        }
        Ok(())
    }

    fn set_up(&mut self, point: usize) -> Result<Option<Tuning>> {
        let Some((runner, by_point)) = &mut self.setups else { return Ok(None) };
        let Some((setup, target)) = &by_point[point] else { return Ok(None) };
        runner.set_up(setup, &self.stop)?;
        Ok(Some(self.host.tuning(Some(target))))
    }

    fn clean_up(&mut self) -> Result<()> {
        self.setups.as_mut().map_or(Ok(()), |(runner, _)| runner.clean_up())
    }

    fn prepare(&mut self, point: usize) -> Result<()> {
        self.lease.stalls.restart(now_ns());
        self.waiting_for(point, |load, stop, meanwhile| load.prepare(stop, meanwhile))?;
        if self.has_command {
            self.flusher.find_filesystems(&self.host, self.subjects[point].load.flushes_all());
        }
        Ok(())
    }

    fn start_flush(&mut self) -> Result<()> {
        self.flusher.start()
    }

    fn wait_for_flush(&mut self, ns: u64) -> Result<bool> {
        let end_ns = now_ns() + ns;
        while let Some(left_ns) = end_ns.checked_sub(now_ns()) {
            let nap_ns = left_ns.min(NAP_NS);
            self.lease.renew(now_ns() + nap_ns);
            self.tracer.as_mut().map_or(Ok(()), WindowTracer::keep_up)?;
            if self.flusher.wait(&self.host, &self.stop, Duration::from_nanos(nap_ns))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn start(&mut self, point: usize, dry: bool) -> Result<()> {
        (self.started, self.is_loaded) = (self.read_io_counters(point), !self.has_command);
        self.lease.stalls.restart(now_ns());
        self.lease.has_stalled = false;
        self.subjects[point].load.start(dry)
    }

    fn finish(&mut self, point: usize) -> Result<Tally> {
        let mut tally = self.waiting_for(point, |load, stop, meanwhile| load.finish(stop, meanwhile))?;
        tally.has_stalled = std::mem::take(&mut self.lease.has_stalled);
        self.is_loaded = false;
        let (then, now) = (&self.started, self.read_io_counters(point));
        tally.audit = Audit {
            length_ns: now.at_ns - then.at_ns,
            process_read_bytes: now
                .process_read_bytes
                .zip(then.process_read_bytes)
                .and_then(|(now, then)| now.checked_sub(then)),
            disks: now.disks.zip(then.disks).and_then(|(now, then)| now.since(&then)),
            ..tally.audit
        };
        Ok(tally)
    }

    fn wait(&mut self, ns: u64, running: Option<usize>) -> Result<bool> {
        let end_ns = now_ns() + ns;
        loop {
            let now = now_ns();
            let nap_ns = end_ns.saturating_sub(now).min(NAP_NS);
            self.look_for_stall(running)?;
            self.lease.renew(now + nap_ns);
            self.tracer.as_mut().map_or(Ok(()), WindowTracer::keep_up)?;
            let ended = match running {
                Some(point) => self.subjects[point].load.wait(&self.stop, Duration::from_nanos(nap_ns))?,
                None => self.stop.sleep(Duration::from_nanos(nap_ns)).map(|()| false)?,
            };
            if ended || now + nap_ns >= end_ns {
                return Ok(ended);
            }
        }
    }

    // The slower a counter is to read, the further from the window it is read.
    fn open_window(&mut self, point: usize) -> Result<Snapshot> {
        if self.walks_tasks() {
            self.tasks.mark(now_ns());
        }
        self.read_traffic(point);
        self.opening_interrupts = self.read_interrupts();
        let stat = self.host.stat();
        self.tracer.as_mut().map_or(Ok(()), |tracer| tracer.open(&self.subjects[point].device.interrupts))?;
        let edge = self.edge(point, true);
        Ok(self.complete(&edge, stat))
    }

    fn close_window(&mut self, point: usize, reopen: bool) -> Result<Snapshot> {
        let edge = self.edge(point, reopen);
        let stat = self.host.stat();
        let mut snapshot = self.complete(&edge, stat);
        snapshot.trace = self.tracer.as_mut().map_or(Ok(None), |tracer| tracer.close(reopen))?;
        snapshot.traffic = self.read_traffic(point);
        snapshot.interrupts = self.interrupts_since_opening(point, reopen);
        let loads = edge.usage.map(|usage| usage.pids).unwrap_or_default();
        // A steady load wakes the threads that it needs in its first rounds. One that runs once may do so at any time.
        self.closes += 1;
        let thorough = reopen || self.closes < 6 * self.subjects.len() || self.closes.is_multiple_of(5);
        snapshot.tasks = self.walks_tasks().then(|| self.tasks.since_mark(now_ns(), &loads, thorough)).flatten();
        self.lease.hogs.as_mut().map_or(Ok(()), Hogs::check_alive)?;
        Ok(snapshot)
    }
}
