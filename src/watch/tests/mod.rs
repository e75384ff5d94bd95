mod counters;
mod pods;
mod traced;

use crate::host::Process;
use crate::model::watch::Slice;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::By;
use crate::watch::Filter;

/// Each row's own, interrupt and workers' time, and its requests.
fn table(seen: &Slice, by: By) -> Vec<(&'static str, [u64; 4])> {
    let name = |key: &_| {
        let key = by.name(key)?;
        let pid = key.owner.pid.map(|pid| pid.to_string().into());
        let mount = key.object.mount.as_ref().map(|mount| mount.path.clone());
        let names = [key.cgroup_path(), pid, key.owner.program, key.object.disk, mount, key.object.file];
        Some(Vec::from_iter(names.into_iter().flatten()).join(" "))
    };
    seen.rows.grouped(name).into_iter().map(|(name, cost)| (&*name.leak(), figures(&cost))).collect()
}

fn figures(cost: &Cost) -> [u64; 4] {
    [cost.own, cost.interrupts, cost.workers, cost.requests].map(|amount| amount.sum().round() as u64)
}

fn only_the_database() -> Filter {
    Filter { process: Some(Process { pid: 10, name: "db".into(), is_kernel: false, started: 0 }), cgroup: None }
}
