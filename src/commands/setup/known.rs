//! Loads of known cost.

use anyhow::Result;

use super::Points;
use crate::commands::session::Session;
use crate::load::known;
use crate::measure::Subject;
use crate::model::experiment::Point;
use crate::model::kinds::KnownLoad;
use crate::model::load::Load;

pub fn set_up(session: &mut Session, loads: &[KnownLoad]) -> Result<Points> {
    let placed = session.place(None, 1, &[])?;
    session.start_hogs()?;
    let mut points = Vec::new();
    for &load in loads {
        let pool = known::spawn(load, &placed.io_cpus, &session.stop);
        session.stop.check()?;
        let skipped = pool.as_ref().err().map(|error| format!("{error:#}"));
        let point = Point { name: load.name(), load: Load::Known(load), skipped, ..placed.clone() };
        points.push((point, Subject::new(Box::new(pool.unwrap_or_default()), Default::default())));
    }
    Ok(points)
}
