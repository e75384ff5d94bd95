//! The device's interrupts: how many, where, and at what price.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::estimates::{divide, estimate, ratio};
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::Accounting;
use crate::analysis::rounds::evidence::Pair;
use crate::model::Cpu;
use crate::model::experiment::{InterruptCounts, Window};
use crate::model::figures::Estimate;
use crate::model::kinds::Kind;
use crate::model::machine::SMALL_MACHINE_CPUS;
use crate::model::report::{CpuRate, DeviceInterrupts};

/// A CPU with less than this share of the device's interrupts is not said to serve it.
const SERVING_SHARE: f64 = 0.01;
/// With more than this share of its interrupts in quiet windows too, the device has other users.
const SHARED_SHARE: f64 = 0.1;
const USED_SHARE: f64 = 0.02;
/// With fewer interrupts than this for each I/O on CPUs without a hog, its completions were not there.
const STRAY_SHARE: f64 = 0.25;
/// The device must cause this share of the interrupts that are priced, or the price is of something else.
const DEVICE_SHARE: f64 = 0.75;

type Counts = fn(&InterruptCounts) -> &BTreeMap<Cpu, u64>;
const DEVICE: Counts = |counts| &counts.device;
const ALL: Counts = |counts| &counts.all;

fn per_s(window: &Window, counts: Counts, on: impl Fn(Cpu) -> bool) -> Option<f64> {
    let interrupts = window.interrupts.as_ref()?;
    let count: u64 = counts(interrupts).iter().filter(|&(&cpu, _)| on(cpu)).map(|(_, count)| count).sum();
    divide(count as f64 * 1e9, interrupts.length_ns as f64)
}

/// The rate that the load added in each round. Without hogs there are no quiet windows, and it is the whole rate.
fn added_per_s<'a>(rounds: &Rounds<'a>, on: impl Fn(Cpu) -> bool) -> Vec<(f64, &'a Window)> {
    let rate = |window: &Window| per_s(window, DEVICE, &on);
    if rounds.has_hogs() {
        rounds.pairs.iter().filter_map(|pair| Some((pair.rise(rate)?, pair.loaded))).collect()
    } else {
        rounds.alone.iter().filter_map(|&window| Some((rate(window)?, window))).collect()
    }
}

/// Whether a CPU's rise is more than other people's I/O would give by chance, on one of hundreds of queues.
fn stands_out(rounds: &Rounds<'_>, cpu: Cpu, rises: &[f64]) -> bool {
    let count = |window: &Window| window.interrupts.as_ref().and_then(|counts| counts.device.get(&cpu).copied());
    let total = |side: for<'a> fn(&Pair<'a>) -> &'a Window| {
        rounds.pairs.iter().filter_map(|pair| count(side(pair))).sum::<u64>() as f64
    };
    let (quiet, loaded) = (total(|pair| pair.quiet), total(|pair| pair.loaded));
    let is_steady = estimate(rises.iter().copied()).is_none_or(|rise| rise.value > 1.5 * rise.margin());
    loaded - quiet > 4.0 * (loaded + quiet).sqrt() && (is_steady || loaded > 4.0 * quiet)
}

fn serving_cpus(rounds: &Rounds<'_>) -> Vec<CpuRate> {
    let counts = rounds.main().into_iter().filter_map(|window| window.interrupts.as_ref());
    let seen: BTreeSet<Cpu> = counts.flat_map(|counts| counts.device.keys().copied()).collect();
    let levels = rounds
        .pairs
        .iter()
        .filter_map(|pair| per_s(pair.quiet, DEVICE, |_| true).zip(per_s(pair.loaded, DEVICE, |_| true)));
    let is_shared = levels.map(|(quiet, loaded)| quiet - SHARED_SHARE * loaded).sum::<f64>() > 0.0;
    let rates = seen.into_iter().filter_map(|cpu| {
        let rates: Vec<f64> = added_per_s(rounds, |other| other == cpu).into_iter().map(|(rate, _)| rate).collect();
        let per_s = crate::stats::mean(&rates).filter(|&rate| rate > 0.0)?;
        (!is_shared || stands_out(rounds, cpu, &rates)).then_some(CpuRate { cpu, per_s })
    });
    let mut rates: Vec<CpuRate> = rates.collect();
    let sum: f64 = rates.iter().map(|rate| rate.per_s).sum();
    rates.retain(|rate| rate.per_s >= SERVING_SHARE * sum);
    rates.sort_by(|a, b| b.per_s.total_cmp(&a.per_s));
    rates
}

/// For a device whose own lines say nothing, as on Hyper-V or over a network: the CPUs without a hog that may have taken
/// its interrupts. `None` where /proc/interrupts cannot be seen.
pub fn unhogged_suspects(rounds: &Rounds<'_>) -> Option<Vec<Cpu>> {
    let is_unhogged = |cpu: Cpu| !rounds.record.cpus.contains(&cpu);
    let each_io = |on: &dyn Fn(Cpu) -> bool| {
        let rise = |pair: &Pair<'_>| {
            Some((pair.rise(|window| per_s(window, ALL, on))?, pair.loaded.per_s(pair.loaded.io.ops)))
        };
        ratio(rounds.pairs.iter().filter_map(rise))
    };
    if each_io(&is_unhogged)?.high < STRAY_SHARE {
        return Some(Vec::new());
    }
    let seen =
        rounds.pairs.iter().flat_map(|pair| &pair.loaded.interrupts).flat_map(|counts| counts.all.keys().copied());
    let seen: BTreeSet<Cpu> = seen.filter(|&cpu| is_unhogged(cpu)).collect();
    let mut ranked =
        Vec::from_iter(seen.into_iter().filter_map(|cpu| Some((each_io(&|other| other == cpu)?.value, cpu))));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let most = ranked.first().map_or(0.0, |&(share, _)| share);
    Some(
        ranked
            .into_iter()
            .filter(|&(share, _)| share >= most.min(most / 4.0))
            .take(SMALL_MACHINE_CPUS)
            .map(|(_, cpu)| cpu)
            .collect(),
    )
}

