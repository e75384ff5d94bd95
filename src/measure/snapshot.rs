//! The machine's counters at one edge of a window.

use std::collections::BTreeMap;

use crate::load::hog::Reading;
use crate::model::Cpu;
use crate::model::experiment::{
    CpuTimes, CpuWindow, Disturbance, HogCounts, InterruptCounts, IoCounts, Role, Traffic, Window,
};
use crate::model::tasks::{StorageBytes, TaskTimes};
use crate::model::trace::TraceCounts;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub at_ns: u64,
    /// The measured CPUs that are online.
    pub cpus: BTreeMap<Cpu, CpuSnapshot>,
    pub all_times: Option<CpuTimes>,
    pub io_cpu_ns: u64,
    pub own_cpu_ns: u64,
    pub throttled: u64,
    pub suspensions: u64,
    /// By the kernel's counters, since a command keeps none for iotoll.
    pub command_bytes: Option<StorageBytes>,
    pub dirty_bytes: Option<u64>,
    /// At a closing edge, these hold what moved since the opening one.
    pub traffic: Option<Traffic>,
    pub tasks: Option<TaskTimes>,
    pub interrupts: Option<InterruptCounts>,
    pub trace: Option<TraceCounts>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CpuSnapshot {
    pub hog: Option<Reading>,
    pub times: Option<CpuTimes>,
}

fn hog_since(now: &HogCounts, then: &HogCounts) -> HogCounts {
    HogCounts {
        count: now.count - then.count,
        running_ns: now.running_ns - then.running_ns,
        stalled_ns: now.stalled_ns - then.stalled_ns,
        gaps: now.gaps - then.gaps,
    }
}

impl Snapshot {
    /// The window from `open` to this edge, less what only the load knows.
    pub fn since(&self, open: &Self, point: usize, role: Role, round: u32, run_start_ns: u64) -> Window {
        let mut cpus_changed = !self.cpus.keys().eq(open.cpus.keys());
        let (mut cpus, length_ns) = (Vec::with_capacity(self.cpus.len()), (self.at_ns - open.at_ns).max(1));
        for (&cpu, now) in &self.cpus {
            let Some(then) = open.cpus.get(&cpu) else { continue };
            let hogs = now.hog.zip(then.hog).filter(|_| role != Role::Alone);
            cpus_changed |= hogs.is_some_and(|(now, then)| now.moves != then.moves);
            if hogs.is_none_or(|(now, _)| now.is_home()) {
                let hog = hogs.map(|(now, then)| hog_since(&now.counts, &then.counts));
                let times = now.times.zip(then.times).map(|(now, then)| now.since(&then));
                cpus.push(CpuWindow { cpu, hog, times: times.filter(|times| times.fits(length_ns)) });
            }
        }
        let all_times = self.all_times.zip(open.all_times).map(|(now, then)| now.since(&then));
        Window {
            point,
            round,
            role,
            start_ns: open.at_ns - run_start_ns,
            length_ns,
            disturbance: cpus_changed.then_some(Disturbance::CpusChanged),
            all_times: all_times
                .filter(|all| cpus.iter().all(|cpu| cpu.times.is_some()) && all.fits(length_ns * cpus.len() as u64)),
            cpus,
            io: Default::default(),
            audit: Default::default(),
            io_cpu_ns: self.io_cpu_ns.saturating_sub(open.io_cpu_ns),
            own_cpu_ns: 0,
            tasks: self.tasks.clone(),
            interrupts: self.interrupts.clone(),
            throttled: self.throttled.saturating_sub(open.throttled),
            load_ended: false,
            cut_short: false,
            exit: None,
            dirty_bytes: self.dirty_bytes,
            traffic: self.traffic,
            trace: self.trace.clone(),
            extras: Default::default(),
        }
    }

    /// A wrapped command's I/O since `open`.
    pub fn io_since(&self, open: &Self) -> Option<IoCounts> {
        let bytes = self.command_bytes?.less(&open.command_bytes?);
        Some(IoCounts {
            ops: self.traffic.map_or(0, |traffic| traffic.reads + traffic.writes),
            bytes: bytes.sum(),
            written_bytes: bytes.written,
            ..IoCounts::default()
        })
    }
}
