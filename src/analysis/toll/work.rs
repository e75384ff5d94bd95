//! What a whole run of a command or a phase came to, in seconds; and how much slower a victim ran.

use super::ledger::{self, Ledger};
use crate::analysis::estimates::{divide, estimate, ratio};
use crate::analysis::io::traffic::Split;
use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::accounting::Accounting;
use crate::analysis::rounds::evidence::{Evidence, Pair};
use crate::model::Cpu;
use crate::model::experiment::{Role, Window};
use crate::model::figures::Estimate;
use crate::model::report::{Io, IoUnit, Toll};
use crate::model::units::MIB;
use crate::model::work::{Aftermath, Exit, Program, Runs, Victim};

/// Seconds for each run, over the windows that are chosen.
fn seconds(rounds: &Rounds<'_>, runs: usize, ns: fn(&Window) -> u64) -> f64 {
    rounds.all.iter().map(|window| ns(window) as f64).sum::<f64>() / 1e9 / runs as f64
}

/// With fewer, a command's requests are incidental, and its cost for each means nothing.
pub const FEWEST_REQUESTS: u64 = 100;

/// Also returns the hypervisor's part, in seconds.
fn aftermath(
    rounds: &Rounds<'_>,
    toll: &Toll,
    involved: &[Cpu],
    accounting: Accounting,
    runs: usize,
) -> Option<(Aftermath, f64)> {
    let evidence = Evidence::of_aftermaths(rounds.executions);
    let rows = Ledger::new(rounds, &evidence, involved, accounting)?.rows(&evidence);
    let last = rounds.all.iter().rfind(|window| window.load_ended)?;
    let after = || rounds.all.iter().filter(|window| window.role == Role::Aftermath);
    let before = rounds.all.iter().find_map(|window| window.dirty_bytes).unwrap_or(0);
    let excess = |window: &Window, most: Option<u64>| {
        Some(window.dirty_bytes?.saturating_sub(before).min(most.unwrap_or(u64::MAX)))
    };
    let tails = Evidence::of_rounds(&rounds.tails);
    let tails = Ledger::new(rounds, &tails, involved, accounting).map(|ledger| ledger.rows(&tails));
    let cpu_s = |value: &dyn Fn(&ledger::Row<'_>) -> Option<f64>| {
        let of = |rows: &Evidence<ledger::Row<'_>>| Some(rows.mean(value)?.times(rows.length_ns() / 1e9 / runs as f64));
        Some(tails.as_ref().and_then(of).into_iter().fold(of(&rows)?, |sum, more| sum.plus(&more)))
    };
    let tails_s = tails.as_ref().map_or(0.0, |tails| tails.length_ns() / 1e9 / runs as f64);
    let disputed_s = cpu_s(&|row| Some(row.disputed))?.value;
    let aftermath = Aftermath {
        elapsed_s: seconds(rounds, runs, |w| if w.role == Role::Aftermath { w.length_ns } else { 0 }) - tails_s,
        cpu_s: cpu_s(&|row| Some(row.cost(toll.basis)))?.widened(disputed_s),
        dirty_bytes: excess(last, rounds.writeback.most_dirty_bytes),
        unwritten_bytes: excess(after().next_back()?, rounds.writeback.most_unwritten_bytes),
    };
    Some((aftermath, cpu_s(&|row| row.rise(|held| held.hypervisor)).map_or(0.0, |steal| steal.value)))
}

