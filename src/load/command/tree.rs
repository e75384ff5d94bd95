//! All processes that descend from the command, whatever session they start and whichever parent they lose.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use procfs::FromRead;
use procfs::process::{Io, Stat};
use rustix::process::{Pid, Signal, WaitOptions};

use crate::load::Usage;
use crate::model::work::{Calls, Exit};
use crate::sys::clock::CpuClock;
use crate::sys::process::reaped_cpu_ns;

fn read<T: FromRead>(pid: i32, file: &str) -> Option<T> {
    T::from_file(format!("/proc/{pid}/{file}")).ok()
}

pub struct Tree {
    /// The process that adopts the orphans: this one, or a keeper.
    root: i32,
    /// The CPU time of all that a keeper had reaped when it last answered.
    pub reaped_ns: u64,
    /// Processes known to be outside. None can become a descendant later, so each is looked at only once.
    strangers: BTreeSet<i32>,
    latest: Usage,
}

impl Tree {
    pub fn new() -> Result<Self> {
        let own = rustix::process::getpid();
        rustix::process::set_child_subreaper(Some(own)).context("cannot adopt the command's orphans")?;
        Ok(Self::below(own.as_raw_pid()))
    }

    pub fn below(root: i32) -> Self {
        Self { root, reaped_ns: 0, strangers: BTreeSet::new(), latest: Usage::default() }
    }

    /// Reaps every child that has ended, and disowns the others.
    pub fn let_go(&mut self) {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
        self.disown_all();
    }

    /// Call this before the command starts. Whatever children iotoll has then are not the command's: its helpers, what
    /// `--prepare` left running, and what a shell had started before it became iotoll.
    pub fn disown_all(&mut self) {
        let members = self.members();
        self.strangers.extend(members.iter().map(|stat| stat.pid));
        // Their counts leave with them.
        self.latest = Usage::default();
    }

    /// Parents before their children.
    fn members(&mut self) -> Vec<Stat> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids: BTreeSet<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        self.strangers.retain(|pid| pids.contains(pid));
        let mut by_parent = BTreeMap::<i32, Vec<Stat>>::new();
        for stat in pids.difference(&self.strangers).filter_map(|&pid| read::<Stat>(pid, "stat")) {
            by_parent.entry(stat.ppid).or_default().push(stat);
        }
        let mut members = by_parent.remove(&self.root).unwrap_or_default();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|stat| stat.pid) {
            members.extend(by_parent.remove(&parent).unwrap_or_default());
            next += 1;
        }
        // One whose parent vanished during the walk may be an orphan of the command's. It is judged next time.
        let mut known: Vec<i32> = self.strangers.iter().copied().chain([0]).collect();
        while let Some(parent) = known.pop() {
            let children = by_parent.remove(&parent).unwrap_or_default().into_iter().map(|stat| stat.pid);
            known.extend(children.inspect(|&pid| _ = self.strangers.insert(pid)));
        }
        members
    }

    pub fn latest(&self) -> &Usage {
        &self.latest
    }

    /// Those that are alive and not stopped.
    pub fn unstopped(&mut self) -> Vec<i32> {
        self.members().into_iter().filter(|stat| !"TtZX".contains(stat.state)).map(|stat| stat.pid).collect()
    }

    /// Adds what only the tree knows, as of its latest reading, to the exit of a command that began at `birth`.
    pub fn complete(&mut self, exit: Exit, birth: &Usage) -> Exit {
        let written_bytes = self.latest.written_bytes - birth.written_bytes;
        let cancelled_bytes = self.latest.cancelled_bytes - birth.cancelled_bytes;
        let dirtied_bytes = Some(written_bytes.saturating_sub(cancelled_bytes));
        let calls = Some(self.latest.calls.combine(birth.calls, u64::saturating_sub));
        Exit { left_running: self.unstopped().len(), dirtied_bytes, calls, ..exit }
    }

    /// Kills every process, and returns how many were alive. One may fork just before it is killed.
    pub fn end_all(&mut self) -> usize {
        let mut killed = BTreeSet::new();
        // This fails once there are no children, which spares most runs the walk through /proc.
        while let Ok(reaped) = rustix::process::wait(WaitOptions::NOHANG) {
            let (before, alive) = (killed.len(), if reaped.is_none() { self.members() } else { continue });
            // A process whose first thread has ended shows as a zombie while the others run.
            for stat in alive.iter().filter(|stat| !"ZX".contains(stat.state) || stat.num_threads > 1) {
                Pid::from_raw(stat.pid)
                    .into_iter()
                    .for_each(|pid| _ = rustix::process::kill_process(pid, Signal::KILL));
                killed.insert(stat.pid);
            }
            if killed.len() == before {
                break;
            }
        }
        killed.len()
    }

    /// Also reaps the orphans that have ended. `command` is left for its owner to reap.
    pub fn usage(&mut self, command: Option<i32>) -> Usage {
        let mut members = self.members();
        members.retain(|stat| {
            let is_dead_orphan = stat.ppid == self.root && stat.state == 'Z' && Some(stat.pid) != command;
            let reap = || rustix::process::waitpid(Pid::from_raw(stat.pid), WaitOptions::NOHANG);
            !(is_dead_orphan && matches!(reap(), Ok(Some(_))))
        });
        // A parent takes over the counts of a child that it reaps. With parents read first, a child that is reaped
        // meanwhile is missed until the next reading, but never counted twice.
        let tick_ns = 1_000_000_000 / procfs::ticks_per_second();
        let in_ticks = |stat: &Stat| (stat.cutime + stat.cstime) as u64 * tick_ns;
        let cpu_ns = match self.root == std::process::id() as i32 {
            true => reaped_cpu_ns(),
            false => read(self.root, "stat").map_or(0, |stat| in_ticks(&stat)).max(self.reaped_ns),
        };
        let mut usage = Usage { cpu_ns, ..Usage::default() };
        let own_io = std::iter::once(self.root);
        for io in own_io.chain(members.iter().map(|stat| stat.pid)).filter_map(|pid| read::<Io>(pid, "io")) {
            usage.read_bytes += io.read_bytes;
            usage.written_bytes += io.write_bytes;
            usage.cancelled_bytes += io.cancelled_write_bytes;
            let calls = Calls { reads: io.syscr, read_bytes: io.rchar, writes: io.syscw, written_bytes: io.wchar };
            usage.calls = usage.calls.combine(calls, u64::saturating_add);
        }
        for stat in &members {
            usage.cpu_ns += CpuClock::of_process(stat.pid).read_ns().map_or(0, |own_ns| own_ns + in_ticks(stat));
        }
        self.latest = Usage {
            pids: members.iter().map(|stat| stat.pid).collect(),
            cpu_ns: usage.cpu_ns.max(self.latest.cpu_ns),
            read_bytes: usage.read_bytes.max(self.latest.read_bytes),
            written_bytes: usage.written_bytes.max(self.latest.written_bytes),
            cancelled_bytes: usage.cancelled_bytes.max(self.latest.cancelled_bytes),
            calls: usage.calls.combine(self.latest.calls, u64::max),
        };
        self.latest.clone()
    }
}
