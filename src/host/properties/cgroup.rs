use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use crate::host::{CpuGroup, fixture};
use crate::seeded::{config, edge, jumble};

const WORDS: &[&str] = &[" ", " 100000", " 0", "max", "-1", "\n", "\nnr_throttled "];

/// Nested groups, outermost first, each with its `cpu.max` and `cpu.stat`.
fn nested(levels: &[(String, String)]) -> (tempfile::TempDir, CpuGroup) {
    let mut files = vec![
        ("/proc/self/mountinfo".to_owned(), "1 0 0:2 / /cg rw - cgroup2 cgroup2 rw".to_owned()),
        ("/proc/self/cgroup".to_owned(), format!("0::{}", "/a".repeat(levels.len()))),
    ];
    for (depth, (max, stat)) in levels.iter().enumerate() {
        let own = [("cgroup.type", "domain"), ("cpu.weight", "100"), ("cpu.max", max), ("cpu.stat", stat)];
        files.extend(own.map(|(name, text)| (format!("/cg{}/{name}", "/a".repeat(depth + 1)), text.to_owned())));
    }
    let (root, host) = fixture::host(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    (root, host.cpu_group())
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn the_tightest_quota_holds_and_throttling_adds_up(
        levels in vec((option::of(1000..1u64 << 30), 1000..=1_000_000u64, edge()), 1..4),
    ) {
        let texts = levels.iter().map(|(quota, period, throttled)| {
            let quota = quota.map_or("max".to_owned(), |quota| quota.to_string());
            (format!("{quota} {period}\n"), format!("nr_periods 7\nnr_throttled {throttled}\nthrottled_usec 9\n"))
        });
        let (_root, group) = nested(&texts.collect::<Vec<_>>());
        let quotas = levels.iter().filter_map(|&(quota, period, _)| Some(quota? as f64 / period as f64));
        prop_assert_eq!(group.quota(), quotas.reduce(f64::min));
        let throttled: u128 = levels.iter().map(|&(.., throttled)| u128::from(throttled)).sum();
        prop_assert_eq!(group.throttled(), u64::try_from(throttled).unwrap_or(u64::MAX));
    }

    #[test]
    fn any_text_gives_a_finite_quota_or_none(max in jumble(WORDS, 3), stat in jumble(WORDS, 4)) {
        let (_root, group) = nested(&[(max, stat.clone())]);
        prop_assert!(group.quota().is_none_or(f64::is_finite));
        prop_assert!(group.throttled() == 0 || stat.contains("nr_throttled"));
    }
}
