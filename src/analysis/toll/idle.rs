//! The cost while some CPUs are idle. A host with a quota steals time only from a guest that wants all of its CPUs, as
//! one with hogs does.

use crate::analysis::estimates::{divide, estimate};
use crate::analysis::io;
use crate::analysis::rounds::Rounds;
use crate::model::experiment::Window;
use crate::model::figures::Estimate;
use crate::model::report::{Toll, WithIdleCpus};
use crate::model::work::Runs;

/// A smaller difference is not worth a second figure.
const LEAST_SHARE: f64 = 0.1;

/// In cores.
fn steal(window: &Window) -> f64 {
    window.share(window.cpus.iter().filter_map(|cpu| cpu.times).map(|times| times.steal_ns).sum())
}

/// The load may be faster or slower without hogs, so this is scaled to its speed beside them.
fn steal_without_hogs(rounds: &Rounds<'_>) -> Option<Estimate> {
    let cores = estimate(rounds.alone.iter().map(|window| steal(window)))?;
    let speed = |windows: &[&Window]| io::per_s(windows, |io| io.ops);
    Some(cores.times(divide(speed(&rounds.main())?, speed(&rounds.alone)?)?))
}

/// A load that ends by itself never runs without hogs.
fn of_runs(runs: &Runs, guest: Estimate) -> Option<WithIdleCpus> {
    let all_s = runs.cpu_s.filter(Estimate::is_positive)?.value;
    let steal_s = runs.hypervisor_cpu_s.filter(Estimate::is_positive)?.value;
    let late_margin_s = runs.aftermath.map_or(0.0, |after| after.cpu_s.margin());
    let cpu_s = Estimate::new(all_s - steal_s, guest.margin() * runs.elapsed_s + late_margin_s);
    (steal_s >= LEAST_SHARE * all_s).then_some(WithIdleCpus { cores: guest, cpu_s, is_lower_bound: true })
}

pub fn cost(rounds: &Rounds<'_>, toll: &Toll, runs: Option<&Runs>) -> Option<WithIdleCpus> {
    let guest = toll.guest?;
    if let Some(runs) = runs {
        return of_runs(runs, guest);
    }
    let all = toll.headline().filter(Estimate::is_positive)?.value;
    let beside_hogs = toll.parts.hypervisor?;
    let alone = steal_without_hogs(rounds);
    let kept = alone.map_or(0.0, |steal| steal.value);
    if beside_hogs.low <= kept || beside_hogs.value - kept < LEAST_SHARE * all {
        return None;
    }
    let measured = alone.and_then(|steal| Estimate::new(guest.value + kept, guest.margin().hypot(steal.margin())));
    // Two or three windows can give an interval that rules nothing out.
    let measured = measured.filter(|cores| cores.is_positive() && cores.high < all);
    Some(WithIdleCpus { cores: measured.unwrap_or(guest), cpu_s: None, is_lower_bound: measured.is_none() })
}
