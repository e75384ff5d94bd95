//! Which disks, cgroups, pods or mounts have a counter of their own. The others' cost goes to `other`.

use std::collections::{BTreeMap, VecDeque};

use crate::model::watch::cost::Cost;
use crate::model::watch::rows::top;

const MAX_SERIES: usize = 64;
/// Once half of them are taken, a name must have cost this much of late to get one, or this share of all.
const WORTH_A_SERIES_S: f64 = 0.1;
const WORTH_A_SERIES_SHARE: f64 = 0.1;
/// To take another's series it must have cost so many times as much, or two names would take turns.
const LEAD: f64 = 1.5;
/// How much of a cost still counts after another second.
const FADING: f64 = 0.97;
/// A series that stands still for so long is given up.
const IDLE_S: u64 = 3600;
/// So many names without a series are remembered.
const REMEMBERED: usize = 1024;

struct Counter {
    total: Cost,
    /// What it began with, and in which second.
    first: Cost,
    born: u64,
    moved: u64,
    /// What the last scrape showed.
    shown: Cost,
}

/// Its times are the seconds that it has taken in.
pub struct Series<K> {
    counters: BTreeMap<K, Counter>,
    other: Cost,
    of_late_s: BTreeMap<K, f64>,
    /// What those that gave way last showed, so that one which returns does not fall.
    gone: VecDeque<(K, Cost)>,
}

impl<K> Default for Series<K> {
    fn default() -> Self {
        Self { counters: BTreeMap::new(), other: Cost::default(), of_late_s: BTreeMap::new(), gone: VecDeque::new() }
    }
}

impl<K: Clone + Ord> Series<K> {
    fn of_late_s(&self, name: &K) -> f64 {
        self.of_late_s.get(name).copied().unwrap_or(0.0)
    }

    fn note_costs(&mut self, costs: &BTreeMap<K, Cost>) {
        self.of_late_s.values_mut().for_each(|seconds| *seconds *= FADING);
        for (name, cost) in costs {
            *self.of_late_s.entry(name.clone()).or_default() += cost.cpu_s();
        }
        let mut least_s = 1e-6;
        if self.of_late_s.len() > 2 * REMEMBERED {
            let mut all = Vec::from_iter(self.of_late_s.values().copied());
            least_s = *all.select_nth_unstable_by(REMEMBERED, |a, b| b.total_cmp(a)).1;
        }
        self.of_late_s.retain(|_, seconds| *seconds > least_s);
    }

    /// What no scrape has shown of it goes to `other`, and so is not lost.
    fn give_up(&mut self, name: K) {
        let Some(counter) = self.counters.remove(&name) else { return };
        self.other += &counter.total.less(&counter.shown);
        self.gone.push_front((name, counter.shown));
        self.gone.truncate(REMEMBERED);
    }

    /// Returns whether there is now room for it.
    fn make_room_for(&mut self, name: &K, all_s: f64) -> bool {
        let own_s = self.of_late_s(name);
        if self.counters.len() < MAX_SERIES / 2 {
            return true;
        }
        if own_s < WORTH_A_SERIES_S.min(WORTH_A_SERIES_SHARE * all_s) {
            return false;
        }
        if self.counters.len() == MAX_SERIES {
            let cheapest = self.counters.keys().min_by(|a, b| self.of_late_s(a).total_cmp(&self.of_late_s(b)));
            if let Some(cheapest) = cheapest.filter(|cheapest| own_s > LEAD * self.of_late_s(cheapest)) {
                self.give_up(cheapest.clone());
            }
        }
        self.counters.len() < MAX_SERIES
    }

