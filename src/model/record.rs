//! The raw result of a run, which is all that is read from a saved one.

use serde::Serialize;

use super::experiment::{Ending, Experiment};
use super::watch::WatchRecord;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Record {
    Experiment(Box<Experiment>),
    Watch(Box<WatchRecord>),
}

impl From<Experiment> for Record {
    fn from(experiment: Experiment) -> Self {
        Self::Experiment(experiment.into())
    }
}

impl Record {
    pub fn experiment(&self) -> Option<&Experiment> {
        if let Self::Experiment(experiment) = self { Some(experiment) } else { None }
    }

    pub fn command_line(&self) -> &[String] {
        match self {
            Self::Experiment(experiment) => &experiment.command_line,
            Self::Watch(watch) => &watch.command_line,
        }
    }

    pub fn iotoll_version(&self) -> &str {
        match self {
            Self::Experiment(experiment) => &experiment.iotoll_version,
            Self::Watch(watch) => &watch.iotoll_version,
        }
    }

    /// No two runs share one.
    pub fn seed(&self) -> u64 {
        match self {
            Self::Experiment(experiment) => experiment.timing.seed,
            Self::Watch(watch) => watch.seed,
        }
    }

    pub fn is_complete(&self) -> bool {
        match self {
            Self::Experiment(experiment) => experiment.is_complete(),
            Self::Watch(watch) => watch.ending == Ending::Complete,
        }
    }
}
