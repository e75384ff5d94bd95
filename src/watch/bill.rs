//! Enters a cost in each table that it belongs to.

use crate::model::{Spent, Watched};

#[derive(Clone, Copy)]
pub struct Payer<'a> {
    pub name: &'a str,
    /// `None` for the kernel.
    pub pid: Option<i32>,
    pub cgroup: Option<&'a str>,
}

impl<'a> Payer<'a> {
    pub fn unowned(name: &'a str) -> Self {
        Self { name, pid: None, cgroup: None }
    }

    /// In the total, and in either a cgroup or `unowned`.
    pub fn bill(self, seen: &mut Watched, spent: &Spent) {
        seen.total.add(spent);
        self.pid.into_iter().for_each(|pid| seen.processes.add(&format!("{pid} {}", self.name), spent));
        match self.cgroup {
            Some(path) => seen.cgroups.add(path, spent),
            None => {
                seen.unowned.add(spent);
                seen.unowned_by_name.add(self.name, spent);
            }
        }
    }
}
