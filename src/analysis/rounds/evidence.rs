//! How far a mean can be trusted. With many rounds, their scatter says. One long run has no such thing, so its
//! interval comes from what the quiet slices around it showed where there was nothing to find.

use super::executions::Execution;
use crate::analysis::estimates::{divide, ratio};
use crate::model::experiment::{CpuWindow, Window};
use crate::model::figures::Estimate;
use crate::stats;

/// From this many runs, their own scatter gives the interval.
pub const ENOUGH_RUNS: usize = 3;
/// Starting a load and noticing its end take about this long, and are inside its window.
pub const EDGE_NS: f64 = 1_500_000.0;
/// In all, a load must have run for this long.
pub const SHORTEST_NS: u64 = 20_000_000;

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

    pub fn is_sound(&self) -> bool {
        self.quiet.has_cpus_of(self.loaded) && self.quiet.disturbance.or(self.loaded.disturbance).is_none()
    }
}

/// Comparisons of windows, or whatever has been computed from each.
pub struct Evidence<T> {
    /// With the length of the loaded window.
    pub main: Vec<(T, f64)>,
    controls: Option<Controls<T>>,
}

struct Controls<T> {
    /// Each quiet slice against the whole baseline, with its length.
    scatter: Vec<(T, f64)>,
    /// The baseline after the load against that before it.
    drift: Vec<T>,
    /// Parts of each run against its baseline.
    blocks: Vec<T>,
}

fn sized(pair: Pair<'_>) -> (Pair<'_>, f64) {
    (pair, pair.loaded.length_ns as f64)
}

impl<'a> Evidence<Pair<'a>> {
    pub fn of_rounds(pairs: &[Pair<'a>]) -> Self {
        Self { main: pairs.iter().copied().map(sized).collect(), controls: None }
    }

    /// Of the load itself, in each execution.
    pub fn of_executions(all: &'a [Execution<'a>]) -> Self {
        Self::of_parts(all, |run| run.quiet.as_ref().zip(run.during.as_ref()))
    }

    pub fn of_aftermaths(all: &'a [Execution<'a>]) -> Self {
        Self::of_parts(all, |run| run.late_baseline().zip(run.aftermath.as_ref()))
    }

    /// `part` gives a baseline, and what is set against it.
    fn of_parts(all: &'a [Execution<'a>], part: fn(&'a Execution<'a>) -> Option<(&'a Window, &'a Window)>) -> Self {
        let mut main = Vec::new();
        let mut controls = Controls { scatter: Vec::new(), drift: Vec::new(), blocks: Vec::new() };
        for execution in all {
            let Some((quiet, loaded)) = part(execution) else { continue };
            main.push(sized(Pair { quiet, loaded }));
            controls.scatter.extend(execution.quiet_slices.iter().map(|loaded| sized(Pair { quiet, loaded })));
            controls.drift.extend(execution.ends.as_ref().map(|(quiet, loaded)| Pair { quiet, loaded }));
            controls.blocks.extend(execution.blocks.iter().map(|loaded| Pair { quiet, loaded }));
        }
        Self { main, controls: Some(controls) }
    }
}

impl<T> Evidence<T> {
    pub fn map<U>(&self, compute: impl Fn(&T) -> U) -> Evidence<U> {
        let all = |items: &[T]| items.iter().map(&compute).collect();
        let all_sized = |items: &[(T, f64)]| items.iter().map(|(item, ns)| (compute(item), *ns)).collect();
        let controls = self.controls.as_ref().map(|controls| Controls {
            scatter: all_sized(&controls.scatter),
            drift: all(&controls.drift),
            blocks: all(&controls.blocks),
        });
        Evidence { main: all_sized(&self.main), controls }
    }

    pub fn length_ns(&self) -> f64 {
        self.main.iter().map(|(_, ns)| ns).sum()
    }

    /// The mean of a value, over the comparisons that have it.
    pub fn mean(&self, value: impl Fn(&T) -> Option<f64>) -> Option<Estimate> {
        let values = |items: &[(T, f64)]| -> Vec<(f64, f64)> {
            items.iter().filter_map(|(item, ns)| Some((value(item)?, *ns))).collect()
        };
        let main = values(&self.main);
        let weighted = || ratio(main.iter().map(|&(value, ns)| (value * ns, ns)));
        let Some(controls) = &self.controls else { return weighted() };
        let loaded_ns: f64 = main.iter().map(|(_, ns)| ns).sum();
        if loaded_ns < SHORTEST_NS as f64 {
            return None;
        } else if main.len() >= ENOUGH_RUNS {
            return weighted();
        }
        let scatter = values(&controls.scatter);
        let freedom = scatter.len().checked_sub(main.len()).filter(|&freedom| freedom > 0)?;
        let quiet_ns: f64 = scatter.iter().map(|(_, ns)| ns).sum();
        let variance_ns = scatter.iter().map(|(value, ns)| value * value * ns).sum::<f64>() / freedom as f64;
        let noise = stats::t_95(freedom) * (variance_ns * (1.0 / loaded_ns + 1.0 / quiet_ns)).sqrt();
        let drift = controls.drift.iter().filter_map(&value).map(f64::abs).fold(0.0, f64::max);
        Estimate::new(divide(main.iter().map(|(value, ns)| value * ns).sum(), loaded_ns)?, noise.hypot(drift))
    }

    /// Whether there are too few runs for their scatter to show what other work did to them.
    pub fn is_single(&self) -> bool {
        self.controls.is_some() && self.main.len() < ENOUGH_RUNS
    }

    /// Twice the scatter of a value between the parts of a run. A CPU's speed can change and change back while a
    /// command runs, and neither baseline shows that.
    pub fn wander(&self, value: impl Fn(&T) -> f64) -> f64 {
        let controls = self.controls.as_ref().filter(|_| self.is_single());
        let values: Vec<f64> = controls.iter().flat_map(|controls| &controls.blocks).map(value).collect();
        2.0 * stats::variance(&values).unwrap_or(0.0).sqrt()
    }

    /// In cores, what an error of `ns` in each run amounts to. Rounds need none, since theirs average out.
    pub fn each_run(&self, ns: f64) -> f64 {
        self.controls.as_ref().and_then(|_| divide(ns * self.main.len() as f64, self.length_ns())).unwrap_or(0.0)
    }

    pub fn edges(&self) -> f64 {
        self.each_run(EDGE_NS)
    }
}
