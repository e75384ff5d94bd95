//! The cost by kernel layer, and how much of the hogs' figure that explains.

pub mod changes;
mod interrupts;
#[cfg(test)]
mod tests;

use strum::VariantArray;

use super::estimates::{divide, estimate, ratio};
use super::rounds::Rounds;
use super::rounds::accounting::Accounting;
use super::rounds::evidence::{Evidence, Pair};
use super::toll::ledger;
use super::toll::work::FEWEST_REQUESTS;
use crate::model::experiment::{Experiment, Role, Window};
use crate::model::figures::Estimate;
use crate::model::layers::KernelLayer;
use crate::model::report::{IoUnit, PointReport};
use crate::model::stacks;
use crate::model::stacks::Stacks;
use crate::model::trace::{LayerCost, Lost, Rate, TraceReport, TracerCost};
use crate::model::work::Program;

type Level<'a> = &'a dyn Fn(&Window) -> Option<f64>;

/// The windows in which a point was traced.
struct Traced<'a> {
    rounds: &'a Rounds<'a>,
    point: &'a PointReport,
    main: Evidence<Pair<'a>>,
    /// What a load that ends by itself left for later.
    late: [Evidence<Pair<'a>>; 2],
    /// The share of every thread's time that went to being sampled. It is taken out of the layers.
    sampling_share: f64,
}

impl Traced<'_> {
    fn is_steady(&self) -> bool {
        self.rounds.record.program == Program::Rounds
    }

    fn ns(&self, window: &Window, layer: Option<KernelLayer>) -> Option<u64> {
        let trace = window.trace.as_ref()?;
        let servers = trace.others_ns.iter().filter(|(name, _)| self.rounds.neighbours.is_server(name));
        Some(servers.map(|(_, times)| times).chain([&trace.layers_ns]).map(|times| times.ns(layer)).sum())
    }

    /// In cores: what the samples added to the threads' layers.
    fn sampled(&self, window: &Window, layer: Option<KernelLayer>) -> Option<f64> {
        let counted =
            KernelLayer::VARIANTS.iter().filter(|own| !own.is_interrupt() && layer.is_none_or(|one| one == **own));
        let ns = counted.map(|&own| self.ns(window, Some(own))).sum::<Option<u64>>()?;
        Some(window.trace.as_ref()?.share(ns) * self.sampling_share)
    }

    fn cores(&self, window: &Window, layer: Option<KernelLayer>) -> Option<f64> {
        Some(window.trace.as_ref()?.share(self.ns(window, layer)?) - self.sampled(window, layer)?)
    }

    /// While the load runs its own threads are in the layers too, so only an aftermath can be shared out.
    fn own_share(&self, window: &Window) -> f64 {
        if window.role == Role::Aftermath { 1.0 - self.rounds.writeback.foreign_in(window).share } else { 1.0 }
    }

    /// The rise in a level. `sample_ns` is the time that each of its samples stands for, or zero.
    fn rise(&self, level: Level<'_>, sample_ns: u64) -> Rate {
        let mean = |evidence: &Evidence<Pair<'_>>| {
            let cores = evidence.mean(|pair| Some(pair.rise(level)? * self.own_share(pair.loaded)))?;
            // One run has no scatter to show the error of sampling. A count scatters by its square root.
            let variance = cores.value.max(0.0) * sample_ns as f64 / evidence.length_ns();
            Some(cores.widened(if evidence.is_single() { 2.0 * variance.sqrt() } else { 0.0 }))
        };
        let (cores, io) = (mean(&self.main), &self.point.io);
        let us_per_io = if self.is_steady() {
            let each = |pair: &Pair<'_>| Some((pair.rise(level)? * 1e6, pair.loaded.per_s(pair.loaded.io.ops)));
            ratio(self.main.main.iter().filter_map(|(pair, _)| each(pair)))
        } else {
            let micros = |evidence| Some(mean(evidence)?.times(evidence.length_ns() / 1e3));
            let all = micros(&self.main)
                .map(|during| self.late.iter().filter_map(micros).fold(during, |sum, late| sum.plus(&late)));
            let has_ops = io.iops.is_some() && (io.unit == IoUnit::Operation || io.ops >= FEWEST_REQUESTS);
            all.zip(divide(1.0, io.ops as f64).filter(|_| has_ops)).map(|(all, each)| all.times(each))
        };
        Rate { cores, us_per_io }
    }

    /// For each round or run: what the tracer explains and what the hogs lost, at the rate of the untraced window.
    fn against_hogs(&self, explained: Level<'_>, accounting: Accounting) -> Vec<(f64, f64)> {
        let rows = ledger::rows(self.rounds, &self.rounds.pairs, &self.point.involved_cpus, accounting);
        let both = |row: &ledger::Row<'_>| {
            let (traced, _) = self.main.main.iter().find(|(pair, _)| pair.loaded.round == row.pair.loaded.round)?;
            let rate = |window: &Window| window.per_s(window.io.ops);
            let scale = if self.is_steady() { divide(rate(row.pair.loaded), rate(traced.loaded))? } else { 1.0 };
            Some((traced.rise(explained)? * scale, row.less_steal()))
        };
        rows.iter().filter_map(both).collect()
    }

    /// The remainder, and the share that is explained.
    fn remainder(
        &self,
        explained: Level<'_>,
        sample_ns: u64,
        accounting: Accounting,
    ) -> Option<(Rate, Option<Estimate>)> {
        let toll = self.point.toll.as_ref()?;
        let steal = toll.parts.hypervisor.map_or(0.0, |steal| steal.value);
        let hogs = Estimate::new(toll.taken?.value - steal, toll.taken?.margin())?;
        let (cores, share) = if self.is_steady() {
            let pairs = self.against_hogs(explained, accounting);
            (estimate(pairs.iter().map(|(explained, hogs)| hogs - explained))?, ratio(pairs))
        } else {
            let explained = self.rise(explained, sample_ns).cores?;
            let cores = Estimate::new(hogs.value - explained.value, hogs.margin().hypot(explained.margin()))?;
            (cores, Estimate::new(explained.value / hogs.value, cores.margin() / hogs.value))
        };
        let us_per_io = self.point.io.iops.and_then(|iops| divide(1e6, iops)).map(|us| cores.times(us));
        Some((
            Rate { cores: Some(cores), us_per_io: us_per_io.filter(|_| toll.us_per_io.is_some()) },
            share.filter(|_| hogs.is_positive()),
        ))
    }

    fn tracer_cost(&self, sampling: Option<Estimate>) -> TracerCost {
        let own = |window: &Window| {
            Some(window.trace.as_ref().map(|trace| trace.share(trace.tracer_ns))? + self.sampled(window, None)?)
        };
        TracerCost { sampling, in_toll: self.rise(&own, 0).cores }
    }
}

