//! The raw result of a measurement: counts, from which all the rest is computed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Cpu;
use super::choice::{Retest, Rivals};
use super::histogram::Histogram;
use super::hogs::HogFacts;
use super::job::{JobFacts, Sums};
use super::kinds::Kind;
use super::load::Load;
use super::machine::{MachineFacts, Tuning};
use super::tasks::{StorageBytes, TaskTimes};
use super::trace::{PointStacks, TraceCounts, Tracing};
use super::work::{Exit, FsFacts, Program};

/// The most common stacks that a record keeps, over all of its points, and the fewest for each.
pub const STACKS_KEPT: usize = 1500;
const FEWEST_STACKS_KEPT: usize = 100;
/// With fewer rounds, an interval is too often narrow by luck to stop on.
pub const FEWEST_QUICK_ROUNDS: u32 = 6;
/// Each look at the interval is another chance to stop on a lucky one.
const ROUNDS_BETWEEN_CHECKPOINTS: u32 = 3;

/// Whether a run that stops early may do so after this many rounds.
pub fn is_checkpoint(rounds: u32) -> bool {
    rounds >= FEWEST_QUICK_ROUNDS && rounds.is_multiple_of(ROUNDS_BETWEEN_CHECKPOINTS)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Experiment {
    pub version: u64,
    pub kind: Kind,
    pub iotoll_version: String,
    pub command_line: Vec<String>,
    /// RFC 3339, in UTC.
    pub started: String,
    pub machine: MachineFacts,
    /// The measured CPUs.
    pub cpus: Vec<Cpu>,
    pub hogs: Option<HogFacts>,
    pub victim: Option<String>,
    pub fs: Option<FsFacts>,
    /// `None` unless it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracing: Option<Tracing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobFacts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retest: Option<Retest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail_above_share: Option<f64>,
    pub program: Program,
    /// A paused command also ran between its windows, so they do not hold all of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran_between_windows: bool,
    pub timing: Timing,
    /// The half-width that `--precision` asked for, in cores.
    pub precision: Option<f64>,
    /// It was a `measure` with neither a runtime nor a precision, which may stop once its cost is known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_quick: bool,
    pub project_bytes_per_s: Option<u64>,
    pub points: Vec<Point>,
    pub windows: Vec<Window>,
    pub ending: Ending,
}

impl Experiment {
    /// One with nothing measured yet.
    pub fn new(kind: Kind, started: String, machine: MachineFacts, cpus: Vec<Cpu>, points: Vec<Point>) -> Self {
        Self {
            version: super::RECORD_VERSION,
            kind,
            iotoll_version: env!("CARGO_PKG_VERSION").to_owned(),
            command_line: Vec::new(),
            started,
            machine,
            cpus,
            hogs: None,
            victim: None,
            fs: None,
            tracing: None,
            job: None,
            retest: None,
            fail_above_share: None,
            program: Program::Rounds,
            ran_between_windows: false,
            timing: Timing::default(),
            precision: None,
            is_quick: false,
            project_bytes_per_s: None,
            points,
            windows: Vec::new(),
            ending: Ending::Complete,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.ending == Ending::Complete
            && self.windows.iter().flat_map(|window| window.exit).all(|exit| exit.status == 0)
    }

    /// Writes cost in bursts, such as a journal's commits, which a few rounds can miss altogether. Layers and a cache
    /// hog's slowdown need more rounds than the cost does.
    pub fn stops_early(&self) -> bool {
        let has_counting_hogs = self.hogs.as_ref().is_some_and(|hogs| hogs.working_set_bytes.is_none());
        let writes = self.points.iter().flat_map(|point| point.load.workloads()).any(|workload| workload.rw.writes());
        self.is_quick && has_counting_hogs && !writes && self.sample_period_ns().is_none()
    }

    /// Whether it may stop early, if its last window ended a round.
    pub fn is_at_checkpoint(&self) -> bool {
        self.stops_early() && self.windows.last().is_some_and(|window| is_checkpoint(window.round + 1))
    }

    /// `None` unless the tracer ran.
    pub fn sample_period_ns(&self) -> Option<u64> {
        if let Some(Tracing::On { period_ns }) = self.tracing { Some(period_ns) } else { None }
    }

    /// Whether a sweep's points are ways to do the same work, so that the cheapest is worth advising.
    pub fn has_alternatives(&self) -> bool {
        let workloads = || self.points.iter().filter(|p| p.skipped.is_none()).filter_map(|point| point.load.workload());
        let is_alike = workloads().zip(workloads().skip(1)).all(|(one, next)| one.is_same_work(next));
        self.kind == Kind::Sweep && self.hogs.is_some() && workloads().count() > 1 && is_alike
    }

    /// All windows from now on belong to it.
    pub fn begin_retest(&mut self, rivals: Rivals) {
        let from_round = self.windows.last().map_or(0, |window| window.round + 1);
        self.retest = Some(Retest { rivals, from_round, ..Retest::default() });
    }

    pub fn is_in_retest(&self, window: &Window) -> bool {
        self.retest.as_ref().is_some_and(|retest| window.round >= retest.from_round)
    }

    /// Adds a window, and its latencies and stacks to those of its point.
    pub fn push(&mut self, mut window: Window, latency: &Histogram) {
        let most = (STACKS_KEPT / self.points.len()).max(FEWEST_STACKS_KEPT);
        let (point, Extras { sums, tuning }) = (&mut self.points[window.point], std::mem::take(&mut window.extras));
        point.settings = tuning.unwrap_or(std::mem::take(&mut point.settings));
        let sums = Sums { length_ns: if sums.jobs.is_empty() { 0 } else { window.length_ns }, ..sums };
        let stacks = window.trace.as_mut().map(|trace| std::mem::take(&mut trace.stacks));
        if let Some(stacks) = stacks.filter(|_| !window.role.is_baseline() && window.disturbance.is_none()) {
            point.stacks.own.merge(stacks.own, most);
            point.stacks.others.merge(stacks.others, most / 2);
        }
        match window.role {
            // A stall is the disk's own doing, and the worst of its latencies.
            _ if window.disturbance.is_some_and(|cause| cause != Disturbance::Stalled) => {}
            Role::Loaded if let Some(retest) = &mut self.retest => {
                retest.latency[usize::from(window.point == retest.rivals.rival)].merge(latency);
            }
            Role::Loaded => {
                point.loaded_latency.merge(latency);
                point.loaded_sums.merge(&sums);
            }
            Role::Alone => {
                point.alone_latency.merge(latency);
                point.alone_sums.merge(&sums);
            }
            _ => {}
        }
        self.windows.push(window);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Complete,
    Interrupted,
    Failed(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Timing {
    pub seed: u64,
    pub settle_ns: u64,
    pub window_ns: u64,
    pub runtime_ns: u64,
}

/// One load under measurement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Point {
    pub name: String,
    #[serde(flatten)]
    #[cfg_attr(test, schemars(with = "super::load::RecordedLoad"))]
    pub load: Load,
    /// Where the load's threads may run.
    pub io_cpus: Vec<Cpu>,
    /// Why there, if iotoll chose.
    pub placement: Option<Placement>,
    /// Why the point could not run.
    pub skipped: Option<String>,
    pub loaded_latency: Histogram,
    pub alone_latency: Histogram,
    #[serde(default, skip_serializing_if = "PointStacks::is_empty")]
    pub stacks: PointStacks,
    #[serde(default, skip_serializing_if = "Sums::is_empty")]
    pub loaded_sums: Sums,
    #[serde(default, skip_serializing_if = "Sums::is_empty")]
    pub alone_sums: Sums,
    /// Those of its disks' queues, its mount and the CPUs, while it ran.
    #[serde(default, skip_serializing_if = "Tuning::is_empty")]
    pub settings: Tuning,
}

/// What holds for all of the CPUs that iotoll chose for a load. `None` where the machine does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Placement {
    /// They are not efficiency cores.
    pub full_speed: Option<bool>,
    /// They are in the device's NUMA node.
    pub near_device: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Hogs without the load.
    Quiet,
    /// Hogs beside the load.
    Loaded,
    /// The load without hogs.
    Alone,
    /// Hogs beside workers that keep their pace but issue no requests.
    Pacing,
    /// Hogs beside the late cost and writeback of a load that has ended.
    Aftermath,
    /// Like `Loaded` and `Quiet`, but for the tracer alone.
    Traced,
    TracedQuiet,
    /// Hogs without the tracer, to measure its cost where it runs throughout.
    Untraced,
}

impl Role {
    /// Whether it holds neither a load nor what one left behind.
    pub fn is_baseline(self) -> bool {
        matches!(self, Self::Quiet | Self::TracedQuiet | Self::Untraced)
    }

    /// Whether a steady load's window of this kind is traced.
    pub fn is_traced(self) -> bool {
        matches!(self, Self::Traced | Self::TracedQuiet)
    }
}

/// Evidence that a window did not measure what it was meant to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Disturbance {
    CpusChanged,
    Suspended,
    /// The target stopped answering for a while, and the hogs rested.
    Stalled,
}

/// How far each counter moved in one window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Window {
    pub point: usize,
    pub round: u32,
    pub role: Role,
    pub start_ns: u64,
    pub length_ns: u64,
    pub disturbance: Option<Disturbance>,
    /// The measured CPUs that were online, in order.
    pub cpus: Vec<CpuWindow>,
    /// The kernel's own sum, when all CPUs are measured. It is rounded once, rather than once for each CPU.
    pub all_times: Option<CpuTimes>,
    pub io: IoCounts,
    pub audit: Audit,
    /// The CPU clocks of the load's threads.
    pub io_cpu_ns: u64,
    /// The CPU clocks of iotoll's other threads. Unlike the rest, this counts from the end of the last window.
    pub own_cpu_ns: u64,
    pub tasks: Option<TaskTimes>,
    pub interrupts: Option<InterruptCounts>,
    /// Quota periods in which the kernel throttled iotoll's cgroup.
    pub throttled: u64,
    /// Whether this is the last window of a load that ends by itself.
    pub load_ended: bool,
    /// It ended because its time was up.
    pub cut_short: bool,
    pub exit: Option<Exit>,
    /// The machine's, at the close. Only beside a wrapped command.
    pub dirty_bytes: Option<u64>,
    /// Beside a wrapped command, and where no load runs. For other loads, `audit` has the disks' counts.
    pub traffic: Option<Traffic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<TraceCounts>,
    #[serde(skip)]
    pub extras: Extras,
}

/// What a window brings for its point. The record takes it out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    pub sums: Sums,
    /// As a set-up has just left them.
    pub tuning: Option<Tuning>,
}

