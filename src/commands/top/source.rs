//! One activity for each interval, from the machine or from copies of /proc.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Top;
use crate::analysis;
use crate::commands::hogs;
use crate::host::{Counters, Host, Part, Reading, Served};
use crate::load::Stop;
use crate::model::activity::Activity;
use crate::model::units::SECOND_NS;
use crate::model::watch::rows::NAMES_KEPT;
use crate::model::watch::summary::Watch;
use crate::model::watch::{Recent, Slice};
use crate::sys::clock::now_ns;
use crate::watch::{Feed, Filter, Pace};

/// One second has too few samples, so costs are over this long or up to twice that.
const RECENT_NS: u64 = 3 * SECOND_NS;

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
    feed: Option<Feed>,
    recent: Recent,
    /// What the last activity's watch was made of.
    pub seen: Arc<Slice>,
    /// While hogs measure, the tracer rests, or its cost would be in their cost.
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
        let feed =
            (is_live && !cpus_only).then(|| Feed::start(&host, Filter::default(), Pace::AllDay, Some(hogs::time_gaps)));
        let (mut counters, start_ns) = (Counters::default(), now_ns());
        counters.advance(copies.next().unwrap_or_else(|| host.reading(part, &served)), start_ns, &served);
        Ok(Self {
            served,
            counters,
            feed,
            recent: Recent::default(),
            seen: Arc::default(),
            has_hogs: Arc::default(),
            copies: (!is_live).then_some(copies),
            waits: is_live || top.format.is_none(),
            interval_ns: top.interval_ns,
            host,
            stop,
            part,
        })
    }

    /// `None` for an interval that was not watched.
    fn watch(&mut self) -> Option<Watch> {
        let feed = self.feed.as_mut()?;
        feed.rest(self.has_hogs.load(Relaxed));
        let seen = feed.take();
        if seen.length_ns == 0 {
            self.recent = Recent::default();
            return None;
        }
        self.recent.add(&seen, RECENT_NS.max(self.interval_ns / 2));
        self.seen = self.recent.sum().into();
        Some(analysis::watch::summarise(&self.seen, feed.method(), None, NAMES_KEPT))
    }
}

impl Iterator for Source {
    type Item = Activity;

    fn next(&mut self) -> Option<Activity> {
        let due_ns = self.counters.last_ns + self.interval_ns;
        let sleep = |time| self.stop.sleep(time).is_ok();
        let goes_on = match &mut self.feed {
            Some(feed) => feed.wait_until(due_ns, sleep),
            None => sleep(Duration::from_nanos(if self.waits { due_ns.saturating_sub(now_ns()) } else { 0 })),
        };
        goes_on.then_some(())?;
        let (at_ns, reading) = match &mut self.copies {
            Some(copies) => (due_ns, copies.next()?),
            None => (now_ns(), self.host.reading(self.part, &self.served)),
        };
        Some(Activity { watch: self.watch(), ..self.counters.advance(reading, at_ns, &self.served) })
    }
}