/// Also restates the toll's costs for each I/O and MiB, to take in the aftermath.
pub fn runs(
    rounds: &Rounds<'_>,
    io: &Io,
    split: Option<&Split>,
    toll: Option<&mut Toll>,
    involved: &[Cpu],
    accounting: Accounting,
) -> Option<Runs> {
    let count = rounds.all.iter().filter(|window| window.load_ended).count();
    let exits: Vec<Exit> = rounds.all.iter().filter_map(|window| window.exit).collect();
    let paused = matches!(rounds.record.program, Program::Paused { .. });
    let elapsed_s = match paused {
        true => seconds(rounds, count, |window| window.audit.length_ns),
        false => divide(rounds.main().iter().map(|window| window.length_ns as f64 / 1e9).sum(), count as f64)?,
    };
    let time = |ns: fn(&Exit) -> u64| divide(exits.iter().map(|exit| ns(exit) as f64 / 1e9).sum(), exits.len() as f64);
    let mut runs = (count > 0 && elapsed_s > 0.0).then(|| Runs {
        count,
        elapsed_s,
        time_user_s: time(|exit| exit.user_ns),
        time_system_s: time(|exit| exit.system_ns),
        exit: exits.last().copied(),
        cpu_s: None,
        during_cpu_s: None,
        aftermath: None,
        missed_cpu_s: None,
        hypervisor_cpu_s: None,
        read_bytes: io.bytes_per_s.map(|_| io.audit.read_bytes as f64 / count as f64),
        written_bytes: io.bytes_per_s.map(|_| io.audit.written_bytes as f64 / count as f64),
        ops: io.iops.filter(|_| rounds.holds_whole_runs()).map(|_| io.ops as f64 / count as f64),
    })?;
    if let Some(toll) = toll {
        let (after, late_steal_s) = aftermath(rounds, toll, involved, accounting, count).unzip();
        runs.aftermath = after;
        runs.during_cpu_s = toll.headline().map(|cores| cores.times(elapsed_s));
        runs.cpu_s = runs.during_cpu_s.map(|during| runs.aftermath.map_or(during, |after| during.plus(&after.cpu_s)));
        let late_margin_s = after.map_or(0.0, |after| after.cpu_s.margin());
        let timed_s = runs.time_user_s.zip(runs.time_system_s).map(|(user, system)| user + system);
        // From one run to the next the command's own time varies, and that is no doubt about the rest.
        runs.missed_cpu_s = runs.cpu_s.zip(timed_s).zip(toll.beyond_io_threads).and_then(|((all, timed_s), beyond)| {
            Estimate::new(all.value - timed_s, beyond.margin() * elapsed_s + late_margin_s)
        });
        runs.hypervisor_cpu_s = toll.parts.hypervisor.and_then(|steal| {
            Estimate::new(steal.value * elapsed_s + late_steal_s.unwrap_or(0.0), steal.margin() * elapsed_s)
        });
        if rounds.holds_whole_runs() {
            let micros_per = |amount: f64| Some(runs.cpu_s?.times(divide(1e6 * count as f64, amount)?));
            (toll.us_per_io, toll.us_per_mib) = (micros_per(io.ops as f64), micros_per(io.bytes as f64 / MIB as f64));
        }
        if io.unit == IoUnit::DiskRequest {
            toll.us_per_io.take_if(|_| io.iops.is_none() || io.ops < FEWEST_REQUESTS);
            toll.us_per_mib.take_if(|_| !split.map_or(io.bytes >= MIB, |split| split.explains(io.bytes)));
        }
    }
    Some(runs)
}

pub fn victim(rounds: &Rounds<'_>) -> Option<Victim> {
    let times = |pair: &Pair<'_>| (pair.quiet.length_ns as f64 / 1e9, pair.loaded.length_ns as f64 / 1e9);
    let times = || rounds.pairs.iter().map(times);
    let share =
        |of: fn((f64, f64)) -> f64| -> Option<Estimate> { ratio(times().map(|pair| (pair.1 - pair.0, of(pair)))) };
    Some(Victim {
        command: rounds.record.victim.clone()?,
        alone_s: estimate(times().map(|(alone, _)| alone)),
        beside_s: estimate(times().map(|(_, beside)| beside)),
        slower_share: share(|(alone, _)| alone),
        overhead_share: share(|(_, beside)| beside),
    })
}
