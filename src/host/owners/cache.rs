//! Keeps the names of cgroups. They may be in files on a disk that hangs, so another thread looks them up.

use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::names::Runtimes;
use crate::host::Host;
use crate::model::watch::cgroups::{container_id, short_name};
use crate::model::watch::rows::Name;

const LONGEST_WAIT: Duration = Duration::from_millis(200);
const MOST_KEPT: usize = 4096;
/// A runtime may record a container's name only after it has started it.
const MOST_TRIES: u32 = 10;

/// By path.
type Found = Vec<(Name, Option<Name>)>;

#[derive(Default)]
struct Container {
    name: Option<Name>,
    tries: u32,
}

pub struct Names {
    host: Host,
    /// By path.
    containers: BTreeMap<Name, Container>,
    /// The look-up that has yet to answer.
    pending: Option<Receiver<Found>>,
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
            let _ = std::thread::Builder::new().spawn(move || {
                let mut runtimes = Runtimes::new(&host);
                answer.send(paths.iter().map(|path| (path.clone(), runtimes.name(path).map(Name::from))).collect())
            });
            self.pending = Some(answered);
            wait = LONGEST_WAIT;
        }
        let Some(pending) = self.pending.take() else { return };
        match pending.recv_timeout(wait) {
            Ok(found) => {
                for (path, name) in found {
                    let container = self.containers.entry(path).or_default();
                    container.name = name;
                    container.tries += 1;
                }
            }
            Err(RecvTimeoutError::Timeout) => self.pending = Some(pending),
            Err(RecvTimeoutError::Disconnected) => {}
        }
    }

    fn is_due(&self, path: &str) -> bool {
        let is_settled = |known: &Container| known.name.is_some() || known.tries >= MOST_TRIES;
        container_id(path).is_some() && !self.containers.get(path).is_some_and(is_settled)
    }

    /// By path. Until a container's name is known, it goes by its id.
    pub fn of_cgroups(&mut self, paths: impl Iterator<Item = Name>) -> BTreeMap<Name, Name> {
        if self.containers.len() > MOST_KEPT {
            self.containers.clear();
        }
        let paths = Vec::from_iter(paths);
        self.look_up(paths.iter().filter(|path| self.is_due(path)).cloned().collect());
        let known = |path: &Name| self.containers.get(path)?.name.clone();
        paths.iter().map(|path| (path.clone(), known(path).unwrap_or_else(|| short_name(path).into()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fixture::host;

    #[test]
    fn a_name_that_is_recorded_late_is_found_and_then_kept() {
        let id = "a".repeat(64);
        let path = Name::from(format!("/kubepods/pod1/{id}"));
        let (root, host) = host(&[("/var/log/containers/other.log", "")]);
        let mut names = Names::new(host);
        let mut name = || loop {
            let name = names.of_cgroups([path.clone()].into_iter())[&path].clone();
            if names.pending.is_none() {
                return name;
            }
        };
        assert_eq!(&*name(), "container aaaaaaaaaaaa");
        let log = root.path().join(format!("var/log/containers/db-0_shop_app-{id}.log"));
        std::fs::write(&log, "").unwrap();
        assert_eq!(&*name(), "shop/db-0/app");
        std::fs::remove_file(log).unwrap();
        assert_eq!(&*name(), "shop/db-0/app");
    }
}
