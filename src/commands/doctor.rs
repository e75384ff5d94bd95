//! `iotoll doctor`: what this machine lets iotoll see.

use std::path::Path;

use anyhow::{Context, Result};

use super::watchdog::Watchdog;
use super::{console, hogs, targets};
use crate::host::Host;
use crate::load::{Stop, Target, probe_engine};
use crate::model::Outcome;
use crate::model::doctor::{Check, Diagnosis};
use crate::model::machine::MachineFacts;
use crate::model::plan::Format;
use crate::model::report::{FORMAT, FORMAT_VERSION};
use crate::model::target::TargetFacts;
use crate::model::units::{SECOND_NS, show_cpus, show_micros};
use crate::model::workload::{EngineKind, Workload};
use crate::render;
use crate::sys::sched;
use crate::trace::{Scope, Tracer};

const OUTSIDE: &str = "run iotoll on the host, outside any container or sandbox";

pub fn run(path: Option<&Path>, format: Format) -> Result<Outcome> {
    let (host, stop) = (Host::real(), console::stop_on_signals()?);
    let machine = host.facts();
    let mut checks = hog_checks(&host, &machine, &stop)?;
    checks.extend(accounting_checks(&host, &machine));
    let tracer = Tracer::load(host.clone(), Scope::Machine { pid: None, cgroup: None }, None);
    checks.push(match tracer.map(|tracer| Vec::from_iter(tracer.blind_spots().iter().map(ToString::to_string))) {
        Ok(unseen) if unseen.is_empty() => {
            Check::ok("tracing", "gives kernel layers, each interrupt's time, and owners of I/O")
        }
        Ok(unseen) => Check::limited("tracing", format!("misses {}", unseen.join("; and ")), "use a newer kernel"),
        Err(why) => Check::limited("tracing", format!("is not available: {why}"), why.remedy()),
    });
    for lack in &machine.lacks {
        checks.push(Check::limited(
            "container",
            format!("hides {}", lack.loss()),
            format!("give it {}", lack.remedy()),
        ));
    }
    checks.extend([EngineKind::IoUring, EngineKind::Libaio].map(engine_check));
    let examine = || {
        let target = targets::open(&host, path, &[])?;
        let facts = targets::describe(&host, &target);
        Ok((target_checks(&host, &target, &facts), facts))
    };
    let target = match Watchdog::new(stop, 15 * SECOND_NS, 1).watch::<Result<_>>(targets::name(path), examine) {
        Ok((more, facts)) => {
            checks.extend(more);
            Some(facts)
        }
        Err(error) if path.is_some_and(|path| !path.exists()) => return Err(error),
        Err(error) => {
            checks.push(Check::limited("target", format!("{error:#}"), "iotoll doctor with another target"));
            None
        }
    };
    let diagnosis = Diagnosis { format: FORMAT, version: FORMAT_VERSION, kind: "doctor", checks, target, machine };
    console::print(|out| match format {
        Format::Json => render::json::write(out, &diagnosis),
        _ => out.write_all(render::doctor::text(&diagnosis).as_bytes()),
    })?;
    Ok(Outcome::Done)
}

/// The first check if `ok`, and otherwise the second with its remedy.
fn either(name: &'static str, ok: bool, found: &str, missing: &str, remedy: &str) -> Check {
    if ok { Check::ok(name, found) } else { Check::limited(name, missing, remedy) }
}

/// Starts real hogs, for a moment.
fn hog_checks(host: &Host, machine: &MachineFacts, stop: &Stop) -> Result<Vec<Check>> {
    let cpus = sched::allowed_cpus()?;
    let (_, facts) = hogs::start(host, &cpus, None, stop)?;
    let threshold_ns = facts.calibration.iter().map(|hog| hog.gap_threshold_ns).max().unwrap_or(0);
    let moved = facts.moved_to.as_ref().map_or(String::new(), |path| format!(" (moved to the cgroup {path})"));
    let wakeups = facts.wakeup_check().context("the trial of wake-ups did not run")?;
    let delay = format!("hogs keep a woken thread waiting for {}", show_micros(wakeups.delay_us));
    Ok(vec![
        either(
            "CPUs",
            cpus.len() >= machine.online_cpu_count,
            &format!("hogs can run on all of them: {}", show_cpus(&cpus)),
            &format!("hogs can run only on {}; interrupts on other CPUs are missed", show_cpus(&cpus)),
            "run iotoll without taskset or a cpuset; name CPUs in isolcpus with --cpus",
        ),
        either(
            "gap threshold",
            threshold_ns <= 1000,
            &format!("hogs notice any interruption over {threshold_ns} ns"),
            &format!("interruptions under {threshold_ns} ns count as slowdown, since the clock is slow to read"),
            "boot with a fast clock source, such as clocksource=tsc, if it is stable on this machine",
        ),
        either(
            "yielding",
            facts.cannot_yield.is_none(),
            &format!("hogs give way to all other work{moved}"),
            &format!("hogs can slow other people's work: {}{moved}", facts.cannot_yield.as_deref().unwrap_or_default()),
            facts.remedy.as_deref().unwrap_or_default(),
        ),
        either(
            "wake-ups",
            wakeups.ok,
            &delay,
            &format!("{delay}, which slows commits and forks"),
            "spare the CPUs of such work with --cpus, or measure with --hog none",
        ),
        either(
            "CPU quota",
            machine.cpu_quota.is_none_or(|cores| cores >= cpus.len() as f64),
            "none that the hogs can reach",
            &format!("{:.2} cores; hogs would get the workers throttled", machine.cpu_quota.unwrap_or_default()),
            "lift the quota, or measure fewer --cpus than it allows",
        ),
    ])
}

