//! Every other process, and what each has used since it was last looked at.

use std::collections::{BTreeMap, BTreeSet};

use procfs::process::{Io, Stat, StatFlags};
use procfs::{FromRead, LoadAverage};

use super::names::group_name;
use crate::host::Host;
use crate::model::tasks::StorageBytes;

/// A guard against cycles, which reused process ids can make.
const MAX_GENERATIONS: usize = 64;

/// Reads the CPU clock of a process. That is one system call and no file: far cheaper than /proc, and exact.
pub type ReadClock = Box<dyn Fn(i32) -> Option<u64> + Send>;

/// The counters that a parent takes over from each child that it reaps.
#[derive(Clone, Copy, Default)]
struct Inherited {
    reaped_ns: u64,
    storage: StorageBytes,
}

#[derive(Default)]
pub struct Task {
    pub name: String,
    pub is_kernel: bool,
    parent: i32,
    cpu_ns: u64,
    read_at_ns: u64,
    /// Since the first look.
    has_run: bool,
    /// As last read, and how much of that has been reported, for this process or for a child.
    latest: Inherited,
    reported: Inherited,
    storage_visible: bool,
}

/// What a process used over `span_ns`, with children that it reaped before they were seen.
#[derive(Debug, PartialEq)]
pub struct Used {
    pub pid: i32,
    pub span_ns: u64,
    pub cpu_ns: u64,
    pub storage: Option<StorageBytes>,
}

pub struct Table {
    host: Host,
    read_clock: ReadClock,
    /// Processes that are accounted for elsewhere.
    excluded: Vec<i32>,
    pub tasks: BTreeMap<i32, Task>,
    latest_pid: Option<u32>,
    looked_at_ns: Option<u64>,
}

impl Task {
    fn read_stat(&mut self, host: &Host, pid: i32) {
        let Some(stat) = host.parse::<Stat>(format!("/proc/{pid}/stat")) else { return };
        self.is_kernel = stat.flags & StatFlags::PF_KTHREAD.bits() != 0;
        (self.name, self.parent) = (if self.is_kernel { group_name(&stat.comm) } else { stat.comm }, stat.ppid);
        self.latest.reaped_ns = (stat.cutime + stat.cstime) as u64 * (1_000_000_000 / procfs::ticks_per_second());
    }

    /// Returns whether it moved.
    fn read_storage(&mut self, host: &Host, pid: i32) -> bool {
        let io = host.parse::<Io>(format!("/proc/{pid}/io"));
        self.storage_visible = io.is_some();
        let now = io.map_or(self.latest.storage, |io| StorageBytes { read: io.read_bytes, written: io.write_bytes });
        std::mem::replace(&mut self.latest.storage, now) != now
    }
}

impl Table {
    pub fn new(host: Host, read_clock: ReadClock, excluded: Vec<i32>) -> Self {
        Self { host, read_clock, excluded, tasks: BTreeMap::new(), latest_pid: None, looked_at_ns: None }
    }

    pub fn ancestors(&self, pid: i32) -> impl Iterator<Item = i32> {
        let parent = |pid: &i32| Some(self.tasks.get(pid)?.parent).filter(|parent| self.tasks.contains_key(parent));
        std::iter::successors(Some(pid), parent).take(MAX_GENERATIONS)
    }

    pub fn parent(&self, pid: i32) -> i32 {
        self.tasks.get(&pid).map_or(0, |task| task.parent)
    }

    fn has_any_been_born(&mut self) -> bool {
        let load = self.host.read_often("/proc/loadavg").and_then(|text| LoadAverage::from_read(text.as_bytes()).ok());
        let latest_pid = load.map(|load| load.latest_pid).filter(|&pid| pid != 0);
        std::mem::replace(&mut self.latest_pid, latest_pid) != latest_pid || latest_pid.is_none()
    }

