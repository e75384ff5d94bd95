use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::host::disks::parse_disks;
use crate::model::experiment::DiskCounts;
use crate::seeded::{config, edge, jumble};

const WORDS: &[&str] = &["\n8 0 sda ", "\n8 1 sda1 ", " ", " ", " 1 2 3 4 ", " 1 2 3 4 5 6 7 8 9 10 11 ", "-", "\n"];

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn the_sum_over_the_chosen_disks_is_exact_or_unknown(
        disks in vec((vec(prop_oneof![30 => 0..1u64 << 40, 1 => edge()], 17), any::<bool>()), 1..5),
        counters in select(&[11, 14, 15, 17][..]),
    ) {
        let lines = disks.iter().enumerate().map(|(at, (counts, _))| {
            format!("8 {at} sd{at} {}\n", counts[..counters].iter().map(u64::to_string).collect::<Vec<_>>().join(" "))
        });
        let (_root, host) = crate::host::fixture::host(&[("/proc/diskstats", &lines.collect::<String>())]);
        let chosen = || disks.iter().enumerate().filter(|(at, (_, chosen))| *chosen || *at == 0);
        let sum = |columns: &[usize], unit: u128| {
            let cells = chosen().flat_map(|(_, (counts, _))| columns.iter().map(|&at| u128::from(counts[at])));
            u64::try_from(cells.sum::<u128>() * unit).ok()
        };
        let expected = || {
            let (read_bytes, written_bytes) = (sum(&[2], 512)?, sum(&[6], 512)?);
            Some(DiskCounts { ops: sum(&[0, 4], 1)?, read_bytes, written_bytes, in_flight_ms: sum(&[3, 7], 1)? })
        };
        let names: Vec<String> = chosen().map(|(at, _)| format!("sd{at}")).collect();
        prop_assert_eq!(host.disk_counts(&names), expected());
    }

    #[test]
    fn any_text_gives_only_the_wanted_disks(text in jumble(WORDS, 30)) {
        prop_assert!(parse_disks(&text, |name| name == "sda").iter().all(|disk| disk.name == "sda"));
    }
}
