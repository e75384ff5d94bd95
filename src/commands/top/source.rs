//! One activity for each interval, from the machine or from copies of /proc.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Top;
use crate::analysis;
use crate::host::{Counters, Host, Part, Reading, Served};
use crate::load::Stop;
use crate::model::units::SECOND_NS;
use crate::model::{Activity, Recent, Watch};
use crate::sys::clock::now_ns;
use crate::watch::{Filter, Pace, SLICE_NS, Watcher};

/// One second has too few samples, so costs are over this long or up to twice that.
const RECENT_NS: u64 = 3 * SECOND_NS;

/// What I/O costs.
struct Costs {
    watcher: Watcher,
    recent: Recent,
    names: BTreeMap<String, String>,
}

impl Costs {
    fn summary(&mut self, host: &Host) -> Option<Watch> {
        let seen = self.recent.sum();
        let name = |path: &String| (path.clone(), self.names.remove(path).unwrap_or_else(|| host.cgroup_name(path)));
        self.names = seen.cgroups.0.keys().map(name).collect();
        (seen.length_ns > 0)
            .then(|| analysis::watch::summarise(&seen, self.watcher.method(), None, |path| self.names[path].clone()))
    }
}

pub struct Source {
    host: Host,
    stop: Stop,
    interval_ns: u64,
    part: Part,
    /// The rest of a replay.
    copies: Option<std::vec::IntoIter<Reading>>,
    /// A replay is paced only for somebody who is watching.
    waits: bool,
    served: Served,
    counters: Counters,
    costs: Option<Costs>,
    /// While hogs measure, the tracer rests, or its cost would be in their toll.
    pub has_hogs: Arc<AtomicBool>,
}

impl Source {
    pub fn new(top: &Top, cpus_only: bool, stop: Stop) -> Result<Self> {
        let (host, is_live) = (Host::real(), top.replay.is_empty());
        let copies = top.replay.iter().map(|directory| {
            Reading::of_copy(directory).with_context(|| {
                format!("{} has no readable stat, interrupts or diskstats; name a copy of /proc", directory.display())
            })
        });
        let mut copies = copies.collect::<Result<Vec<_>>>()?.into_iter();
        let part = if cpus_only { Part::Cpus } else { Part::All };
        let served = if is_live && !cpus_only { host.disks_by_interrupt() } else { Served::new() };
        let costs = (is_live && !cpus_only).then(|| {
            let watcher = Watcher::start(&host, Filter::default(), Pace::AllDay);
            Costs { watcher, recent: Recent::default(), names: BTreeMap::new() }
        });
        let (mut counters, start_ns) = (Counters::default(), now_ns());
        counters.advance(copies.next().unwrap_or_else(|| host.reading(part, &served)), start_ns, &served);
        Ok(Self {
            served,
            counters,
            costs,
            has_hogs: Arc::default(),
            copies: (!is_live).then_some(copies),
            waits: is_live || top.format.is_none(),
            interval_ns: top.interval_ns,
            host,
            stop,
            part,
        })
    }

    fn watch(&mut self) {
        let Some(Costs { watcher, recent, .. }) = &mut self.costs else { return };
        let is_resting = self.has_hogs.load(Relaxed) && watcher.rest();
        match (!is_resting).then(|| watcher.read()) {
            Some(Ok(seen)) => recent.add(&seen, RECENT_NS.max(self.interval_ns / 2)),
            _ => *recent = Recent::default(),
        }
    }
}

impl Iterator for Source {
    type Item = Activity;

    fn next(&mut self) -> Option<Activity> {
        let due_ns = self.counters.last_ns + self.interval_ns;
        while self.costs.is_some() && due_ns > now_ns() + SLICE_NS + SLICE_NS / 2 {
            self.stop.sleep(Duration::from_nanos(SLICE_NS)).ok()?;
            self.watch();
        }
        self.stop.sleep(Duration::from_nanos(if self.waits { due_ns.saturating_sub(now_ns()) } else { 0 })).ok()?;
        let (at_ns, reading) = match &mut self.copies {
            Some(copies) => (due_ns, copies.next()?),
            None => (now_ns(), self.host.reading(self.part, &self.served)),
        };
        self.watch();
        let watch = self.costs.as_mut().and_then(|costs| costs.summary(&self.host));
        Some(Activity { watch, ..self.counters.advance(reading, at_ns, &self.served) })
    }
}
