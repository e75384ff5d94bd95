//! Rewrites the records of earlier releases as they are read, so that nothing else knows their shapes.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::model::RECORD_VERSION;
use crate::model::experiment::{Experiment, Role, Window};
use crate::model::record::Record;
use crate::model::trace::{LayerTimes, Lost, Tracing};
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{Cgroup, Key, Name, Owner};
use crate::model::watch::{Slice, WatchRecord};
use crate::model::work::Program;

#[derive(Clone, Copy, Deserialize)]
struct Sampled {
    ns: u64,
    ms_squared: f64,
}

#[derive(Deserialize)]
struct Spent {
    own: Sampled,
    workers: Sampled,
    device: Sampled,
    interrupts_ns: u64,
    interrupts: u64,
    requests: u64,
    read_bytes: u64,
    written_bytes: u64,
}

impl Spent {
    fn cost(&self) -> Cost {
        let sampled = |time: Sampled| Amount(time.ns as f64, time.ms_squared * 1e12);
        let exact = |sum: u64| Amount::exact(sum as f64);
        Cost {
            own: sampled(self.own),
            interrupts: exact(self.interrupts_ns),
            workers: sampled(self.workers),
            device: sampled(self.device),
            hard_interrupts: exact(self.interrupts),
            requests: exact(self.requests),
            read_bytes: exact(self.read_bytes),
            written_bytes: exact(self.written_bytes),
            // It did not tell cache hits from other work.
            for_requests: sampled(self.own).plus(sampled(self.workers)).plus(exact(self.interrupts_ns)),
            ..Cost::default()
        }
    }
}

/// Version 1 kept separate sums for each table.
#[derive(Deserialize)]
struct Tables {
    length_ns: u64,
    period_ns: u64,
    total: Spent,
    disks: BTreeMap<Name, Spent>,
    cgroups: BTreeMap<Name, Spent>,
    /// Each by its id, a space and its name.
    processes: BTreeMap<String, Spent>,
    unowned: Spent,
    unowned_by_name: BTreeMap<String, Spent>,
    rows_dropped: u64,
    layers_ns: LayerTimes,
    lost: Lost,
    own_cpu_ns: u64,
}

#[derive(Deserialize)]
struct Watch {
    only: Option<String>,
    has_ended: bool,
    names: BTreeMap<Name, Name>,
    seen: Tables,
}

/// Each old row becomes one that has a name only in its own table.
fn slice(old: Tables, names: BTreeMap<Name, Name>) -> Slice {
    let mut seen = Slice {
        length_ns: old.length_ns,
        period_ns: old.period_ns,
        total: old.total.cost(),
        names_forgotten: old.rows_dropped,
        names,
        layers_for_requests_ns: old.layers_ns.clone(),
        layers_ns: old.layers_ns,
        lost: old.lost,
        own_cpu_ns: old.own_cpu_ns,
        ..Slice::default()
    };
    for (disk, spent) in old.disks {
        seen.rows.add(Key::of_disk(disk), &spent.cost());
    }
    let mut add = |owner, cost: Cost| seen.rows.add(Key { owner, ..Key::default() }, &cost);
    for (path, spent) in old.cgroups {
        add(Owner { cgroup: Some(Cgroup::Path(path)), ..Owner::default() }, spent.cost());
    }
    for (key, spent) in old.processes {
        let (pid, name) = key.split_once(' ').unwrap_or_default();
        add(Owner { program: Some(name.into()), pid: pid.parse().ok(), ..Owner::default() }, spent.cost());
    }
    let mut unnamed = old.unowned.cost();
    for (name, spent) in old.unowned_by_name {
        add(Owner::unowned(&name), spent.cost());
        unnamed = unnamed.less(&spent.cost());
    }
    add(Owner { cgroup: Some(Cgroup::Unowned), ..Owner::default() }, unnamed);
    seen
}

/// iotoll 0.1.0 let a paused command run while its windows settled.
fn experiment(record: Value) -> Result<Experiment> {
    let mut experiment = Experiment::deserialize(record)?;
    let ran_longer = |window: &Window| {
        window.role == Role::Loaded && window.disturbance.is_none() && window.audit.length_ns > window.length_ns
    };
    experiment.ran_between_windows =
        matches!(experiment.program, Program::Paused { .. }) && experiment.windows.iter().any(ran_longer);
    Ok(experiment)
}

/// A watch was an experiment with no windows and one point, which held its stacks.
pub fn from_version_1(record: serde_json::Map<String, Value>) -> Result<Record> {
    let mut record = Value::Object(record);
    record["version"] = RECORD_VERSION.into();
    let Some(watch) = record.get_mut("watch").map(Value::take) else {
        return Ok(experiment(record)?.into());
    };
    let Watch { only, has_ended, names, seen } = Watch::deserialize(watch)?;
    let mut seen = slice(seen, names);
    if let Some(stacks) = record.pointer("/points/0/stacks/own") {
        seen.stacks = Deserialize::deserialize(stacks)?;
    }
    let settings = record.pointer("/points/0/settings").map(Deserialize::deserialize).transpose()?.unwrap_or_default();
    record["points"] = Value::Array(Vec::new());
    let Experiment { version, iotoll_version, command_line, started, machine, cpus, timing, ending, tracing, .. } =
        Experiment::deserialize(record)?;
    let untraced = if let Some(Tracing::Unavailable(why)) = tracing { Some(why) } else { None };
    let seed = timing.seed;
    let watch = WatchRecord {
        recalled: None,
        version,
        iotoll_version,
        command_line,
        started,
        machine,
        cpus,
        settings,
        seed,
        ending,
        untraced,
        only,
        has_ended,
        seen,
    };
    Ok(Record::Watch(watch.into()))
}
