//! What the kernel's CPU clocks include, and from that, who had the CPUs in a window.

use crate::analysis::estimates::divide;
use crate::model::Cpu;
use crate::model::experiment::{CpuTimes, CpuWindow, Experiment, Role, Window};
use crate::model::machine::MIN_INTERRUPT_NS;

/// The step of /proc/stat.
pub const TICK_NS: f64 = 1e7;
/// Two such steps. Less than this could be rounding.
const VISIBLE_NS: u64 = 20_000_000;
/// Below this share of a CPU, steal is too small to tell where it is counted, or to matter.
const MIN_STEAL: f64 = 0.005;
/// More than this is no longer the tick, but interrupts for other people's work.
const MAX_BACKGROUND: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub struct Accounting {
    /// Interrupts have their own columns, and are left out of the threads' clocks.
    pub irq_time: bool,
    /// Without paravirtual time accounting, a thread's clock runs on while the host has its CPU.
    pub clocks_include_steal: bool,
    /// The stalls that come with each unit of running, load or no load: the timer ticks of guest and host. Every
    /// thread's clock has them, so a core's worth of running is that much less than a core's worth of time.
    pub background: f64,
    /// The part of a hog's running time that is under Sys.
    yield_share: f64,
    /// Some hypervisors do not tell.
    steal_known: bool,
    kernel_threads_visible: bool,
}

/// In cores. No time is in two of these.
pub struct Holders {
    pub io_threads: f64,
    /// With other people's processes.
    pub other_threads: Option<f64>,
    pub interrupts: f64,
    pub hypervisor: Option<f64>,
    /// User, Sys and Intr, as /proc/stat has them, less the hogs' own.
    pub accounted: Option<f64>,
    /// The same with Nice.
    pub busy: Option<f64>,
    /// The part of a thread's clock that is not hidden steal.
    pub real: f64,
}

fn hog_clock(window: &Window, cpu: &CpuWindow) -> f64 {
    cpu.hog.map_or(0.0, |hog| (hog.running_ns as f64 + hog.stalled_ns as f64) / window.length_ns as f64)
}

fn steal(window: &Window, cpu: &CpuWindow) -> f64 {
    window.share(cpu.times.map_or(0, |times| times.steal_ns))
}

fn task_share(window: &Window, part: fn(&crate::model::tasks::TaskTimes) -> u64) -> Option<f64> {
    let tasks = window.tasks.as_ref()?;
    divide(part(tasks) as f64, tasks.length_ns as f64)
}

/// The kernel can switch interrupt accounting at run time, so the run itself is the best witness.
fn irq_time_accounted(record: &Experiment) -> bool {
    let cpus = record.windows.iter().flat_map(|window| window.cpus.iter().map(move |cpu| (window, cpu)));
    let (irq_ns, interrupts) = cpus.fold((0, 0), |(irq_ns, interrupts), (window, cpu)| {
        let count = window.interrupts.as_ref().and_then(|counts| counts.all.get(&cpu.cpu)).unwrap_or(&0);
        (irq_ns + cpu.times.map_or(0, |times| times.irq_ns), interrupts + count)
    });
    let least_ns = u64::saturating_mul(interrupts, MIN_INTERRUPT_NS);
    if irq_ns.max(least_ns) >= VISIBLE_NS { irq_ns >= least_ns } else { record.machine.irq_time_accounted }
}

impl Accounting {
    pub fn detect(record: &Experiment) -> Self {
        let hogged = record.windows.iter().filter(|window| window.role != Role::Alone && window.disturbance.is_none());
        let machine = &record.machine;
        let mut accounting = Self {
            irq_time: irq_time_accounted(record),
            clocks_include_steal: false,
            background: 0.0,
            yield_share: record.hogs.as_ref().map_or(0.0, |hogs| hogs.yield_share()),
            steal_known: !machine.virtual_machine || machine.steal_reported,
            kernel_threads_visible: machine.kernel_threads_visible,
        };
        // Beside hogs no CPU is idle. The clocks then add up to all of the time, or to all but the steal.
        let (mut unclocked, mut stolen, mut windows) = (0.0, 0.0, 0.0);
        for window in hogged {
            let on_cpus = |cpu| 1.0 - hog_clock(window, cpu) - accounting.irq_columns(window, cpu);
            let tasks = task_share(window, |tasks| tasks.total_ns).unwrap_or(0.0) - accounting.counted_twice(window);
            unclocked += window.cpus.iter().map(on_cpus).sum::<f64>() - window.share(window.io_cpu_ns) - tasks;
            stolen += window.cpus.iter().map(|cpu| steal(window, cpu)).sum::<f64>();
            windows += 1.0;
        }
        accounting.steal_known |= stolen > 0.0;
        accounting.clocks_include_steal = stolen > MIN_STEAL * windows && unclocked < stolen / 2.0;
        accounting.background = accounting.usual_background(record);
        accounting
    }

