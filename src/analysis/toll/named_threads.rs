//! The largest parts of `other_threads`, by name.

use std::collections::BTreeSet;

use crate::analysis::rounds::evidence::{Evidence, Pair};
use crate::analysis::rounds::neighbours::Neighbours;
use crate::model::experiment::Window;
use crate::model::figures::Estimate;
use crate::model::report::ThreadCost;

/// Threads that cost less than this many cores are not named.
const NAMED_COST: f64 = 0.001;
const NAMED_THREADS: usize = 5;

/// Each pair comes with the part of its quiet and loaded clocks that is not hidden steal.
pub fn largest(
    evidence: &Evidence<(Pair<'_>, [f64; 2])>,
    neighbours: &Neighbours<'_>,
    line: Option<Estimate>,
) -> Vec<ThreadCost> {
    let loaded = || evidence.main.iter().map(|((pair, _), _)| pair.loaded);
    let mut names: BTreeSet<&String> = loaded().flat_map(|w| &w.tasks).flat_map(|all| all.largest_ns.keys()).collect();
    names.extend(loaded().flat_map(|window| neighbours.servers_in(window)).map(|family| &family.name));
    let costs = names.into_iter().filter_map(|name| {
        let is_user = neighbours.is_user_process(name);
        let share = |window: &Window| {
            let (tasks, servers) = (window.tasks.as_ref()?, neighbours.servers_in(window));
            Some(tasks.share(match is_user {
                true => servers.filter(|family| family.name == *name).map(|family| family.cpu_ns).sum(),
                false => *tasks.largest_ns.get(name).unwrap_or(&0),
            }))
        };
        let cost = evidence.mean(|(pair, real)| Some(share(pair.loaded)? * real[1] - share(pair.quiet)? * real[0]))?;
        Some(ThreadCost { name: name.clone(), cost })
    });
    let mut costs: Vec<_> = costs.filter(|thread| thread.cost.is_positive()).collect();
    costs.sort_by(|a, b| b.cost.value.total_cmp(&a.cost.value));
    costs.truncate(NAMED_THREADS);
    // A kworker is named after its last job, so under load its usual work moves to another name. That is no rise.
    let named: f64 = costs.iter().map(|thread| thread.cost.value).sum();
    let scale = line.map_or(1.0, |line| (line.value / named).min(1.0));
    costs.retain(|thread| thread.cost.value * scale >= NAMED_COST);
    costs.iter_mut().for_each(|thread| thread.cost = thread.cost.times(scale));
    costs
}