fn accounting_checks(host: &Host, machine: &MachineFacts) -> Vec<Check> {
    let mut checks = vec![
        either(
            "/proc/stat",
            host.stat().is_some(),
            "gives the systat bars and what the accounting shows",
            "is missing or all zeros: no systat bars, steal or figure of what top shows",
            OUTSIDE,
        ),
        either(
            "interrupt time",
            machine.irq_time_accounted,
            "is accounted by the kernel",
            "is not accounted: top misses it, and interrupts that hit a worker count as the worker's",
            "lower --rate-iops, so that they hit a hog; or use a kernel with CONFIG_IRQ_TIME_ACCOUNTING",
        ),
        either(
            "interrupts",
            host.all_interrupts().is_some(),
            "are counted in /proc/interrupts",
            "/proc/interrupts is empty: no rate, CPUs or cost for the device's interrupts",
            "a watch does without it; to measure in a container, unmask /proc, as a privileged one has it",
        ),
        either(
            "kernel threads",
            machine.kernel_threads_visible,
            "are visible, and are named in the ledger",
            "are hidden, so their time shows as unexplained",
            "run iotoll in the host's PID namespace, and as root if /proc has hidepid",
        ),
        either(
            "I/O counters",
            host.process_read_bytes().is_some() && host.disk_stats(|_| true).is_some(),
            "show whether reads reach a disk",
            "/proc/self/io or /proc/diskstats is missing, so a cache is harder to tell from a disk",
            OUTSIDE,
        ),
    ];
    if machine.virtual_machine {
        let finding = match machine.steal_reported {
            true => "reports steal, but its work on other cores cannot be seen",
            false => "has reported no steal, so its time shows as interrupts; its work on other cores cannot be seen",
        };
        checks.push(Check::limited("hypervisor", finding, "measure on the host too, for the whole cost"));
    }
    checks
}

fn engine_check(kind: EngineKind) -> Check {
    let name = kind.into_str();
    match probe_engine(kind) {
        Ok(features) if features.is_empty() => Check::ok(name, "is available"),
        Ok(features) => Check::ok(name, format!("is available, with {}", features.join(", "))),
        Err(error) => {
            Check::limited(name, format!("is refused: {error}"), "another --ioengine; auto picks one that works")
        }
    }
}

fn target_checks(host: &Host, target: &Target, facts: &TargetFacts) -> Vec<Check> {
    let alignment = targets::alignment(host, target);
    let smallest = Workload { bs: alignment.unwrap_or(0).max(512), ..Workload::default() };
    let direct = match (target.check(&smallest, alignment), alignment) {
        (Ok(()), Some(bytes)) => Check::ok("direct I/O", format!("works, in multiples of {bytes} bytes")),
        (Ok(()), None) => Check::ok("direct I/O", "is accepted"),
        (Err(error), _) => Check::limited("direct I/O", format!("{error:#}"), "another target"),
    };
    let cause = match facts {
        TargetFacts { in_memory: true, .. } => "is in memory, not on a disk",
        TargetFacts { has_holes: true, .. } => "is sparse or preallocated: the CPU makes up some of its data",
        _ if facts.device.disks.is_empty() => "is on no disk that iotoll can see",
        _ => "",
    };
    let lines = facts.device.interrupts.len();
    vec![
        direct,
        either(
            "target's data",
            cause.is_empty(),
            "is on a disk",
            cause,
            "a directory on a local disk, or a block device",
        ),
        either(
            "IRQ lines",
            lines > 0,
            &format!("{lines} found for the target's controller"),
            "are unknown: their time is in the cost, but they cannot be counted",
            "a target on a local disk, outside any container",
        ),
    ]
}
