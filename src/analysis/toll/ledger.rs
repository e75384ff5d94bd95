//! The cost, and where it went.

use std::collections::BTreeMap;

use super::{basis, named_threads, shown};
use crate::analysis::estimates::{divide, ratio};
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::{Accounting, Holders, TICK_NS};
use crate::analysis::rounds::evidence::{Evidence, Pair};
use crate::analysis::rounds::neighbours::Neighbours;
use crate::analysis::rounds::writeback::{ForeignWrites, Writeback};
use crate::model::Cpu;
use crate::model::experiment::{CpuWindow, Window};
use crate::model::figures::{Basis, Estimate};
use crate::model::report::{CpuToll, Moment, Parts, Toll};
use crate::model::units::MIB;

/// A hog with less of its CPU than this has nothing left to lose: the I/O takes from other work, unseen.
const STARVED_SHARE: f64 = 0.05;
/// A burst of other work also brings interrupts and cache damage of about this part of itself.
const FOREIGN_ERROR: f64 = 0.03;
/// Bytes in small pages can cost this many times as much to write back as the average beside a neighbour's large folios.
const DEAREST_BYTES: f64 = 8.0;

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
    /// The rise in the time of other threads.
    threads: f64,
}

/// One round's cost, in cores.
pub struct Row<'a> {
    pub pair: Pair<'a>,
    /// Less `foreign`, and less other people's writeback.
    taken: f64,
    /// The rise in other people's processes.
    foreign: Option<f64>,
    /// The rise in the processes that work for the load.
    served: f64,
    /// How much of the writeback that was left out may be the load's after all.
    pub disputed: f64,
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

    /// The parts of its cost.
    pub fn lines(&self, basis: Basis) -> [(&'static str, f64); 6] {
        [
            ("io_threads", self.io_threads()),
            ("interrupts", self.rise(|held| Some(held.interrupts)).unwrap_or(0.0)),
            ("other_threads", self.other_threads().unwrap_or(0.0)),
            ("hypervisor", self.rise(|held| held.hypervisor).unwrap_or(0.0)),
            ("unexplained", self.unexplained()),
            ("slowdown", self.cost(basis) - self.taken),
        ]
    }

    /// What the guest's own kernel and threads took.
    pub fn less_steal(&self) -> f64 {
        self.taken - self.rise(|held| held.hypervisor).unwrap_or(0.0)
    }

    fn moment(&self) -> Moment {
        Moment { at_s: self.pair.loaded.start_ns as f64 / 1e9, total: self.cost(Basis::Total), taken: self.taken }
    }

    pub fn rise(&self, holder: fn(&Holders) -> Option<f64>) -> Option<f64> {
        Some(holder(&self.loaded)? - holder(&self.quiet)?)
    }

    fn other_threads(&self) -> Option<f64> {
        Some(self.rise(|held| held.other_threads)? - self.foreign.unwrap_or(0.0))
    }

    fn io_threads(&self) -> f64 {
        self.loaded.io_threads - self.quiet.io_threads
    }

    /// What no process owns, and so what other people's I/O can have caused as well.
    fn unowned(&self) -> f64 {
        self.taken - self.io_threads() - self.served
    }

    fn unexplained(&self) -> f64 {
        let known = [self.rise(|held| Some(held.interrupts)), self.other_threads(), self.rise(|held| held.hypervisor)];
        self.taken - self.io_threads() - known.into_iter().flatten().sum::<f64>()
    }

    /// Takes other people's writes out of what no process owns. Returns their cost.
    fn leave_out(&mut self, writes: ForeignWrites) -> f64 {
        if writes.share == 0.0 {
            return 0.0;
        }
        let cores = (writes.share * self.unowned()).min(writes.most_cores);
        let share = divide(cores, self.unowned()).unwrap_or(0.0);
        let kernel_threads = self.other_threads().map_or(0.0, |threads| threads - self.served);
        let steal = self.rise(|held| held.hypervisor).unwrap_or(0.0);
        self.loaded.other_threads = self.loaded.other_threads.map(|threads| threads - share * kernel_threads);
        self.loaded.hypervisor = self.loaded.hypervisor.map(|stolen| stolen - share * steal);
        self.loaded.interrupts -= share * (self.loaded.interrupts - self.quiet.interrupts);
        let kept = 1.0 - divide(cores, self.taken).unwrap_or(0.0).clamp(0.0, 1.0);
        self.slowdown *= kept;
        self.losses.iter_mut().for_each(|loss| loss.slowdown *= kept);
        self.taken -= cores;
        self.disputed = cores.min((DEAREST_BYTES - 1.0) * self.unowned()).max(0.0);
        cores
    }

    /// A level of other processes' clocks, without the steal that is hidden in them.
    fn real_rise(&self, level: impl Fn(&Window) -> Option<f64>) -> Option<f64> {
        Some(level(self.pair.loaded)? * self.loaded.real - level(self.pair.quiet)? * self.quiet.real)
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
    neighbours: &'a Neighbours<'a>,
    writeback: &'a Writeback,
    starved: Vec<Cpu>,
    /// A starved CPU's time varies with the work that starves it, unless that can be seen and taken out.
    left_out: Vec<Cpu>,
    usual_speeds: BTreeMap<Cpu, f64>,
}

impl<'a> Ledger<'a> {
    /// `None` if an involved hog was starved.
    pub fn new(
        rounds: &'a Rounds<'a>,
        evidence: &Evidence<Pair<'_>>,
        involved: &'a [Cpu],
        accounting: Accounting,
    ) -> Option<Self> {
        let (pairs, neighbours) = (Vec::from_iter(evidence.main.iter().map(|&(pair, _)| pair)), &rounds.neighbours);
        let (starved, usual_speeds) = (starved_cpus(&pairs), usual_speeds(&pairs));
        let sees_all = rounds.record.machine.kernel_threads_visible
            && pairs.iter().all(|pair| neighbours.foreign(pair.loaded).is_some());
        let left_out = if sees_all { Vec::new() } else { starved.clone() };
        let can_measure = !starved.iter().any(|cpu| involved.contains(cpu));
        let writeback = &rounds.writeback;
        can_measure.then_some(Self { involved, accounting, neighbours, writeback, starved, left_out, usual_speeds })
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
            threads: accounting.threads(pair.loaded, loaded_cpu) - accounting.threads(pair.quiet, quiet_cpu),
        }
    }

    fn row<'b>(&self, pair: Pair<'b>) -> Row<'b> {
        let counted = pair.cpus().filter(|(cpu, _)| !self.left_out.contains(&cpu.cpu));
        let losses: Vec<Loss> = counted.map(|cpus| self.loss(pair, cpus)).collect();
        let slowdown =
            |near: bool| losses.iter().filter(|l| self.involved.contains(&l.cpu) == near).map(|l| l.slowdown).sum();
        let mut row = Row {
            pair,
            taken: losses.iter().map(|loss| loss.taken).sum(),
            foreign: None,
            served: 0.0,
            disputed: 0.0,
            slowdown: slowdown(true),
            other_cpus_slowdown: slowdown(false),
            quiet: self.accounting.holders(pair.quiet, &self.left_out),
            loaded: self.accounting.holders(pair.loaded, &self.left_out),
            losses,
        };
        row.served = row.real_rise(|window| Some(self.neighbours.served(window))).unwrap_or(0.0);
        row.foreign = row.real_rise(|window| self.neighbours.foreign(window)).filter(|_| self.left_out.is_empty());
        row.taken -= row.foreign.unwrap_or(0.0);
        let foreign = row.foreign.unwrap_or(0.0) + row.leave_out(self.writeback.foreign_in(pair.loaded));
        // Nothing says on which CPUs the foreign work rose, so it is taken from those where threads' time changed.
        let changed = row.losses.iter().map(|loss| loss.threads.abs()).sum();
        let even_share = 1.0 / row.losses.len() as f64;
        for loss in &mut row.losses {
            loss.taken -= foreign * divide(loss.threads.abs(), changed).unwrap_or(even_share);
        }
        row
    }
}