/// All measured CPUs of a small machine. Of a large one, those of the workers and the device, with their siblings.
pub fn involved_cpus(rounds: &Rounds<'_>) -> Vec<Cpu> {
    let record = rounds.record;
    if record.cpus.len() <= SMALL_MACHINE_CPUS {
        return record.cpus.clone();
    }
    let serving = serving_cpus(rounds).into_iter().map(|rate| rate.cpu);
    // A command is not pinned, so its CPUs are those that it was seen to use.
    let is_used = |&cpu: &Cpu| {
        let running = |w: &Window| Some(w.share(w.cpus.iter().find(|other| other.cpu == cpu)?.hog?.running_ns));
        rounds.pairs.iter().filter_map(|pair| pair.rise(running)).sum::<f64>() < -USED_SHARE * rounds.pairs.len() as f64
    };
    let workers = rounds.point.io_cpus.iter().copied().filter(|cpu| record.kind != Kind::Run || is_used(cpu));
    let mut involved: BTreeSet<Cpu> = workers.chain(serving).collect();
    involved.extend(record.cpus.first().filter(|_| involved.is_empty()));
    for core in &record.machine.smt_cores {
        if core.iter().any(|cpu| involved.contains(cpu)) {
            involved.extend(core);
        }
    }
    record.cpus.iter().copied().filter(|cpu| involved.contains(cpu)).collect()
}

/// What one round added on the CPUs that serve the device. Counts are for each second.
#[derive(Default)]
struct Added {
    device: f64,
    all: f64,
    gaps: f64,
    cores: f64,
    /// The largest share of any of these CPUs that threads took from its hog.
    threads: f64,
}

fn added(pair: &Pair<'_>, serving: &[CpuRate], accounting: Accounting) -> Option<Added> {
    let mut sum = Added::default();
    for (quiet, loaded) in pair.cpus().filter(|(cpu, _)| serving.iter().any(|rate| rate.cpu == cpu.cpu)) {
        sum.device += pair.rise(|window| per_s(window, DEVICE, |cpu| cpu == quiet.cpu))?;
        sum.all += pair.rise(|window| per_s(window, ALL, |cpu| cpu == quiet.cpu))?;
        // A hog's background of gaps shrinks with its running time.
        let (before, after) = (quiet.hog?, loaded.hog?);
        let kept = divide(pair.loaded.share(after.running_ns), pair.quiet.share(before.running_ns))?;
        sum.gaps += pair.loaded.per_s(after.gaps) - kept * pair.quiet.per_s(before.gaps);
        sum.cores += accounting.interrupts(pair.loaded, loaded) - accounting.interrupts(pair.quiet, quiet);
        sum.threads = sum.threads.max(accounting.threads(pair.loaded, loaded));
    }
    Some(sum)
}

/// The time for each interrupt. The irq columns hold every one, but a hog's clock only those that hit it.
fn price_us(added: &[Added], on_hogs: Option<Estimate>, accounting: Accounting) -> Option<Estimate> {
    let sum = |part: fn(&Added) -> f64| added.iter().map(part).sum::<f64>();
    let all_are_timed = accounting.irq_time || sum(|added| added.threads) < 0.1 * added.len() as f64;
    let timed: fn(&Added) -> f64 = match on_hogs {
        _ if sum(|added| added.device) < DEVICE_SHARE * sum(|added| added.all) => return None,
        _ if all_are_timed || on_hogs.is_some_and(|share| share.low > 0.25 && share.value >= 1.0) => {
            |added| added.device.max(added.all)
        }
        Some(share) if share.low > 0.25 => |added| added.gaps,
        _ => return None,
    };
    ratio(added.iter().map(|added| (added.cores * 1e6, timed(added)))).filter(Estimate::is_positive)
}

pub fn interrupts(rounds: &Rounds<'_>, accounting: Accounting) -> Option<DeviceInterrupts> {
    rounds.point.load.target().filter(|target| !target.device.interrupts.is_empty())?;
    let (rates, cpus) = (added_per_s(rounds, |_| true), serving_cpus(rounds));
    let one_run = || rounds.evidence().mean(|pair| pair.rise(|window| per_s(window, DEVICE, |_| true)));
    let added: Vec<Added> = rounds.pairs.iter().filter_map(|pair| added(pair, &cpus, accounting)).collect();
    let gaps_per_interrupt = ratio(added.iter().map(|added| (added.gaps, added.device)));
    Some(DeviceInterrupts {
        per_s: estimate(rates.iter().map(|&(rate, _)| rate)).or_else(one_run),
        // A command's requests include those of its writeback, whose interrupts come later.
        per_io: ratio(rates.iter().map(|&(rate, window)| (rate, window.per_s(window.io.ops))))
            .filter(|_| rounds.point.load.workloads().next().is_some()),
        us_per_interrupt: price_us(&added, gaps_per_interrupt, accounting),
        cpus,
        gaps_per_interrupt,
    })
}
