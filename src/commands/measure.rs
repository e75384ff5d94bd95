//! Carries out a plan: `measure`, `sweep`, `latency`, `run`, `versus`, `job`, `fs` and `selftest`.

use anyhow::Result;

use super::console;
use super::session::Session;
use super::setup::Resources;
use crate::load::command::Relay;
use crate::load::{Stalled, Stop};
use crate::model::Outcome;
use crate::model::kinds::Kind;
use crate::model::plan::{Output, Plan};

pub fn run(plan: Plan, output: Output) -> Result<Outcome> {
    // A wrapped command gets the signals that would stop iotoll.
    let is_command = matches!(plan.work.kind(), Kind::Run | Kind::Versus);
    let stop = if is_command { Stop::default() } else { console::stop_on_signals()? };
    let mut resources = Resources::default();
    resources.relay = is_command.then(|| Relay::install(stop.clone())).transpose()?;
    let mut session = Session::new(plan, output, stop)?;
    let points = resources.set_up_watched(&mut session)?;
    let outcome = session.run(points);
    // Closing or removing a file there would hang too. The next run clears what is left.
    if outcome.as_ref().is_err_and(|error| error.is::<Stalled>()) {
        std::mem::forget(resources);
    }
    outcome
}
