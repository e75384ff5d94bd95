//! The counters of the simulated machine, as the measurement loop moves its time on.

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;

use super::tracer::{self, Truth};
use super::{Cost, TRACER_SHARE, World, Writes, YIELDS};
use crate::load::hog::Reading;
use crate::load::{Stopped, Tally};
use crate::measure::Machine;
use crate::measure::snapshot::{CpuSnapshot, Snapshot};
use crate::model::Cpu;
use crate::model::experiment::{Audit, CpuTimes, DiskCounts, HogCounts, InterruptCounts, IoCounts, Point, Traffic};
use crate::model::histogram::Histogram;
use crate::model::load::{Load, Requests};
use crate::model::machine::Tuning;
use crate::model::tasks::{Family, StorageBytes, TaskTimes};
use crate::model::units::MILLISECOND_NS;
use crate::model::work::Exit;

/// The share of every thread's clock that the host's own timer takes.
const HOST_TICKS: f64 = 0.02;
/// Of every request of a command, and of other people's.
const REQUEST_BYTES: u64 = 4096;

/// Counters since the start. Times are in nanoseconds.
#[derive(Clone, Default)]
struct SimCpu {
    count: f64,
    running: f64,
    stalled: f64,
    gaps: f64,
    columns: [f64; 8],
    interrupts: f64,
    device_interrupts: f64,
}

#[derive(Default)]
struct State {
    now_ns: u64,
    cpus: Vec<SimCpu>,
    hogs_running: bool,
    /// Since the window opened, while the tracer is on.
    traced: Option<Truth>,
    /// Each time that a load ran: its point, whether dry, its start and its end.
    runs: Vec<(usize, bool, u64, u64)>,
    io_cpu: f64,
    /// Since the window opened.
    tasks: BTreeMap<&'static str, f64>,
    opened: Option<(u64, Vec<SimCpu>)>,
    counted_ns: u64,
    speed: f64,
    /// Of a command: how much of its run is left, and its I/O so far, now and when the run began.
    left_ns: Option<u64>,
    command_ops: f64,
    ops_at_birth: f64,
    /// In pages: what is dirty, how much of that a flush has yet to write, and what has been written since the window
    /// opened, by a flush and by the stranger.
    dirty: f64,
    flushing: f64,
    flushed: f64,
    written_through: f64,
    /// By how long a paused command has fallen behind.
    backlog_ns: u64,
    /// The stranger's reads so far.
    foreign_ops: f64,
    /// Both counts of requests, when the window opened and when the load started.
    opened_ops: [f64; 2],
    started_ops: [f64; 2],
}

pub struct Sim<'a> {
    world: &'a World,
    rng: Rng,
    state: State,
}

