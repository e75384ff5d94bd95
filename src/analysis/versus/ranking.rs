//! Which command is the cheapest. The lowest of several means has partly been lucky, and the more so if one may look
//! after every turn, so its lead must pass a stricter test than a 95 % interval.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Run, cpu_times, excess_s};
use crate::analysis::estimates::estimate;
use crate::analysis::rounds::evidence::ENOUGH_RUNS;
use crate::model::choice::Ranking;
use crate::model::figures::Estimate;
use crate::stats;

/// The chance of naming a winner where there is none. It is divided by the commands, and by the turns so far.
const FALSE_WIN_CHANCE: f64 = 0.05;

/// `all` has each command's runs by turn. Only the turns in which every one was whole count.
pub(super) fn rank(all: &[BTreeMap<u32, Run>]) -> Option<Ranking> {
    let whole = |turn| all.iter().map(|runs| runs.get(turn)).collect::<Option<Vec<&Run>>>();
    let turns = Vec::from_iter(all.first()?.keys().filter_map(whole));
    if turns.len() < ENOUGH_RUNS {
        return None;
    }
    let freedom = turns.len() - 1;
    let chance = FALSE_WIN_CHANCE / (all.len() * turns.len()) as f64;
    let stricter = stats::t_beyond(chance, freedom) / stats::t_95(freedom);
    let pairs = |first: usize, second: usize| Vec::from_iter(turns.iter().map(|turn| (turn[first], turn[second])));
    let excess = |point: usize, over: usize| excess_s(&pairs(over, point), 1.0);
    let sure_excess = |point, over| excess(point, over).and_then(|e| Estimate::new(e.value, e.margin() * stricter));
    let total_s = |point: usize| turns.iter().map(|turn| turn[point].cpu_s()).sum::<f64>();
    let order = Vec::from_iter((0..all.len()).sorted_by(|&a, &b| total_s(a).total_cmp(&total_s(b))));
    let &[lowest, runner_up, ..] = &order[..] else { return None };

    let is_beaten = |point: usize| sure_excess(point, lowest).is_some_and(|excess| excess.low > 0.0);
    let contenders = Vec::from_iter(order.into_iter().filter(|&point| !is_beaten(point)));
    let gaps = contenders.iter().array_combinations().filter_map(|[&lower, &higher]| sure_excess(higher, lower));
    let ruled_out_cpu_s = gaps.map(|gap| gap.high).reduce(f64::max);
    let lowest_s = estimate(turns.iter().map(|turn| turn[lowest].cpu_s())).filter(Estimate::is_positive);
    Some(Ranking {
        cheapest: (contenders.len() == 1).then_some(lowest),
        contenders,
        runner_up,
        lead_ratio: cpu_times(&pairs(lowest, runner_up)),
        lead_cpu_s: excess(runner_up, lowest)?,
        ruled_out_cpu_s,
        ruled_out_share: ruled_out_cpu_s.zip(lowest_s).map(|(gap_s, lowest_s)| gap_s / lowest_s.value),
    })
}
