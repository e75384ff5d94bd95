//! The scheduling group that this process competes in.

use std::path::{Path, PathBuf};

use procfs::process::MountInfo;
use procfs::{FromRead, ProcessCGroups};

use super::{Host, read_text};

/// The cgroups with a cpu controller that hold this process, innermost first. The root is not among them.
#[derive(Clone, Debug, Default)]
pub struct CpuGroup {
    directories: Vec<PathBuf>,
    /// Whether the outermost hangs from the machine's root, rather than from a container's.
    root_visible: bool,
    /// The process may be in a group whose files it cannot see.
    hidden: bool,
}

impl Host {
    pub fn cpu_group(&self) -> CpuGroup {
        let mounts = self.mounts();
        // A kernel without cgroups names none, but every kernel has mounts.
        let unseen = CpuGroup { hidden: mounts.is_empty(), ..CpuGroup::default() };
        let text = self.read("/proc/self/cgroup").unwrap_or_default();
        let groups = ProcessCGroups::from_read(text.as_bytes()).map_or(Vec::new(), |groups| groups.0);
        let v1 = groups.iter().find(|group| group.controllers.iter().any(|name| name == "cpu"));
        let Some(group) = v1.or_else(|| groups.iter().find(|group| group.hierarchy == 0)) else { return unseen };
        self.locate(&group.pathname, v1.is_some(), mounts).unwrap_or(CpuGroup { hidden: true, ..unseen })
    }

    fn locate(&self, group: &str, v1: bool, mounts: Vec<MountInfo>) -> Option<CpuGroup> {
        let mount = mounts.into_iter().rfind(|mount| match v1 {
            true => mount.fs_type == "cgroup" && mount.super_options.contains_key("cpu"),
            false => mount.fs_type == "cgroup2",
        })?;
        let top = self.path(&mount.mount_point);
        let own = top.join(Path::new(group).strip_prefix(&mount.root).ok()?);
        // In a cgroup namespace the top looks like the root. The real one is told by its files.
        let is_root = |directory: &Path| match v1 {
            true => directory.join("release_agent").exists(),
            false => !directory.join("cgroup.type").exists(),
        };
        let weight_file = if v1 { "cpu.shares" } else { "cpu.weight" };
        let directories = (own.ancestors().take_while(|directory| directory.starts_with(&top)))
            .filter(|directory| directory.join(weight_file).exists() && !is_root(directory));
        Some(CpuGroup {
            directories: directories.map(Path::to_owned).collect(),
            root_visible: is_root(&top),
            hidden: false,
        })
    }

    pub fn autogroups_enabled(&self) -> bool {
        self.read("/proc/sys/kernel/sched_autogroup_enabled").is_some_and(|text| text == "1")
    }
}

impl CpuGroup {
    /// Autogroups apply only here.
    pub fn is_root(&self) -> bool {
        self.directories.is_empty() && !self.hidden
    }

    /// The cgroup whose weight idle-class threads use against other people's work, if there is one.
    pub fn competes_as(&self) -> Option<String> {
        let is_idle = |directory: &Path| read_text(&directory.join("cpu.idle")).is_some_and(|text| text == "1");
        if self.hidden {
            return Some("that iotoll is in, which it cannot see".to_owned());
        }
        // An idle group yields only to its siblings, so the outermost decides.
        if self.root_visible && is_idle(self.directories.last()?) {
            return None;
        }
        let innermost = self.directories.first()?;
        let name = innermost.file_name().filter(|_| self.root_visible || self.directories.len() > 1);
        Some(name.map_or("of this container".to_owned(), |name| name.to_string_lossy().into_owned()))
    }

    /// The tightest quota, in cores.
    pub fn quota(&self) -> Option<f64> {
        let quotas = self.directories.iter().filter_map(|directory| {
            let read = |name: &str| read_text(&directory.join(name));
            let v1 = || Some(format!("{} {}", read("cpu.cfs_quota_us")?, read("cpu.cfs_period_us")?));
            let text = read("cpu.max").or_else(v1)?;
            let (quota, period) = text.split_once(' ')?;
            Some(quota.parse::<u64>().ok()? as f64 / period.parse::<std::num::NonZeroU64>().ok()?.get() as f64)
        });
        quotas.min_by(f64::total_cmp)
    }

    /// Periods in which any of the groups was throttled.
    pub fn throttled(&self) -> u64 {
        let counts = self.directories.iter().filter_map(|directory| {
            let text = read_text(&directory.join("cpu.stat"))?;
            text.lines().find_map(|line| line.strip_prefix("nr_throttled ")?.parse::<u64>().ok())
        });
        counts.fold(0, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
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
