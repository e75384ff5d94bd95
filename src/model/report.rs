//! What a record means. Costs are in cores unless a name gives a unit, and unknown is `None`.

use serde::Serialize;

use super::Cpu;
use super::choice::{Ranking, Versus};
use super::experiment::{Audit, CpuTimes, Ending, Placement};
use super::figures::{Basis, Estimate, Latency, Verdict};
use super::finding::Finding;
use super::foreign::Foreign;
use super::hogs::WakeupCheck;
use super::job::{JobFacts, JobReport};
use super::kinds::Kind;
use super::load::Load;
use super::machine::{MachineFacts, Tuning};
use super::stacks::Stacks;
use super::study::{CommandLatency, Sweep};
use super::trace::{LayerCost, TraceReport};
use super::warning::{Concern, Warning};
use super::watch::summary::{Method, Rates, Watch};
use super::work::{FsReport, Program, Runs, Victim};

pub const FORMAT: &str = "iotoll";
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    #[cfg_attr(test, schemars(extend("const" = FORMAT)))]
    pub format: &'static str,
    #[cfg_attr(test, schemars(extend("const" = FORMAT_VERSION)))]
    pub version: u32,
    pub kind: Kind,
    /// RFC 3339, in UTC.
    pub started: String,
    pub ending: Ending,
    pub points: Vec<PointReport>,
    #[serde(flatten)]
    pub answer: Answer,
    /// `render` adds these to the JSON, in words.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    pub instrument: Instrument,
    pub machine: MachineFacts,
}

/// What a kind of result says beyond its points.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Answer {
    Selftest {
        selftest: Selftest,
    },
    Sweep {
        sweep: Box<Sweep>,
    },
    Latency {
        latency: Vec<CommandLatency>,
    },
    Fs {
        fs: FsReport,
    },
    Job {
        job: JobFacts,
    },
    Versus {
        /// One for each command after the first.
        versus: Vec<Versus>,
        /// It takes three turns.
        ranking: Option<Ranking>,
    },
    Watch {
        method: Method,
        watch: Box<Watch>,
    },
    Points {},
}

impl Report {
    pub fn selftest(&self) -> Option<&Selftest> {
        if let Answer::Selftest { selftest } = &self.answer { Some(selftest) } else { None }
    }

    pub fn sweep(&self) -> Option<&Sweep> {
        if let Answer::Sweep { sweep } = &self.answer { Some(sweep) } else { None }
    }

    pub fn latency(&self) -> Option<&[CommandLatency]> {
        if let Answer::Latency { latency } = &self.answer { Some(latency) } else { None }
    }

    pub fn fs(&self) -> Option<&FsReport> {
        if let Answer::Fs { fs } = &self.answer { Some(fs) } else { None }
    }

    pub fn job(&self) -> Option<&JobFacts> {
        if let Answer::Job { job } = &self.answer { Some(job) } else { None }
    }

    pub fn versus(&self) -> Option<&[Versus]> {
        if let Answer::Versus { versus, .. } = &self.answer { Some(versus) } else { None }
    }

    pub fn ranking(&self) -> Option<&Ranking> {
        if let Answer::Versus { ranking, .. } = &self.answer { ranking.as_ref() } else { None }
    }

    pub fn watch(&self) -> Option<&Watch> {
        if let Answer::Watch { watch, .. } = &self.answer { Some(watch) } else { None }
    }

    /// The most expensive first. `None` unless it was traced.
    pub fn findings(&self) -> Option<Vec<Finding>> {
        if let Some(watch) = self.watch() {
            return watch.findings.clone();
        }
        let mut all = Vec::new();
        for (index, point) in self.points.iter().enumerate() {
            let index = (self.points.len() > 1).then_some(index);
            all.extend(point.findings.iter().flatten().map(|finding| Finding { point: index, ..finding.clone() }));
        }
        all.sort_by(|a, b| b.cores.value.total_cmp(&a.cores.value));
        self.points.iter().any(|point| point.findings.is_some()).then_some(all)
    }

