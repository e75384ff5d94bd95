//! One activity for each interval, from the machine or from copies of /proc.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Top;
use crate::host::{Counters, Host, Part, Reading, Served};
use crate::load::Stop;
use crate::model::Activity;
use crate::sys::clock::now_ns;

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
        let (mut counters, start_ns) = (Counters::default(), now_ns());
        counters.advance(copies.next().unwrap_or_else(|| host.reading(part, &served)), start_ns, &served);
        Ok(Self {
            served,
            counters,
            copies: (!is_live).then_some(copies),
            waits: is_live || top.format.is_none(),
            interval_ns: top.interval_ns,
            host,
            stop,
            part,
        })
    }
}

impl Iterator for Source {
    type Item = Activity;

    fn next(&mut self) -> Option<Activity> {
        let due_ns = self.counters.last_ns + self.interval_ns;
        self.stop.sleep(Duration::from_nanos(if self.waits { due_ns.saturating_sub(now_ns()) } else { 0 })).ok()?;
        let (at_ns, reading) = match &mut self.copies {
            Some(copies) => (due_ns, copies.next()?),
            None => (now_ns(), self.host.reading(self.part, &self.served)),
        };
        Some(self.counters.advance(reading, at_ns, &self.served))
    }
}
