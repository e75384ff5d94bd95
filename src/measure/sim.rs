//! A simulated machine whose true cost is known. Its time passes only when the loop waits.

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;

use super::snapshot::{CpuSnapshot, Snapshot};
use super::{Machine, Schedule};
use crate::load::hog::Reading;
use crate::load::{Stopped, Tally};
use crate::model::units::{MIB, MILLISECOND_NS, SECOND_NS};
use crate::model::*;

/// The share of every thread's clock that the host's own timer takes.
const HOST_TICKS: f64 = 0.02;

/// What a load costs, in cores, and what it gets done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub io_threads: f64,
    pub kworker: f64,
    pub ksoftirqd: f64,
    pub interrupts: f64,
    pub steal: f64,
    pub slowdown: f64,
    /// A journal thread that runs 20 ms at a time, at random moments.
    pub bursts: f64,
    /// The part of `io_threads` that remains when the workers only keep their pace.
    pub pacing: f64,
    pub iops: f64,
    /// The share of a CPU that a kworker takes for one second, 5 s after a command has ended.
    pub writeback: f64,
    /// The share of the interrupts that lands on the worker.
    pub interrupts_on_worker: f64,
}

impl Cost {
    pub fn taken(&self) -> f64 {
        self.io_threads + self.kworker + self.ksoftirqd + self.interrupts + self.steal + self.bursts
    }

    pub fn total(&self) -> f64 {
        self.taken() + self.slowdown
    }
}

#[derive(Clone, Debug)]
pub struct World {
    pub cpus: usize,
    pub points: Vec<(Point, Cost)>,
    pub runtime_s: u64,
    /// The scatter of a hog's speed from one stretch to the next. Its running time scatters a sixth as much.
    pub noise: f64,
    /// How much faster every CPU gets each second.
    pub drift: f64,
    /// How far their speed walks at random in a second.
    pub wander: f64,
    pub program: Program,
    /// For how long a load runs, if it is a command.
    pub lasts_s: Option<f64>,
    /// How long a victim takes on the worker's CPU when it has all of it.
    pub victim_s: Option<f64>,
    /// Steal and kworkers follow the I/O by this long.
    pub late_ms: u64,
    /// The share of each CPU that other people's work takes.
    pub foreign: Vec<f64>,
    /// The share of each CPU that the host takes, load or no load.
    pub host_steal: f64,
    pub irq_accounting: bool,
    pub clocks_include_steal: bool,
    /// A CPU, and the second at which it goes offline.
    pub offline: Option<(Cpu, f64)>,
    pub suspend_at_s: Option<f64>,
    pub stop_at_s: Option<f64>,
    /// /proc shows nothing, as in a sandbox.
    pub blind: bool,
    /// The share of the reads that reaches the disk.
    pub from_device: f64,
}

/// A stream of reads from a virtio disk, with its worker on CPU 0.
pub fn stream(workload: Workload) -> Point {
    let device = DeviceStack {
        layers: vec![Layer { name: "vda".into(), kind: "disk".into(), depth: 0 }],
        disks: vec!["vda".into()],
        drivers: vec!["virtio_blk".into(), "virtio-pci".into()],
        interrupts: vec![InterruptLine { label: "36".into(), name: "virtio1-req.0".into(), affinity: vec![1] }],
    };
    let (path, size) =
        (if workload.target.is_empty() { "/data".to_owned() } else { workload.target.clone() }, 256 * MIB);
    let ioengine = if workload.ioengine == EngineKind::Auto { EngineKind::Psync } else { workload.ioengine };
    Point {
        name: workload.name(),
        workload: Some(Workload { target: path.clone(), size: Some(size), ioengine, ..workload }),
        target: Some(TargetFacts {
            path,
            kind: TargetKind::Scratch,
            size,
            filesystem: Some("ext4".into()),
            in_memory: false,
            has_holes: false,
            device,
        }),
        io_cpus: vec![0],
        ..Point::default()
    }
}

impl World {
    /// Two CPUs, as noisy as a small cloud machine.
    pub fn with(cost: Cost) -> Self {
        Self {
            cpus: 2,
            points: vec![(stream(Workload::default()), cost)],
            runtime_s: 15,
            noise: 0.02,
            drift: 0.0,
            wander: 0.0,
            program: Program::Rounds,
            lasts_s: None,
            victim_s: None,
            late_ms: 0,
            foreign: Vec::new(),
            host_steal: 0.0,
            irq_accounting: false,
            clocks_include_steal: false,
            offline: None,
            suspend_at_s: None,
            stop_at_s: None,
            blind: false,
            from_device: 1.0,
        }
    }

