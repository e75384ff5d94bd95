//! Prices an interrupt's entry and exit, which no hook can see, from a hog's gaps around the handlers.

use crate::model::hogs::Gap;
use crate::model::watch::cost::Amount;
use crate::trace::InterruptEvent;

const FEWEST_INTERRUPTS: usize = 20;
/// Whatever took longer was the hypervisor's doing, or another thread's.
const LONGEST_NS: u64 = 30_000;
/// The line of a soft interrupt.
const NO_LINE: u32 = u32::MAX;

/// With the variance of the mean.
fn mean(values_ns: &[u64]) -> Option<Amount> {
    let values = Vec::from_iter(values_ns.iter().filter(|&&ns| ns < LONGEST_NS).map(|&ns| ns as f64));
    (values.len() >= FEWEST_INTERRUPTS).then_some(())?;
    Some(Amount(crate::stats::mean(&values)?, crate::stats::variance(&values)? / values.len() as f64))
}

/// In nanoseconds. Where the woken thread always shares the hog's CPU, it is only the entry.
pub fn price(gaps: &[Gap], interrupts: &[InterruptEvent], is_a_disks: impl Fn(u32) -> bool) -> Option<Amount> {
    let mut interrupts = interrupts.to_vec();
    interrupts.sort_by_key(|interrupt| (interrupt.cpu, interrupt.entry_ns));
    let mut entries_ns = Vec::new();
    let mut exits_ns = Vec::new();
    for gap in gaps {
        let after =
            |ns| interrupts.partition_point(|interrupt| (interrupt.cpu as usize, interrupt.entry_ns) < (gap.cpu, ns));
        let end = after(gap.end_ns);
        let inside = &interrupts[after(gap.start_ns)..end];
        let Some((first, rest)) = inside.split_first().filter(|(first, _)| is_a_disks(first.line)) else { continue };
        let entry_ns = first.entry_ns - gap.start_ns;
        entries_ns.push(entry_ns);
        let kept_its_cpu =
            interrupts.get(end).is_some_and(|next| next.cpu == first.cpu && next.switches == first.switches);
        if kept_its_cpu && rest.iter().all(|interrupt| interrupt.line == NO_LINE) {
            let handlers_ns: u64 = inside.iter().map(|interrupt| interrupt.exit_ns - interrupt.entry_ns).sum();
            exits_ns.push((gap.end_ns - gap.start_ns).saturating_sub(entry_ns + handlers_ns));
        }
    }
    Some(mean(&entries_ns)?.plus(mean(&exits_ns).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Interrupts of a disk on line 36 and of a network card, each with a soft interrupt after it.
    fn priced(count: u64, switches_each: u64) -> Option<f64> {
        let mut gaps = Vec::new();
        let mut interrupts = Vec::new();
        for number in 0..count {
            let start_ns = number * 100_000;
            let (line, entry_ns) = if number % 2 == 0 { (36, 2600) } else { (40, 9000) };
            let event = |line, at_ns: u64, ns| InterruptEvent {
                kind: 0,
                entry_ns: start_ns + at_ns,
                exit_ns: start_ns + at_ns + ns,
                switches: number * switches_each,
                cpu: 1,
                line,
            };
            interrupts.extend([event(line, entry_ns, 1000), event(NO_LINE, entry_ns + 1100, 4000)]);
            gaps.push(Gap { cpu: 1, start_ns, end_ns: start_ns + entry_ns + 5500 + 7000 * switches_each });
        }
        price(&gaps, &interrupts, |line| line == 36).map(Amount::sum)
    }

    #[test]
    fn the_price_is_the_gap_outside_a_disks_handlers_and_never_another_threads_time() {
        assert_eq!([priced(100, 0), priced(100, 1), priced(30, 0)], [Some(3100.0), Some(2600.0), None]);
    }
}
