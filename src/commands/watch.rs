//! `iotoll watch`: what the I/O that is already running costs, and whose it is.

use std::time::Duration;

use anyhow::{Result, bail};

use super::console::{self, Progress};
use super::delivery::Delivery;
use super::hogs;
use super::session::{command_line, now_in_words};
use super::watchdog::Watchdog;
use crate::host::Host;
use crate::load::Stop;
use crate::model::experiment::Ending;
use crate::model::plan::Output;
use crate::model::record::Record;
use crate::model::units::{MILLISECOND_NS, SECOND_NS};
use crate::model::watch::{Narrowing, Slice, WatchRecord};
use crate::model::{Outcome, RECORD_VERSION};
use crate::sys::clock::now_ns;
use crate::watch::{Feed, Filter, Pace};
use crate::{analysis, render};

/// A narrow watch looks this often whether its process or cgroup has ended.
const LOOK_NS: u64 = 100 * MILLISECOND_NS;

/// Returns whether the watch is to go on.
fn sleep(time: Duration, filter: &Filter, host: &Host, stop: &Stop) -> bool {
    let end_ns = now_ns() + time.as_nanos() as u64;
    let nap_ns = if filter.is_narrow() { LOOK_NS } else { u64::MAX };
    while let left_ns @ 1.. = end_ns.saturating_sub(now_ns()) {
        if stop.sleep(Duration::from_nanos(left_ns.min(nap_ns))).is_err() || filter.has_ended(host) {
            return false;
        }
    }
    !stop.is_requested()
}

pub fn run(narrowing: &Narrowing, runtime_ns: u64, may_hog: bool, output: Output) -> Result<Outcome> {
    let host = Host::real();
    let stop = console::stop_on_signals()?;
    let filter = Filter::find(&host, narrowing)?;
    let watchdog = Watchdog::new(stop.clone(), 0, 1);
    let delivery = Delivery::check(output, &[], &watchdog)?;
    let mut record = WatchRecord {
        version: RECORD_VERSION,
        iotoll_version: env!("CARGO_PKG_VERSION").to_owned(),
        command_line: command_line(),
        started: now_in_words(),
        machine: host.facts(),
        settings: host.tuning(None),
        cpus: host.online_cpus(),
        seed: fastrand::u64(..1 << 53),
        ending: Ending::Complete,
        untraced: None,
        only: filter.words(),
        has_ended: false,
        recalled: None,
        seen: Slice::default(),
    };
    let mut feed = Feed::start(&host, filter.clone(), Pace::Quick, may_hog.then_some(hogs::time_gaps));
    record.untraced = feed.untraced.clone();
    if let Some(why) = &feed.untraced {
        delivery.do_without_tracer(why)?;
    }

    let progress = Progress::new(true);
    let end_ns = now_ns() + runtime_ns;
    let mut goes_on = true;
    while goes_on && now_ns() < end_ns {
        if progress.is_shown() {
            let so_far = analysis::watch::summarise(&record.seen, feed.method(), filter.words(), 0);
            progress.show(render::progress::of_watch(&so_far, end_ns.saturating_sub(now_ns()), runtime_ns));
        }
        goes_on = feed.wait_until(end_ns.min(now_ns() + SECOND_NS), |time| sleep(time, &filter, &host, &stop));
        record.seen.add(&feed.take());
    }
    record.has_ended = filter.has_ended(&host);
    if let Some(error) = feed.error.take().filter(|_| record.seen.length_ns == 0) {
        bail!("nothing could be watched: {error}");
    }
    drop((feed, progress));
    let is_interrupted = stop.is_requested();
    if is_interrupted {
        record.ending = Ending::Interrupted;
    }
    delivery.deliver(&analysis::watch::analyse(&record), &Record::Watch(record.into()), &watchdog)?;
    Ok(if is_interrupted { Outcome::Interrupted } else { Outcome::Done })
}
