//! Costs by who caused them and on what. Each table is a grouping of these rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::cost::Cost;
use super::directories;
use crate::model::doings::Doings;

/// A slice keeps at most twice so many rows.
const ROWS_KEPT: usize = 1000;
/// The most names that a table has.
pub const NAMES_KEPT: usize = 200;

/// A path stands for an owner's files if it has this share of their cost.
const MOST_SHARE: f64 = 0.7;

pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Cgroup {
    Path(Name),
    /// The kernel did this work for nobody that it knows.
    Unowned,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Mount {
    pub path: Name,
    pub fs_type: Name,
    /// The PersistentVolume that is this part of the mount, or all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<Name>,
}

impl Mount {
    /// The top directory of its files.
    pub fn top(&self) -> Name {
        self.volume.as_ref().map_or(self.path.clone(), |volume| format!("{volume}:/").into())
    }
}

/// Here and in an object, `None` is a name that was not known, or that was forgotten for being cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Owner {
    pub cgroup: Option<Cgroup>,
    /// A process's name, or a kernel thread's.
    pub program: Option<Name>,
    pub pid: Option<i32>,
    pub thread: Option<Name>,
}

impl Owner {
    pub fn unowned(name: &str) -> Self {
        Self { cgroup: Some(Cgroup::Unowned), program: Some(name.into()), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Object {
    pub disk: Option<Name>,
    pub mount: Option<Mount>,
    /// As the host sees it, or as `VOLUME:/path` or `CONTAINER:/path`. A directory ends in a slash.
    pub file: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Key {
    pub owner: Owner,
    pub object: Object,
    #[serde(default, skip_serializing_if = "Doings::is_empty")]
    pub doings: Doings,
}

impl Key {
    /// A row that counts only in the table of disks.
    pub fn of_disk(disk: Name) -> Self {
        Self { object: Object { disk: Some(disk), ..Object::default() }, ..Self::default() }
    }

    pub fn cgroup_path(&self) -> Option<Name> {
        match &self.owner.cgroup {
            Some(Cgroup::Path(path)) => Some(path.clone()),
            _ => None,
        }
    }

    /// Leaves out what /proc keeps from other users. Kernel threads keep their names.
    pub fn make_public(&mut self) {
        if !self.is_kernels() {
            self.owner = Owner { cgroup: self.owner.cgroup.take(), ..Owner::default() };
        }
        self.object.file = None;
    }

    /// Whether its program is a kernel thread that works for nobody.
    pub fn is_kernels(&self) -> bool {
        self.is_unowned() && self.owner.pid.is_none()
    }

    pub fn is_unowned(&self) -> bool {
        self.owner.cgroup == Some(Cgroup::Unowned)
    }
}

/// A way to group rows into a table.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum By {
    File,
    Process,
    Thread,
    Program,
    Cgroup,
    Unowned,
    Mount,
    Disk,
}

impl By {
    /// The name of its list in the JSON.
    pub fn list(self) -> &'static str {
        match self {
            Self::File => "files",
            Self::Process => "processes",
            Self::Thread => "threads",
            Self::Program => "programs",
            Self::Cgroup => "cgroups",
            Self::Unowned => "unowned_by_name",
            Self::Mount => "mounts",
            Self::Disk => "disks",
        }
    }

    /// The part of a key that names a row of this table. `None` for one that belongs to the table's rest.
    pub fn name(self, key: &Key) -> Option<Key> {
        let mut name = Key::default();
        if matches!(self, Self::Process | Self::Thread | Self::Program | Self::Unowned) {
            name.owner.program = Some(key.owner.program.clone()?);
        }
        match self {
            Self::File => name.object.file = Some(key.object.file.clone()?),
            Self::Process => name.owner.pid = Some(key.owner.pid?),
            Self::Thread => name.owner.thread = Some(key.owner.thread.clone()?),
            Self::Program => {}
            Self::Cgroup => name.owner.cgroup = Some(Cgroup::Path(key.cgroup_path()?)),
            Self::Unowned => key.is_unowned().then_some(())?,
            Self::Mount => name.object.mount = Some(key.object.mount.clone()?),
            Self::Disk => name.object.disk = Some(key.object.disk.clone()?),
        }
        Some(name)
    }

    /// Moves a row into this table's rest.
    pub fn forget(self, key: &mut Key) {
        match self {
            Self::File => key.object.file = None,
            Self::Process => key.owner.pid = None,
            Self::Thread => key.owner.thread = None,
            // A process and a thread are named by their program, and without it could never be forgotten.
            Self::Program | Self::Unowned => key.owner = Owner { cgroup: key.owner.cgroup.take(), ..Owner::default() },
            Self::Cgroup => key.owner.cgroup = None,
            Self::Mount => key.object.mount = None,
            Self::Disk => key.object.disk = None,
        }
    }
}

/// The `most` most expensive, in order.
pub fn top<K>(groups: BTreeMap<K, Cost>, most: usize) -> Vec<(K, Cost)> {
    let mut all = Vec::from_iter(groups);
    all.sort_by_key(|(_, cost)| Reverse(cost.rank()));
    all.truncate(most);
    all
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "Vec<(Key, Cost)>"))]
#[serde(into = "Vec<(Key, Cost)>", from = "Vec<(Key, Cost)>")]
pub struct Rows(BTreeMap<Key, Cost>);

