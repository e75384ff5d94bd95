//! `iotoll run`: the toll of any command.

use anyhow::Result;

use super::session::Session;
use crate::load::Stop;
use crate::load::command::{Relay, Wrapper};
use crate::measure::Subject;
use crate::model::{Kind, Outcome, Output, Plan, Point, TargetFacts, TargetKind, Wrapped};

pub fn run(wrapped: Wrapped, plan: Plan, output: Output) -> Result<Outcome> {
    let stop = Stop::default();
    let relay = Relay::install(stop.clone())?;
    let mut session = Session::with_stop(plan, output, [], stop)?;
    session.start_hogs()?;
    // Nothing says which disks the command will use.
    let mut device = session.host.all_disks();
    let counted = session.host.disk_stats(|_| true).unwrap_or_default();
    device.disks.retain(|name| counted.iter().any(|disk| &disk.name == name));
    let target = TargetFacts {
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
    let point = Point { name, target: Some(target), io_cpus: session.cpus.clone(), ..Point::default() };
    let load = Wrapper::new(wrapped, session.cpus.clone(), relay)?;
    session.run(Kind::Run, vec![(point, Subject::new(Box::new(load), device))])
}