    fn usual_background(&self, record: &Experiment) -> f64 {
        let quiet = record.windows.iter().filter(|window| window.role == Role::Quiet);
        let (mut stalled, mut running) = (0.0, 0.0);
        for (window, cpu) in quiet.flat_map(|window| window.cpus.iter().map(move |cpu| (window, cpu))) {
            stalled += self.stalled(window, cpu);
            running += window.share(cpu.hog.unwrap_or_default().running_ns);
        }
        divide(stalled, running).unwrap_or(0.0).clamp(0.0, MAX_BACKGROUND)
    }

    /// Without interrupt accounting the softirq column is a sample of time that the threads' clocks already hold.
    fn irq_columns(&self, window: &Window, cpu: &CpuWindow) -> f64 {
        window.share(cpu.times.filter(|_| self.irq_time).map_or(0, |times| times.intr_ns()))
    }

    /// ksoftirqd's time is on its own clock and in the softirq column.
    fn counted_twice(&self, window: &Window) -> f64 {
        task_share(window, |tasks| tasks.ksoftirqd_ns).filter(|_| self.irq_time).unwrap_or(0.0)
    }

    /// The steal that is inside the clocks of a CPU's threads.
    fn hidden_steal(&self, window: &Window, cpu: &CpuWindow) -> f64 {
        if self.clocks_include_steal { steal(window, cpu) } else { 0.0 }
    }

    fn stalled(&self, window: &Window, cpu: &CpuWindow) -> f64 {
        let stalled = cpu.hog.map_or(0.0, |hog| hog.stalled_ns as f64 / window.length_ns as f64);
        stalled - self.hidden_steal(window, cpu) * hog_clock(window, cpu)
    }

    /// The share of one CPU that went to interrupts and other stalls, beyond the background.
    pub fn interrupts(&self, window: &Window, cpu: &CpuWindow) -> f64 {
        let background = self.background * window.share(cpu.hog.map_or(0, |hog| hog.running_ns));
        self.stalled(window, cpu) - background + self.irq_columns(window, cpu)
    }

    /// The share of one CPU that threads other than its hog had.
    pub fn threads(&self, window: &Window, cpu: &CpuWindow) -> f64 {
        let outside_clocks = steal(window, cpu) - self.hidden_steal(window, cpu) + self.irq_columns(window, cpu);
        1.0 - hog_clock(window, cpu) - outside_clocks
    }

    /// The share of one CPU that would be accounted as busy if its hog were not there.
    pub fn beside_hog(&self, window: &Window, cpu: &CpuWindow) -> f64 {
        self.threads(window, cpu) * (1.0 - self.hidden_steal(window, cpu)) + self.irq_columns(window, cpu)
    }

    pub fn holders(&self, window: &Window, left_out: &[Cpu]) -> Holders {
        let cpus = || window.cpus.iter().filter(|cpu| !left_out.contains(&cpu.cpu));
        let summed = || cpus().try_fold(CpuTimes::default(), |sum, cpu| Some(sum.plus(&cpu.times?)));
        let times = window.all_times.filter(|_| left_out.is_empty()).or_else(summed);
        let columns = |part: fn(CpuTimes) -> u64| times.map(|times| window.share(part(times)));
        let on_hogs: f64 = cpus().map(|cpu| self.interrupts(window, cpu) - self.irq_columns(window, cpu)).sum();
        let in_columns = columns(|times| times.intr_ns()).filter(|_| self.irq_time).unwrap_or(0.0);
        let (io, others) = (window.share(window.io_cpu_ns), task_share(window, |tasks| tasks.total_ns));
        // Hidden steal is shared out in proportion to the clocks that it is in.
        let threads = |cpu| self.threads(window, cpu).max(0.0);
        let stolen: f64 = cpus().map(|cpu| self.hidden_steal(window, cpu) * threads(cpu)).sum();
        let real = 1.0 - divide(stolen, cpus().map(threads).sum()).unwrap_or(0.0).clamp(0.0, 1.0);
        let yields: f64 =
            cpus().map(|cpu| self.yield_share * window.share(cpu.hog.unwrap_or_default().running_ns)).sum();
        let hogs: f64 = cpus().map(|cpu| hog_clock(window, cpu) * (1.0 - self.hidden_steal(window, cpu))).sum();
        Holders {
            io_threads: io * real,
            other_threads: others.filter(|_| self.kernel_threads_visible).map(|others| others * real),
            interrupts: on_hogs + in_columns - self.counted_twice(window),
            hypervisor: columns(|times| times.steal_ns).filter(|_| self.steal_known),
            accounted: columns(|times| times.user_ns + times.system_ns + times.intr_ns()).map(|cores| cores - yields),
            busy: columns(|times| times.busy_ns()).map(|cores| cores - hogs),
            real,
        }
    }
}
