//! The time of a read, as command overhead plus transfer.

use std::collections::BTreeMap;

use super::series::{self, Quotient, Series};
use crate::analysis::estimates::estimate;
use crate::analysis::rounds::Rounds;
use crate::model::experiment::Experiment;
use crate::model::figures::Estimate;
use crate::model::study::{Axis, ClassicLatency, CommandLatency};
use crate::stats::{Line, Sample};

const COMMON_RPM: [f64; 8] = [3600.0, 4200.0, 4500.0, 5400.0, 5900.0, 7200.0, 10_000.0, 15_000.0];
const NEAR_ROTATION: f64 = 0.08;

/// The mean time of a read in each round, in µs.
fn read_times(rounds: &Rounds<'_>) -> Quotient {
    let windows = rounds.main().into_iter().filter(|window| window.io.ops > 0);
    Quotient(windows.map(|w| (w.round, (w.io.in_flight_ns as f64 / 1e3 / w.io.ops as f64, 1.0))).collect())
}

/// A slope that is barely above zero would give an absurd speed.
fn speed(us_per_byte: Option<Estimate>) -> Option<Estimate> {
    let slope = us_per_byte.filter(|slope| slope.low > slope.value / 2.0 && slope.is_positive())?;
    Some(Estimate { value: 1e6 / slope.value, low: 1e6 / slope.high, high: 1e6 / slope.low })
}

fn classic(sizes: &[(u64, Quotient)]) -> Option<ClassicLatency> {
    let times = |bytes: u64| sizes.iter().find(|(size, _)| *size == bytes).map(|(_, times)| times);
    let (small, large) = (times(4096)?, times(8192)?);
    let in_both = |round| small.0.contains_key(&round) && large.0.contains_key(&round);
    let (t4096_us, t8192_us) = (small.value(in_both)?, large.value(in_both)?);
    let bytes_per_s = speed(large.less(small).map(|step| step.times(1.0 / 4096.0))).map(|speed| speed.value);
    Some(ClassicLatency { t4096_us, t8192_us, overhead_us: 2.0 * t4096_us - t8192_us, bytes_per_s })
}

/// A line for each round that has every size. Errors count relative to the time, so the small sizes fix the overhead.
fn lines(sizes: &[(u64, Quotient)]) -> BTreeMap<u32, Line> {
    let weights: Vec<f64> = sizes.iter().map(|(_, times)| times.value(|_| true).unwrap_or(1.0).powi(-2)).collect();
    let line = |round: u32| {
        let samples = sizes
            .iter()
            .zip(&weights)
            .map(|((bytes, times), &weight)| Some(Sample { x: *bytes as f64, y: times.0.get(&round)?.0, weight }));
        Some((round, Line::fit(&samples.collect::<Option<Vec<_>>>()?)?))
    };
    sizes.iter().take(1).flat_map(|(_, times)| times.0.keys().copied()).filter_map(line).collect()
}

fn notes(overhead_us: Option<Estimate>, slope: Option<Estimate>) -> Vec<String> {
    let Some(overhead) = overhead_us else { return vec!["Too few rounds were complete. Raise --runtime.".to_owned()] };
    let is_rotation = COMMON_RPM.iter().any(|rpm| (overhead.value * rpm / 60e6 - 1.0).abs() < NEAR_ROTATION);
    let notes = [
        (speed(slope).is_none(), "The transfer speed cannot be resolved: larger reads were not clearly slower."),
        (is_rotation, "The overhead is about one turn of a disk: probably waiting for a rotation (drive cache off?)."),
        (overhead.high < 0.0, "The overhead is negative, so time is not linear in size here. Try smaller --bs."),
    ];
    notes.into_iter().filter(|&(applies, _)| applies).map(|(_, note)| note.to_owned()).collect()
}

pub fn study(record: &Experiment, rounds: &[Rounds<'_>]) -> Vec<CommandLatency> {
    let mut first: Option<BTreeMap<u32, Line>> = None;
    let entry = |series: Series| {
        let sizes: Vec<_> = series.points.iter().map(|&(bytes, point)| (bytes, read_times(&rounds[point]))).collect();
        let lines = lines(&sizes);
        let (overhead_us, slope) =
            (estimate(lines.values().map(|l| l.intercept)), estimate(lines.values().map(|l| l.slope)));
        let over_first_us = first.as_ref().and_then(|first| {
            estimate(lines.iter().filter_map(|(round, line)| Some(line.intercept - first.get(round)?.intercept)))
        });
        first.get_or_insert(lines);
        CommandLatency {
            name: match series.name.starts_with(&series.shared.target) {
                true => series.name,
                false => format!("{} {}", series.shared.target, series.name).trim_end().to_owned(),
            },
            target: series.shared.target,
            points: series.points.iter().map(|&(_, point)| point).collect(),
            overhead_us,
            bytes_per_s: speed(slope),
            over_first_us,
            classic: classic(&sizes),
            notes: notes(overhead_us, slope),
        }
    };
    series::along(Axis::Bs, &record.points).into_iter().map(entry).collect()
}
