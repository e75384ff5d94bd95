//! Sorts a point's windows into the pairs that are compared.

use std::collections::BTreeMap;

use crate::model::{CpuWindow, HogKind, Point, Record, Role, Window};

/// A window with a load, and the quiet one of its round. Both have the same CPUs.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub quiet: &'a Window,
    pub loaded: &'a Window,
}

impl<'a> Pair<'a> {
    /// By how much the load raised a level.
    pub fn rise(&self, level: impl Fn(&Window) -> Option<f64>) -> Option<f64> {
        Some(level(self.loaded)? - level(self.quiet)?)
    }

    /// Each CPU, quiet and loaded.
    pub fn cpus(&self) -> impl Iterator<Item = (&'a CpuWindow, &'a CpuWindow)> + use<'a> {
        self.quiet.cpus.iter().zip(&self.loaded.cpus)
    }

    fn is_sound(&self) -> bool {
        let same_cpus = self.quiet.cpus.len() == self.loaded.cpus.len() && self.cpus().all(|(a, b)| a.cpu == b.cpu);
        same_cpus && !self.quiet.cpus.is_empty() && self.quiet.disturbance.or(self.loaded.disturbance).is_none()
    }
}

pub struct Rounds<'a> {
    pub record: &'a Record,
    pub point: &'a Point,
    /// Every window of the point, disturbed or not.
    pub all: Vec<&'a Window>,
    pub pairs: Vec<Pair<'a>>,
    pub pacing: Vec<Pair<'a>>,
    pub alone: Vec<&'a Window>,
    pub set_aside: usize,
}

impl<'a> Rounds<'a> {
    pub fn of(record: &'a Record, index: usize) -> Self {
        let all: Vec<&Window> = record.windows.iter().filter(|window| window.point == index).collect();
        let with_role = |role: Role| all.iter().copied().filter(move |window| window.role == role);
        let quiet: BTreeMap<u32, &Window> = with_role(Role::Quiet).map(|window| (window.round, window)).collect();
        let pair_up = |role: Role| -> (Vec<_>, Vec<_>) {
            let pairs = with_role(role).filter_map(|loaded| Some(Pair { quiet: quiet.get(&loaded.round)?, loaded }));
            pairs.partition(Pair::is_sound)
        };
        let (pairs, unsound) = pair_up(Role::Loaded);
        let (alone, disturbed): (Vec<_>, Vec<_>) = with_role(Role::Alone).partition(|w| w.disturbance.is_none());
        let pacing = pair_up(Role::Pacing).0;
        let mut rounds = Self { record, point: &record.points[index], all, pairs, pacing, alone, set_aside: 0 };
        rounds.set_aside = if rounds.has_hogs() { unsound.len() } else { disturbed.len() };
        rounds
    }

    pub fn has_hogs(&self) -> bool {
        self.point.workload.as_ref().is_none_or(|workload| workload.hog != HogKind::None)
    }

    /// The windows that throughput and latency are reported from.
    pub fn main(&self) -> Vec<&'a Window> {
        if self.has_hogs() { self.pairs.iter().map(|pair| pair.loaded).collect() } else { self.alone.clone() }
    }
}
