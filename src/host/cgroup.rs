//! The cgroups that hold a process, their limits, and where its idle-class threads would yield.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use procfs::{FromRead, ProcessCGroups};

use super::{Host, read_text};

/// cgroup v1 shows "no limit" as a number above this.
pub(super) const NO_MEMORY_LIMIT: u64 = 1 << 62;

/// The cgroups of one hierarchy that hold a process.
#[derive(Clone, Debug, Default)]
struct Ancestry {
    /// Innermost first. The machine's root is not among them.
    directories: Vec<PathBuf>,
    /// The machine's root, unless the mount shows only a container's part.
    root: Option<PathBuf>,
    /// The process may be in a group whose files it cannot see.
    hidden: bool,
}

/// The cgroups that a process competes for CPU in.
#[derive(Clone, Debug, Default)]
pub struct CpuGroup {
    all: Ancestry,
    /// Those that have the cpu controller.
    scheduled: Vec<PathBuf>,
}

/// Where hogs can go, so as to yield to more work than they do in iotoll's own cgroup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HogPlace {
    Stay,
    /// The root cgroup, by its list of processes.
    Root(PathBuf),
    /// An idle scope under the user's systemd manager.
    UserScope,
}

impl Host {
    fn ancestry(&self, pid: impl Display, controller: &str) -> Ancestry {
        let mounts = self.mounts();
        let text = self.read(format!("/proc/{pid}/cgroup")).unwrap_or_default();
        let groups = ProcessCGroups::from_read(text.as_bytes()).map_or(Vec::new(), |groups| groups.0);
        let v1 = groups.iter().find(|group| group.controllers.iter().any(|name| name == controller));
        let Some(group) = v1.or_else(|| groups.iter().find(|group| group.hierarchy == 0)) else {
            // A kernel without cgroups names none, but every kernel has mounts.
            return Ancestry { hidden: mounts.is_empty(), ..Ancestry::default() };
        };
        let mount = mounts.into_iter().rfind(|mount| match v1 {
            Some(_) => mount.fs_type == "cgroup" && mount.super_options.contains_key(controller),
            None => mount.fs_type == "cgroup2",
        });
        let located = mount.and_then(|mount| {
            let top = self.path(&mount.mount_point);
            Some((top.join(Path::new(&group.pathname).strip_prefix(&mount.root).ok()?), top))
        });
        let Some((own, top)) = located else { return Ancestry { hidden: true, ..Ancestry::default() } };
        let is_root = Self::is_root_cgroup(&top, v1.is_some());
        let directories = own.ancestors().take_while(|path| path.starts_with(&top) && !(is_root && *path == top));
        Ancestry { directories: directories.map(Path::to_owned).collect(), root: is_root.then_some(top), hidden: false }
    }

    pub fn cpu_group(&self) -> CpuGroup {
        self.cpu_group_of("self")
    }

    pub fn cpu_group_of(&self, pid: impl Display) -> CpuGroup {
        let all = self.ancestry(pid, "cpu");
        let has_weight = |path: &&PathBuf| ["cpu.weight", "cpu.shares"].iter().any(|name| path.join(name).exists());
        CpuGroup { scheduled: all.directories.iter().filter(has_weight).cloned().collect(), all }
    }

    /// The directories of those above a process, innermost first.
    pub(super) fn memory_cgroups(&self, pid: i32) -> Vec<PathBuf> {
        self.ancestry(pid, "memory").directories
    }

    /// The least that any cgroup above this process has left of its memory limit. Its page cache can be dropped.
    pub(super) fn memory_left_bytes(&self) -> Option<u64> {
        let left = |directory: &PathBuf| {
            let (limit, stat) =
                (memory_limit(directory)?, read_text(&directory.join("memory.stat")).unwrap_or_default());
            let field =
                |name: &str| stat.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
            let cached = |list| field(&format!("total_{list}_file")).or(field(&format!("{list}_file"))).unwrap_or(0u64);
            let used = number(directory, "memory.current").or(number(directory, "memory.usage_in_bytes")).unwrap_or(0);
            Some(limit.saturating_sub(used.saturating_sub(cached("active").saturating_add(cached("inactive")))))
        };
        self.ancestry("self", "memory").directories.iter().filter_map(left).min()
    }