impl From<Rows> for Vec<(Key, Cost)> {
    fn from(rows: Rows) -> Self {
        rows.0.into_iter().collect()
    }
}

impl From<Vec<(Key, Cost)>> for Rows {
    fn from(list: Vec<(Key, Cost)>) -> Self {
        let mut rows = Self::default();
        for (key, cost) in list {
            rows.add(key, &cost);
        }
        rows
    }
}

impl Rows {
    pub fn add(&mut self, key: Key, cost: &Cost) {
        *self.0.entry(key).or_default() += cost;
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Cost)> + Clone {
        self.0.iter()
    }

    pub(super) fn costs_mut(&mut self) -> impl Iterator<Item = &mut Cost> {
        self.0.values_mut()
    }

    /// Sums the rows by name, without those that have none.
    pub fn grouped<K: Ord>(&self, name: impl Fn(&Key) -> Option<K>) -> BTreeMap<K, Cost> {
        let mut groups = BTreeMap::<K, Cost>::new();
        for (key, cost) in &self.0 {
            if let Some(name) = name(key) {
                *groups.entry(name).or_default() += cost;
            }
        }
        groups
    }

    /// The rows themselves by name, without those that have none.
    pub fn split<K: Ord>(&self, name: impl Fn(&Key) -> Option<K>) -> BTreeMap<K, Self> {
        let mut groups = BTreeMap::<K, Self>::new();
        for (key, cost) in &self.0 {
            if let Some(name) = name(key) {
                groups.entry(name).or_default().add(key.clone(), cost);
            }
        }
        groups
    }

    fn largest(&self, name: impl Fn(&Key) -> Option<Name>) -> Option<(Name, f64)> {
        top(self.grouped(name), 1).pop().map(|(name, cost)| (name, cost.cpu_s()))
    }

    /// The deepest path that has most of the cost; or else the most expensive file, mount or disk.
    pub fn main_place(&self) -> Option<Name> {
        let all_s: f64 = self.iter().map(|(_, cost)| cost.cpu_s()).sum();
        let files_s: f64 = self.grouped(|key| key.object.file.clone()).values().map(Cost::cpu_s).sum();
        if files_s < all_s / 4.0 {
            let mount = self.largest(|key| Some(key.object.mount.as_ref()?.top()));
            let places = mount.into_iter().chain(self.largest(|key| key.object.disk.clone()));
            return places.filter(|&(_, seconds)| seconds >= all_s / 2.0).map(|(name, _)| name).next();
        }
        let (file, file_s) = self.largest(|key| key.object.file.clone())?;
        if file_s >= MOST_SHARE * files_s {
            return Some(file);
        }
        let at_depth =
            |depth| self.largest(|key| Some(directories::ancestor(key.object.file.as_ref()?, depth)?.into()));
        let directories = (1..).map_while(at_depth).take_while(|&(_, seconds)| seconds >= MOST_SHARE * files_s);
        Some(directories.last().map_or_else(|| format!("{file} +").into(), |(directory, _)| directory))
    }

    /// Rows that come to have the same key are summed.
    pub fn rename(&mut self, change: impl Fn(&mut Key)) {
        for (mut key, cost) in std::mem::take(&mut self.0) {
            change(&mut key);
            self.add(key, &cost);
        }
    }

    /// Leaves a table at most `most` names. The cost of the others stays in every other table. Returns their number.
    pub fn bound(&mut self, by: By, most: usize) -> u64 {
        let mut groups = self.grouped(|key| by.name(key));
        if by == By::File && groups.len() > most {
            let folded = directories::fold(self.grouped(|key| key.object.file.clone()), most);
            self.rename(|key| key.object.file = key.object.file.as_ref().and_then(|file| folded.get(file).cloned()));
            groups = self.grouped(|key| by.name(key));
        }
        let forgotten = groups.len().saturating_sub(most);
        if forgotten > 0 {
            let kept = BTreeSet::from_iter(top(groups, most).into_iter().map(|(name, _)| name));
            self.rename(|key| {
                if by.name(key).is_some_and(|name| !kept.contains(&name)) {
                    by.forget(key);
                }
            });
        }
        forgotten as u64
    }

    /// Returns how many names were forgotten to keep the rows few.
    pub(super) fn merge(&mut self, more: &Self) -> u64 {
        for (key, cost) in &more.0 {
            self.add(key.clone(), cost);
        }
        let mut forgotten = 0;
        if self.0.len() > 2 * ROWS_KEPT {
            // Files come first and disks last, and each round leaves half as many names.
            let rounds = (0..usize::BITS).map(|halvings| NAMES_KEPT >> halvings);
            for (most, by) in rounds.cartesian_product(By::iter()) {
                forgotten += self.bound(by, most);
                if self.0.len() <= ROWS_KEPT {
                    break;
                }
            }
        }
        forgotten
    }
}