    /// Runs the real measurement loop on this world.
    pub fn record(&self, seed: u64) -> Record {
        let points: Vec<Point> = self.points.iter().map(|(point, _)| point.clone()).collect();
        let calibration = (0..self.cpus).map(|cpu| Calibration { cpu, unit_ns: 100, gap_threshold_ns: 500 }).collect();
        let has_hogs = self.victim_s.is_none()
            && points.iter().any(|point| point.workload.as_ref().is_none_or(|w| w.hog != HogKind::None));
        let mut record = Record {
            kind: if self.lasts_s.is_some() { Kind::Run } else { Kind::Measure },
            iotoll_version: "0".into(),
            command_line: vec!["iotoll".into()],
            started: "2001-02-03T04:05:06Z".into(),
            machine: MachineFacts {
                online_cpu_count: self.cpus,
                virtual_machine: true,
                steal_reported: true,
                irq_time_accounted: self.irq_accounting,
                kernel_threads_visible: !self.blind,
                ..MachineFacts::default()
            },
            cpus: (0..self.cpus).collect(),
            hogs: has_hogs.then_some(HogFacts { calibration, ..HogFacts::default() }),
            victim: self.victim_s.map(|_| "xz".into()),
            fs: None,
            program: self.program,
            timing: Timing::default(),
            precision: None,
            project_bytes_per_s: None,
            points,
            windows: Vec::new(),
            ending: Ending::Complete,
        };
        let schedule =
            Schedule::new(&record, if self.lasts_s.is_some() { 0 } else { self.runtime_s * SECOND_NS }, seed);
        record.timing = schedule.timing;
        let mut machine = Sim { world: self, rng: Rng::with_seed(!seed), state: State::default() };
        machine.state.cpus = vec![SimCpu::default(); self.cpus];
        let ended = super::run(&mut machine, &schedule, |sample| record.push(sample.window, &sample.latency), || false);
        record.ending = if ended.is_ok() { Ending::Complete } else { Ending::Interrupted };
        record
    }
}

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
    /// Each time that a load ran: its point, whether dry, its start and its end.
    runs: Vec<(usize, bool, u64, u64)>,
    io_cpu: f64,
    /// Since the window opened.
    tasks: BTreeMap<&'static str, f64>,
    opened: Option<(u64, Vec<SimCpu>)>,
    counted_ns: u64,
    speed: f64,
    /// Of a command: how much of its run is left, when it last ended, and its I/O so far.
    left_ns: Option<u64>,
    ended_ns: Option<u64>,
    command_ops: f64,
}

struct Sim<'a> {
    world: &'a World,
    rng: Rng,
    state: State,
}

