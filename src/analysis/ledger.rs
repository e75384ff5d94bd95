//! The toll, and where it went.

use std::collections::{BTreeMap, BTreeSet};

use super::accounting::{Accounting, Holders};
use super::evidence::Evidence;
use super::rounds::{Pair, Rounds};
use super::{divide, ratio};
use crate::model::units::MIB;
use crate::model::{Basis, Cpu, CpuToll, CpuWindow, Estimate, Moment, Parts, ThreadCost, Toll, Window};

/// A hog with less of its CPU than this has nothing left to lose: the I/O takes from other work, unseen.
const STARVED_SHARE: f64 = 0.05;
/// Threads that cost less than this many cores are not named.
const NAMED_COST: f64 = 0.001;
const NAMED_THREADS: usize = 5;
/// The step of /proc/stat.
pub const TICK_NS: f64 = 1e7;

/// The CPUs whose hogs were starved in more than a quarter of the quiet windows.
pub fn starved_cpus(pairs: &[Pair<'_>]) -> Vec<Cpu> {
    let mut counts = BTreeMap::<Cpu, usize>::new();
    for quiet in pairs.iter().map(|pair| pair.quiet) {
        for cpu in quiet.cpus.iter().filter(|cpu| quiet.share(cpu.hog.unwrap_or_default().running_ns) < STARVED_SHARE) {
            *counts.entry(cpu.cpu).or_default() += 1;
        }
    }
    counts.into_iter().filter(|&(_, count)| count * 4 > pairs.len()).map(|(cpu, _)| cpu).collect()
}

/// What one hog lost in one round, in cores.
struct Loss {
    cpu: Cpu,
    taken: f64,
    slowdown: f64,
    interrupts: f64,
}

/// One round's toll, in cores.
pub struct Row<'a> {
    pub pair: Pair<'a>,
    taken: f64,
    slowdown: f64,
    other_cpus_slowdown: f64,
    quiet: Holders,
    loaded: Holders,
    losses: Vec<Loss>,
}

impl Row<'_> {
    pub fn cost(&self, basis: Basis) -> f64 {
        match basis {
            Basis::Total => self.taken + self.slowdown,
            Basis::Taken => self.taken,
        }
    }

    fn moment(&self) -> Moment {
        Moment { at_s: self.pair.loaded.start_ns as f64 / 1e9, total: self.cost(Basis::Total), taken: self.taken }
    }

    pub fn rise(&self, holder: fn(&Holders) -> Option<f64>) -> Option<f64> {
        Some(holder(&self.loaded)? - holder(&self.quiet)?)
    }

    fn unexplained(&self) -> f64 {
        let known = |held: &Holders| {
            held.io_threads + held.interrupts + held.other_threads.unwrap_or(0.0) + held.hypervisor.unwrap_or(0.0)
        };
        self.taken - (known(&self.loaded) - known(&self.quiet))
    }
}

/// Each hog's count for each nanosecond of running, over all quiet windows.
fn usual_speeds(pairs: &[Pair<'_>]) -> BTreeMap<Cpu, f64> {
    let mut sums = BTreeMap::<Cpu, (f64, f64)>::new();
    for cpu in pairs.iter().flat_map(|pair| &pair.quiet.cpus) {
        let (hog, sum) = (cpu.hog.unwrap_or_default(), sums.entry(cpu.cpu).or_default());
        *sum = (sum.0 + hog.count as f64, sum.1 + hog.running_ns as f64);
    }
    sums.into_iter().filter_map(|(cpu, (count, running_ns))| Some((cpu, divide(count, running_ns)?))).collect()
}

/// Turns pairs of windows into rows.
pub struct Ledger<'a> {
    involved: &'a [Cpu],
    accounting: Accounting,
    starved: Vec<Cpu>,
    usual_speeds: BTreeMap<Cpu, f64>,
}

