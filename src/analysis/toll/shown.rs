//! What the user's own tools would show for a load.

use crate::analysis::estimates::{divide, estimate};
use crate::analysis::io;
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::Accounting;
use crate::model::experiment::{CpuTimes, Window};
use crate::model::figures::Estimate;
use crate::model::report::Toll;

/// In cores, as mpstat has it: the busy columns over all columns.
fn busy(window: &Window) -> Option<f64> {
    let summed = || window.cpus.iter().try_fold(CpuTimes::default(), |sum, cpu| Some(sum.plus(&cpu.times?)));
    let times = window.all_times.or_else(summed)?;
    divide(times.busy_ns() as f64 * window.cpus.len() as f64, times.total_ns() as f64)
}

/// The rise over the machine's other work, which the quiet windows show.
pub fn without_hogs(rounds: &Rounds<'_>, accounting: Accounting) -> Option<Estimate> {
    let alone = estimate(rounds.alone.iter().filter_map(|window| busy(window)))?;
    let others = |window: &Window| window.cpus.iter().map(|cpu| accounting.beside_hog(window, cpu)).sum::<f64>();
    let usual = estimate(rounds.pairs.iter().map(|pair| others(pair.quiet)))?;
    // Windows that happen to hold the same number of ticks do not make the figure exact.
    let ticks = crate::analysis::rounds::accounting::TICK_NS
        / rounds.alone.iter().map(|window| window.length_ns as f64).sum::<f64>();
    Estimate::new(alone.value - usual.value, alone.margin().hypot(usual.margin()).hypot(ticks))
}

/// Steal is in neither figure. The load may be faster or slower without hogs, so each is taken for one I/O.
pub fn guest_over(rounds: &Rounds<'_>, toll: &Toll) -> Option<Estimate> {
    let is_guest = rounds.record.machine.virtual_machine;
    let guest = if is_guest { toll.guest } else { toll.headline() }.filter(Estimate::is_positive)?;
    let shown = toll.shown.filter(Estimate::is_positive)?;
    let faster_alone = match rounds.alone.is_empty() {
        true => 1.0,
        false => divide(io::per_s(&rounds.alone, |io| io.ops)?, io::per_s(&rounds.main(), |io| io.ops)?)?,
    };
    let (value, factor) = (
        faster_alone * guest.value / shown.value,
        (guest.margin() / guest.value).hypot(shown.margin() / shown.value).exp(),
    );
    (value > 0.0).then(|| Estimate { value, low: value / factor, high: value * factor })
}
