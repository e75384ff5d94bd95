//! `iotoll selftest`: the instrument against loads of known cost.

use anyhow::Result;

use super::session::Session;
use crate::load::known;
use crate::measure::Subject;
use crate::model::{Kind, KnownLoad, Outcome, Output, Plan, Point};

const LOADS: [KnownLoad; 7] = [
    KnownLoad::None,
    KnownLoad::Burn { share: 0.05 },
    KnownLoad::Burn { share: 0.2 },
    KnownLoad::Burn { share: 0.5 },
    KnownLoad::DodgeTick { share: 0.2 },
    KnownLoad::Neighbour { share: 0.2 },
    KnownLoad::TimerStorm { per_s: 20_000 },
];

pub fn run(plan: Plan, output: Output) -> Result<Outcome> {
    let mut session = Session::new(plan, output, [])?;
    let placed = session.place(None, 1, &[])?;
    session.start_hogs()?;
    let mut points = Vec::new();
    for load in LOADS {
        let pool = known::spawn(load, &placed.io_cpus, &session.stop);
        session.stop.check()?;
        let skipped = pool.as_ref().err().map(|error| format!("{error:#}"));
        let point = Point { name: load.name(), known: Some(load), skipped, ..placed.clone() };
        points.push((point, Subject::new(Box::new(pool.unwrap_or_default()), Default::default())));
    }
    session.run(Kind::Selftest, points)
}
