//! Which line of the ledger is "the cost". Figures that are set against each other must all come from the same one.

use crate::model::figures::{Basis, Estimate};
use crate::model::report::Toll;

/// `total` leads while its interval is at most this many times as wide as that of `taken`.
const AS_SHARP: f64 = 1.25;
/// A slowdown beyond this many margins is no accident.
const SURE_MARGINS: f64 = 1.75;
/// In cores. A smaller part shows as zero in the ledger.
const LEAST_PART: f64 = 0.0005;

/// `total` adds the slowdown to `taken`, and with it the noise of a CPU's speed. That pays when the slowdown is resolved.
pub fn choose(total: Option<Estimate>, taken: Option<Estimate>, slowdown: Option<Estimate>) -> Basis {
    let Some(((total, taken), slowdown)) = total.zip(taken).zip(slowdown) else { return Basis::Total };
    let adds_much = total.is_positive() && (slowdown.is_positive() || slowdown.high < 0.0);
    let is_as_good =
        total.margin() <= AS_SHARP * taken.margin() + 1e-6 && (total.is_positive() || !taken.is_positive());
    if adds_much || is_as_good { Basis::Total } else { Basis::Taken }
}

/// One point in twenty resolves a slowdown by luck. That must not cost a pair its precision.
fn is_lucky(toll: &Toll) -> bool {
    let is_faint = toll.slowdown.is_some_and(|slowdown| slowdown.value.abs() <= SURE_MARGINS * slowdown.margin());
    is_faint
        && toll.total.zip(toll.taken).is_some_and(|(total, taken)| total.margin() > AS_SHARP * taken.margin() + 1e-6)
}

/// The line for points that are compared: `total` if half of them chose it and all have resolved it.
pub fn common<'a>(tolls: impl Iterator<Item = &'a Toll>) -> Basis {
    let tolls: Vec<&Toll> = tolls.filter(|toll| toll.total.is_some()).collect();
    let for_total = || tolls.iter().filter(|toll| toll.basis == Basis::Total);
    let leads =
        2 * for_total().count() > tolls.len() || 2 * for_total().filter(|toll| !is_lucky(toll)).count() >= tolls.len();
    let can_take_it = |toll: &&Toll| toll.basis == Basis::Total || toll.total.is_some_and(|total| total.is_positive());
    if leads && tolls.iter().all(can_take_it) { Basis::Total } else { Basis::Taken }
}

pub fn at_least(toll: &Toll) -> Option<f64> {
    toll.headline().filter(|cores| !cores.is_positive())?;
    let parts = &toll.parts;
    let lines = [parts.io_threads, parts.interrupts, parts.other_threads, parts.hypervisor, toll.slowdown];
    let sum: f64 = lines.into_iter().flatten().map(|line| line.low).filter(|&low| low >= LEAST_PART).sum();
    (sum > 0.0).then_some(sum)
}
