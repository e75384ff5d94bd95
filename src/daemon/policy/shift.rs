//! Notices when a cost leaves its usual spread. Readings differ in size and rate, so each is set against the earlier
//! ones of its own kind.

use std::collections::BTreeMap;

use crate::model::comparison::Difference;
use crate::model::figures::Estimate;
use crate::model::probe::{Finding, Probe, Shift};
use crate::model::settings::ProbePoint;
use crate::stats;

/// So many readings in a row must all be out, on the same side.
const WITNESSES: usize = 3;
/// The spread is not trusted on fewer degrees of freedom.
const MIN_FREEDOM: usize = 5;
/// In 95 % margins of that spread. With three witnesses, chance gives far less than one alarm a year.
const MARGINS: f64 = 1.3;
/// A smaller shift is not worth anybody's night.
const LEAST_SHIFT: f64 = 0.15;
/// A change can come some probes before its effect is certain.
const LOOK_BACK: usize = 10;

/// `probes` are the sound ones since the last shift, oldest first.
pub fn detect(probes: &[&Probe]) -> Option<Shift> {
    let newest: BTreeMap<ProbePoint, &Finding> = probes.iter().filter_map(|p| Some((p.point, p.sound()?.0))).collect();
    let source = probes.last()?.sound()?.0.price_source;
    let is_alike = |probe: &&Probe| {
        probe.sound().is_some_and(|(own, _)| own.price_source == source && own.is_like(newest[&probe.point]))
    };
    let probes = &Vec::from_iter(probes.iter().copied().filter(is_alike));
    // A change in the cost of a byte shows only in the large reads, which never come in a row.
    let bs = probes.last()?.point.bs;
    among(probes).or_else(|| among(&Vec::from_iter(probes.iter().copied().filter(|probe| probe.point.bs == bs))))
}

fn among(probes: &[&Probe]) -> Option<Shift> {
    let readings =
        probes.iter().map(|probe| Some(Reading { kind: probe.point, time_s: probe.time_s, cost: probe.sound()?.1 }));
    let shift = in_a_row(&readings.collect::<Option<Vec<_>>>()?, &probes.last()?.target)?;
    Some(Shift { changes: changes(probes), ..shift })
}

pub struct Reading<K> {
    pub kind: K,
    pub time_s: i64,
    pub cost: Estimate,
}

/// `readings` are since the last shift, oldest first.
pub fn in_a_row<K: Ord>(readings: &[Reading<K>], target: &str) -> Option<Shift> {
    let (before, recent) = readings.split_at(readings.len().checked_sub(WITNESSES)?);
    let mut costs = BTreeMap::<&K, Vec<f64>>::new();
    before.iter().for_each(|reading| costs.entry(&reading.kind).or_default().push(reading.cost.value));
    let (mut usual, mut squares, mut freedom) = (BTreeMap::new(), 0.0, 0);
    for (&kind, values) in &costs {
        let Some((mean, variance)) = stats::mean(values).filter(|&mean| mean > 0.0).zip(stats::variance(values)) else {
            continue;
        };
        usual.insert(kind, (mean, values.len() as f64));
        squares += variance / (mean * mean) * (values.len() - 1) as f64;
        freedom += values.len() - 1;
    }
    let usual_spread = (freedom >= MIN_FREEDOM).then(|| (squares / freedom as f64).sqrt())?;
    let ratios = recent.iter().map(|Reading { kind, cost, .. }| {
        let &(mean, count) = usual.get(kind)?;
        let margin = MARGINS * stats::t_95(freedom) * usual_spread * (1.0 + 1.0 / count).sqrt();
        let ratio = cost.times(1.0 / mean);
        ((ratio.value - 1.0).abs() > margin.max(LEAST_SHIFT).max(ratio.margin())).then_some(ratio.value)
    });
    let ratios: Vec<f64> = ratios.collect::<Option<_>>()?;
    ratios.iter().all(|&ratio| (ratio > 1.0) == (ratios[0] > 1.0)).then(|| Shift {
        time_s: recent[0].time_s,
        target: target.to_owned(),
        ratio: ratios.iter().sum::<f64>() / ratios.len() as f64,
        usual_spread,
        changes: Vec::new(),
        in_traffic: false,
    })
}

fn changes(probes: &[&Probe]) -> Vec<Difference> {
    let mut conditions = probes.iter().rev().flat_map(|probe| &probe.result).map(|finding| &finding.conditions);
    let now = conditions.next().into_iter().flatten();
    let changed = now.filter_map(|(what, b)| {
        let a = conditions.clone().take(WITNESSES + LOOK_BACK).filter_map(|then| then.get(what)).find(|&a| a != b)?;
        Some(Difference { what: what.clone(), a: a.clone(), b: b.clone() })
    });
    changed.collect()
}
