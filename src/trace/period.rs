//! The period of sampling. One that is in step with a paced load always sees the same moment of its cycle.

use crate::model::units::SECOND_NS;

/// Timer ticks, and the rates that people give to loads.
const COMMON_PER_S: [f64; 9] = [100.0, 250.0, 300.0, 500.0, 1000.0, 1024.0, 2000.0, 5000.0, 10_000.0];
const CANDIDATES: usize = 64;

/// Near zero if a few periods make up a whole number of some common load's cycles.
fn distance_from_step(period_ns: u64) -> f64 {
    let misses = COMMON_PER_S.into_iter().flat_map(|per_s| {
        (1..=64).map(f64::from).map(move |periods| {
            let cycles = periods * period_ns as f64 * per_s / 1e9;
            periods * (cycles - cycles.round()).abs()
        })
    });
    misses.fold(f64::MAX, f64::min)
}

/// A little longer than that of `per_s`. It is random, so that it is unlikely to be in step with any other rate either.
pub fn period_ns(per_s: u64) -> u64 {
    let round_ns = SECOND_NS / per_s;
    let candidates = (0..CANDIDATES).map(|_| fastrand::u64(round_ns * 1015 / 1000..round_ns * 1085 / 1000));
    let scored = candidates.map(|period_ns| (distance_from_step(period_ns), period_ns));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(round_ns, |(_, period_ns)| period_ns)
}

/// The time that a tick stands for. The timers of a shorter period run on from a reading until they are replaced,
/// which takes long on a starved machine, and their ticks must not count as ticks of the new period.
pub fn tick_ns(period_ns: u64, length_ns: u64, cpus: u64, ticks: u64) -> u64 {
    let most_ticks = (length_ns / period_ns + 1) * cpus;
    if ticks > most_ticks { length_ns * cpus / ticks } else { period_ns }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_never_stand_for_more_time_than_the_cpus_had() {
        assert_eq!([10, 40, 42, 400].map(|ticks| tick_ns(50, 1000, 2, ticks)), [50, 50, 50, 5]);
    }

    #[test]
    fn samples_fall_evenly_over_the_cycle_of_a_paced_load() {
        fastrand::seed(1);
        for period_ns in [25, 100, 400, 1900].into_iter().flat_map(|per_s| [per_s; 30]).map(period_ns) {
            for cycle_ns in [4_000_000, 1_000_000, 200_000] {
                let mut counts = [0; 25];
                (0..500).for_each(|sample| counts[(sample * period_ns % cycle_ns * 25 / cycle_ns) as usize] += 1);
                assert!(counts.iter().all(|count| (10..=30).contains(count)), "{period_ns} {cycle_ns}: {counts:?}");
            }
        }
    }
}
