//! `iotoll watch`: what the I/O that is already running costs, and whose it is.

use std::time::Duration;

use anyhow::Result;

use super::console::{self, Progress};
use super::delivery::Delivery;
use super::session::new_record;
use super::watchdog::Watchdog;
use crate::host::Host;
use crate::load::Stop;
use crate::model::units::MILLISECOND_NS;
use crate::model::{
    Ending, Kind, Load, Narrowing, Outcome, Output, Point, Record, STACKS_KEPT, Timing, Tracing, WatchRecord, Watched,
};
use crate::sys::clock::{now_ns, thread_cpu_ns};
use crate::watch::{Filter, Pace, SLICE_NS, Watcher};
use crate::{analysis, render};

/// A narrow watch looks this often whether its process or cgroup has ended.
const LOOK_NS: u64 = 100 * MILLISECOND_NS;

/// Returns whether the watch is to go on.
fn wait_until(end_ns: u64, filter: &Filter, host: &Host, stop: &Stop) -> bool {
    let nap_ns = if filter.is_narrow() { LOOK_NS } else { u64::MAX };
    while let left_ns @ 1.. = end_ns.saturating_sub(now_ns()) {
        if stop.sleep(Duration::from_nanos(left_ns.min(nap_ns))).is_err() || filter.has_ended(host) {
            return false;
        }
    }
    true
}

pub fn run(narrowing: &Narrowing, runtime_ns: u64, output: Output) -> Result<Outcome> {
    let (host, stop) = (Host::real(), console::stop_on_signals()?);
    let (filter, watchdog) = (Filter::find(&host, narrowing)?, Watchdog::new(stop.clone(), 0, 1));
    let delivery = Delivery::check(output, &[], &watchdog)?;
    let point = Point { name: filter.words().unwrap_or("all I/O".to_owned()), load: Load::Watched, ..Point::default() };
    let mut record = new_record(&host, Kind::Watch, host.online_cpus(), vec![point]);
    record.timing = Timing { seed: fastrand::u64(..1 << 53), runtime_ns, ..Timing::default() };

    let mut watcher = Watcher::start(&host, filter.clone(), Pace::Quick);
    if let Watcher::Counted(_, why) = &watcher {
        delivery.do_without_tracer(why)?;
        record.tracing = Some(Tracing::Unavailable(why.clone()));
    }
    let (progress, end_ns, mut seen, mut goes_on) =
        (Progress::new(true), now_ns() + runtime_ns, Watched::default(), true);
    let start_cpu_ns = thread_cpu_ns();
    while goes_on && now_ns() < end_ns {
        if progress.is_shown() {
            let (method, only, seen) = (watcher.method(), filter.words(), seen.clone());
            let watch = Some(WatchRecord { method, only, has_ended: false, names: Default::default(), seen });
            let so_far = analysis::analyse(&Record { watch, ..record.clone() });
            progress.show(render::progress::of_watch(&so_far, end_ns.saturating_sub(now_ns()), runtime_ns));
        }
        goes_on = wait_until(end_ns.min(now_ns() + SLICE_NS), &filter, &host, &stop);
        match watcher.read() {
            Ok(slice) => {
                seen.add(&slice);
                record.points[0].stacks.own.merge(slice.stacks, STACKS_KEPT);
            }
            Err(error) => (record.ending, goes_on) = (Ending::Failed(format!("{error:#}")), false),
        }
    }
    seen.own_cpu_ns += thread_cpu_ns() - start_cpu_ns;
    let (method, has_ended) = (watcher.method(), filter.has_ended(&host));
    drop((watcher, progress));
    if stop.is_requested() {
        record.ending = Ending::Interrupted;
    }
    let name = |path: &String| (path.clone(), host.cgroup_name(path));
    let names = watchdog.despite_stop().watch("the containers' files", || seen.cgroups.0.keys().map(name).collect());
    record.watch = Some(WatchRecord { method, only: filter.words(), has_ended, names, seen });
    let report = analysis::analyse(&record);
    delivery.deliver(&report, &record, &watchdog)?;
    match &record.ending {
        Ending::Failed(message) => Err(anyhow::anyhow!("{message}")),
        _ => Ok(analysis::outcome(&report, &record)),
    }
}
