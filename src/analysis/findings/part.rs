//! Some of a slice's rows.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::doings::Doing;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{Key, Rows, top};

#[derive(Clone, Default)]
pub struct Part<'a>(BTreeMap<&'a Key, &'a Cost>);

impl<'a> Part<'a> {
    pub fn of(rows: &'a Rows) -> Self {
        Self(rows.iter().collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a Key> {
        self.0.keys().copied()
    }

    pub fn times(&self) -> impl Iterator<Item = (&'a Key, f64)> {
        self.0.iter().map(|(&key, cost)| (key, cost.cpu().sum()))
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn that(&self, fits: impl Fn(&Key) -> bool) -> Self {
        Self(self.0.iter().filter(|(key, _)| fits(key)).map(|(&key, &cost)| (key, cost)).collect())
    }

    /// Those that do any of these.
    pub fn doing(&self, doings: &[Doing]) -> Self {
        self.that(|key| key.doings.has_any(doings))
    }

    pub fn not_doing(&self, doings: &[Doing]) -> Self {
        self.that(|key| !key.doings.has_any(doings))
    }

    /// Those whose owners have rows in `other`.
    pub fn of_owners_in(&self, other: &Self) -> Self {
        let owners = BTreeSet::from_iter(other.keys().map(|key| (&key.owner.program, &key.owner.cgroup)));
        self.that(|key| owners.contains(&(&key.owner.program, &key.owner.cgroup)))
    }

    pub fn plus(mut self, more: &Self) -> Self {
        self.0.extend(&more.0);
        self
    }

    pub fn less(&self, other: &Self) -> Self {
        self.that(|key| !other.has(key))
    }

    pub fn cost(&self) -> Cost {
        self.0.values().copied().sum()
    }

    pub fn ns(&self) -> f64 {
        self.0.values().map(|cost| cost.cpu().sum()).sum()
    }

    /// Of the time of `whole`.
    pub fn share_of(&self, whole: &Self) -> f64 {
        self.ns() / whole.ns().max(1.0)
    }

    pub fn split<K: Ord>(&self, name: impl Fn(&Key) -> K) -> BTreeMap<K, Self> {
        let mut parts = BTreeMap::<K, Self>::new();
        for (&key, &cost) in &self.0 {
            parts.entry(name(key)).or_default().0.insert(key, cost);
        }
        parts
    }

    /// The most expensive name, if it has at least `least_share` of the time.
    pub fn main<K: Ord>(&self, least_share: f64, name: impl Fn(&Key) -> Option<K>) -> Option<K> {
        let costs = self.split(name).into_iter().filter_map(|(name, part)| Some((name?, part.cost())));
        let (name, cost) = top(costs.collect(), 1).pop()?;
        (cost.cpu().sum() >= least_share * self.ns()).then_some(name)
    }

    pub fn rows(&self) -> Rows {
        Vec::from_iter(self.0.iter().map(|(&key, &cost)| (key.clone(), *cost))).into()
    }
}
