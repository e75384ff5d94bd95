//! Groups a slice's rows into tables, each with a row for its rest.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::culprits;
use super::rates::{Meter, within_its_variance};
use crate::analysis::estimates::divide;
use crate::analysis::findings;
use crate::model::watch::Slice;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{By, Key, Rows, top};
use crate::model::watch::summary::{ByTable, Label, Method, Row, Watch};

/// `members` are the rows that have this name.
fn label(by: By, name: Key, members: &Rows, seen: &Slice) -> Option<Label> {
    let cgroup = name.cgroup_path();
    let Key { owner, object, .. } = name;
    Some(match by {
        By::File => {
            let programs = members.grouped(|key| key.owner.program.clone());
            Label::File { path: object.file?, program: top(programs, 1).pop().map(|(program, _)| program) }
        }
        By::Process => {
            let name = owner.program?;
            let titles =
                members.grouped(|key| key.owner.thread.clone().filter(|title| title.starts_with(&format!("{name}: "))));
            Label::Process { pid: owner.pid?, name, title: top(titles, 1).pop().map(|(title, _)| title) }
        }
        By::Thread => Label::Thread { program: owner.program?, name: owner.thread? },
        By::Program => Label::Program { name: owner.program?, count: culprits::processes(members) },
        By::Cgroup => {
            let path = cgroup?;
            Label::Cgroup { name: seen.name_of_cgroup(&path), path }
        }
        By::Unowned => Label::Named { name: owner.program? },
        By::Mount => {
            object.mount.map(|mount| Label::Mount { path: mount.path, fs_type: mount.fs_type, volume: mount.volume })?
        }
        By::Disk => Label::Named { name: object.disk? },
    })
}

/// Each table has at most `most` rows. With none, it looks for no findings either.
pub fn summarise(seen: &Slice, method: Method, only: Option<String>, most: usize) -> Watch {
    let meter = Meter { seen, method, is_narrow: only.is_some() };
    let mut tables = BTreeMap::new();
    let mut rest = BTreeMap::new();
    let mut rows_dropped = seen.names_forgotten;
    for by in By::iter() {
        let mut rows = seen.rows.clone();
        rows_dropped += rows.bound(by, most);
        let members = rows.split(|key| by.name(key));
        let mut named = top(rows.grouped(|key| by.name(key)), most);
        named.retain(|(_, cost)| !cost.is_nothing());
        let sum: Cost = named.iter().map(|(_, cost)| cost).sum();
        rest.insert(by, meter.rates(&seen.whole(by).less(&sum), Some(by)));
        let row = |(name, cost): (Key, Cost)| {
            let members = &members[&name];
            Some(Row { label: label(by, name, members, seen)?, rates: meter.rates(&cost, Some(by)) })
        };
        tables.insert(by, named.into_iter().filter_map(row).collect());
    }
    let interrupts_per_s = divide(seen.total.hard_interrupts.sum() * 1e9, seen.length_ns as f64);
    Watch {
        method,
        elapsed_s: seen.length_ns as f64 / 1e9,
        only,
        recalled: None,
        total: meter.rates(&seen.total, None),
        kernel: meter.kernel(),
        unowned: meter.rates(&seen.unowned(), Some(By::Unowned)),
        tables: ByTable(tables),
        rest: ByTable(rest),
        rows_dropped,
        interrupts_per_s: interrupts_per_s.filter(|_| method == Method::Traced),
        entry_exit_us: seen.entry_exit.map(|ns| within_its_variance(ns).times(1e-3)),
        lost: seen.lost,
        culprits: culprits::find(&meter),
        findings: (method == Method::Traced && most > 0).then(|| findings::of_slice(seen, true)),
    }
}
