//! Turns a plan's work into points that are ready to run.

mod command;
mod fs;
mod known;
mod streams;

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::session::Session;
use super::targets;
use crate::load::command::Relay;
use crate::measure::Subject;
use crate::model::{Point, Work};

pub type Points = Vec<(Point, Subject)>;

/// What the points need while they run. Dropping it cleans up.
#[derive(Default)]
pub struct Resources {
    pub relay: Option<Relay>,
    /// A later plan uses these again.
    targets: streams::Targets,
    scratch: fs::Scratch,
}

impl Resources {
    pub fn set_up(&mut self, session: &mut Session) -> Result<Points> {
        match session.plan.work.clone() {
            Work::Streams { streams, .. } => streams::set_up(session, &streams, &mut self.targets),
            Work::Fs { directory, work } => fs::set_up(session, directory.as_deref(), work, &mut self.scratch),
            Work::Command(wrapped) => command::set_up(session, wrapped, self.relay.take().context("no signal relay")?),
            Work::Known(loads) => known::set_up(session, loads),
        }
    }

    /// Ends the process if a target does not answer.
    pub fn set_up_watched(&mut self, session: &mut Session) -> Result<Points> {
        let names = Vec::from_iter(BTreeSet::from_iter(session.plan.work.targets().into_iter().map(targets::name)));
        match names.is_empty() {
            true => self.set_up(session),
            false => session.watchdog.clone().watch(names.join(" or "), || self.set_up(session)),
        }
    }
}