impl<'a> Sim<'a> {
    pub fn new(world: &'a World, seed: u64) -> Self {
        Self {
            world,
            rng: Rng::with_seed(!seed),
            state: State { cpus: vec![SimCpu::default(); world.cpus], ..State::default() },
        }
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * self.rng.f64()).cos()
    }

    fn has_passed(&self, seconds: Option<f64>) -> bool {
        seconds.is_some_and(|seconds| self.state.now_ns as f64 >= seconds * 1e9)
    }

    fn is_online(&self, cpu: Cpu) -> bool {
        !self.has_passed(self.world.offline.filter(|&(gone, _)| gone == cpu).map(|(_, seconds)| seconds))
    }

    /// The mean of one part of the cost over the next `ns`, when it follows the load by `lag_ns`.
    fn level(&self, ns: u64, lag_ns: u64, part: impl Fn(&Cost, bool) -> f64) -> f64 {
        let (from, to) = (self.state.now_ns, self.state.now_ns + ns);
        let overlap = |&(point, dry, start, end): &(usize, bool, u64, u64)| {
            let shared_ns = end.saturating_add(lag_ns).min(to).saturating_sub((start + lag_ns).max(from));
            part(&self.world.points[point].1, dry) * shared_ns as f64 / ns as f64
        };
        self.state.runs.iter().rev().take(3).map(overlap).sum()
    }

    /// The pages that the first command dirties in one run, and that a flush writes in a second.
    fn run_pages(&self) -> f64 {
        (self.world.points[0].1.iops * self.world.lasts_s.unwrap_or(0.0)).max(1.0)
    }

    /// Moves pages on by `seconds` of writing at these rates. Returns the seconds that a kworker spent on them.
    fn write_back(&mut self, seconds: f64, iops: f64, foreign_iops: f64) -> f64 {
        let price_s = self.world.points[0].1.writeback / self.run_pages();
        let flushed = self.state.flushing.min(self.run_pages() * seconds);
        let foreign = |way| if self.world.stranger_writes == Some(way) { foreign_iops * seconds } else { 0.0 };
        let (buffered, through) = (foreign(Writes::Buffered), foreign(Writes::Flushed));
        let own = if price_s > 0.0 { iops * seconds } else { 0.0 };
        self.state.dirty += own + buffered - flushed;
        self.state.flushing -= flushed;
        self.state.flushed += flushed;
        self.state.written_through += through;
        (flushed + through * (1.0 - self.world.stranger_saves)) * price_s
    }

    fn ops(&self) -> [f64; 2] {
        [self.state.command_ops, self.state.foreign_ops]
    }

    /// The load's and the stranger's.
    fn ops_since(&self, then: [f64; 2]) -> [u64; 2] {
        [0, 1].map(|whose| (self.ops()[whose].round() - then[whose].round()) as u64)
    }

    fn speed(&self) -> f64 {
        if self.state.hogs_running { self.world.speed_beside_hogs } else { 1.0 }
    }

    /// The stranger's cores and reads a second, over the next `ns`.
    fn stranger(&self, ns: u64) -> (f64, f64) {
        let Some(stranger) = &self.world.stranger else { return (0.0, 0.0) };
        let (from_s, to_s) = (self.state.now_ns as f64 / 1e9, (self.state.now_ns + ns) as f64 / 1e9);
        let share = (to_s.min(stranger.during_s.end) - from_s.max(stranger.during_s.start)).max(0.0) / (to_s - from_s);
        let share = share * (1.0 - (1.0 - stranger.kept_share) * self.level(ns, 0, |_, _| 1.0));
        (stranger.cores * share, stranger.iops * share)
    }

    fn advance(&mut self, ns: u64) {
        let (world, time) = (self.world, ns as f64);
        let caught_up_ns = if self.level(ns, 0, |_, _| 1.0) > 0.0 { self.state.backlog_ns.min(2 * ns) } else { 0 };
        self.state.backlog_ns -= caught_up_ns;
        let (pace, (stranger, foreign_iops)) = (self.speed() * (1.0 + caught_up_ns as f64 / time), self.stranger(ns));
        let real = |part: fn(&Cost) -> f64, lag_ms: u64| {
            self.level(ns, lag_ms * MILLISECOND_NS, |cost, dry| if dry { 0.0 } else { pace * part(cost) })
        };
        let io = self.level(ns, 0, |cost, dry| if dry { cost.pacing } else { pace * cost.io_threads });
        let server = real(|c| c.server, 0);
        let (kworker, steal) = (real(|c| c.kworker, world.late_ms), real(|c| c.steal, world.late_ms));
        let (ksoftirqd, slowdown, iops) = (real(|c| c.ksoftirqd, 0), real(|c| c.slowdown, 0), real(|c| c.iops, 0));
        let (irq, irq_on_worker) = (real(|c| c.interrupts, 0), real(|c| c.interrupts * c.interrupts_on_worker, 0));
        let irq = irq + if world.stranger_writes.is_none() { foreign_iops * 1e-5 } else { 0.0 };
        let (burst_share, slots) = (real(|c| c.bursts, 0), (ns / (20 * MILLISECOND_NS)).max(1));
        let journal = (0..slots).filter(|_| self.rng.f64() < burst_share).count() as f64 / slots as f64;
        let kworker = kworker + self.write_back(time / 1e9, iops, foreign_iops) * 1e9 / time;
        self.state.command_ops += iops * time / 1e9;
        self.state.foreign_ops += foreign_iops * time / 1e9;
        if world.wander > 0.0 {
            self.state.speed += world.wander * (time / 1e9).sqrt() * self.normal();
        }
        // A sample's time is on the clock of the thread that it interrupts.
        let sampling = TRACER_SHARE * f64::from(self.state.traced.is_some());
        let (io, kworker) = (io / (1.0 - sampling), kworker / (1.0 - sampling));
        if let Some(truth) = &mut self.state.traced {
            truth.workers += io * time;
            truth.interrupts += irq * time;
            truth.interrupts_on_hogs += (irq - irq_on_worker) * time;
            truth.count += iops * time / 1e9;
            truth.count_on_hogs += iops * time / 1e9 * (1.0 - irq_on_worker / irq.max(1e-9));
        }
        let device_cpu = 1.min(world.cpus - 1);
        for cpu in 0..world.cpus {
            if !self.is_online(cpu) {
                continue;
            }
            let (worker, device) = (f64::from(cpu == 0), f64::from(cpu == device_cpu));
            let (scatter, steady) =
                (world.noise / 6.0 * (4.0 + self.normal()).max(0.0), *world.foreign.get(cpu).unwrap_or(&0.0));
            let (stranger, server) = (f64::from(cpu + 1 == world.cpus) * stranger, device * server);
            let stolen = worker * steal + world.host_steal * (1.0 + 0.2 * self.normal()).max(0.0);
            let (all_irq, irq_on_worker) = (
                0.002 * f64::from(world.irq_accounting)
                    + device * irq
                    + sampling * (1.0 - worker * io - worker * kworker),
                device * irq_on_worker,
            );
            let threads = [
                ("worker", worker * io),
                ("kworker/kblockd", worker * kworker),
                ("ksoftirqd/1", device * ksoftirqd),
                ("jbd2/vda-8", worker * journal),
                ("rcu_preempt", scatter),
                ("nginx", steady),
                ("postgres", server),
                (world.stranger.as_ref().map_or("none", |stranger| stranger.name), stranger),
            ];
            let busy: f64 = threads.iter().map(|(_, share)| share).sum();
            let free = (1.0 - busy - all_irq - stolen).max(0.0);
            // Unaccounted steal is on the clock of whichever thread it interrupts.
            let inflation = if world.clocks_include_steal { 1.0 / (1.0 - stolen) } else { 1.0 };
            let unaccounted = f64::from(!world.irq_accounting);
            for (name, share) in threads {
                match name {
                    "worker" => self.state.io_cpu += (share + unaccounted * irq_on_worker) * inflation * time,
                    _ => *self.state.tasks.entry(name).or_default() += share * inflation * time,
                }
            }
            // Every other core is half as fast.
            let speed = (0.01 / (1 + cpu % 2) as f64)
                * (1.0 + self.state.speed + world.drift * self.state.now_ns as f64 / 1e9)
                * (1.0 + world.noise * self.normal()).max(0.01);
            let hog = f64::from(self.state.hogs_running);
            let counters = &mut self.state.cpus[cpu];
            let on_hog = unaccounted * (all_irq - irq_on_worker);
            counters.count += hog * (free - worker * slowdown).max(0.0) * (1.0 - HOST_TICKS) * time * speed;
            counters.running += hog * free * (1.0 - HOST_TICKS) * time;
            counters.stalled += hog * ((free + on_hog) * inflation - free * (1.0 - HOST_TICKS)) * time;
            let device_count = device * iops * time / 1e9;
            let share_on_hog = if irq > 0.0 { 1.0 - irq_on_worker / irq } else { 1.0 };
            counters.gaps += hog * (250.0 * free * time / 1e9 + device_count * share_on_hog);
            counters.interrupts += 250.0 * time / 1e9 + device_count;
            counters.device_interrupts += device_count;
            let softirq = device * ksoftirqd;
            let (user, niced) = (steady + stranger + server, f64::from(world.niced) * worker * io);
            let (rest, irq_column) = (free + on_hog, (1.0 - unaccounted) * all_irq);
            let yields =
                hog * free * (1.0 - HOST_TICKS) * YIELDS.call_ns as f64 / (YIELDS.call_ns + YIELDS.every_ns) as f64;
            let system = busy - user - niced - softirq + unaccounted * irq_on_worker + yields;
            let shares =
                [user, hog * rest - yields + niced, system, (1.0 - hog) * rest, 0.0, irq_column, softirq, stolen];
            counters
                .columns
                .iter_mut()
                .zip(shares)
                .for_each(|(column, share)| *column += share * time * world.stat_pace);
        }
        self.state.now_ns += ns;
    }

    /// A command that leaves writeback only writes, and any other only reads.
    fn command_bytes(&self, ops: u64) -> StorageBytes {
        let written = ops * REQUEST_BYTES * u64::from(self.world.points[0].1.writeback > 0.0);
        StorageBytes { read: ops * REQUEST_BYTES - written, written }
    }

    /// Since the window opened.
    fn strangers_bytes(&self) -> StorageBytes {
        let bytes = self.ops_since(self.state.opened_ops)[1] * REQUEST_BYTES;
        let written = if self.world.stranger_writes.is_some() { bytes } else { 0 };
        StorageBytes { read: bytes - written, written }
    }

    /// The stranger writes in requests of 64 pages.
    fn traffic(&self, length_ns: u64) -> Traffic {
        let foreign_reads = self.strangers_bytes().read / REQUEST_BYTES;
        let read = self.command_bytes(self.ops_since(self.state.opened_ops)[0]).read + foreign_reads * REQUEST_BYTES;
        let written = ((self.state.flushed + self.state.written_through) * REQUEST_BYTES as f64).round() as u64;
        Traffic {
            reads: read / REQUEST_BYTES,
            writes: (self.state.flushed + self.state.written_through / 64.0).round() as u64,
            bytes: StorageBytes { read, written },
            busy_ms: (foreign_reads / 10).min(length_ns / MILLISECOND_NS),
        }
    }

    fn families(&self, largest_ns: &BTreeMap<String, u64>) -> Vec<Family> {
        let stranger = self.world.stranger.as_ref().map(|stranger| stranger.name);
        let family = |(pid, name): (i32, &str)| Family {
            name: name.into(),
            pid,
            cpu_ns: largest_ns.get(name).copied().unwrap_or(0),
            elsewhere_ns: 0,
            storage: Some(if Some(name) == stranger { self.strangers_bytes() } else { StorageBytes::default() }),
            connected: self.world.connected && name == "postgres",
        };
        (1..).zip(["nginx", "postgres"].into_iter().chain(stranger)).map(family).filter(|own| own.cpu_ns > 0).collect()
    }

    fn snapshot(&self) -> Snapshot {
        const STEP_NS: u64 = 10 * MILLISECOND_NS;
        let in_ticks = |columns: [f64; 8]| {
            (!self.world.blind).then(|| CpuTimes::from_columns(columns.map(|ns| ns as u64 / STEP_NS * STEP_NS)))
        };
        let online = self.state.cpus.iter().enumerate().filter(|&(cpu, _)| self.is_online(cpu));
        let cpus = online.map(|(cpu, counters)| {
            let counts = HogCounts {
                count: counters.count as u64,
                running_ns: counters.running as u64,
                stalled_ns: counters.stalled as i64,
                gaps: counters.gaps as u64,
            };
            (cpu, CpuSnapshot { hog: Some(Reading { counts, moves: 0 }), times: in_ticks(counters.columns) })
        });
        Snapshot {
            at_ns: self.state.now_ns,
            cpus: cpus.collect(),
            all_times: in_ticks(std::array::from_fn(|at| self.state.cpus.iter().map(|cpu| cpu.columns[at]).sum())),
            io_cpu_ns: self.state.io_cpu as u64,
            own_cpu_ns: self.state.now_ns / 1000,
            command_bytes: self.world.lasts_s.map(|_| self.command_bytes(self.state.command_ops.round() as u64)),
            dirty_bytes: self.world.lasts_s.map(|_| self.state.dirty.round() as u64 * REQUEST_BYTES),
            suspensions: self.has_passed(self.world.suspend_at_s).into(),
            ..Snapshot::default()
        }
    }
}

