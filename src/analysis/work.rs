//! What a whole run of a command or a phase came to, in seconds; and how much slower a victim ran.

use super::accounting::Accounting;
use super::evidence::Evidence;
use super::ledger::Ledger;
use super::rounds::{Pair, Rounds};
use super::{divide, estimate, ratio};
use crate::model::units::MIB;
use crate::model::{Aftermath, Cpu, Estimate, Exit, Io, Program, Role, Runs, Toll, Victim, Window};

/// Seconds for each run, over the windows that are chosen.
fn seconds(rounds: &Rounds<'_>, runs: usize, ns: fn(&Window) -> u64) -> f64 {
    rounds.all.iter().map(|window| ns(window) as f64).sum::<f64>() / 1e9 / runs as f64
}

fn aftermath(
    rounds: &Rounds<'_>,
    toll: &Toll,
    involved: &[Cpu],
    accounting: Accounting,
    runs: usize,
) -> Option<Aftermath> {
    let evidence = Evidence::of_executions(rounds.executions, |execution| execution.aftermath.as_ref());
    let rows = Ledger::new(&evidence, involved, accounting)?.rows(&evidence);
    let last = rounds.all.iter().rfind(|window| window.load_ended)?;
    let after = || rounds.all.iter().filter(|window| window.role == Role::Aftermath);
    let before = rounds.all.iter().find_map(|window| window.dirty_bytes).unwrap_or(0);
    let excess = |window: &Window| window.dirty_bytes.map(|bytes| bytes.saturating_sub(before));
    Some(Aftermath {
        elapsed_s: seconds(rounds, runs, |window| if window.role == Role::Aftermath { window.length_ns } else { 0 }),
        cpu_s: rows.mean(|row| Some(row.cost(toll.basis)))?.times(rows.length_ns() / 1e9 / runs as f64),
        dirty_bytes: excess(last),
        unwritten_bytes: excess(after().next_back()?),
    })
}

/// Also restates the toll's costs for each I/O and MiB, to take in the aftermath.
pub fn runs(
    rounds: &Rounds<'_>,
    io: &Io,
    toll: Option<&mut Toll>,
    involved: &[Cpu],
    accounting: Accounting,
) -> Option<Runs> {
    let count = rounds.all.iter().filter(|window| window.load_ended).count();
    let exits: Vec<Exit> = rounds.all.iter().filter_map(|window| window.exit).collect();
    let paused = matches!(rounds.record.program, Program::Paused { .. });
    // A paused command also runs while the windows settle.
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
    })?;
    if let Some(toll) = toll {
        runs.aftermath = aftermath(rounds, toll, involved, accounting, count);
        runs.during_cpu_s = toll.headline().map(|cores| cores.times(elapsed_s));
        runs.cpu_s = runs.during_cpu_s.map(|during| runs.aftermath.map_or(during, |after| during.plus(&after.cpu_s)));
        if !paused {
            let micros_per = |amount: f64| Some(runs.cpu_s?.times(divide(1e6 * count as f64, amount)?));
            (toll.us_per_io, toll.us_per_mib) = (micros_per(io.ops as f64), micros_per(io.bytes as f64 / MIB as f64));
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