/// In cores: by how much more the hogs were stalled in quiet windows with the tracer than in those without.
fn sampling(record: &Experiment, accounting: Accounting) -> Option<Estimate> {
    let stalled = |role| {
        let windows = record.windows.iter().filter(move |window| window.role == role && window.disturbance.is_none());
        windows.map(|window| window.cpus.iter().map(|cpu| accounting.interrupts(window, cpu)).sum::<f64>())
    };
    let without = if record.program == Program::Rounds { Role::Quiet } else { Role::Untraced };
    estimate(stalled(Role::TracedQuiet).zip(stalled(without)).map(|(on, off)| on - off))
        .filter(|_| record.hogs.is_some())
}

/// Those of the load, the kernel and the processes that work for the load.
fn counted_stacks(rounds: &Rounds<'_>) -> Stacks {
    let names = rounds.all.iter().flat_map(|window| &window.trace).flat_map(|trace| trace.others_ns.keys());
    let servers =
        Vec::from_iter(names.filter(|name| rounds.neighbours.is_server(name)).map(|name| stacks::frame(name) + ";"));
    let mut all = rounds.point.stacks.own.clone();
    let served =
        rounds.point.stacks.others.0.iter().filter(|(stack, _)| servers.iter().any(|name| stack.starts_with(name)));
    served.for_each(|(stack, &ns)| all.add(stack.clone(), ns));
    all
}

/// Adds what the tracer saw to a point's report.
pub fn add(point: &mut PointReport, rounds: &Rounds<'_>, accounting: Accounting) {
    let Some(sample_ns) = rounds.record.sample_period_ns().filter(|_| point.skipped.is_none()) else { return };
    let is_steady = rounds.record.program == Program::Rounds;
    let main = if is_steady { Evidence::of_rounds(&rounds.traced) } else { rounds.evidence() };
    let late = [Evidence::of_aftermaths(rounds.executions), Evidence::of_rounds(&rounds.tails)];
    let sampling = sampling(rounds.record, accounting);
    let sampling_share = sampling.map_or(0.0, |cores| cores.value / rounds.record.cpus.len() as f64).clamp(0.0, 0.5);
    let traced = Traced { rounds, point, main, late, sampling_share };

    let layer = |&name: &KernelLayer| {
        let sample_ns = if name.is_interrupt() { 0 } else { sample_ns };
        let Rate { cores, us_per_io } = traced.rise(&|window| traced.cores(window, Some(name)), sample_ns);
        LayerCost { name, cores, us_per_io }
    };
    let has_toll = point.toll.as_ref().is_some_and(|toll| toll.taken.is_some());
    let entry_exit = |window: &Window| {
        // A hog that runs less is sampled less. Where all windows are traced, the ledger's background allows for that.
        let unsampled = if is_steady && !accounting.irq_time { traced.sampled(window, None)? } else { 0.0 };
        Some(interrupts::entry_exit(window, accounting)? + unsampled).filter(|_| has_toll)
    };
    let explained = |window: &Window| Some(traced.cores(window, None)? + entry_exit(window)?);
    let (remainder, explained_share) = traced.remainder(&explained, sample_ns, accounting).unwrap_or_default();
    let trace = TraceReport {
        layers: traced.rise(&|window| traced.cores(window, None), sample_ns),
        entry_exit: traced.rise(&entry_exit, 0),
        remainder,
        explained_share,
        entry_exit_us: interrupts::entry_exit_us(&traced.main, &entry_exit),
        lines: interrupts::lines(rounds, &traced.main),
        tracer: (!is_steady).then(|| traced.tracer_cost(sampling)),
        lost: rounds
            .all
            .iter()
            .flat_map(|window| &window.trace)
            .fold(Lost::default(), |sum, trace| sum.plus(trace.lost)),
    };
    let layers = KernelLayer::VARIANTS.iter().map(layer).collect();
    (point.layers, point.trace, point.stacks) = (Some(layers), Some(trace), counted_stacks(rounds));
}
