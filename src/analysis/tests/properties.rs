//! The ledger's identities hold on any machine, under any load.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::model::work::Program;
use crate::seeded::config;

prop_compose! {
    /// At most 0.9 of a CPU in all, so that the simulated machine can pay it.
    fn costs()(
        [io_threads, kworker, ksoftirqd, interrupts, steal, slowdown] in prop::array::uniform6(0.0..0.15),
        interrupts_on_worker in 0.0..1.0,
        iops in 100.0..100_000.0,
    ) -> Cost {
        Cost { io_threads, kworker, ksoftirqd, interrupts, steal, slowdown, interrupts_on_worker, iops, ..Cost::default() }
    }
}

prop_compose! {
    fn still_worlds()(
        cost in costs(),
        cpus in 1..=12usize,
        [irq_accounting, clocks_include_steal, blind] in any::<[bool; 3]>(),
        foreign in prop::collection::vec(0.0..0.08, 0..4),
    ) -> World {
        World { cpus, irq_accounting, clocks_include_steal, blind, foreign, noise: 0.0, runtime_s: 5, ..World::with(cost) }
    }
}

prop_compose! {
    fn worlds()(
        world in still_worlds(),
        (noise, drift, host_steal, late_ms) in (0.0..0.1, -0.005..0.005, 0.0..0.1, 0..200u64),
        program in select(&[Program::Rounds, Program::Once { repeats: 1 }, Program::Once { repeats: 3 }, Program::Paused { repeats: 1 }][..]),
    ) -> World {
        let lasts_s = (program != Program::Rounds).then_some(2.0);
        World { noise, drift, host_steal, late_ms, program, lasts_s, ..world }
    }
}

/// An unknown line holds nothing: its share is in `unexplained`.
fn sum(lines: impl IntoIterator<Item = Option<Estimate>>) -> f64 {
    lines.into_iter().flatten().map(|line| line.value).sum()
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn the_cpus_and_the_guest_add_up_to_the_whole(world in worlds(), seed: u64) {
        let toll = toll(&world, seed);
        let parts = &toll.parts;
        let parts = [parts.io_threads, parts.other_threads, parts.interrupts, parts.hypervisor, parts.unexplained];
        assert_near(toll.taken, sum(toll.per_cpu.iter().map(|cpu| cpu.taken)), 1e-9);
        assert_near(toll.total, sum(toll.per_cpu.iter().map(|cpu| cpu.total)) - sum([toll.other_cpus_slowdown]), 1e-9);
        prop_assert_eq!(toll.guest.is_none(), world.blind);
        if !world.blind {
            assert_near(toll.headline(), sum([toll.guest, toll.parts.hypervisor]), 1e-9);
        }
        for line in parts.into_iter().chain([toll.total, toll.taken, toll.slowdown, toll.us_per_io]).flatten() {
            prop_assert!(line.low <= line.value && line.value <= line.high);
        }
    }

    /// `unexplained` is the remainder, so it is left out. The run is long, since some lines come in ticks.
    #[test]
    fn the_lines_add_up(world in still_worlds(), seed: u64) {
        // Nothing says whose clock hidden steal is in.
        let tolerance = if world.clocks_include_steal { 0.03 } else { 0.012 };
        let toll = toll(&World { blind: false, runtime_s: 100, ..world }, seed);
        let parts = [toll.parts.io_threads, toll.parts.other_threads, toll.parts.interrupts, toll.parts.hypervisor];
        assert_near(toll.taken, sum(parts), tolerance);
    }

    #[test]
    fn without_noise_the_toll_is_the_true_cost(world in still_worlds(), seed: u64) {
        let mut report = analyse(&world.record(seed));
        let (cost, toll) = (world.points[0].1, report.points.remove(0).toll.unwrap());
        // Hidden steal is known only to the 10 ms of /proc/stat, or not at all, and then looks like background.
        let tolerance = if world.clocks_include_steal || report.instrument.clocks_include_steal { 0.01 } else { 1e-5 };
        assert_near(toll.total, cost.total(), tolerance);
        assert_near(toll.taken, cost.taken(), tolerance);
        assert_near(toll.us_per_io.map(|micros| micros.times(cost.iops / 1e6)), cost.total(), 0.03 * cost.total());
    }

    #[test]
    fn the_size_of_a_hogs_unit_does_not_matter(world in worlds(), seed: u64, factor in 2..1000u64) {
        let mut record = world.record(seed);
        for cpu in record.windows.iter_mut().flat_map(|window| &mut window.cpus) {
            cpu.hog.iter_mut().for_each(|hog| hog.count *= factor + cpu.cpu as u64);
        }
        let scaled = analyse(&record).points.remove(0).toll.unwrap();
        assert_near(scaled.total, toll(&world, seed).total.unwrap().value, 1e-9);
    }
}
