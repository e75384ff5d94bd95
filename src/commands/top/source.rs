//! One activity for each interval, from the machine or from copies of /proc.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Top;
use crate::host::{Host, Reading};
use crate::load::Stop;
use crate::model::Activity;
use crate::sys::clock::now_ns;

pub struct Source {
    host: Host,
    stop: Stop,
    interval_ns: u64,
    cpus_only: bool,
    /// The rest of a replay.
    copies: Option<std::vec::IntoIter<Reading>>,
    /// A replay is paced only for somebody who is watching.
    waits: bool,
    served: BTreeMap<String, Vec<String>>,
    last: (u64, Reading),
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
        Ok(Self {
            served: if is_live && !cpus_only { host.disks_by_interrupt() } else { BTreeMap::new() },
            last: (now_ns(), copies.next().unwrap_or_else(|| host.reading(cpus_only))),
            copies: (!is_live).then_some(copies),
            waits: is_live || top.format.is_none(),
            interval_ns: top.interval_ns,
            host,
            stop,
            cpus_only,
        })
    }
}

impl Iterator for Source {
    type Item = Activity;

    fn next(&mut self) -> Option<Activity> {
        let wait_ns = (self.last.0 + self.interval_ns).saturating_sub(now_ns());
        self.stop.sleep(Duration::from_nanos(if self.waits { wait_ns } else { 0 })).ok()?;
        let at_ns = now_ns();
        let (interval_ns, reading) = match &mut self.copies {
            Some(copies) => (self.interval_ns, copies.next()?),
            None => (at_ns - self.last.0, self.host.reading(self.cpus_only)),
        };
        let activity = reading.since(&self.last.1, interval_ns as f64 / 1e9, &self.served);
        self.last = (at_ns, reading);
        Some(activity)
    }
}
