//! Sorts a point's windows into the pairs that are compared.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use super::executions::Execution;
use crate::model::{CpuWindow, Point, Program, Record, Role, Window};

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
        self.quiet.has_cpus_of(self.loaded) && self.quiet.disturbance.or(self.loaded.disturbance).is_none()
    }
}

pub struct Rounds<'a> {
    pub record: &'a Record,
    pub point: &'a Point,
    /// Every window of the point, disturbed or not.
    pub all: Vec<&'a Window>,
    pub executions: &'a [Execution<'a>],
    /// Of a load that ran undisturbed, each is a whole run.
    pub pairs: Vec<Pair<'a>>,
    pub pacing: Vec<Pair<'a>>,
    pub alone: Vec<&'a Window>,
    pub set_aside: usize,
}

impl<'a> Rounds<'a> {
    pub fn of(record: &'a Record, index: usize, executions: &'a [Execution<'a>]) -> Self {
        let all: Vec<&Window> = record.windows.iter().filter(|window| window.point == index).collect();
        let (pairs, pacing, alone) = Default::default();
        let mut rounds =
            Self { record, point: &record.points[index], all, executions, pairs, pacing, alone, set_aside: 0 };
        if matches!(record.program, Program::Once { .. }) {
            rounds.pairs = rounds.evidence().main.into_iter().map(|(pair, _)| pair).collect();
            rounds.alone =
                executions.iter().filter_map(|run| run.during.as_ref()).filter(|w| w.role == Role::Alone).collect();
            rounds.set_aside = executions.iter().map(|run| run.set_aside).sum();
        } else {
            rounds.pair_up();
        }
        rounds
    }

    fn pair_up(&mut self) {
        // A window in which a paused command ended is only partly loaded.
        let with_role = |role: Role| self.all.iter().copied().filter(move |w| w.role == role && !w.load_ended);
        let quiet: BTreeMap<u32, &Window> = with_role(Role::Quiet).map(|window| (window.round, window)).collect();
        // Workers whose CPUs are all offline run anywhere, perhaps where there is no hog.
        let has_workers_cpu = |window: &Window| window.cpus.iter().any(|cpu| self.point.io_cpus.contains(&cpu.cpu));
        let against_quiet = |role: Role| -> (Vec<_>, Vec<_>) {
            let pairs = with_role(role).filter_map(|loaded| Some(Pair { quiet: quiet.get(&loaded.round)?, loaded }));
            pairs.partition(|pair| pair.is_sound() && has_workers_cpu(pair.loaded))
        };
        let ((pairs, unsound), (pacing, _)) = (against_quiet(Role::Loaded), against_quiet(Role::Pacing));
        let (alone, disturbed): (Vec<_>, Vec<_>) = with_role(Role::Alone).partition(|w| w.disturbance.is_none());
        self.set_aside = if self.has_hogs() { unsound.len() } else { disturbed.len() };
        (self.pairs, self.pacing, self.alone) = (pairs, pacing, alone);
    }

    pub fn evidence(&self) -> Evidence<Pair<'a>> {
        match self.record.program {
            Program::Once { .. } => Evidence::of_executions(self.executions, |run| run.during.as_ref()),
            _ => Evidence::of_rounds(&self.pairs),
        }
    }

    /// The finest comparisons in time. The stub of a slice at a load's end is left out, as mostly noise.
    pub fn moments(&self) -> Vec<Pair<'a>> {
        if !matches!(self.record.program, Program::Once { .. }) {
            return self.pairs.clone();
        }
        let slices =
            self.all.iter().filter(|w| w.role == Role::Loaded && w.length_ns >= self.record.timing.window_ns / 2);
        let against_own_baseline = |&loaded: &&'a Window| {
            Some(Pair { quiet: self.pairs.iter().find(|pair| pair.loaded.round == loaded.round)?.quiet, loaded })
        };
        slices.filter_map(against_own_baseline).filter(Pair::is_sound).collect()
    }

    /// Or a victim in their place.
    pub fn has_hogs(&self) -> bool {
        self.record.hogs.is_some() || self.record.victim.is_some()
    }

    /// The windows that throughput and latency are reported from.
    pub fn main(&self) -> Vec<&'a Window> {
        if self.has_hogs() { self.pairs.iter().map(|pair| pair.loaded).collect() } else { self.alone.clone() }
    }
}