impl Window {
    pub fn has_cpus_of(&self, other: &Self) -> bool {
        !self.cpus.is_empty() && self.cpus.iter().map(|cpu| cpu.cpu).eq(other.cpus.iter().map(|cpu| cpu.cpu))
    }

    /// `amount` for each nanosecond of the window. Of a time, that is cores.
    pub fn share(&self, amount: u64) -> f64 {
        amount as f64 / self.length_ns as f64
    }

    pub fn per_s(&self, amount: u64) -> f64 {
        self.share(amount) * 1e9
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuWindow {
    pub cpu: Cpu,
    pub hog: Option<HogCounts>,
    pub times: Option<CpuTimes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HogCounts {
    /// Units of work done.
    pub count: u64,
    /// The time outside gaps.
    pub running_ns: u64,
    /// The hog's CPU clock less its running time: it held the CPU, but did not run.
    pub stalled_ns: i64,
    pub gaps: u64,
}

/// A line of /proc/stat. Guest time is inside `user_ns` and `nice_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuTimes {
    pub user_ns: u64,
    pub nice_ns: u64,
    pub system_ns: u64,
    pub idle_ns: u64,
    pub iowait_ns: u64,
    pub irq_ns: u64,
    pub softirq_ns: u64,
    pub steal_ns: u64,
}

impl CpuTimes {
    pub fn from_columns(columns: [u64; 8]) -> Self {
        let [user_ns, nice_ns, system_ns, idle_ns, iowait_ns, irq_ns, softirq_ns, steal_ns] = columns;
        Self { user_ns, nice_ns, system_ns, idle_ns, iowait_ns, irq_ns, softirq_ns, steal_ns }
    }

    fn columns(&self) -> [u64; 8] {
        let Self { user_ns, nice_ns, system_ns, idle_ns, iowait_ns, irq_ns, softirq_ns, steal_ns } = *self;
        [user_ns, nice_ns, system_ns, idle_ns, iowait_ns, irq_ns, softirq_ns, steal_ns]
    }

    fn combine(&self, other: &Self, join: fn(u64, u64) -> u64) -> Self {
        let (left, right) = (self.columns(), other.columns());
        Self::from_columns(std::array::from_fn(|i| join(left[i], right[i])))
    }

    /// A column that fell counts as one that stood still.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut moved = self.combine(earlier, u64::saturating_sub);
        // The kernel moves time between these two after the fact. Only their sum is sound.
        let waiting_ns = self.waiting_ns().saturating_sub(earlier.waiting_ns());
        moved.iowait_ns = moved.iowait_ns.min(waiting_ns);
        moved.idle_ns = waiting_ns - moved.iowait_ns;
        moved
    }

    /// Whether a kernel can have counted this for one CPU in `length_ns`. Containers and sandboxes make counters up.
    /// The columns do not add up exactly: steal can be in idle as well, and work between ticks is in none.
    pub fn fits(&self, length_ns: u64) -> bool {
        const ROUNDING_NS: u64 = 30_000_000;
        // A CPU that was never idle had no time to lose between ticks.
        let least_ns = if self.waiting_ns() == 0 { length_ns / 3 * 2 } else { length_ns / 4 };
        let most_ns = length_ns + length_ns / 4 + ROUNDING_NS;
        (least_ns.saturating_sub(ROUNDING_NS)..=2 * most_ns).contains(&self.total_ns())
            && self.busy_ns().max(self.waiting_ns()) <= most_ns
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn total_ns(&self) -> u64 {
        self.columns().into_iter().fold(0, u64::saturating_add)
    }

    pub fn waiting_ns(&self) -> u64 {
        self.idle_ns.saturating_add(self.iowait_ns)
    }

    /// User, Nice, Sys and Intr.
    pub fn busy_ns(&self) -> u64 {
        [self.user_ns, self.nice_ns, self.system_ns].into_iter().fold(self.intr_ns(), u64::saturating_add)
    }

    pub fn intr_ns(&self) -> u64 {
        self.irq_ns.saturating_add(self.softirq_ns)
    }
}

/// What the workers did inside a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IoCounts {
    pub ops: u64,
    pub bytes: u64,
    pub written_bytes: u64,
    pub syncs: u64,
    /// Batches handed to the engine.
    pub submits: u64,
    /// Waits that set a timer, to keep the rate.
    pub timers: u64,
    /// The sum of the requests' times from submission to completion.
    pub in_flight_ns: u64,
    pub p99_ns: Option<u64>,
}

impl IoCounts {
    /// Percentiles do not add up, so the sum has none.
    pub fn plus(&self, other: &Self) -> Self {
        Self {
            ops: self.ops + other.ops,
            bytes: self.bytes + other.bytes,
            written_bytes: self.written_bytes + other.written_bytes,
            syncs: self.syncs + other.syncs,
            submits: self.submits + other.submits,
            timers: self.timers + other.timers,
            in_flight_ns: self.in_flight_ns + other.in_flight_ns,
            p99_ns: None,
        }
    }
}

/// The workers' counts beside the kernel's, from the load's start to its stop. Nothing is in flight at either end, so
/// they can be compared exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Audit {
    pub length_ns: u64,
    pub ops: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// What the kernel fetched from storage for this process.
    pub process_read_bytes: Option<u64>,
    /// The traffic of the disks under the target, whoever caused it.
    pub disks: Option<DiskCounts>,
}