impl Sim<'_> {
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

    /// How much of the last command's dirty data has been written by then.
    fn share_of_writeback(&self, at_ns: u64) -> f64 {
        self.state.ended_ns.map_or(1.0, |ended_ns| ((at_ns - ended_ns) as f64 / 1e9 - 5.0).clamp(0.0, 1.0))
    }

    fn advance(&mut self, ns: u64) {
        let (world, time) = (self.world, ns as f64);
        let real = |part: fn(&Cost) -> f64, lag_ms: u64| {
            self.level(ns, lag_ms * MILLISECOND_NS, |cost, dry| if dry { 0.0 } else { part(cost) })
        };
        let io = self.level(ns, 0, |cost, dry| if dry { cost.pacing } else { cost.io_threads });
        let (kworker, steal) = (real(|c| c.kworker, world.late_ms), real(|c| c.steal, world.late_ms));
        let (ksoftirqd, slowdown, iops) = (real(|c| c.ksoftirqd, 0), real(|c| c.slowdown, 0), real(|c| c.iops, 0));
        let (irq, irq_on_worker) = (real(|c| c.interrupts, 0), real(|c| c.interrupts * c.interrupts_on_worker, 0));
        let (burst_share, slots) = (real(|c| c.bursts, 0), (ns / (20 * MILLISECOND_NS)).max(1));
        let journal = (0..slots).filter(|_| self.rng.f64() < burst_share).count() as f64 / slots as f64;
        let writing = self.share_of_writeback(self.state.now_ns + ns) - self.share_of_writeback(self.state.now_ns);
        let kworker = kworker + writing * world.points[0].1.writeback * 1e9 / time;
        self.state.command_ops += iops * time / 1e9;
        if world.wander > 0.0 {
            self.state.speed += world.wander * (time / 1e9).sqrt() * self.normal();
        }
        let device_cpu = 1.min(world.cpus - 1);
        for cpu in 0..world.cpus {
            if !self.is_online(cpu) {
                continue;
            }
            let (worker, device) = (f64::from(cpu == 0), f64::from(cpu == device_cpu));
            let scatter = world.noise / 6.0;
            let foreign = world.foreign.get(cpu).unwrap_or(&0.0) + scatter * (4.0 + self.normal()).max(0.0);
            let stolen = worker * steal + world.host_steal * (1.0 + 0.2 * self.normal()).max(0.0);
            let (all_irq, irq_on_worker) =
                (0.002 * f64::from(world.irq_accounting) + device * irq, device * irq_on_worker);
            let threads = [
                ("worker", worker * io),
                ("kworker/kblockd", worker * kworker),
                ("ksoftirqd/1", device * ksoftirqd),
                ("jbd2/vda-8", worker * journal),
                ("postgres", foreign),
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
            let system = busy - foreign - softirq + unaccounted * irq_on_worker;
            let (rest, irq_column) = (free + on_hog, (1.0 - unaccounted) * all_irq);
            let shares = [foreign, hog * rest, system, (1.0 - hog) * rest, 0.0, irq_column, softirq, stolen];
            counters.columns.iter_mut().zip(shares).for_each(|(column, share)| *column += share * time);
        }
        self.state.now_ns += ns;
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
            command_io: self.world.lasts_s.map(|_| {
                let (ops, writes) = (self.state.command_ops.round() as u64, self.world.points[0].1.writeback > 0.0);
                IoCounts {
                    ops,
                    bytes: ops * 4096,
                    written_bytes: ops * 4096 * u64::from(writes),
                    ..IoCounts::default()
                }
            }),
            dirty_bytes: (self.world.points[0].1.writeback > 0.0)
                .then(|| (3e8 * (1.0 - self.share_of_writeback(self.state.now_ns))) as u64),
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

    fn run_victim(&mut self) -> Result<()> {
        let taken = self.level(1, 0, |cost, _| cost.taken());
        self.advance((self.world.victim_s.unwrap_or(0.0) * 1e9 / (1.0 - taken)) as u64);
        Ok(())
    }

    fn prepare(&mut self, _: usize) -> Result<()> {
        self.state.left_ns = self.world.lasts_s.map(|seconds| (seconds * 1e9) as u64);
        Ok(())
    }

    fn writeback_delay_ns(&self) -> u64 {
        40 * SECOND_NS
    }

    fn start(&mut self, point: usize, dry: bool) -> Result<()> {
        self.state.runs.push((point, dry, self.state.now_ns, u64::MAX));
        Ok(())
    }

    fn finish(&mut self, point: usize) -> Result<Tally> {
        let State { now_ns, runs, opened, counted_ns, left_ns, .. } = &mut self.state;
        let Some((_, dry, start_ns, end_ns)) = runs.last_mut().filter(|run| run.3 == u64::MAX) else {
            return Ok(Tally::default());
        };
        *end_ns = *now_ns;
        if let Some(left_ns) = left_ns {
            let audit = Audit { length_ns: *now_ns - *start_ns, ..Audit::default() };
            return Ok(Tally { audit, exit: (*left_ns == 0).then(Exit::default), ..Tally::default() });
        }
        let counted_ns = opened.as_ref().map_or(std::mem::take(counted_ns), |(at_ns, _)| *now_ns - at_ns);
        let (Point { workload: Some(workload), .. }, cost) = &self.world.points[point] else {
            return Ok(Tally::default());
        };
        let beats = |ns: u64| (cost.iops * ns as f64 / 1e9).round() as u64;
        let timers = if workload.rate_iops.is_some() { beats(counted_ns) } else { 0 };
        let (ops, all_ops) = if *dry { (0, 0) } else { (beats(counted_ns), beats(*now_ns - *start_ns)) };
        let in_flight_ns = counted_ns * u64::from(workload.iodepth);
        let latency_ns = (f64::from(workload.iodepth) * 1e9 / cost.iops) as u64;
        let (bytes, read_bytes) = (ops * workload.bs, all_ops * workload.bs);
        let p99_ns = (ops > 0).then_some(latency_ns);
        Ok(Tally {
            io: IoCounts { ops, bytes, submits: ops, timers, in_flight_ns, p99_ns, ..IoCounts::default() },
            latency: Histogram { sum_ns: latency_ns * ops, buckets: p99_ns.map(|ns| (ns, ops)).into_iter().collect() },
            audit: Audit {
                length_ns: *now_ns - *start_ns,
                ops: all_ops,
                read_bytes,
                process_read_bytes: (!self.world.blind).then_some((read_bytes as f64 * self.world.from_device) as u64),
                ..Audit::default()
            },
            exit: None,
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
        if left_ns == Some(0) {
            self.state.ended_ns = Some(self.state.now_ns);
        }
        if self.has_passed(self.world.stop_at_s) { Err(Stopped.into()) } else { Ok(left_ns == Some(0)) }
    }

    fn open_window(&mut self, _: usize) -> Snapshot {
        self.state.tasks.clear();
        self.state.opened = Some((self.state.now_ns, self.state.cpus.clone()));
        self.snapshot()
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
        let tasks = TaskTimes {
            length_ns,
            total_ns: largest_ns.values().sum(),
            ksoftirqd_ns: largest_ns.get("ksoftirqd/1").copied().unwrap_or(0),
            storage_ns: Some(largest_ns.iter().filter(|(name, _)| name.starts_with('k')).map(|(_, ns)| ns).sum()),
            largest_ns,
        };
        let (tasks, interrupts) = (!self.world.blind).then_some((tasks, interrupts)).unzip();
        let edge = if reopen { self.open_window(point) } else { self.snapshot() };
        Ok(Snapshot { tasks, interrupts, ..edge })
    }
}
