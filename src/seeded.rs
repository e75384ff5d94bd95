//! What all property tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same cases every time. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override it, for a longer search.
pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1995), failure_persistence: None, ..ProptestConfig::default() }
}

/// A number at or next to a power of two, where arithmetic overflows.
pub fn edge() -> impl Strategy<Value = u64> {
    let bits = prop_oneof![0..=64u32, Just(32), Just(64)];
    (bits, -1..=1i128).prop_map(|(bits, step)| u64::try_from((1 << bits) + step).unwrap_or(u64::MAX))
}

/// Up to `most` of a format's own `words`, numbers and stray characters, in any order.
pub fn jumble(words: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        8 => prop::sample::select(words).prop_map(str::to_owned),
        3 => (0..20u8).prop_map(|number| number.to_string()),
        2 => edge().prop_map(|number| number.to_string()),
        1 => (1..400usize, "[09]").prop_map(|(length, digit)| digit.repeat(length)),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..=most).prop_map(|pieces| pieces.concat())
}
