use proptest::collection::btree_map;
use proptest::prelude::*;

use crate::host::Stat;
use crate::model::experiment::CpuTimes;
use crate::model::report::CpuSplit;
use crate::seeded::{config, jumble};

const WORDS: &[&str] = &["\ncpu", "\ncpu0 ", "\ncpu ", "\nintr ", " ", " ", " 1 2 3 4 ", "-", "\r"];

fn ticks() -> impl Strategy<Value = [u64; 10]> {
    prop::array::uniform10(0..1u64 << 40)
}

fn line(label: &str, ticks: &[u64]) -> String {
    format!("{label} {}\n", ticks.iter().map(u64::to_string).collect::<Vec<_>>().join(" "))
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn every_column_of_every_cpu_comes_back(
        all in ticks(),
        cpus in btree_map(0..4096usize, ticks(), 0..8),
        columns in 4..=10usize,
        interrupts: u64,
    ) {
        let lines: String = cpus.iter().map(|(cpu, ticks)| line(&format!("cpu{cpu}"), &ticks[..columns])).collect();
        let text = format!("{}{lines}intr {interrupts} 7 0\nctxt 9\n", line("cpu ", &all[..columns]));
        let times = |ticks: [u64; 10]| {
            CpuTimes::from_columns(std::array::from_fn(|at| if at < columns { ticks[at] * 1000 } else { 0 }))
        };
        let cpus = cpus.into_iter().map(|(cpu, ticks)| (cpu, times(ticks))).collect();
        prop_assert_eq!(Stat::parse(&text, 1000), Stat { all: times(all), cpus, interrupts });
    }

    #[test]
    fn a_column_that_is_no_number_is_not_taken_for_zero(ticks in ticks(), at in 0..8usize, junk in "[-x.]") {
        let mut words = ticks.map(|count| count.to_string());
        words[at].insert_str(0, &junk);
        prop_assert_eq!(Stat::parse(&format!("cpu0 {}", words.join(" ")), 1), Stat::default());
    }

    #[test]
    fn any_two_texts_give_shares_within_bounds(earlier in jumble(WORDS, 30), later in jumble(WORDS, 30)) {
        let [earlier, later] = [earlier, later].map(|text| Stat::parse(&text, 10_000_000));
        for split in later.cpus.values().chain([&later.all]).filter_map(|now| CpuSplit::of(&now.since(&earlier.all))) {
            let CpuSplit { sys, intr, user, nice, steal, idle, iowait } = split;
            prop_assert!([sys, intr, user, nice, steal, idle].iter().all(|share| (0.0..100.001).contains(share)));
            prop_assert!(iowait <= idle);
        }
    }
}
