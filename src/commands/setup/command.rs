//! A wrapped command.

use anyhow::Result;

use super::Points;
use crate::commands::session::Session;
use crate::load::command::{Relay, Wrapper};
use crate::measure::Subject;
use crate::model::{Load, Point, TargetFacts, TargetKind, Wrapped};

pub fn set_up(session: &mut Session, wrapped: Wrapped, relay: Relay) -> Result<Points> {
    session.start_hogs()?;
    // Nothing says which disks the command will use.
    let mut device = session.host.all_disks();
    let counted = session.host.disk_stats(|_| true).unwrap_or_default();
    device.disks.retain(|name| counted.iter().any(|disk| &disk.name == name));
    let disks = TargetFacts {
        path: String::new(),
        kind: TargetKind::AllDisks,
        size: 0,
        filesystem: None,
        in_memory: false,
        has_holes: false,
        is_uncounted: false,
        device: device.clone(),
    };
    let name = wrapped.words.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let point = Point { name, load: Load::Command { disks }, io_cpus: session.cpus.clone(), ..Point::default() };
    let load = Wrapper::new(wrapped, session.cpus.clone(), relay)?;
    Ok(vec![(point, Subject::new(Box::new(load), device))])
}
