//! What a load's requests cost the guest, on a machine that has other work: without steal, slowdown or a pacing timer.
//!
//! The sum of the load's own parts does not move with other people's work, but is coarse where the kernel counts
//! interrupts in ticks. `taken` is finer there. The machine decides between them and not the run, so that all probes of
//! a disk are priced alike.

use crate::analysis::estimates::{divide, estimate, ratio};
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::{Accounting, TICK_NS};
use crate::analysis::rounds::evidence::Pair;
use crate::analysis::toll::ledger::{self, Row};
use crate::model::experiment::Window;
use crate::model::figures::Estimate;
use crate::model::probe::PriceSource;
use crate::model::report::PointReport;
use crate::model::target::LayerKind;

/// Such a layer does its work in the caller, or where the interrupt came.
fn has_no_threads(kind: &LayerKind) -> bool {
    match kind {
        LayerKind::Disk | LayerKind::Partition | LayerKind::NvmeMultipath => true,
        LayerKind::Mapping(name) => ["dm", "dm-lvm", "raid0"].contains(&name.as_str()),
        LayerKind::Loop | LayerKind::Memory => false,
    }
}

/// Workers, interrupts, the kernel's storage threads and the daemons that serve the load, in cores.
fn own_parts(rounds: &Rounds<'_>, window: &Window, accounting: Accounting, interrupt_scale: f64) -> Option<f64> {
    let (held, tasks) = (accounting.holders(window, &[]), window.tasks.as_ref()?);
    held.other_threads?;
    let servers_ns: u64 = rounds.neighbours.servers_in(window).map(|own| own.cpu_ns + own.elsewhere_ns).sum();
    Some(held.io_threads + held.interrupts * interrupt_scale + tasks.share(tasks.storage_ns? + servers_ns))
}

/// The storage threads and the daemons that served the load on CPUs without a hog.
fn elsewhere(rounds: &Rounds<'_>, window: &Window) -> Option<f64> {
    let (tasks, servers) = (window.tasks.as_ref()?, rounds.neighbours.servers_in(window));
    Some(tasks.share(tasks.storage_elsewhere_ns? + servers.map(|server| server.elsewhere_ns).sum::<u64>()))
}

/// The time of the hogs and other people's work, over that of the hogs.
fn crowding(rounds: &Rounds<'_>) -> f64 {
    let (mut hogs_ns, mut others_ns) = (0, 0);
    for window in rounds.pairs.iter().map(|pair| pair.loaded) {
        hogs_ns += window.cpus.iter().flat_map(|cpu| cpu.hog).map(|hog| hog.running_ns).sum::<u64>();
        others_ns +=
            window.tasks.as_ref().map_or(0, |tasks| tasks.total_ns.saturating_sub(tasks.storage_ns.unwrap_or(0)));
    }
    let all_ns: u64 = rounds.pairs.iter().map(|pair| pair.loaded.length_ns * pair.loaded.cpus.len() as u64).sum();
    divide((hogs_ns + others_ns).min(all_ns) as f64, hogs_ns as f64).unwrap_or(1.0)
}

/// The mean cost of `loaded`, less that of as many timers as they waited for.
fn less_timers(loaded: &[Row<'_>], pacing: &[Row<'_>], cost: impl Fn(&Row<'_>) -> Option<f64>) -> Option<Estimate> {
    let timers = |Pair { loaded, .. }: Pair<'_>| loaded.per_s(loaded.io.timers);
    let net = |row: &Row<'_>| {
        let timer = pacing.iter().find(|timer| timer.pair.loaded.round == row.pair.loaded.round)?;
        Some(cost(row)? - cost(timer)? * divide(timers(row.pair), timers(timer.pair))?)
    };
    // Within a round, the noise of the quiet window cancels.
    if pacing.len() + 1 >= loaded.len() && pacing.len() > 1 {
        return estimate(loaded.iter().filter_map(net));
    }
    let (all, waits) =
        (estimate(loaded.iter().filter_map(&cost))?, estimate(loaded.iter().map(|row| timers(row.pair)))?);
    let Some(each) = ratio(pacing.iter().filter_map(|row| Some((cost(row)?, timers(row.pair))))) else {
        // A slow pace has no windows of its own, and costs too little to tell from a read.
        return Some(all);
    };
    Estimate::new(all.value - each.value * waits.value, all.margin().hypot(each.margin() * waits.value))
}

/// In cores. `None` if a hog was starved.
pub fn price(rounds: &Rounds<'_>, point: &PointReport, accounting: Accounting) -> Option<(Estimate, PriceSource)> {
    let rows = |pairs| ledger::rows(rounds, pairs, &point.involved_cpus, accounting);
    let (machine, loaded, pacing) = (&rounds.record.machine, rows(&rounds.pairs), rows(&rounds.pacing));
    let tick = divide(TICK_NS, loaded.iter().map(|row| row.pair.loaded.length_ns as f64).sum())?;
    let in_ticks = |applies: bool| if applies { tick } else { 0.0 };
    let less_steal = |row: &Row<'_>| {
        let unhogged = row.pair.rise(|window| elsewhere(rounds, window)).unwrap_or(0.0);
        Some(row.less_steal() + unhogged)
    };
    let taken = less_timers(&loaded, &pacing, less_steal).map(|cores| cores.widened(in_ticks(machine.steal_reported)));
    // Unless the kernel accounts them, interrupts show only while a hog has the CPU. Other work gets its share too.
    let scale = if accounting.irq_time { 1.0 } else { crowding(rounds) };
    let parts =
        less_timers(&loaded, &pacing, |row| row.pair.rise(|window| own_parts(rounds, window, accounting, scale)));
    let parts = parts.map(|cores| (cores.widened(in_ticks(accounting.irq_time)), PriceSource::Parts));
    let mut layers = point.load.target().into_iter().flat_map(|target| &target.device.layers);
    let hogs_see_all = rounds.record.cpus.len() >= machine.online_cpu_count
        || layers.all(|layer| has_no_threads(&layer.kind))
        || machine.kernel_threads_visible && rounds.pairs.iter().all(|pair| elsewhere(rounds, pair.loaded).is_some());
    let taken = taken.filter(|_| hogs_see_all).map(|cores| (cores, PriceSource::Taken));
    if machine.irq_time_accounted { taken.or(parts) } else { parts.or(taken) }
}
