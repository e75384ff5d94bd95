//! Less of a slice: as little as is worth storing, a part of its owners, or what any user may see.

use std::collections::BTreeSet;

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::Slice;
use super::rows::{By, Key, Rows};
use crate::model::stacks::{self, Stacks};

/// Stands for the name of any program.
const HIDDEN: &str = "[programs]";
/// A table keeps so many names, however many rows they have.
const FEWEST_NAMES: usize = 8;

impl Slice {
    fn forget_unused_names(&mut self) {
        let cgroups = self.rows.grouped(Key::cgroup_path);
        self.names.retain(|path, name| path != name && cgroups.contains_key(path));
        self.settings.keep_for(&self.rows);
    }

    /// Leaves about so many rows, and as many stacks. All of the cost stays.
    pub fn shorten(&mut self, most: usize) {
        // Files give way first and disks last, and each round leaves half as many names.
        let rounds =
            (0..usize::BITS).map(|halvings| (most * 2 / 3) >> halvings).take_while(|&names| names >= FEWEST_NAMES);
        for (names, by) in rounds.cartesian_product(By::iter()) {
            if self.rows.iter().count() <= most {
                break;
            }
            self.names_forgotten += self.rows.bound(by, names);
        }
        self.forget_unused_names();
        self.stacks.merge(Stacks::default(), most / 2);
    }

    /// Only the rows that are wanted. Layers are known only for the whole, and a stack only by its program, so a
    /// stack stays only if all of its program's rows do.
    pub fn narrowed(mut self, is_wanted: impl Fn(&Key) -> bool) -> Self {
        let mut parts = self.rows.split(|key| Some(is_wanted(key)));
        let [kept, others] = [true, false].map(|is_kept| parts.remove(&is_kept).unwrap_or_default());
        let programs = |rows: &Rows| {
            BTreeSet::from_iter(rows.iter().filter_map(|(key, _)| key.owner.program.as_deref().map(stacks::frame)))
        };
        let own_programs = &programs(&kept) - &programs(&others);
        self.stacks.0.retain(|stack, _| stack.split(';').next().is_some_and(|first| own_programs.contains(first)));
        self.total = kept.iter().map(|(_, cost)| cost).sum();
        self.rows = kept;
        self.other = None;
        self.layers_ns = Default::default();
        self.layers_for_requests_ns = Default::default();
        self.forget_unused_names();
        self
    }

    /// Leaves out programs, processes, threads and files. Stacks keep the kernel's frames.
    pub fn hide_programs_and_files(&mut self) {
        self.rows.rename(Key::make_public);
        for (stack, ns) in std::mem::take(&mut self.stacks.0) {
            let (first, frames) = stack.split_at(stack.find(';').unwrap_or(stack.len()));
            self.stacks.add(format!("{}{frames}", stacks::root(first).unwrap_or(HIDDEN)), ns);
        }
    }
}
