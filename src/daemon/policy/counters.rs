//! The daemon's counters of I/O's cost: by disk, cgroup, pod and mount.

use std::collections::BTreeMap;

use super::series::Series;
use crate::model::status::Totals;
use crate::model::watch::Slice;
use crate::model::watch::cgroups::{PodContainer, is_in_a_pod};
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{By, Key, Mount, Name};
use crate::model::watch::summary::IoCpu;

#[derive(Default)]
pub struct Counters {
    pub disks: Series<Name>,
    cgroups: Series<Name>,
    unowned: Cost,
    /// By name, so that a container keeps its series when it restarts.
    pods: Series<Name>,
    has_pods: bool,
    mounts: Series<Mount>,
}

fn with_other(mut table: BTreeMap<Option<Name>, Cost>) -> BTreeMap<String, Cost> {
    let other = table.remove(&None).map(|cost| (IoCpu::OTHER.to_owned(), cost));
    table.into_iter().filter_map(|(name, cost)| Some((name?.to_string(), cost))).chain(other).collect()
}

impl Counters {
    pub fn take_in(&mut self, seen: &Slice, second: u64) {
        let cgroups = seen.rows.grouped(Key::cgroup_path);
        let mut pods = BTreeMap::<Name, Cost>::new();
        let mut in_pods = Cost::default();
        for (path, cost) in &cgroups {
            let name = seen.name_of_cgroup(path);
            let is_named = PodContainer::named(&name).is_some();
            if is_named || is_in_a_pod(path) {
                self.has_pods = true;
                in_pods += cost;
            }
            if is_named {
                *pods.entry(name).or_default() += cost;
            }
        }
        self.pods.take_in(pods, &in_pods, second);
        self.cgroups.take_in(cgroups, &seen.whole(By::Cgroup), second);
        self.unowned += &seen.unowned();
        self.disks.take_in(seen.rows.grouped(|key| key.object.disk.clone()), &seen.total, second);
        self.mounts.take_in(seen.rows.grouped(|key| key.object.mount.clone()), &seen.total, second);
    }

    /// A series that was born after the second `known_until` shows what it began with.
    pub fn totals(&self, known_until: u64) -> Totals {
        let mut cgroups = with_other(self.cgroups.totals(known_until));
        cgroups.insert(IoCpu::UNOWNED.to_owned(), self.unowned);
        Totals {
            cpu: IoCpu { disks: with_other(self.disks.totals(known_until)), cgroups, ..IoCpu::default() },
            pods: if self.has_pods { self.pods.totals(known_until) } else { BTreeMap::new() },
            mounts: self.mounts.totals(known_until),
        }
    }

    /// As `totals`, for a scraper.
    pub fn scrape(&mut self, known_until: u64) -> Totals {
        for series in [&mut self.disks, &mut self.cgroups, &mut self.pods] {
            series.note_scrape(known_until);
        }
        self.mounts.note_scrape(known_until);
        self.totals(known_until)
    }
}
