//! A simulated machine whose true cost is known. Its time passes only when the loop waits.

mod machine;
mod tracer;

use self::machine::Sim;
use super::{Listener, Sample, Schedule};
use crate::model::Cpu;
use crate::model::choice::Rivals;
use crate::model::experiment::{Ending, Experiment, Point, Timing};
use crate::model::hogs::{Calibration, HogFacts, Wakeups, Yields};
use crate::model::kinds::{HogKind, Kind};
use crate::model::load::{Load, Requests};
use crate::model::machine::MachineFacts;
use crate::model::target::{DeviceStack, InterruptLine, Layer, LayerKind, TargetFacts, TargetKind};
use crate::model::trace::Tracing;
use crate::model::units::{MIB, SECOND_NS};
use crate::model::work::Program;
use crate::model::workload::{EngineKind, Workload};

const YIELDS: Yields = Yields { every_ns: 20_000, call_ns: 700 };

pub const TRACER_SHARE: f64 = 0.02;
/// The part of an interrupt that is its entry and exit. Its handler has the rest.
pub const ENTRY_SHARE: f64 = 0.4;

/// What a load costs, in cores, and what it gets done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub io_threads: f64,
    pub kworker: f64,
    /// A daemon that works for the load.
    pub server: f64,
    pub ksoftirqd: f64,
    pub interrupts: f64,
    pub steal: f64,
    pub slowdown: f64,
    /// A journal thread that runs 20 ms at a time, at random moments.
    pub bursts: f64,
    /// The part of `io_threads` that remains when the workers only keep their pace.
    pub pacing: f64,
    pub iops: f64,
    /// Unless this is zero, requests complete together, this often.
    pub batch_ns: u64,
    /// The seconds that a kworker takes to write what one run of a command dirtied. Flushing that lasts a second.
    pub writeback: f64,
    /// The share of the interrupts that lands on the worker.
    pub interrupts_on_worker: f64,
}

impl Cost {
    pub fn taken(&self) -> f64 {
        self.io_threads + self.server + self.kworker + self.ksoftirqd + self.interrupts + self.steal + self.bursts
    }

    pub fn total(&self) -> f64 {
        self.taken() + self.slowdown
    }
}

/// A process that has nothing to do with the load, on the last CPU.
#[derive(Clone, Debug)]
pub struct Stranger {
    pub name: &'static str,
    /// When it runs.
    pub during_s: std::ops::Range<f64>,
    pub cores: f64,
    /// Its reads of the load's disk. Each keeps that busy for 100 µs, and its interrupt takes 10 µs.
    pub iops: f64,
    /// The share of its speed that it keeps beside the load.
    pub kept_share: f64,
}

/// What becomes of a stranger's writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writes {
    Buffered,
    /// They are written back as soon as they are made.
    Flushed,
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
    /// How fast /proc/stat runs, which in a container need not be as fast as time.
    pub stat_pace: f64,
    pub stranger: Option<Stranger>,
    /// It writes rather than reads, and its writeback costs as much for each byte as the first command's.
    pub stranger_writes: Option<Writes>,
    /// The share of that cost which its flushed writes save, as large folios do.
    pub stranger_saves: f64,
    /// What each point's preparation leaves dirty.
    pub prepared_bytes: Vec<f64>,
    /// Whether the load can be seen to hold a connection to its server.
    pub connected: bool,
    /// The share of its speed that the load keeps beside the hogs. Under a half, they fail their trial.
    pub speed_beside_hogs: f64,
    /// The workers' time is in the Nice column, with the hogs'.
    pub niced: bool,
    /// A paused command makes up for the pause at three times its rate.
    pub catches_up: bool,
    pub is_probe: bool,
    pub is_quick: bool,
    /// While the tracer is on, it takes `TRACER_SHARE` of each CPU.
    pub trace: bool,
    /// If not that of one load.
    pub kind: Option<Kind>,
    pub choose_rivals: fn(&Experiment) -> Option<Rivals>,
    pub has_enough: fn(&Experiment) -> bool,
}