    /// Each cgroup above this process that limits its tasks: its name, the limit and how many it has.
    pub(super) fn task_limits(&self) -> Vec<(String, u64, u64)> {
        let limit = |path: &PathBuf| Some((name(path), number(path, "pids.max")?, number(path, "pids.current")?));
        self.ancestry("self", "pids").directories.iter().filter_map(limit).collect()
    }

    pub fn autogroups_enabled(&self) -> bool {
        self.read("/proc/sys/kernel/sched_autogroup_enabled").is_some_and(|text| text == "1")
    }
}

fn number(directory: &Path, file: &str) -> Option<u64> {
    read_text(&directory.join(file))?.parse().ok()
}

fn name(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Before `cpu.idle`, the least weight is nearly as good. On cgroup v1, systemd writes that as 10 shares.
fn is_idle(directory: &Path) -> bool {
    number(directory, "cpu.idle") == Some(1)
        || number(directory, "cpu.weight") == Some(1)
        || number(directory, "cpu.shares").is_some_and(|shares| shares <= 10)
}

/// In cores.
fn quota(directory: &Path) -> Option<f64> {
    let read = |name: &str| read_text(&directory.join(name));
    let v1 = || Some(format!("{} {}", read("cpu.cfs_quota_us")?, read("cpu.cfs_period_us")?));
    let text = read("cpu.max").or_else(v1)?;
    let (quota, period) = text.split_once(' ')?;
    Some(quota.parse::<u64>().ok()? as f64 / period.parse::<std::num::NonZeroU64>().ok()?.get() as f64)
}

fn memory_limit(directory: &Path) -> Option<u64> {
    let limits = ["memory.max", "memory.high", "memory.limit_in_bytes"].map(|file| number(directory, file));
    limits.into_iter().flatten().filter(|&bytes| bytes < NO_MEMORY_LIMIT).min()
}

impl CpuGroup {
    /// Autogroups apply only here.
    pub fn is_root(&self) -> bool {
        self.scheduled.is_empty() && !self.all.hidden
    }

    /// Whether the machine's root cgroup can be seen, which it cannot in a container.
    pub fn sees_root(&self) -> bool {
        self.all.root.is_some()
    }

    /// From the root.
    pub fn path(&self) -> Option<String> {
        let root = self.all.root.as_ref()?;
        Some(format!("/{}", self.all.directories.first().unwrap_or(root).strip_prefix(root).ok()?.display()))
    }

    /// The cgroup whose weight idle-class threads use against other people's work, if there is one.
    pub fn competes_as(&self) -> Option<String> {
        if self.all.hidden {
            return Some("that iotoll is in, which it cannot see".to_owned());
        }
        // An idle group yields only to its siblings, so the outermost decides.
        let outermost = self.scheduled.last()?;
        if self.sees_root() && is_idle(outermost) {
            return None;
        }
        let own = self.scheduled.iter().find(|directory| !is_idle(directory)).unwrap_or(outermost);
        let is_containers_top = !self.sees_root() && Some(own) == self.all.directories.last();
        Some(if is_containers_top { "of this container".to_owned() } else { name(own) })
    }

    /// A limit that a process would escape by leaving `directories`.
    fn limit_among(&self, directories: &[PathBuf]) -> Option<String> {
        let narrows = |directory: &Path, file: &str| {
            let of_root = |file: String| read_text(&self.all.root.as_ref()?.join(file));
            let all = of_root(format!("{file}.effective")).or_else(|| of_root(file.to_owned()));
            read_text(&directory.join(file)).is_some_and(|own| !own.is_empty() && Some(own) != all)
        };
        directories.iter().find_map(|directory| {
            let limits = [
                ("CPU quota", quota(directory).is_some()),
                ("cpuset", narrows(directory, "cpuset.cpus") || narrows(directory, "cpuset.mems")),
                ("memory limit", memory_limit(directory).is_some()),
            ];
            limits.into_iter().find(|&(_, is_set)| is_set).map(|(limit, _)| format!("{limit} of {}", name(directory)))
        })
    }

    /// The limit that keeps the hogs out of the root cgroup.
    pub fn limit(&self) -> Option<String> {
        self.limit_among(&self.all.directories)
    }

    pub fn place_for_hogs(&self, uid: u32) -> HogPlace {
        let Some(root) = self.all.root.as_ref().filter(|_| self.competes_as().is_some()) else { return HogPlace::Stay };
        if uid == 0 && self.limit().is_none() {
            return HogPlace::Root(root.join("cgroup.procs"));
        }
        // From a login's own scope, beside the manager, hogs that went there would compete with iotoll's own load.
        let manager =
            self.all.directories.iter().position(|directory| name(directory) == format!("user@{uid}.service"));
        match manager.map(|at| &self.all.directories[..at]) {
            Some(below @ [.., top]) if self.scheduled.contains(top) && self.limit_among(below).is_none() => {
                HogPlace::UserScope
            }
            _ => HogPlace::Stay,
        }
    }

    /// The tightest quota, in cores.
    pub fn quota(&self) -> Option<f64> {
        self.scheduled.iter().filter_map(|directory| quota(directory)).min_by(f64::total_cmp)
    }

    /// Periods in which any of the groups was throttled.
    pub fn throttled(&self) -> u64 {
        let counts = self.scheduled.iter().filter_map(|directory| {
            let text = read_text(&directory.join("cpu.stat"))?;
            text.lines().find_map(|line| line.strip_prefix("nr_throttled ")?.parse::<u64>().ok())
        });
        counts.fold(0, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use super::HogPlace;
    use crate::host::fixture::host;

    const V2: (&str, &str) = ("/proc/self/mountinfo", "1 0 0:2 / /cg rw - cgroup2 cgroup2 rw\n");

    #[test]
    fn a_group_without_the_cpu_controller_schedules_in_the_root() {
        let (_root, host) = host(&[V2, ("/proc/self/cgroup", "0::/a/b\n"), ("/cg/a/b/cgroup.type", "domain")]);
        let group = host.cpu_group();
        assert_eq!((group.is_root(), group.competes_as(), group.quota()), (true, None, None));
    }

    #[test]
    fn a_slice_competes_until_it_is_idle() {
        for (idle, competes_as) in [("0", Some("a.slice".to_owned())), ("1", None)] {
            let (_root, host) = host(&[
                V2,
                ("/proc/self/cgroup", "0::/a.slice/b\n"),
                ("/cg/a.slice/cgroup.type", "domain"),
                ("/cg/a.slice/cpu.weight", "100"),
                ("/cg/a.slice/cpu.idle", idle),
                ("/cg/a.slice/cpu.max", "150000 100000"),
                ("/cg/a.slice/cpu.stat", "nr_periods 9\nnr_throttled 4\n"),
                ("/cg/a.slice/b/cgroup.type", "domain"),
            ]);
            let group = host.cpu_group();
            assert_eq!((group.competes_as(), group.quota(), group.throttled()), (competes_as, Some(1.5), 4));
        }
    }

    /// Where the hogs go from `path`, all of whose levels have the cpu controller, and the limit in their way.
    fn placed(path: &str, uid: u32, settings: &[(&str, &str)]) -> (String, Option<String>) {
        let mut files = vec![("/proc/self/cgroup".to_owned(), format!("0::{path}"))];
        files.push(("/cg/cpuset.cpus.effective".to_owned(), "0-7".to_owned()));
        for level in std::path::Path::new(path).ancestors().filter(|level| level.parent().is_some()) {
            let usual = [("cpu.weight", "100"), ("cpu.max", "max 100000"), ("memory.max", "max"), ("cpuset.cpus", "")];
            files.extend(usual.map(|(name, text)| (format!("/cg{}/{name}", level.display()), text.to_owned())));
        }
        let files = files.iter().map(|(path, text)| (&**path, &**text)).chain([V2]).chain(settings.iter().copied());
        let (_root, host) = host(&files.collect::<Vec<_>>());
        let place = match host.cpu_group().place_for_hogs(uid) {
            HogPlace::Root(list) => list.strip_prefix(host.path("/")).unwrap().display().to_string(),
            other => format!("{other:?}"),
        };
        (place, host.cpu_group().limit())
    }

    #[test]
    fn root_takes_the_hogs_to_the_root_cgroup_but_out_of_no_limit() {
        let session = "/user.slice/session-1.scope";
        for unlimited in [&[][..], &[("/cg/user.slice/cpuset.cpus", "0-7")]] {
            assert_eq!(placed(session, 0, unlimited), ("cg/cgroup.procs".to_owned(), None));
        }
        for (file, text, limit) in [
            ("/cg/user.slice/cpu.max", "50000 100000", "CPU quota"),
            ("/cg/user.slice/cpuset.cpus", "0-3", "cpuset"),
            ("/cg/user.slice/memory.max", "1000000", "memory limit"),
            ("/cg/user.slice/memory.high", "1000000", "memory limit"),
        ] {
            assert_eq!(
                placed(session, 0, &[(file, text)]),
                ("Stay".to_owned(), Some(format!("{limit} of user.slice")))
            );
        }
        assert_eq!(placed(session, 0, &[("/cg/user.slice/cpu.weight", "1")]).0, "Stay", "they yield there");
    }

    #[test]
    fn a_user_gets_an_idle_scope_only_from_under_the_user_manager() {
        let terminal = "/user.slice/user@7.service/app.slice/a.scope";
        assert_eq!(placed(terminal, 7, &[("/cg/user.slice/memory.max", "1000000")]).0, "UserScope");
        assert_eq!(placed(terminal, 7, &[("/cg/user.slice/user@7.service/app.slice/memory.max", "9")]).0, "Stay");
        assert_eq!([placed(terminal, 8, &[]).0, placed("/user.slice/session-1.scope", 7, &[]).0], ["Stay"; 2]);
    }

    #[test]
    fn a_memory_limit_on_any_ancestor_counts() {
        let (_root, host) = host(&[
            V2,
            ("/proc/self/cgroup", "0::/a/b\n"),
            ("/cg/a/memory.max", "1000"),
            ("/cg/a/memory.current", "900"),
            ("/cg/a/memory.stat", "anon 500\ninactive_file 300\nactive_file 100\n"),
            ("/cg/a/b/memory.max", "max"),
        ]);
        assert_eq!(host.memory_left_bytes(), Some(500));
    }

    #[test]
    fn a_containers_top_is_not_the_root() {
        let (_root, host) = host(&[
            ("/proc/self/mountinfo", "1 0 0:2 /docker/x /cg rw - cgroup cgroup rw,cpu,cpuacct\n"),
            ("/proc/self/cgroup", "3:cpu,cpuacct:/docker/x\n0::/\n"),
            ("/cg/cpu.shares", "1024"),
            ("/cg/cpu.cfs_quota_us", "-1"),
            ("/cg/cpu.cfs_period_us", "100000"),
        ]);
        let group = host.cpu_group();
        assert_eq!((group.competes_as().as_deref(), group.quota()), (Some("of this container"), None));
    }

    #[test]
    fn a_group_that_cannot_be_seen_is_not_taken_for_the_root() {
        let no_cgroup_mount = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n";
        for (mounts, groups, is_root) in
            [(no_cgroup_mount, "0::/a\n", false), ("", "", false), (no_cgroup_mount, "", true)]
        {
            let (_root, host) = host(&[("/proc/self/mountinfo", mounts), ("/proc/self/cgroup", groups)]);
            let group = host.cpu_group();
            assert_eq!((group.is_root(), group.competes_as().is_none()), (is_root, is_root));
        }
    }
}