    /// Those of one point, and of the whole run.
    pub fn concerns(&self, point: usize) -> impl Iterator<Item = &Concern> {
        let warnings = self.warnings.iter().filter(move |warning| warning.point.is_none_or(|own| own == point));
        warnings.map(|warning| &warning.concern)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Instrument {
    pub program: Program,
    pub cpus: Vec<Cpu>,
    /// The largest of the hogs' thresholds. A shorter interruption counts as slowdown.
    pub gap_threshold_ns: Option<u64>,
    /// How often the hogs called `sched_yield`. `None` if they never did.
    pub yield_every_ns: Option<u64>,
    pub wakeups: Option<WakeupCheck>,
    /// What sampling, analysis and progress cost.
    pub own_cost: Option<f64>,
    pub irq_time_accounted: bool,
    pub clocks_include_steal: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PointReport {
    pub name: String,
    pub skipped: Option<String>,
    #[serde(flatten, serialize_with = "Load::as_reported")]
    #[cfg_attr(test, schemars(with = "super::load::ReportedLoad"))]
    pub load: Load,
    pub rounds: usize,
    pub rounds_set_aside: usize,
    pub io: Io,
    /// `None` without hogs.
    pub toll: Option<Toll>,
    /// The CPUs that `slowdown` and the bars cover.
    pub involved_cpus: Vec<Cpu>,
    /// Where the load's threads could run, and why, if iotoll chose.
    pub io_cpus: Vec<Cpu>,
    pub placement: Option<Placement>,
    pub foreign: Foreign,
    /// What systat would show for the load without hogs.
    pub systat: Option<CpuSplit>,
    pub interrupts: Option<DeviceInterrupts>,
    /// `None` unless it was traced.
    pub layers: Option<Vec<LayerCost>>,
    pub trace: Option<TraceReport>,
    /// The record has these.
    #[serde(skip)]
    pub stacks: Stacks,
    /// The JSON has those of all points together. `None` unless it was traced.
    #[serde(skip)]
    pub findings: Option<Vec<Finding>>,
    /// The total of a watch, and how it was found.
    #[serde(skip)]
    pub watched: Option<(Rates, Method)>,
    pub runs: Option<Runs>,
    pub victim: Option<Victim>,
    /// Empty unless it is a group of a job file.
    pub jobs: Vec<JobReport>,
    /// Those of its disks' queues, its mount and the CPUs, while it ran.
    pub settings: Tuning,
}

impl PointReport {
    /// A rewrite moves each byte twice, and Bonnie counts it once.
    pub fn phase_mib_per_s(&self) -> Option<f64> {
        let passes = if self.load.phase() == Some(super::kinds::Phase::Rewrite) { 2.0 } else { 1.0 };
        Some(self.io.bytes_per_s? / passes / super::units::MIB as f64)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Io {
    /// What `ops`, and every figure for one I/O, counts.
    pub unit: IoUnit,
    pub ops: u64,
    pub bytes: u64,
    pub iops: Option<f64>,
    pub bytes_per_s: Option<f64>,
    /// `bytes_per_s` with its interval, where there are rounds to give one.
    pub throughput_bytes_per_s: Option<Estimate>,
    pub latency_us: Option<Latency>,
    pub alone_iops: Option<f64>,
    pub alone_bytes_per_s: Option<f64>,
    pub alone_latency_us: Option<Latency>,
    /// The change in throughput that the hogs made, if that is resolved and over a fifth.
    pub hogs_change_share: Option<f64>,
    /// The workers' own CPU clocks: all that a plain benchmark sees.
    pub process_us_per_io: Option<Estimate>,
    pub process_cores: Option<f64>,
    /// Requests in flight, on average.
    pub depth: Option<f64>,
    pub device_depth: Option<f64>,
    /// Requests in a submission, on average.
    pub batch: Option<f64>,
    pub syncs: u64,
    /// Of the calls of `fsync` and `fdatasync` that the workload asked for.
    pub sync_latency_us: Option<Latency>,
    pub alone_sync_latency_us: Option<Latency>,
    /// The share of the bytes read that the kernel fetched from a disk.
    pub from_device_share: Option<f64>,
    /// The workers' counts beside the kernel's, over the whole run, settling included.
    pub audit: Audit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum IoUnit {
    /// One of the workers' reads, writes, commits or files.
    #[default]
    Operation,
    /// A request as the disks count it. iotoll cannot see a command's own calls.
    DiskRequest,
}

impl std::fmt::Display for IoUnit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if *self == Self::DiskRequest { "disk request" } else { "I/O" })
    }
}

impl Io {
    /// Whether the page cache served much of a phase. Random reads find a few of their blocks there by chance.
    pub fn is_cached(&self) -> bool {
        self.from_device_share.is_some_and(|share| share < 0.8)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Toll {
    pub total: Option<Estimate>,
    pub taken: Option<Estimate>,
    pub slowdown: Option<Estimate>,
    /// The rise in User, Sys and Intr beside the hogs.
    pub accounted: Option<Estimate>,
    /// What top and mpstat show for the load, Nice included. It is measured without hogs where the load can run so.
    pub shown: Option<Estimate>,
    /// `guest` over `shown`, for each I/O.
    pub guest_over_shown: Option<Estimate>,
    /// The line behind the headline, `us_per_io` and `us_per_mib`.
    pub basis: Basis,
    pub us_per_io: Option<Estimate>,
    pub us_per_mib: Option<Estimate>,
    pub parts: Parts,
    /// The basis less `hypervisor`.
    pub guest: Option<Estimate>,
    /// `None` unless a tenth of the cost or more is steal that was not seen without the hogs.
    pub with_idle_cpus: Option<WithIdleCpus>,
    /// The basis less `io_threads`.
    pub beyond_io_threads: Option<Estimate>,
    /// Where the basis cannot be told from zero but some of its parts can: the sum of their lower bounds.
    pub at_least: Option<f64>,
    /// The rise in unrelated user processes. The hogs lost that too, but it is in no other line.
    pub foreign: Option<Estimate>,
    /// On a large machine, the slowdown of the CPUs that are not involved. It is outside `total`.
    pub other_cpus_slowdown: Option<Estimate>,
    /// The part of `taken` that the timers of `--rate-iops` cost.
    pub pacing: Option<Estimate>,
    pub largest_threads: Vec<ThreadCost>,
    pub per_cpu: Vec<CpuToll>,
    /// Each round, or each slice of a load that ran undisturbed.
    pub over_time: Vec<Moment>,
}

/// The cost of the same work with only the steal that the hypervisor takes while the hogs rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WithIdleCpus {
    pub cores: Estimate,
    /// For one run of a load that ends by itself.
    pub cpu_s: Option<Estimate>,
    /// That steal was not measured, so these figures have none.
    pub is_lower_bound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Moment {
    pub at_s: f64,
    pub total: f64,
    pub taken: f64,
}

impl Toll {
    pub fn headline(&self) -> Option<Estimate> {
        match self.basis {
            Basis::Total => self.total,
            Basis::Taken => self.taken,
        }
    }
}

/// The parts of `taken`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Parts {
    pub io_threads: Option<Estimate>,
    pub other_threads: Option<Estimate>,
    pub interrupts: Option<Estimate>,
    pub hypervisor: Option<Estimate>,
    pub unexplained: Option<Estimate>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ThreadCost {
    pub name: String,
    pub cost: Estimate,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuToll {
    pub cpu: Cpu,
    pub total: Option<Estimate>,
    pub taken: Option<Estimate>,
    pub interrupts: Option<Estimate>,
}

/// In percent. `idle` includes `iowait`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuSplit {
    pub sys: f64,
    pub intr: f64,
    pub user: f64,
    pub nice: f64,
    pub steal: f64,
    pub idle: f64,
    pub iowait: f64,
}

impl CpuSplit {
    /// `None` when no column moved.
    pub fn of(times: &CpuTimes) -> Option<Self> {
        let total_ns = times.total_ns();
        let percent = |ns: u64| 100.0 * ns as f64 / total_ns as f64;
        (total_ns > 0).then(|| Self {
            sys: percent(times.system_ns),
            intr: percent(times.intr_ns()),
            user: percent(times.user_ns),
            nice: percent(times.nice_ns),
            steal: percent(times.steal_ns),
            idle: percent(times.waiting_ns()),
            iowait: percent(times.iowait_ns),
        })
    }

    pub fn modes(&self) -> [(&'static str, f64); 7] {
        let Self { sys, intr, user, nice, steal, idle, iowait } = *self;
        [
            ("sys", sys),
            ("intr", intr),
            ("user", user),
            ("nice", nice),
            ("steal", steal),
            ("idle", idle),
            ("iowait", iowait),
        ]
    }
}

/// The interrupts that the load added on its device's lines.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeviceInterrupts {
    pub per_s: Option<Estimate>,
    pub per_io: Option<Estimate>,
    pub us_per_interrupt: Option<Estimate>,
    /// Busiest first.
    pub cpus: Vec<CpuRate>,
    /// The hogs' added gaps for each interrupt on a measured CPU. Below 1, the rest hit other threads.
    pub gaps_per_interrupt: Option<Estimate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CpuRate {
    pub cpu: Cpu,
    pub per_s: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Selftest {
    pub verdict: Verdict,
    pub wakeups: Option<WakeupCheck>,
    /// One for each point.
    pub cases: Vec<SelftestCase>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SelftestCase {
    pub name: String,
    pub known: Option<f64>,
    /// The part of the ledger where the cost belongs, and what that part shows.
    pub line: &'static str,
    pub in_line: Option<Estimate>,
    pub verdict: Verdict,
    /// Why it did not pass.
    pub reasons: Vec<String>,
}