impl<'a> Ledger<'a> {
    /// `None` if an involved hog was starved.
    pub fn new(evidence: &Evidence<Pair<'_>>, involved: &'a [Cpu], accounting: Accounting) -> Option<Self> {
        let pairs: Vec<Pair<'_>> = evidence.main.iter().map(|&(pair, _)| pair).collect();
        let starved = starved_cpus(&pairs);
        let can_measure = !starved.iter().any(|cpu| involved.contains(cpu));
        can_measure.then(|| Self { involved, accounting, starved, usual_speeds: usual_speeds(&pairs) })
    }

    pub fn rows<'b>(&self, evidence: &Evidence<Pair<'b>>) -> Evidence<Row<'b>> {
        evidence.map(|&pair| self.row(pair))
    }

    fn loss(&self, pair: Pair<'_>, (quiet_cpu, loaded_cpu): (&CpuWindow, &CpuWindow)) -> Loss {
        let (quiet, loaded) = (quiet_cpu.hog.unwrap_or_default(), loaded_cpu.hog.unwrap_or_default());
        let (quiet_share, loaded_share) = (pair.quiet.share(quiet.running_ns), pair.loaded.share(loaded.running_ns));
        // The same round's speed cancels drift, unless the hog ran too little to show one.
        let own_speed = (quiet_share >= STARVED_SHARE).then(|| quiet.count as f64 / quiet.running_ns as f64);
        let speed = own_speed.or(self.usual_speeds.get(&quiet_cpu.cpu).copied());
        let at_quiet_speed = speed.and_then(|speed| divide(pair.loaded.share(loaded.count), speed));
        let (accounting, cores) = (self.accounting, 1.0 + self.accounting.background);
        Loss {
            cpu: quiet_cpu.cpu,
            taken: (quiet_share - loaded_share) * cores,
            slowdown: at_quiet_speed.map_or(0.0, |share| (loaded_share - share) * cores),
            interrupts: accounting.interrupts(pair.loaded, loaded_cpu) - accounting.interrupts(pair.quiet, quiet_cpu),
        }
    }

    fn row<'b>(&self, pair: Pair<'b>) -> Row<'b> {
        let counted = pair.cpus().filter(|(cpu, _)| !self.starved.contains(&cpu.cpu));
        let losses: Vec<Loss> = counted.map(|cpus| self.loss(pair, cpus)).collect();
        let slowdown =
            |near: bool| losses.iter().filter(|l| self.involved.contains(&l.cpu) == near).map(|l| l.slowdown).sum();
        Row {
            pair,
            taken: losses.iter().map(|loss| loss.taken).sum(),
            slowdown: slowdown(true),
            other_cpus_slowdown: slowdown(false),
            quiet: self.accounting.holders(pair.quiet, &self.starved),
            loaded: self.accounting.holders(pair.loaded, &self.starved),
            losses,
        }
    }
}

/// A row for each pair, or none if an involved hog was starved.
pub fn rows<'a>(pairs: &[Pair<'a>], involved: &[Cpu], accounting: Accounting) -> Vec<Row<'a>> {
    let ledger = Ledger::new(&Evidence::of_rounds(pairs), involved, accounting);
    ledger.iter().flat_map(|ledger| pairs.iter().map(|&pair| ledger.row(pair))).collect()
}