    /// The processes that ran since the last look. Most never do, and until one has it is read only when `thorough`.
    pub fn look(&mut self, now_ns: u64, thorough: bool) -> Vec<Used> {
        let (mut used, mut gone) = (Vec::new(), BTreeSet::new());
        let mut is_stale = self.has_any_been_born();
        for (&pid, task) in self.tasks.iter_mut().filter(|(_, task)| thorough || task.has_run) {
            // A clock that fell is that of a new process with an old id.
            let Some(cpu_ns) = (self.read_clock)(pid).and_then(|ns| ns.checked_sub(task.cpu_ns)) else {
                gone.insert(pid);
                continue;
            };
            let span_ns = now_ns - std::mem::replace(&mut task.read_at_ns, now_ns);
            if cpu_ns > 0 {
                (task.cpu_ns, task.has_run) = (task.cpu_ns + cpu_ns, true);
                // Bytes that seem new may be those of a child that has just been reaped.
                is_stale |= task.storage_visible && task.read_storage(&self.host, pid);
                used.push(Used { pid, span_ns, cpu_ns, storage: None });
            }
        }
        // Listing /proc is the most expensive part of a sample, so it is left out while nothing comes or goes.
        if is_stale || !gone.is_empty() {
            self.refresh(now_ns, gone, &mut used);
        }
        used.retain_mut(|used| {
            let Some(Task { latest, reported, storage_visible, .. }) = self.tasks.get_mut(&used.pid) else {
                return false;
            };
            let (reaped_ns, storage) =
                (latest.reaped_ns.saturating_sub(reported.reaped_ns), latest.storage.less(&reported.storage));
            *reported =
                Inherited { reaped_ns: reported.reaped_ns + reaped_ns, storage: reported.storage.plus(&storage) };
            (used.cpu_ns, used.storage) = (used.cpu_ns + reaped_ns, storage_visible.then_some(storage));
            true
        });
        let is_first = self.looked_at_ns.replace(now_ns).is_none();
        if is_first { Vec::new() } else { used }
    }

    fn refresh(&mut self, now_ns: u64, mut gone: BTreeSet<i32>, used: &mut Vec<Used>) {
        // Parents are read before the list, so that a child whose time they hold is never taken to be alive.
        for Used { pid, .. } in used.iter() {
            self.tasks
                .get_mut(pid)
                .filter(|task| !task.is_kernel)
                .into_iter()
                .for_each(|t| t.read_stat(&self.host, *pid));
        }
        let listed = self.host.pids();
        gone.extend(self.tasks.keys().filter(|pid| !listed.contains(pid)));
        self.bequeath(&gone);
        used.retain(|used| !gone.contains(&used.pid));
        for pid in listed.into_iter().filter(|pid| !self.excluded.contains(pid)) {
            if let Some(task) = self.tasks.get_mut(&pid) {
                if gone.contains(&task.parent) {
                    task.read_stat(&self.host, pid);
                }
            } else if let Some(cpu_ns) = (self.read_clock)(pid) {
                let has_run = self.looked_at_ns.is_some();
                let mut task = Task { cpu_ns, read_at_ns: now_ns, has_run, ..Task::default() };
                task.read_stat(&self.host, pid);
                if !task.is_kernel {
                    task.read_storage(&self.host, pid);
                }
                self.tasks.insert(pid, task);
                used.push(Used { pid, span_ns: now_ns - self.looked_at_ns.unwrap_or(now_ns), cpu_ns, storage: None });
            }
        }
    }

    /// What was reported for a process that has ended will show again in its parent's counters.
    fn bequeath(&mut self, gone: &BTreeSet<i32>) {
        for &pid in gone {
            let (Task { cpu_ns, reported, .. }, heir) =
                (&self.tasks[&pid], self.ancestors(pid).find(|pid| !gone.contains(pid)));
            let (cpu_ns, storage) = (cpu_ns + reported.reaped_ns, reported.storage);
            if let Some(Task { reported, .. }) = heir.and_then(|heir| self.tasks.get_mut(&heir)) {
                *reported =
                    Inherited { reaped_ns: reported.reaped_ns + cpu_ns, storage: reported.storage.plus(&storage) };
            }
        }
        self.tasks.retain(|pid, _| !gone.contains(pid));
    }

    /// A kworker's name changes with its work.
    pub fn rename(&mut self, pid: i32) {
        if let Some((task, name)) = self.tasks.get_mut(&pid).zip(self.host.read(format!("/proc/{pid}/comm"))) {
            task.name = group_name(&name);
        }
    }
}
