//! What users type is read exactly, or refused.

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;

use super::units::*;
use crate::seeded::{config, jumble};

const WORDS: &[&str] = &[".", "0.", " ", "-", "+", ",", "e", "%", "k", "MiB", "T", "b", "ns", "ms", "s", "m", "h", "y"];

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn a_size_is_binary_however_it_is_spelled(
        quarters in 4..1u64 << 14,
        power in 1..=4usize,
        suffix in "[iI]?[bB]?",
        space in " ?",
        capital: bool,
    ) {
        let letter = &(if capital { "KMGT" } else { "kmgt" })[power - 1..power];
        let text = format!("{}{space}{letter}{suffix}", quarters as f64 / 4.0);
        prop_assert_eq!(parse_size(&text), Ok(quarters << (10 * power - 2)));
    }

    #[test]
    fn a_size_in_bytes_is_exact(bytes in 1..1u64 << 53) {
        prop_assert_eq!(parse_size(&bytes.to_string()), Ok(bytes));
    }

    #[test]
    fn a_shown_size_can_be_typed_again(count in 1..10_000u64, unit in select(&[1, KIB, MIB, GIB][..])) {
        prop_assert_eq!(parse_size(&show_size(count * unit)), Ok(count * unit));
    }

    #[test]
    fn a_duration_is_its_number_times_its_unit(
        tenths in 0..80_000u64,
        (unit, ms) in select(&[("", 1000), ("ms", 1), ("s", 1000), ("S", 1000), ("m", 60_000), ("M", 60_000)][..]),
    ) {
        let text = format!("{}{unit}", tenths as f64 / 10.0);
        prop_assert_eq!(parse_duration_ns(&text), Ok(tenths * ms * MILLISECOND_NS / 10));
    }

    #[test]
    fn a_percentage_is_a_hundredth(percent in 0.001..1000.0, sign in "( ?%)?") {
        prop_assert_eq!(parse_percent(&format!("{percent}{sign}")), Ok(percent / 100.0));
    }

    #[test]
    fn a_shown_cpu_list_can_be_typed_again(cpus in btree_set(prop_oneof![0..16usize, 0..=MAX_CPU], 1..20)) {
        let cpus = Vec::from_iter(cpus);
        prop_assert_eq!(parse_cpus(&show_cpus(&cpus)), Ok(cpus));
    }

    #[test]
    fn a_cpu_list_is_the_union_of_its_ranges(ranges in vec((0..40usize, 0..8usize), 1..6)) {
        let words: Vec<_> = ranges.iter().map(|(first, more)| format!("{first}-{}", first + more)).collect();
        let union = (0..48).filter(|cpu| ranges.iter().any(|&(first, more)| (first..=first + more).contains(cpu)));
        prop_assert_eq!(parse_cpus(&words.join(",")), Ok(union.collect()));
    }

    #[test]
    fn any_text_is_refused_or_within_bounds(text in jumble(WORDS, 6)) {
        prop_assert!(parse_size(&text).ok().is_none_or(|bytes| (1..1 << 53).contains(&bytes)));
        prop_assert!(parse_duration_ns(&text).ok().is_none_or(|ns| ns < 367 * 86_400 * SECOND_NS));
        prop_assert!(parse_percent(&text).ok().is_none_or(|share| share > 0.0 && share <= 1e4));
        prop_assert!(parse_cpus(&text).ok().is_none_or(|cpus| cpus.is_sorted_by(|a, b| a < b) && cpus[0] <= MAX_CPU));
    }
}
