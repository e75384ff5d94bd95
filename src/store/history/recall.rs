//! Sums stored steps into the watch of a stretch of the past.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use rusqlite::Connection;

use super::steps::{self, LEVELS_S, Listed, Stored};
use crate::model::RECORD_VERSION;
use crate::model::experiment::Ending;
use crate::model::past::Wanted;
use crate::model::stretch::{Recalled, Stretch, show_utc};
use crate::model::watch::{Slice, WatchRecord};

/// A step's ends are whole seconds, and so it can seem this much longer than it was traced.
const ROUNDING_S: f64 = 2.0;

/// The history is sound, but has no answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotKept(String);

/// Whether shorter steps still have all that `step` knows about the time in `part`.
fn has_shorter(all: &[Listed], step: &Listed, part: Stretch) -> bool {
    let within = all.iter().filter(|own| own.level < step.level && own.is_summed && step.stretch.holds(own.stretch));
    let next_level_ns: i64 = within.clone().filter(|own| own.level + 1 == step.level).map(|own| own.length_ns).sum();
    next_level_ns == step.length_ns || part.without(within.map(|own| own.stretch)).is_empty()
}

/// The fewest steps that hold the stretch, each moment once, oldest first. At its ends they are the shortest that are
/// left: the ends move to the nearest edge of a shortest step, and outwards to that of a longer one.
fn choose(all: &[Listed], asked: Stretch) -> Vec<Listed> {
    let mut chosen = Vec::<Listed>::new();
    for level in (0..LEVELS_S.len()).rev() {
        let longer = chosen.len();
        for step in all.iter().filter(|step| step.level == level) {
            let Some(part) = asked.shared(step.stretch) else { continue };
            if step.is_summed && chosen[..longer].iter().any(|own| own.stretch.holds(step.stretch)) {
                continue;
            }
            let is_chosen = match level {
                _ if part == step.stretch => true,
                0 => 2 * part.length_s() >= step.stretch.length_s().min(asked.length_s()),
                _ => !has_shorter(all, step, part),
            };
            if is_chosen {
                chosen.push(*step);
            }
        }
    }
    chosen.sort_by_key(|step| step.stretch);
    chosen
}

fn nothing_in(all: &[Listed], asked: Stretch) -> NotKept {
    NotKept(match all.iter().map(|step| step.stretch).reduce(Stretch::joined) {
        Some(kept) => format!("nothing was recorded from {asked}; the history's watches are from {kept}"),
        None => "the history holds no watches; the daemon keeps them only while it traces".to_owned(),
    })
}

fn coverage(all: &[Listed], chosen: &[Listed], asked: Stretch) -> Option<Recalled> {
    let covered = chosen.iter().map(|step| step.stretch).reduce(Stretch::joined)?;
    // A shortest step that was rounded away was recorded all the same.
    let recorded = chosen.iter().chain(all.iter().filter(|step| step.level == 0));
    let gaps = asked.without(recorded.map(|step| step.stretch));
    let gaps_s: i64 = gaps.iter().map(|gap| gap.length_s()).sum();
    let untraced_s = chosen.iter().map(|step| step.stretch.length_s() as f64 - step.length_ns as f64 / 1e9);
    let untraced_s: f64 = untraced_s.filter(|&seconds| seconds > ROUNDING_S).sum();
    Some(Recalled { asked, covered, gaps, unrecorded_s: gaps_s as f64 + untraced_s.round(), unnamed_cores: 0.0 })
}

/// Its command line is left to the caller.
pub fn watch(connection: &Connection, asked: Stretch, wanted: Option<&Wanted>) -> Result<Result<WatchRecord, NotKept>> {
    let all = steps::list(connection, "TRUE")?;
    let chosen = choose(&all, asked);
    let Some(mut recalled) = coverage(&all, &chosen, asked) else { return Ok(Err(nothing_in(&all, asked))) };

    let mut sum = Slice::default();
    let mut newest_machine = Default::default();
    let mut unnamed_ns = 0.0;
    for step in &chosen {
        let Stored { machine, mut seen } = steps::read(connection, step)?;
        if let Some(wanted) = wanted {
            let unnamed = seen.rows.iter().filter(|(key, _)| key.owner.cgroup.is_none());
            unnamed_ns += unnamed.map(|(_, cost)| cost.cpu().sum()).sum::<f64>();
            let names = seen.names.clone();
            seen = seen.narrowed(|key| wanted.holds(key, &names));
        }
        sum.add(&seen);
        newest_machine = machine;
    }
    recalled.unnamed_cores = unnamed_ns / sum.length_ns.max(1) as f64;

    let only = wanted.map(Wanted::words);
    if let Some(only) = only.as_ref().filter(|_| sum.total.is_nothing()) {
        let why =
            format!("the history names no I/O of {only} from {}; `--by cgroup` lists what it has", recalled.covered);
        return Ok(Err(NotKept(why)));
    }
    // The same steps read twice are the same watch.
    let mut seed = DefaultHasher::new();
    (recalled.covered, &only, sum.length_ns).hash(&mut seed);
    Ok(Ok(WatchRecord {
        version: RECORD_VERSION,
        iotoll_version: env!("CARGO_PKG_VERSION").to_owned(),
        command_line: Vec::new(),
        started: show_utc(recalled.covered.since_s),
        machine: newest_machine.facts.clone(),
        cpus: newest_machine.cpus.clone(),
        settings: Default::default(),
        seed: seed.finish() >> 11,
        ending: Ending::Complete,
        untraced: None,
        only,
        has_ended: false,
        recalled: Some(recalled),
        seen: sum,
    }))
}