    /// `whole` holds the named costs, and those that have no name.
    pub fn take_in(&mut self, costs: BTreeMap<K, Cost>, whole: &Cost, second: u64) {
        self.note_costs(&costs);
        let idle = self.counters.iter().filter(|(_, counter)| second - counter.moved >= IDLE_S);
        Vec::from_iter(idle.map(|(name, _)| name.clone())).into_iter().for_each(|name| self.give_up(name));

        let all_s = self.of_late_s.values().sum();
        let mut counted = Cost::default();
        for (name, cost) in top(costs, usize::MAX).into_iter().filter(|(_, cost)| cost.cpu_s() > 0.0) {
            if !self.has(&name) && self.make_room_for(&name, all_s) {
                let earlier = self.gone.iter().position(|(own, _)| *own == name).and_then(|at| self.gone.remove(at));
                let first = earlier.map(|(_, shown)| shown).unwrap_or_default();
                self.counters
                    .insert(name.clone(), Counter { total: first, first, born: second, moved: second, shown: first });
            }
            if let Some(counter) = self.counters.get_mut(&name) {
                counter.total += &cost;
                counter.moved = second;
                counted += &cost;
            }
        }
        self.other += &whole.less(&counted);
    }

    pub fn has(&self, name: &K) -> bool {
        self.counters.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &K> {
        self.counters.keys()
    }

    /// The rest is under `None`. `rate()` never sees what a counter held when it first appeared. So one that was born
    /// after the second `known_until` shows what it began with, and its cost follows in the next scrape.
    pub fn totals(&self, known_until: u64) -> BTreeMap<Option<K>, Cost> {
        let value = |counter: &Counter| if counter.born <= known_until { counter.total } else { counter.first };
        let named = self.counters.iter().map(|(name, counter)| (Some(name.clone()), value(counter)));
        named.chain([(None, self.other)]).collect()
    }

    /// Notes that a scraper was shown those totals.
    pub fn note_scrape(&mut self, known_until: u64) {
        for counter in self.counters.values_mut().filter(|counter| counter.born <= known_until) {
            counter.shown = counter.total;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_in(series: &mut Series<String>, second: u64, costs_s: impl IntoIterator<Item = (String, f64)>) -> f64 {
        let costs = costs_s.into_iter().map(|(name, seconds)| (name, Cost::from_parts_s([seconds, 0.0, 0.0])));
        let costs = BTreeMap::from_iter(costs);
        let whole = costs.values().sum();
        series.take_in(costs, &whole, second);
        whole.cpu_s()
    }

    #[test]
    fn seventy_short_jobs_give_way_to_a_spike() {
        let mut series = Series::default();
        for second in 1..=70 {
            take_in(&mut series, second, [(format!("/job{second}"), 0.3)]);
        }
        for second in 71..=90 {
            take_in(&mut series, second, [("/spike".to_owned(), 0.5)]);
        }
        let totals = series.totals(u64::MAX);
        assert_eq!((totals.len(), totals[&Some("/spike".to_owned())].cpu_s()), (MAX_SERIES + 1, 10.0));
    }

    #[test]
    fn under_churn_no_counter_falls_and_a_scraper_sees_all_of_the_cost_as_increases() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut series = Series::default();
        let mut last = series.totals(0);
        let mut highest = BTreeMap::<Option<String>, f64>::new();
        let mut spent_s = 0.0;
        let mut increases_s = 0.0;
        for second in 1..=3000 {
            // The last seconds are idle, so that every series has been scraped twice.
            let jobs =
                (0..3).filter(|_| second <= 2970).map(|_| (format!("/job{}", rng.u32(..300)), rng.f64().powi(3)));
            spent_s += take_in(&mut series, second, jobs);
            if second % 15 == 0 {
                series.note_scrape(second - 15);
                let now = series.totals(second - 15);
                assert!(now.len() <= MAX_SERIES + 1);
                for (name, cost) in &now {
                    assert!(highest.insert(name.clone(), cost.cpu_s()).unwrap_or(0.0) <= cost.cpu_s(), "{name:?}");
                    increases_s += last.get(name).map_or(0.0, |before| cost.cpu_s() - before.cpu_s());
                }
                last = now;
            }
        }
        assert!(highest.len() > 250 && (increases_s - spent_s).abs() < 1e-3, "{increases_s} {spent_s}");
    }
}
