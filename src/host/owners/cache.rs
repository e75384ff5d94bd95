//! Keeps the names of cgroups. They may be in files on a disk that hangs, so another thread looks them up.

use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::names::{container_id, short_name};
use crate::host::Host;
use crate::model::watch::rows::Name;

const LONGEST_WAIT: Duration = Duration::from_millis(200);
const MOST_KEPT: usize = 4096;

pub struct Names {
    host: Host,
    /// By path.
    containers: BTreeMap<Name, Name>,
    /// The look-up that has yet to answer.
    pending: Option<Receiver<BTreeMap<Name, Name>>>,
}

impl Names {
    pub fn new(host: Host) -> Self {
        Self { host, containers: BTreeMap::new(), pending: None }
    }

    fn look_up(&mut self, paths: Vec<Name>) {
        let mut wait = Duration::ZERO;
        if self.pending.is_none() && !paths.is_empty() {
            let host = self.host.clone();
            let (answer, answered) = crossbeam_channel::bounded(1);
            let named = move |path: Name| (path.clone(), host.cgroup_name(&path).into());
            let _ = std::thread::Builder::new().spawn(move || answer.send(paths.into_iter().map(named).collect()));
            self.pending = Some(answered);
            wait = LONGEST_WAIT;
        }
        if let Some(pending) = self.pending.take() {
            match pending.recv_timeout(wait) {
                Ok(found) => self.containers.extend(found),
                Err(RecvTimeoutError::Timeout) => self.pending = Some(pending),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    /// By path. Until a container's name is known, it goes by its id.
    pub fn of_cgroups(&mut self, paths: impl Iterator<Item = Name>) -> BTreeMap<Name, Name> {
        if self.containers.len() > MOST_KEPT {
            self.containers.clear();
        }
        let paths = Vec::from_iter(paths);
        let is_new = |path: &&Name| container_id(path).is_some() && !self.containers.contains_key(*path);
        self.look_up(paths.iter().filter(is_new).cloned().collect());
        let name = |path: &Name| self.containers.get(path).cloned().unwrap_or_else(|| short_name(path).into());
        paths.iter().map(|path| (path.clone(), name(path))).collect()
    }
}
