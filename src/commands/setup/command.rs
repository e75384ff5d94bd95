//! Wrapped commands.

use anyhow::Result;

use super::Points;
use crate::commands::session::Session;
use crate::load::Generator;
use crate::load::command::{Relay, Rival, Wrapper};
use crate::measure::Subject;
use crate::model::experiment::Point;
use crate::model::load::Load;
use crate::model::target::{TargetFacts, TargetKind};
use crate::model::work::{Streams, Wrapped};

pub fn set_up(session: &mut Session, commands: Vec<Wrapped>, relay: &Relay) -> Result<Points> {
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
    let point = |wrapped: Wrapped| {
        let (name, load) = (wrapped.name.clone(), Load::Command { disks: disks.clone() });
        let generator: Box<dyn Generator> = match wrapped.streams {
            Streams::Discarded => Box::new(Rival::new(wrapped, &session.cpus)?),
            _ => Box::new(Wrapper::new(wrapped, session.cpus.clone(), relay.clone())?),
        };
        let point = Point { name, load, io_cpus: session.cpus.clone(), ..Point::default() };
        Ok((point, Subject::new(generator, device.clone())))
    };
    commands.into_iter().map(point).collect()
}