impl Audit {
    pub fn plus(&self, other: &Self) -> Self {
        Self {
            length_ns: self.length_ns + other.length_ns,
            ops: self.ops + other.ops,
            read_bytes: self.read_bytes + other.read_bytes,
            written_bytes: self.written_bytes + other.written_bytes,
            process_read_bytes: super::sum_of_known(self.process_read_bytes, other.process_read_bytes, |a, b| a + b),
            disks: super::sum_of_known(self.disks, other.disks, |a, b| a.plus(&b)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiskCounts {
    pub ops: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The sum of the requests' times in the queue and the device.
    pub in_flight_ms: u64,
}

impl DiskCounts {
    /// `None` if a counter fell, as it does when the disk is replaced or, on a 32-bit kernel, when it wraps.
    pub fn since(&self, earlier: &Self) -> Option<Self> {
        Some(Self {
            ops: self.ops.checked_sub(earlier.ops)?,
            read_bytes: self.read_bytes.checked_sub(earlier.read_bytes)?,
            written_bytes: self.written_bytes.checked_sub(earlier.written_bytes)?,
            in_flight_ms: self.in_flight_ms.checked_sub(earlier.in_flight_ms)?,
        })
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self {
            ops: self.ops + other.ops,
            read_bytes: self.read_bytes + other.read_bytes,
            written_bytes: self.written_bytes + other.written_bytes,
            in_flight_ms: self.in_flight_ms + other.in_flight_ms,
        }
    }
}

/// What the point's disks did, whoever asked for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Traffic {
    pub reads: u64,
    pub writes: u64,
    pub bytes: StorageBytes,
    /// For how long the busiest of them had requests in flight.
    pub busy_ms: u64,
}

impl Traffic {
    pub fn plus(&self, other: &Self) -> Self {
        Self {
            reads: self.reads + other.reads,
            writes: self.writes + other.writes,
            bytes: self.bytes.plus(&other.bytes),
            busy_ms: self.busy_ms + other.busy_ms,
        }
    }
}

/// Interrupts, read just outside the window. CPUs that took none are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InterruptCounts {
    pub length_ns: u64,
    pub all: BTreeMap<Cpu, u64>,
    /// On the lines of the point's device.
    pub device: BTreeMap<Cpu, u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_that_fall_give_no_spike() {
        let before = CpuTimes::from_columns([10, 0, 10, 100, 50, 0, 0, 9]);
        let after = CpuTimes::from_columns([12, 0, 11, 130, 30, 0, 0, 4]);
        assert_eq!(after.since(&before), CpuTimes::from_columns([2, 0, 1, 10, 0, 0, 0, 0]));
    }
}
