//! Doubts about a load that ends by itself.

use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::evidence::SHORTEST_NS;
use crate::model::report::PointReport;
use crate::model::warning::Concern;
use crate::model::work::{Program, Runs, WRITEBACK_FLOOR_BYTES};

type Check = fn(&Rounds<'_>, &PointReport, &Runs) -> Option<Concern>;

pub const CHECKS: [Check; 6] = [failed, stdin_consumed, too_short, cut_short, left_running, writeback_missed];

fn failed(_: &Rounds<'_>, _: &PointReport, runs: &Runs) -> Option<Concern> {
    runs.exit.filter(|exit| exit.status != 0).map(Concern::CommandFailed)
}

fn stdin_consumed(rounds: &Rounds<'_>, _: &PointReport, _: &Runs) -> Option<Concern> {
    let mut before_the_last = rounds.all.iter().filter_map(|window| window.exit).rev().skip(1);
    before_the_last.any(|exit| exit.consumed_stdin).then_some(Concern::StdinConsumed)
}

fn too_short(rounds: &Rounds<'_>, point: &PointReport, runs: &Runs) -> Option<Concern> {
    let paused = matches!(rounds.record.program, Program::Paused { .. });
    let is_short = match paused {
        true => point.rounds < 2,
        false => point.toll.is_some() && runs.elapsed_s * runs.count as f64 * 1e9 < 5.0 * SHORTEST_NS as f64,
    };
    is_short.then_some(Concern::TooShort { elapsed_s: runs.elapsed_s, paused })
}

fn cut_short(rounds: &Rounds<'_>, point: &PointReport, _: &Runs) -> Option<Concern> {
    // A phase with a limit of its own is meant to end that way.
    (rounds.point.load.limit_ns().is_none() && rounds.all.iter().any(|window| window.cut_short))
        .then_some(Concern::CutShort { bytes: point.io.bytes, ops: point.io.ops })
}

fn left_running(_: &Rounds<'_>, _: &PointReport, runs: &Runs) -> Option<Concern> {
    runs.exit.filter(|exit| exit.left_running > 0).map(|exit| Concern::LeftRunning { processes: exit.left_running })
}

fn writeback_missed(rounds: &Rounds<'_>, _: &PointReport, runs: &Runs) -> Option<Concern> {
    let requests =
        |loaded: bool| rounds.pairs.iter().map(|p| if loaded { p.loaded } else { p.quiet }.io.ops).sum::<u64>();
    let wrote = rounds.all.iter().map(|window| window.audit.written_bytes).sum::<u64>() > WRITEBACK_FLOOR_BYTES;
    if matches!(rounds.record.program, Program::Paused { .. }) && wrote && requests(false) * 10 > requests(true) {
        return Some(Concern::WritebackMissed { unwritten_bytes: None });
    }
    // Without an aftermath, the run was interrupted before it.
    let dirty = |window: &&crate::model::experiment::Window| window.dirty_bytes;
    let (before, at_end) =
        (rounds.all.iter().find_map(dirty)?, rounds.all.iter().rfind(|w| w.load_ended).and_then(dirty)?);
    let left = rounds.all.iter().rev().find_map(dirty)?.saturating_sub(before);
    let left = left.min(rounds.writeback.most_unwritten_bytes.unwrap_or(u64::MAX));
    let is_missed =
        runs.cpu_s.is_some() && wrote && left > WRITEBACK_FLOOR_BYTES.max(at_end.saturating_sub(before) / 10);
    is_missed.then_some(Concern::WritebackMissed { unwritten_bytes: Some(left) })
}