impl Machine for Sim<'_> {
    fn now_ns(&self) -> u64 {
        self.state.now_ns
    }

    fn run_hogs(&mut self, run: bool) {
        self.state.hogs_running = run;
    }

    fn run_tracer(&mut self, run: bool) -> Result<()> {
        self.state.traced = run.then(Truth::default);
        Ok(())
    }

    fn run_victim(&mut self, _: Option<usize>) -> Result<()> {
        let taken = self.level(1, 0, |cost, _| cost.taken());
        self.advance((self.world.victim_s.unwrap_or(0.0) * 1e9 / (1.0 - taken)) as u64);
        Ok(())
    }

    fn set_up(&mut self, _: usize) -> Result<Option<Tuning>> {
        Ok(None)
    }

    fn clean_up(&mut self) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self, point: usize) -> Result<()> {
        self.state.dirty += self.world.prepared_bytes.get(point).unwrap_or(&0.0) / REQUEST_BYTES as f64;
        self.state.ops_at_birth = self.state.command_ops;
        self.state.left_ns = self.world.lasts_s.map(|seconds| (seconds * 1e9) as u64);
        Ok(())
    }

    fn start_flush(&mut self) -> Result<()> {
        self.state.flushing = self.state.dirty;
        Ok(())
    }

    fn wait_for_flush(&mut self, ns: u64) -> Result<bool> {
        let left_ns = (self.state.flushing / self.run_pages() * 1e9) as u64;
        self.wait(ns.min(left_ns), None).map(|_| left_ns <= ns)
    }

    fn start(&mut self, point: usize, dry: bool) -> Result<()> {
        let paused_at_ns =
            self.state.runs.last().filter(|_| self.world.catches_up).map_or(self.state.now_ns, |run| run.3);
        self.state.backlog_ns += self.state.now_ns - paused_at_ns;
        self.state.runs.push((point, dry, self.state.now_ns, u64::MAX));
        self.state.started_ops = self.ops();
        Ok(())
    }

    fn finish(&mut self, point: usize) -> Result<Tally> {
        let batch_ns = self.world.points[point].1.batch_ns.max(1);
        let running = self.state.runs.last().filter(|&&(_, dry, _, end_ns)| end_ns == u64::MAX && !dry);
        let ran_ns = running.map_or(0, |&(_, _, start_ns, _)| self.state.now_ns - start_ns);
        if !ran_ns.is_multiple_of(batch_ns) {
            self.advance(batch_ns - ran_ns % batch_ns);
        }
        let ([own_ops, foreign_ops], speed) = (self.ops_since(self.state.started_ops), self.speed());
        let StorageBytes { read: read_bytes, written: written_bytes } = self.command_bytes(own_ops);
        let dirtied = self.command_bytes((self.state.command_ops - self.state.ops_at_birth).round() as u64).written;
        let exit = Exit { dirtied_bytes: Some(dirtied), ..Exit::default() };
        let State { now_ns, runs, opened, counted_ns, left_ns, .. } = &mut self.state;
        let Some((_, dry, start_ns, end_ns)) = runs.last_mut().filter(|run| run.3 == u64::MAX) else {
            return Ok(Tally::default());
        };
        *end_ns = *now_ns;
        if let Some(left_ns) = left_ns {
            let (length_ns, process_read_bytes) = (*now_ns - *start_ns, (!self.world.blind).then_some(read_bytes));
            let audit = Audit { length_ns, read_bytes, written_bytes, process_read_bytes, ..Audit::default() };
            return Ok(Tally { audit, exit: (*left_ns == 0).then_some(exit), ..Tally::default() });
        }
        // A window that has closed holds the batches that ended in it.
        let closed_ns = std::mem::take(counted_ns);
        let closed_ns = (closed_ns + ran_ns.saturating_sub(closed_ns) % batch_ns).saturating_sub(ran_ns % batch_ns);
        let counted_ns = opened.as_ref().map_or(closed_ns, |(at_ns, _)| *now_ns - at_ns);
        let (Point { load: Load::Stream(Requests { workload, .. }), .. }, cost) = &self.world.points[point] else {
            return Ok(Tally::default());
        };
        let beats = |ns: u64| (speed * cost.iops * ns as f64 / 1e9).round() as u64;
        let timers = if workload.rate_iops().is_some() { beats(counted_ns) } else { 0 };
        let (ops, all_ops) = if *dry { (0, 0) } else { (beats(counted_ns), beats(*now_ns - *start_ns)) };
        let in_flight_ns = counted_ns * u64::from(workload.iodepth);
        let latency_ns = (f64::from(workload.iodepth) * 1e9 / cost.iops) as u64;
        let (bytes, read_bytes) = (ops * workload.bs, all_ops * workload.bs);
        let p99_ns = (ops > 0).then_some(latency_ns);
        Ok(Tally {
            io: IoCounts { ops, bytes, submits: ops, timers, in_flight_ns, p99_ns, ..IoCounts::default() },
            request_ns: cost.batch_ns,
            latency: Histogram { sum_ns: latency_ns * ops, buckets: p99_ns.map(|ns| (ns, ops)).into_iter().collect() },
            audit: Audit {
                length_ns: *now_ns - *start_ns,
                ops: all_ops,
                read_bytes,
                process_read_bytes: (!self.world.blind).then_some((read_bytes as f64 * self.world.from_device) as u64),
                disks: self.world.stranger.as_ref().map(|_| DiskCounts {
                    ops: all_ops + foreign_ops,
                    read_bytes: read_bytes + foreign_ops * REQUEST_BYTES,
                    ..DiskCounts::default()
                }),
                ..Audit::default()
            },
            ..Tally::default()
        })
    }

    fn wait(&mut self, ns: u64, running: Option<usize>) -> Result<bool> {
        let left_ns = running.and(self.state.left_ns);
        let ns = ns.min(left_ns.unwrap_or(ns));
        if ns > 0 {
            self.advance(ns);
        }
        let left_ns = left_ns.map(|left_ns| left_ns - ns);
        self.state.left_ns = left_ns.or(self.state.left_ns);
        if self.has_passed(self.world.stop_at_s) { Err(Stopped.into()) } else { Ok(left_ns == Some(0)) }
    }

    fn open_window(&mut self, _: usize) -> Result<Snapshot> {
        self.state.traced.iter_mut().for_each(|truth| *truth = Truth::default());
        self.state.tasks.clear();
        (self.state.flushed, self.state.written_through) = (0.0, 0.0);
        self.state.opened_ops = self.ops();
        self.state.opened = Some((self.state.now_ns, self.state.cpus.clone()));
        Ok(self.snapshot())
    }

    fn close_window(&mut self, point: usize, reopen: bool) -> Result<Snapshot> {
        let (opened_ns, opened) = self.state.opened.take().expect("the window was opened");
        let length_ns = self.state.now_ns - opened_ns;
        self.state.counted_ns = length_ns;
        let moved = |counter: fn(&SimCpu) -> f64| {
            let counts =
                self.state.cpus.iter().zip(&opened).map(|(now, then)| (counter(now) - counter(then)).round() as u64);
            counts.enumerate().filter(|&(_, count)| count > 0).collect()
        };
        let interrupts =
            InterruptCounts { length_ns, all: moved(|c| c.interrupts), device: moved(|c| c.device_interrupts) };
        let largest_ns: BTreeMap<String, u64> =
            self.state.tasks.iter().map(|(&name, &ns)| (name.into(), ns as u64)).collect();
        let families = self.families(&largest_ns);
        let is_loaded = self.world.lasts_s.is_none() && self.state.runs.last().is_some_and(|run| run.3 == u64::MAX);
        let traffic = (!self.world.blind && !is_loaded).then(|| self.traffic(length_ns));
        let tasks = TaskTimes {
            user_ns: Some(families.iter().map(|family| family.cpu_ns).sum()),
            families,
            length_ns,
            total_ns: largest_ns.values().sum(),
            ksoftirqd_ns: largest_ns.get("ksoftirqd/1").copied().unwrap_or(0),
            storage_elsewhere_ns: None,
            storage_ns: Some(largest_ns.iter().filter(|(name, _)| name.starts_with('k')).map(|(_, ns)| ns).sum()),
            largest_ns,
        };
        let (tasks, interrupts) = (!self.world.blind).then_some((tasks, interrupts)).unzip();
        let trace = self.state.traced.as_ref().map(|truth| tracer::counts(truth, &self.state.tasks, length_ns));
        let edge = if reopen { self.open_window(point)? } else { self.snapshot() };
        Ok(Snapshot { tasks, interrupts, traffic, trace, ..edge })
    }
}
