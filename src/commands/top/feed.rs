//! The thread that samples for the full screen.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use crossbeam_channel::Receiver;

use super::Top;
use super::hog_time::{HogTime, count_as_idle};
use super::source::Source;
use crate::host::Host;
use crate::load::Stop;
use crate::render::top::{HISTORY, Interval};

/// Returns the intervals, and the switch that says whether hogs run.
pub fn start(top: &Top, hog_time: HogTime, stop: Stop) -> Result<(Receiver<Interval>, Arc<AtomicBool>)> {
    let mut source = Source::new(top, false, stop)?;
    let has_hogs = source.has_hogs.clone();
    let count = top.count.unwrap_or(u64::MAX);
    let (is_live, (send, intervals)) = (top.replay.is_empty(), crossbeam_channel::bounded(HISTORY));
    std::thread::Builder::new().spawn(move || {
        let (mut listed, mut physical_disks) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let Some(mut activity) = source.next() else { break };
            if is_live && !activity.disks.iter().map(|disk| &disk.name).eq(&listed) {
                listed = activity.disks.iter().map(|disk| disk.name.clone()).collect();
                physical_disks = Host::real().all_disks().disks;
            }
            let hogs_percent = count_as_idle(&mut activity, &hog_time.take_ns());
            let _ = send.try_send(Interval {
                activity,
                hogs_percent,
                physical_disks: physical_disks.clone(),
                seen: source.seen.clone(),
            });
        }
    })?;
    Ok((intervals, has_hogs))
}
