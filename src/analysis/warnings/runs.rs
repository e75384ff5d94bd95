//! Doubts about a load that ends by itself.

use crate::analysis::rounds::Rounds;
use crate::analysis::rounds::evidence::SHORTEST_NS;
use crate::model::units::{show_bytes, show_micros};
use crate::model::{Io, PointReport, Program, Runs, WRITEBACK_FLOOR_BYTES, WarningCode as Code};

type Check = fn(&Rounds<'_>, &PointReport, &Runs) -> Option<String>;

pub const CHECKS: [(Code, Check); 6] = [
    (Code::CommandFailed, failed),
    (Code::StdinConsumed, stdin_consumed),
    (Code::TooShort, too_short),
    (Code::CutShort, cut_short),
    (Code::LeftRunning, left_running),
    (Code::WritebackMissed, writeback_missed),
];

fn failed(_: &Rounds<'_>, _: &PointReport, runs: &Runs) -> Option<String> {
    let exit = runs.exit.filter(|exit| exit.status != 0)?;
    Some(format!("The command {exit}. This is the toll of what it did until then."))
}

fn stdin_consumed(rounds: &Rounds<'_>, _: &PointReport, _: &Runs) -> Option<String> {
    let message = "One run used up standard input, which is a pipe, so later runs had less to do and the means are \
                   wrong. Redirect the input from a file.";
    let mut before_the_last = rounds.all.iter().filter_map(|window| window.exit).rev().skip(1);
    before_the_last.any(|exit| exit.consumed_stdin).then(|| message.to_owned())
}

fn too_short(rounds: &Rounds<'_>, point: &PointReport, runs: &Runs) -> Option<String> {
    let lasted = show_micros(runs.elapsed_s * 1e6);
    if matches!(rounds.record.program, Program::Paused { .. }) {
        let remedy = "Leave out --interleave.";
        return (point.rounds < 2).then(|| format!("It ran for {lasted}, too short to be paused twice. {remedy}"));
    }
    let remedy = if runs.exit.is_some() { "Use --repeat, or give it more to do." } else { "Give it more to do." };
    let is_short = point.toll.is_some() && runs.elapsed_s * runs.count as f64 * 1e9 < 5.0 * SHORTEST_NS as f64;
    is_short.then(|| format!("It ran for {lasted}, too short to measure well. {remedy}"))
}

fn cut_short(rounds: &Rounds<'_>, point: &PointReport, _: &Runs) -> Option<String> {
    // A phase with a limit of its own is meant to end that way.
    (rounds.point.limit_ns.is_none() && rounds.all.iter().any(|window| window.cut_short)).then(|| {
        let Io { bytes, ops, .. } = point.io;
        let done = if bytes > 0 { show_bytes(bytes as f64) } else { format!("{ops} operations") };
        format!("Its time was up after {done}. Phases that read what it wrote have no more than that. Raise --runtime.")
    })
}

fn left_running(_: &Rounds<'_>, _: &PointReport, runs: &Runs) -> Option<String> {
    let count = runs.exit.map(|exit| exit.left_running).filter(|&count| count > 0)?;
    Some(format!(
        "Processes that outlived the command: {count}. Their work after it ended counts as baseline, so the toll may \
         read low. Make the command wait for them."
    ))
}

fn writeback_missed(rounds: &Rounds<'_>, _: &PointReport, runs: &Runs) -> Option<String> {
    let requests =
        |loaded: bool| rounds.pairs.iter().map(|p| if loaded { p.loaded } else { p.quiet }.io.ops).sum::<u64>();
    let wrote = rounds.all.iter().map(|window| window.audit.written_bytes).sum::<u64>() > WRITEBACK_FLOOR_BYTES;
    if matches!(rounds.record.program, Program::Paused { .. }) && wrote && requests(false) * 10 > requests(true) {
        return Some(
            "Writeback went on while the command was paused, so the toll reads low. Leave out --interleave.".into(),
        );
    }
    // Without an aftermath, the run was interrupted before it.
    let dirty = |window: &&crate::model::Window| window.dirty_bytes;
    let (before, at_end) =
        (rounds.all.iter().find_map(dirty)?, rounds.all.iter().rfind(|w| w.load_ended).and_then(dirty)?);
    let left = rounds.all.iter().rev().find_map(dirty)?.saturating_sub(before);
    let is_missed =
        runs.cpu_s.is_some() && wrote && left > WRITEBACK_FLOOR_BYTES.max(at_end.saturating_sub(before) / 10);
    is_missed.then(|| {
        format!(
            "{} was still unwritten when iotoll stopped following it, and its cost is missing. Try --sync.",
            show_bytes(left as f64)
        )
    })
}
