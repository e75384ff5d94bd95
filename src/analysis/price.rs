//! The time that a load takes, less steal, on a machine that has other work.
//!
//! `taken` is exact on a quiet machine, but moves with other people's work, and with how that reacts to the load. The
//! sum of the load's own parts does not, but is coarse where the kernel counts interrupts in ticks.

use super::accounting::Accounting;
use super::rounds::Rounds;
use super::{divide, estimate, ledger};
use crate::model::{Basis, Estimate, PointReport, Window};

/// Layers that do their work in the caller, or where the interrupt came.
const WITHOUT_THREADS: [&str; 6] = ["disk", "partition", "nvme-multipath", "dm", "dm-lvm", "raid0"];

/// Below this crowding, the more precise of the two is used.
const QUIET: f64 = 1.1;

/// Workers, interrupts and the kernel's storage threads, in cores.
fn own_parts(window: &Window, accounting: Accounting, interrupt_scale: f64) -> Option<f64> {
    let (held, tasks) = (accounting.holders(window, &[]), window.tasks.as_ref()?);
    held.other_threads?;
    Some(
        held.io_threads + held.interrupts * interrupt_scale + divide(tasks.storage_ns? as f64, tasks.length_ns as f64)?,
    )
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

/// In cores. `None` if a hog was starved.
pub fn price(rounds: &Rounds<'_>, point: &PointReport, accounting: Accounting) -> Option<Estimate> {
    let (machine, rows) = (&rounds.record.machine, ledger::rows(&rounds.pairs, &point.involved_cpus, accounting));
    let tick = divide(ledger::TICK_NS, rows.iter().map(|row| row.pair.loaded.length_ns as f64).sum())?;
    let in_ticks = |applies: bool| if applies { tick } else { 0.0 };
    let less_steal = rows.iter().map(|row| row.cost(Basis::Taken) - row.rise(|held| held.hypervisor).unwrap_or(0.0));
    let whole = estimate(less_steal).map(|cores| cores.widened(in_ticks(machine.steal_reported)));
    // Unless the kernel accounts them, interrupts show only while a hog has the CPU. Other work gets its share too.
    let crowding = crowding(rounds);
    let scale = if accounting.irq_time { 1.0 } else { crowding };
    let rises = rows.iter().filter_map(|row| row.pair.rise(|window| own_parts(window, accounting, scale)));
    let parts = estimate(rises).map(|cores| cores.widened(in_ticks(accounting.irq_time)));
    let mut layers = point.target.iter().flat_map(|target| &target.device.layers);
    let hogs_see_all = rounds.record.cpus.len() >= machine.online_cpu_count
        || layers.all(|layer| WITHOUT_THREADS.contains(&&*layer.kind));
    parts
        .into_iter()
        .chain(whole.filter(|_| hogs_see_all && (crowding < QUIET || parts.is_none())))
        .min_by(|a, b| a.margin().total_cmp(&b.margin()))
}
