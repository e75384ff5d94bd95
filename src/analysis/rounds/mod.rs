//! Sorts a point's windows into the pairs that are compared.

pub mod accounting;
pub mod evidence;
pub mod executions;
pub mod neighbours;
#[cfg(test)]
mod tests;
pub mod writeback;

use std::collections::BTreeMap;

use self::evidence::{Evidence, Pair};
use self::executions::Execution;
use self::neighbours::Neighbours;
use self::writeback::Writeback;
use crate::model::experiment::{Experiment, Point, Role, Window};
use crate::model::work::Program;

pub struct Rounds<'a> {
    pub record: &'a Experiment,
    pub point: &'a Point,
    /// Every window of the point, disturbed or not.
    pub all: Vec<&'a Window>,
    pub executions: &'a [Execution<'a>],
    /// Of a load that ran undisturbed, each is a whole run.
    pub pairs: Vec<Pair<'a>>,
    pub pacing: Vec<Pair<'a>>,
    /// A steady load's windows for the tracer.
    pub traced: Vec<Pair<'a>>,
    /// The slice after each of a paused command's loaded windows.
    pub tails: Vec<Pair<'a>>,
    pub alone: Vec<&'a Window>,
    pub neighbours: Neighbours<'a>,
    pub writeback: Writeback,
    pub set_aside: usize,
}

impl<'a> Rounds<'a> {
    pub fn of(record: &'a Experiment, index: usize, executions: &'a [Execution<'a>]) -> Self {
        Self::among(record, index, executions, false)
    }

    /// The rounds that no other figure uses.
    pub fn of_retest(record: &'a Experiment, index: usize) -> Self {
        Self::among(record, index, &[], true)
    }

    fn among(record: &'a Experiment, index: usize, executions: &'a [Execution<'a>], is_retest: bool) -> Self {
        let all =
            Vec::from_iter(record.windows.iter().filter(|w| w.point == index && record.is_in_retest(w) == is_retest));
        let (pairs, pacing, tails, alone, neighbours) = Default::default();
        let mut rounds = Self {
            record,
            point: &record.points[index],
            all,
            executions,
            pairs,
            pacing,
            traced: Vec::new(),
            tails,
            alone,
            neighbours,
            writeback: Writeback::default(),
            set_aside: 0,
        };
        if matches!(record.program, Program::Once { .. }) {
            rounds.pairs = rounds.evidence().main.into_iter().map(|(pair, _)| pair).collect();
            rounds.alone =
                executions.iter().filter_map(|run| run.during.as_ref()).filter(|w| w.role == Role::Alone).collect();
            rounds.set_aside = executions.iter().map(|run| run.set_aside).sum();
        } else {
            rounds.pair_up();
        }
        let role = if rounds.has_hogs() { Role::Loaded } else { Role::Alone };
        rounds.neighbours = Neighbours::judge(&rounds.with_role(role), &rounds.quiet(), &rounds.pairs);
        rounds.writeback = Writeback::of(&rounds);
        rounds
    }

    pub fn with_role(&self, role: Role) -> Vec<&'a Window> {
        self.all.iter().copied().filter(|window| window.role == role && window.disturbance.is_none()).collect()
    }

    /// Each quiet window or slice.
    pub fn quiet(&self) -> Vec<&'a Window> {
        self.with_role(Role::Quiet)
    }

    /// The windows that hold what a load which ends by itself left for later.
    pub fn late(&self) -> impl Iterator<Item = &'a Window> {
        let aftermaths = self.executions.iter().filter_map(|run| run.aftermath.as_ref());
        self.tails.iter().map(|pair| pair.loaded).chain(aftermaths)
    }

    /// Whether the main windows hold all of each run.
    pub fn holds_whole_runs(&self) -> bool {
        self.record.program != Program::Rounds && !self.record.ran_between_windows
    }

    fn pair_up(&mut self) {
        // Otherwise the window in which a paused command ended is only partly loaded.
        let is_whole = self.holds_whole_runs();
        let with_role =
            |role: Role| self.all.iter().copied().filter(move |w| w.role == role && (is_whole || !w.load_ended));
        // Workers whose CPUs are all offline run anywhere, perhaps where there is no hog.
        let has_workers_cpu = |window: &Window| window.cpus.iter().any(|cpu| self.point.io_cpus.contains(&cpu.cpu));
        let against_quiet = |role: Role| -> (Vec<_>, Vec<_>) {
            let baseline = with_role(if role.is_traced() { Role::TracedQuiet } else { Role::Quiet });
            let quiet: BTreeMap<u32, &Window> = baseline.map(|window| (window.round, window)).collect();
            let pairs = with_role(role).filter_map(|loaded| Some(Pair { quiet: quiet.get(&loaded.round)?, loaded }));
            pairs.partition(|pair| pair.is_sound() && has_workers_cpu(pair.loaded))
        };
        let ((pairs, unsound), (pacing, _)) = (against_quiet(Role::Loaded), against_quiet(Role::Pacing));
        let ((mut tails, _), (traced, _)) = (against_quiet(Role::Aftermath), against_quiet(Role::Traced));
        // What follows the last pause is a round of its own, and among the executions.
        tails.retain(|tail| pairs.iter().any(|pair| pair.loaded.round == tail.loaded.round));
        let (alone, disturbed): (Vec<_>, Vec<_>) = with_role(Role::Alone).partition(|w| w.disturbance.is_none());
        self.set_aside = if self.has_hogs() { unsound.len() } else { disturbed.len() };
        (self.pairs, self.pacing, self.traced, self.tails, self.alone) = (pairs, pacing, traced, tails, alone);
    }

    pub fn evidence(&self) -> Evidence<Pair<'a>> {
        match self.record.program {
            Program::Once { .. } => Evidence::of_executions(self.executions),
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