/// A stream of reads from a virtio disk, with its worker on CPU 0.
pub fn stream(workload: Workload) -> Point {
    let device = DeviceStack {
        layers: vec![Layer { name: "vda".into(), kind: LayerKind::Disk, depth: 0 }],
        disks: vec!["vda".into()],
        drivers: vec!["virtio_blk".into(), "virtio-pci".into()],
        interrupts: vec![InterruptLine { label: "36".into(), name: "virtio1-req.0".into(), affinity: vec![1] }],
    };
    let (path, size) =
        (if workload.target.is_empty() { "/data".to_owned() } else { workload.target.clone() }, 256 * MIB);
    let ioengine = if workload.ioengine == EngineKind::Auto { EngineKind::Psync } else { workload.ioengine };
    let (name, workload) = (workload.name(), Workload { target: path.clone(), size: Some(size), ioengine, ..workload });
    let (kind, filesystem) = (TargetKind::Scratch, Some("ext4".into()));
    let target =
        TargetFacts { path, kind, size, filesystem, in_memory: false, has_holes: false, is_uncounted: false, device };
    Point {
        name,
        load: Load::Stream(Requests { workload, target, engine: None }),
        io_cpus: vec![0],
        ..Point::default()
    }
}

struct Recorder<'a> {
    world: &'a World,
    record: &'a mut Experiment,
    has_enough: bool,
}

impl Listener for Recorder<'_> {
    fn take(&mut self, sample: Sample) {
        if !self.has_enough {
            self.record.push(sample.window, &sample.latency);
            self.has_enough = sample.ends_round && (self.world.has_enough)(self.record);
        }
    }

    fn has_enough(&self) -> bool {
        self.has_enough
    }

    fn choose_rivals(&mut self) -> Option<Rivals> {
        (self.world.choose_rivals)(self.record).inspect(|&rivals| self.record.begin_retest(rivals))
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
            stat_pace: 1.0,
            stranger: None,
            stranger_writes: None,
            stranger_saves: 0.0,
            prepared_bytes: Vec::new(),
            connected: false,
            speed_beside_hogs: 1.0,
            niced: false,
            catches_up: false,
            is_probe: false,
            is_quick: false,
            trace: false,
            kind: None,
            choose_rivals: |_| None,
            has_enough: |_| false,
        }
    }

    /// Runs the real measurement loop on this world.
    pub fn record(&self, seed: u64) -> Experiment {
        let points: Vec<Point> = self.points.iter().map(|(point, _)| point.clone()).collect();
        let calibration = (0..self.cpus)
            .map(|cpu| Calibration { cpu, unit_ns: 100, gap_threshold_ns: 500, yields: Some(YIELDS) })
            .collect();
        let wakeups =
            Some(Wakeups { count: 100, delay_ns: if self.speed_beside_hogs < 0.5 { 100_000_000 } else { 400_000 } });
        let has_hogs = self.victim_s.is_none()
            && points.iter().any(|point| point.load.workload().is_none_or(|w| w.hog != HogKind::None));
        let mut record = Experiment {
            kind: self.kind.unwrap_or(if self.lasts_s.is_some() { Kind::Run } else { Kind::Measure }),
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
            hogs: has_hogs.then_some(HogFacts { calibration, wakeups, ..HogFacts::default() }),
            victim: self.victim_s.map(|_| "xz".into()),
            fs: None,
            version: crate::model::RECORD_VERSION,
            ran_between_windows: false,
            job: None,
            retest: None,
            fail_above_share: None,
            tracing: self.trace.then_some(Tracing::On { period_ns: 500_000 }),
            program: self.program,
            timing: Timing::default(),
            precision: None,
            is_quick: self.is_quick,
            project_bytes_per_s: None,
            points,
            windows: Vec::new(),
            ending: Ending::Complete,
        };
        let schedule = Schedule::new(
            &record,
            if record.kind == Kind::Run { 0 } else { self.runtime_s * SECOND_NS },
            self.is_probe,
            seed,
        );
        record.timing = schedule.timing;
        let mut machine = Sim::new(self, seed);
        let ended =
            super::run(&mut machine, &schedule, &mut Recorder { world: self, record: &mut record, has_enough: false });
        record.ending = if ended.is_ok() { Ending::Complete } else { Ending::Interrupted };
        record
    }
}
