//! Turns a plan's work into points that are ready to run.

mod command;
mod fs;
mod jobs;
mod known;
mod streams;

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::session::Session;
use super::targets;
use crate::load::command::Relay;
use crate::measure::Subject;
use crate::model::experiment::Point;
use crate::model::plan::Work;

pub type Points = Vec<(Point, Subject)>;

/// What the points need while they run. Dropping it cleans up.
#[derive(Default)]
pub struct Resources {
    pub relay: Option<Relay>,
    /// A later plan uses these again.
    targets: streams::Targets,
    scratch: fs::Scratch,
    job_files: jobs::Files,
}

impl Resources {
    pub fn set_up(&mut self, session: &mut Session) -> Result<Points> {
        let relay = || self.relay.as_ref().context("no signal relay");
        match session.plan.work.clone() {
            Work::Streams { streams, .. } => streams::set_up(session, &streams, &mut self.targets),
            Work::Fs { directory, work } => fs::set_up(session, directory.as_deref(), work, &mut self.scratch),
            Work::Command(wrapped) => command::set_up(session, vec![wrapped], relay()?),
            Work::Rivals(all) => command::set_up(session, all, relay()?),
            Work::Jobs(file) => jobs::set_up(session, file, &mut self.job_files),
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