pub fn toll(rounds: &Rounds<'_>, involved: &[Cpu], accounting: Accounting) -> Toll {
    let evidence = rounds.evidence();
    let Some(ledger) = Ledger::new(&evidence, involved, accounting) else { return Toll::default() };
    let rows = ledger.rows(&evidence);
    let line = |value: &dyn Fn(&Row<'_>) -> Option<f64>, error: f64| Some(rows.mean(value)?.widened(error));
    let part = |holder: fn(&Holders) -> Option<f64>, error| line(&|row| row.rise(holder), error);
    let (wander, ticks) = (rows.wander(|row| row.slowdown), rows.each_run(TICK_NS));
    // A burst of other work during one run is in no baseline. It shows as one part of the run differing from the rest.
    let bursts = rows.wander(|row| row.taken - row.loaded.io_threads) / 2.0;
    let error = |basis| bursts.hypot(rows.edges()).hypot(if basis == Basis::Total { wander } else { 0.0 });
    let [total, taken] = [Basis::Total, Basis::Taken].map(|basis| line(&|row| Some(row.cost(basis)), error(basis)));
    let resolved = |line: Option<Estimate>| line.is_some_and(|line| line.is_positive());
    let basis = if resolved(taken) && !resolved(total) { Basis::Taken } else { Basis::Total };
    let micros_per = |amount: fn(&Window) -> f64| {
        ratio(rows.main.iter().map(|(row, _)| (row.cost(basis) * 1e6, amount(row.pair.loaded))))
    };
    let has_bystanders = involved.len() < rounds.record.cpus.len();
    Toll {
        total,
        taken,
        slowdown: line(&|row| Some(row.slowdown), wander),
        // The kernel counts ticks, and a count scatters by its square root.
        accounted: part(|held| held.accounted, ticks)
            .map(|cores| cores.widened(2.0 * (cores.value.abs() * ticks).sqrt())),
        basis,
        us_per_io: micros_per(|window| window.per_s(window.io.ops)),
        us_per_mib: micros_per(|window| window.per_s(window.io.bytes) / MIB as f64),
        parts: Parts {
            io_threads: part(|held| Some(held.io_threads), 0.0),
            other_threads: part(|held| held.other_threads, 0.0),
            interrupts: part(|held| Some(held.interrupts), 0.0),
            hypervisor: part(|held| held.hypervisor, ticks),
            unexplained: line(&|row| Some(row.unexplained()), ticks),
        },
        guest: line(&|row| Some(row.cost(basis) - row.rise(|held| held.hypervisor)?), error(basis).hypot(ticks)),
        other_cpus_slowdown: line(&|row| has_bystanders.then_some(row.other_cpus_slowdown), 0.0),
        pacing: pacing(rounds, involved, accounting).filter(|_| taken.is_some()),
        over_time: rounds.moments().into_iter().map(|pair| ledger.row(pair).moment()).collect(),
        largest_threads: largest_threads(&evidence),
        per_cpu: rounds.record.cpus.iter().map(|&cpu| cpu_toll(cpu, &rows)).collect(),
    }
}

/// The price of one timer, from windows with nothing else, times the timers that the load really waited for.
fn pacing(rounds: &Rounds<'_>, involved: &[Cpu], accounting: Accounting) -> Option<Estimate> {
    let timers = |pair: &Pair<'_>| pair.loaded.per_s(pair.loaded.io.timers);
    let each = ratio(rows(&rounds.pacing, involved, accounting).iter().map(|row| (row.taken, timers(&row.pair))))?;
    Some(each.times(crate::stats::mean(&rounds.pairs.iter().map(timers).collect::<Vec<_>>())?))
}

fn largest_threads(evidence: &Evidence<Pair<'_>>) -> Vec<ThreadCost> {
    let tasks = evidence.main.iter().filter_map(|(pair, _)| pair.loaded.tasks.as_ref());
    let names: BTreeSet<&String> = tasks.flat_map(|tasks| tasks.largest_ns.keys()).collect();
    let costs = names.into_iter().filter_map(|name| {
        let share = |window: &Window| {
            let tasks = window.tasks.as_ref()?;
            divide(*tasks.largest_ns.get(name).unwrap_or(&0) as f64, tasks.length_ns as f64)
        };
        Some(ThreadCost { name: name.clone(), cost: evidence.mean(|pair| pair.rise(share))? })
    });
    let mut costs: Vec<_> =
        costs.filter(|thread| thread.cost.is_positive() && thread.cost.value >= NAMED_COST).collect();
    costs.sort_by(|a, b| b.cost.value.total_cmp(&a.cost.value));
    costs.truncate(NAMED_THREADS);
    costs
}

fn cpu_toll(cpu: Cpu, rows: &Evidence<Row<'_>>) -> CpuToll {
    let line = |part: fn(&Loss) -> f64| {
        rows.mean(|row| Some(part(&row.losses[row.losses.binary_search_by_key(&cpu, |loss| loss.cpu).ok()?])))
    };
    CpuToll {
        cpu,
        total: line(|loss| loss.taken + loss.slowdown),
        taken: line(|loss| loss.taken),
        interrupts: line(|loss| loss.interrupts),
    }
}
