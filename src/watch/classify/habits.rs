//! What each owner has lately opened, mapped, looked up and put on its rings. Where a sample's own file cannot be
//! seen, these stand in for it, in proportion.

use std::collections::BTreeMap;

use super::places::Place;
use crate::model::watch::rows::Owner;

/// An owner's habit is forgotten after so many slices without a sign of it.
const SLICES_KEPT: u64 = 30;
const MOST_HABITS: usize = 4096;
const MOST_PLACES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Habit {
    Opens,
    Maps,
    LooksUp,
    Rings,
}

/// Each with its weight.
pub type Shares = Vec<(Place, f64)>;

#[derive(Default)]
struct Seen {
    slice: u64,
    places: Shares,
}

/// A thread; its process, whose other threads may do the work; and its program, whose processes may be short.
fn kin(owner: &Owner) -> [Owner; 3] {
    let process = Owner { thread: None, ..owner.clone() };
    let program = Owner { pid: None, ..process.clone() };
    [owner.clone(), process, program]
}

pub struct Habits {
    slice: u64,
    seen: BTreeMap<(Habit, Owner), Seen>,
    rng: fastrand::Rng,
}

impl Habits {
    pub fn new() -> Self {
        Self { slice: 0, seen: BTreeMap::new(), rng: fastrand::Rng::with_seed(1) }
    }

    pub fn next_slice(&mut self) {
        self.slice += 1;
        let kept = if self.seen.len() > MOST_HABITS { 2 } else { SLICES_KEPT };
        self.seen.retain(|_, seen| self.slice - seen.slice < kept);
    }

    pub fn note(&mut self, habit: Habit, owner: &Owner, place: &Place, weight: f64) {
        for owner in kin(owner) {
            let seen = self.seen.entry((habit, owner)).or_default();
            if seen.slice != self.slice {
                *seen = Seen { slice: self.slice, places: Vec::new() };
            }
            if let Some((_, sum)) = seen.places.iter_mut().find(|(known, _)| known == place) {
                *sum += weight;
            } else if seen.places.len() < MOST_PLACES {
                seen.places.push((place.clone(), weight));
            } else {
                // One of the two is kept by its weight, and stands for both.
                let (known, sum) = &mut seen.places[self.rng.usize(..MOST_PLACES)];
                *sum += weight;
                if self.rng.f64() * *sum < weight {
                    *known = place.clone();
                }
            }
        }
    }

    /// The places that `fits` allows, with weights that add up to 1. It is empty if there are none.
    pub fn shares(&self, habit: Habit, owner: &Owner, fits: impl Fn(&Place) -> bool) -> Shares {
        let fitting = |owner| {
            let places = self.seen.get(&(habit, owner))?.places.iter().filter(|(place, _)| fits(place));
            let all: f64 = places.clone().map(|(_, weight)| weight).sum();
            (all > 0.0).then(|| places.map(|(place, weight)| (place.clone(), weight / all)).collect())
        };
        kin(owner).into_iter().find_map(fitting).unwrap_or_default()
    }

    /// One of those places, by its weight.
    pub fn draw(&mut self, habit: Habit, owner: &Owner, fits: impl Fn(&Place) -> bool) -> Place {
        let mut left = self.rng.f64();
        for (place, share) in self.shares(habit, owner, fits) {
            left -= share;
            if left < 1e-9 {
                return place;
            }
        }
        Place::Unknown
    }
}
