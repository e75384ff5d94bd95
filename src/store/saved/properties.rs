//! Whatever was measured opens again, and whatever was damaged is refused or shown without a fault.

use std::sync::LazyLock;

use fastrand::Rng;
use proptest::option;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::analysis::tests::{curves, mixed};
use crate::analysis::{analyse_any, compare};
use crate::measure::sim::World;
use crate::model::kinds::Kind;
use crate::model::work::Program;
use crate::render::{self, pages};
use crate::seeded::config;

const WORDS: [&str; 24] = [
    "",
    "é\n<b>",
    "measure",
    "selftest",
    "sweep",
    "latency",
    "run",
    "fs",
    "job",
    "versus",
    "quiet",
    "loaded",
    "alone",
    "pacing",
    "aftermath",
    "rounds",
    "suspended",
    "bonnie",
    "files",
    "commit",
    "write",
    "randrw",
    "none",
    "loop",
];

/// The real records of every kind, a large machine's, and a sweep's over two targets.
static SAMPLES: LazyLock<Vec<(Value, Record)>> = LazyLock::new(|| {
    let fixtures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/results-v1")).unwrap();
    let mut paths: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let sizes = |target, cpu| curves::sizes(target, (60.0, 1000.0), cpu).into_iter().step_by(2);
    let points = sizes("a", (40.0, 100.0)).chain(sizes("b", (10.0, 600.0))).collect();
    let simulated = [
        World { cpus: 10, runtime_s: 2, ..World::with(mixed()) }.record(0),
        Experiment { kind: Kind::Sweep, ..World { points, cpus: 1, runtime_s: 5, ..World::with(mixed()) }.record(0) },
    ];
    let records = paths.iter().map(|path| open(path).unwrap()).chain(simulated.map(Record::from));
    records.map(|record| (json!(record), record)).collect()
});

fn number(old: u64, rng: &mut Rng) -> u64 {
    let power = 1 << rng.u32(..64);
    let choices = [0, 0, 1, 2, old / 1000, old.wrapping_add(1), old.wrapping_mul(1000), power, power - 1, u64::MAX];
    choices[rng.usize(..choices.len())]
}

/// Changes one place, or the same place in every element of a list. `donor` is that place in another record.
fn damage(value: &mut Value, donor: &Value, rng: &mut Rng) {
    let dice = rng.u8(..100);
    match value {
        _ if dice < 4 || value.is_null() && !donor.is_null() => *value = donor.clone(),
        _ if dice < 8 => *value = Value::Null,
        Value::Object(fields) if !fields.is_empty() => {
            let key = fields.keys().nth(rng.usize(..fields.len())).unwrap().clone();
            match key.parse() {
                Ok(old) if dice < 40 => drop(fields.insert(number(old, rng).to_string(), fields[&key].clone())),
                _ => damage(&mut fields[&key], &donor[&key], rng),
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let (at, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match dice {
                ..14 => drop(items.remove(at)),
                14..18 => items.insert(at, items[other].clone()),
                18..21 => items.swap(at, other),
                21..26 => items.truncate(at),
                26..60 => items.iter_mut().for_each(|item| damage(item, &donor[0], &mut rng.clone())),
                _ => damage(&mut items[at], &donor[0], rng),
            }
        }
        Value::Number(_) if dice < 16 => *value = rng.choice([json!(-1), json!(i64::MIN), json!(1e308)]).unwrap(),
        Value::Number(old) => *value = number(old.as_u64().unwrap_or(0), rng).into(),
        Value::String(text) => *text = rng.choice(WORDS).unwrap().into(),
        Value::Bool(flag) => *flag = !*flag,
        _ => *value = json!(rng.choice([0, 1, u64::MAX])),
    }
}

/// A file, and the record that it was made from.
fn damaged(seed: u64) -> (String, &'static Record) {
    let mut rng = Rng::with_seed(seed);
    let (record, original) = rng.choice(SAMPLES.iter()).unwrap();
    let mut record = record.clone();
    for _ in 0..rng.u8(1..=3) {
        let donor = &rng.choice(SAMPLES.iter()).unwrap().0;
        // Most of the arithmetic is on windows, which are only one field of many.
        let place = rng.choice(["", "", "/points", "/windows", "/windows"]).unwrap();
        if let Some((value, donor)) = record.pointer_mut(place).zip(donor.pointer(place)) {
            damage(value, donor, &mut rng);
        }
    }
    (format!(r#"{{"format": "iotoll", "version": 1, "record": {record}}}"#), original)
}

/// Every form of a result, and of its comparison with another. JSON would hide a NaN as null, so `Debug` stands in.
fn assert_shows_only_numbers(record: &Record, other: &Record) {
    let (report, mut csv) = (analyse_any(record, None), Vec::new());
    render::csv::write(&mut csv, &report).unwrap();
    let page = pages::of_result(&report, record);
    let mut forms = vec![
        format!("{report:?}"),
        render::text(&report, record, crate::model::plan::Detail { verbose: true, per_cpu: true, by: None }),
        page.html(),
        page.markdown(),
    ];
    forms.push(String::from_utf8(csv).unwrap());
    let both = [("a".to_owned(), record.clone()), ("b".to_owned(), other.clone())];
    for (a, b) in [(&both[..1], &both[1..]), (&both[1..], &both[..])] {
        let Ok(comparison) = compare(a, b, 0.08, Some(0.1)) else { continue };
        let page = render::compare::document(&comparison);
        forms.extend([
            format!("{comparison:?}"),
            render::compare::document(&comparison).text(),
            page.html(),
            page.markdown(),
        ]);
    }
    for line in forms.iter().flat_map(|form| form.lines()) {
        assert!(!line.split(|c: char| !c.is_ascii_alphabetic()).any(|word| matches!(word, "NaN" | "inf")), "{line}");
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn a_damaged_record_is_refused_or_shown_without_a_fault(seed in any::<u64>().no_shrink()) {
        let (text, original) = damaged(seed);
        if let Ok(record) = parse(text.as_bytes()) {
            assert_shows_only_numbers(&record, original);
        }
    }

    #[test]
    fn a_file_that_was_cut_short_is_called_truncated(share in 0.001..1.0) {
        static TEXT: &[u8] = include_bytes!("../../../tests/fixtures/results-v1/victim.json").trim_ascii_end();
        let message = parse(&TEXT[..(TEXT.len() as f64 * share) as usize]).unwrap_err().to_string();
        prop_assert!(message.contains("truncated"), "{}", message);
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn whatever_was_measured_opens_whole(
        (cpus, blind, seed) in (1..12usize, any::<bool>(), any::<u64>()),
        (suspend_at_s, stop_at_s) in (option::of(0.0..3.0), option::of(0.0..6.0)),
        offline in option::of((0..3usize, 0.0..3.0)),
        command in option::of((0.0..1.0, 1..3u32, any::<bool>())),
    ) {
        let program = match command {
            None => Program::Rounds,
            Some((_, repeats, true)) => Program::Paused { repeats },
            Some((_, repeats, false)) => Program::Once { repeats },
        };
        let (lasts_s, plain) = (command.map(|(lasts_s, ..)| lasts_s), World { runtime_s: 3, ..World::with(mixed()) });
        let record = World { cpus, blind, suspend_at_s, stop_at_s, offline, program, lasts_s, ..plain }.record(seed);
        let record = Record::from(record);
        let (report, mut bytes) = (analyse_any(&record, None), Vec::new());
        render::json::write_result(&mut bytes, &report, &record).unwrap();
        assert_shows_only_numbers(&record, &record);
        prop_assert_eq!(parse(&bytes).unwrap(), record);
    }
}