/// A row for each of a point's `pairs`, or none if an involved hog was starved.
pub fn rows<'a>(rounds: &Rounds<'_>, pairs: &[Pair<'a>], involved: &[Cpu], accounting: Accounting) -> Vec<Row<'a>> {
    let ledger = Ledger::new(rounds, &Evidence::of_rounds(pairs), involved, accounting);
    ledger.iter().flat_map(|ledger| pairs.iter().map(|&pair| ledger.row(pair))).collect()
}

/// `doubt_share` of what no process owns may be the work of other people's I/O.
pub fn toll(
    rounds: &Rounds<'_>,
    involved: &[Cpu],
    accounting: Accounting,
    doubt_share: f64,
    forced: Option<Basis>,
) -> Toll {
    let evidence = rounds.evidence();
    let Some(ledger) = Ledger::new(rounds, &evidence, involved, accounting) else { return Toll::default() };
    let rows = ledger.rows(&evidence);
    type Value<'a> = &'a dyn Fn(&Row<'_>) -> Option<f64>;
    let line = |value: Value<'_>, error: f64| Some(rows.mean(value)?.widened(error));
    // Over many rounds or runs, what other work does to a line is in its scatter. In one run it must be allowed for.
    let size = |value: Value<'_>| rows.mean(value).filter(|_| rows.is_single()).map_or(0.0, |mean| mean.value.abs());
    let shared = |value: Value<'_>, error: f64| line(value, error.hypot(doubt_share * size(value)));
    let (wander, ticks) = (rows.wander(|row| row.slowdown), rows.each_run(TICK_NS));
    // A burst of the kernel's other work is in no baseline. It shows as one part of the run differing from the rest.
    let bursts = rows.wander(|row| row.unowned()) / 2.0;
    // Foreign work that was put on the wrong CPUs shows as unexplained.
    let foreign = size(&|row| row.foreign);
    let misjudged = (FOREIGN_ERROR * foreign).hypot(foreign.min(size(&|row| Some(row.unexplained()))));
    let doubted = |value: Value<'_>| doubt_share * size(value);
    // This error is the same in each run, so their scatter does not show it.
    let disputed = rows.mean(|row| Some(row.disputed)).map_or(0.0, |mean| mean.value);
    let error = |basis, doubted: f64| {
        let slowdown = if basis == Basis::Total { wander } else { 0.0 };
        [bursts, rows.edges(), misjudged, doubted.max(disputed), slowdown].into_iter().fold(0.0, f64::hypot)
    };
    let unowned = doubted(&|row| Some(row.unowned()));
    let [total, taken] =
        [Basis::Total, Basis::Taken].map(|basis| line(&|row| Some(row.cost(basis)), error(basis, unowned)));
    let slowdown = line(&|row| Some(row.slowdown), wander);
    let basis = forced.unwrap_or_else(|| basis::choose(total, taken, slowdown));
    let micros_per = |amount: fn(&Window) -> f64| {
        ratio(rows.main.iter().map(|(row, ns)| (row.cost(basis) * 1e6 * ns, amount(row.pair.loaded) * ns)))
    };
    // The kernel counts ticks, and a count scatters by its square root.
    let in_ticks = |holder: fn(&Holders) -> Option<f64>| {
        line(&|row| row.rise(holder), ticks).map(|cores| cores.widened(2.0 * (cores.value.abs() * ticks).sqrt()))
    };
    let steal = |row: &Row<'_>| row.rise(|held| held.hypervisor);
    let guest_error = error(basis, doubted(&|row| Some(row.unowned() - steal(row)?))).hypot(ticks);
    let kernel_threads = doubted(&|row| Some(row.other_threads()? - row.served));
    let other_threads = line(&|row| row.other_threads(), kernel_threads.hypot(misjudged));
    let has_bystanders = involved.len() < rounds.record.cpus.len();
    let mut toll = Toll {
        total,
        taken,
        slowdown,
        accounted: in_ticks(|held| held.accounted),
        shown: shown::without_hogs(rounds, accounting).or_else(|| {
            let busy = line(&|row| Some(row.rise(|held| held.busy)? - row.foreign.unwrap_or(0.0)), ticks);
            busy.filter(|_| rounds.alone.is_empty())
        }),
        guest_over_shown: None,
        basis,
        us_per_io: micros_per(|window| window.per_s(window.io.ops)),
        us_per_mib: micros_per(|window| window.per_s(window.io.bytes) / MIB as f64),
        parts: Parts {
            io_threads: line(&|row| Some(row.io_threads()), 0.0),
            other_threads,
            interrupts: shared(&|row| row.rise(|held| Some(held.interrupts)), 0.0),
            hypervisor: shared(&steal, ticks),
            unexplained: shared(&|row| Some(row.unexplained()), ticks.hypot(misjudged)),
        },
        guest: line(&|row| Some(row.cost(basis) - steal(row)?), guest_error),
        beyond_io_threads: line(&|row| Some(row.cost(basis) - row.io_threads()), error(basis, unowned)),
        with_idle_cpus: None,
        at_least: None,
        foreign: line(&|row| row.foreign, 0.0),
        other_cpus_slowdown: line(&|row| has_bystanders.then_some(row.other_cpus_slowdown), 0.0),
        pacing: pacing(rounds, involved, accounting).filter(|_| taken.is_some()),
        over_time: rounds.moments().into_iter().map(|pair| ledger.row(pair).moment()).collect(),
        largest_threads: named_threads::largest(
            &rows.map(|row| (row.pair, [row.quiet.real, row.loaded.real])),
            &rounds.neighbours,
            other_threads,
        ),
        per_cpu: rounds.record.cpus.iter().map(|&cpu| cpu_toll(cpu, &rows, &ledger.starved)).collect(),
    };
    (toll.guest_over_shown, toll.at_least) = (shown::guest_over(rounds, &toll), basis::at_least(&toll));
    toll
}

/// The cost of one timer, from windows with nothing else, times the timers that the load really waited for.
fn pacing(rounds: &Rounds<'_>, involved: &[Cpu], accounting: Accounting) -> Option<Estimate> {
    let timers = |pair: &Pair<'_>| pair.loaded.per_s(pair.loaded.io.timers);
    let each =
        ratio(rows(rounds, &rounds.pacing, involved, accounting).iter().map(|row| (row.taken, timers(&row.pair))))?;
    Some(each.times(crate::stats::mean(&rounds.pairs.iter().map(timers).collect::<Vec<_>>())?))
}

fn cpu_toll(cpu: Cpu, rows: &Evidence<Row<'_>>, starved: &[Cpu]) -> CpuToll {
    let line = |part: fn(&Loss) -> f64| {
        rows.mean(|row| Some(part(&row.losses[row.losses.binary_search_by_key(&cpu, |loss| loss.cpu).ok()?])))
            .filter(|_| !starved.contains(&cpu))
    };
    CpuToll {
        cpu,
        total: line(|loss| loss.taken + loss.slowdown),
        taken: line(|loss| loss.taken),
        interrupts: line(|loss| loss.interrupts),
    }
}
