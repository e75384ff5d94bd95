//! Finds the cgroups and units that users name, and says which cgroup a process is in.

mod cache;
mod names;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use procfs::{ProcessCGroup, ProcessCGroups};

pub use self::cache::Names;
use self::names::Runtimes;
use super::{Host, list, read_text};
use crate::model::watch::CgroupId;
use crate::model::watch::cgroups::{PodContainer, goes_by, hosts_parts, is_in_a_pod, short_name};

/// The v1 hierarchies that can name a process, the best first. `trace/bpf/owners.h` has the same order.
const CONTROLLERS: [&str; 5] = ["blkio", "pids", "cpu", "cpuacct", "memory"];
const UNIT_SUFFIXES: [&str; 6] = [".service", ".scope", ".slice", ".mount", ".socket", ".swap"];
/// Units lie near the top, and a host can have very many cgroups below them.
const UNIT_DEPTH: usize = 6;

/// The unified hierarchy is the best, and `None` is one that names no process.
fn rank(group: &ProcessCGroup) -> Option<usize> {
    let among = || CONTROLLERS.iter().position(|name| group.controllers.iter().any(|own| own == name));
    if group.hierarchy == 0 { Some(0) } else { Some(among()? + 1) }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cgroup {
    pub id: CgroupId,
    /// From the top of its hierarchy.
    pub path: String,
    /// The name that it was found by, or else its path.
    pub name: String,
    directory: PathBuf,
}

impl Cgroup {
    /// One of the same name that was made later is another.
    pub fn exists(&self) -> bool {
        self.directory.metadata().is_ok_and(|found| found.ino() == self.id.inode)
    }

    pub fn holds(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.path)
    }
}

struct Hierarchy {
    number: u32,
    top: PathBuf,
}

impl Hierarchy {
    fn cgroup(&self, directory: &Path) -> Option<Cgroup> {
        let directory = directory.canonicalize().ok().filter(|found| found.is_dir())?;
        let path = format!("/{}", directory.strip_prefix(&self.top).ok()?.display());
        Some(Cgroup {
            id: CgroupId { hierarchy: self.number, inode: directory.metadata().ok()?.ino() },
            name: path.clone(),
            path,
            directory,
        })
    }

    /// The nearest to the top first.
    fn directories(&self) -> impl Iterator<Item = PathBuf> {
        let below = |level: &Vec<PathBuf>| {
            let entries = level.iter().flat_map(|parent| list(parent).into_iter().map(move |name| parent.join(name)));
            Some(Vec::from_iter(entries.filter(|path| path.is_dir())))
        };
        std::iter::successors(Some(vec![self.top.clone()]), below).skip(1).take(UNIT_DEPTH).flatten()
    }
}

impl Host {
    fn cgroups_of(&self, pid: impl std::fmt::Display) -> Vec<ProcessCGroup> {
        let mut all = self.parse::<ProcessCGroups>(format!("/proc/{pid}/cgroup")).map_or(Vec::new(), |all| all.0);
        all.retain(|group| rank(group).is_some());
        all.sort_by_key(rank);
        all
    }

    fn hierarchies(&self) -> Vec<Hierarchy> {
        let mounts = self.mounts();
        let mounted = |group: ProcessCGroup| {
            let mount = mounts.iter().rfind(|mount| match group.controllers.first().filter(|_| group.hierarchy != 0) {
                Some(controller) => mount.fs_type == "cgroup" && mount.super_options.contains_key(controller),
                None => mount.fs_type == "cgroup2",
            });
            Some(Hierarchy { number: group.hierarchy, top: self.path(&mount?.mount_point) })
        };
        self.cgroups_of("self").into_iter().filter_map(mounted).collect()
    }

    /// By its directory, or by its path in any hierarchy.
    pub fn find_cgroup(&self, typed: &str) -> Option<Cgroup> {
        let (all, directory) = (self.hierarchies(), self.path(typed));
        // systemd's own v1 hierarchy has the same paths as the others.
        let other_mounts = self.mounts().into_iter().filter(|mount| mount.fs_type == "cgroup");
        let in_other = other_mounts.filter_map(|mount| Path::new(typed).strip_prefix(&mount.mount_point).ok()).next();
        let path = in_other.unwrap_or(Path::new(typed.trim_start_matches('/')));
        let by_directory = all.iter().find_map(|hierarchy| hierarchy.cgroup(&directory));
        by_directory.or_else(|| all.iter().find_map(|hierarchy| hierarchy.cgroup(&hierarchy.top.join(path))))
    }

    /// As systemctl does, this takes a bare name for a service. The error has the running units whose names are like it.
    pub fn find_unit(&self, typed: &str) -> Result<Cgroup, Vec<String>> {
        let is_unit = |name: &str| UNIT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        let wanted = if is_unit(typed) { typed.to_owned() } else { format!("{typed}.service") };
        let (stem, mut alike) = (wanted.rsplit_once('.').map_or(typed, |(stem, _)| stem), Vec::new());
        for hierarchy in self.hierarchies() {
            for directory in hierarchy.directories() {
                let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let is_the_hosts = |cgroup: &Cgroup| hosts_parts(&cgroup.path).last() == Some(&name.as_str());
                match hierarchy.cgroup(&directory).filter(is_the_hosts) {
                    None => {}
                    Some(cgroup) if name == wanted => return Ok(cgroup),
                    _ if is_unit(&name) && name.starts_with(stem) && !alike.contains(&name) => alike.push(name),
                    _ => {}
                }
            }
        }
        Err(alike)
    }

    /// By a name that iotoll prints, or by a pod's `NAMESPACE/POD`. This may read files on a disk.
    pub fn find_named(&self, typed: &str) -> Option<Cgroup> {
        let mut runtimes = Runtimes::new(self);
        for hierarchy in self.hierarchies() {
            // A container's monitor has the container's id too.
            let all = hierarchy.directories().filter_map(|directory| hierarchy.cgroup(&directory));
            for cgroup in all.filter(|cgroup| !cgroup.path.contains("-conmon-")) {
                let by_path = short_name(&cgroup.path);
                let name = runtimes.name(&cgroup.path).unwrap_or(by_path.clone());
                if goes_by(&cgroup.path, &name, typed) || by_path == typed {
                    let is_whole_pod = PodContainer::named(&name).is_some_and(|own| own.pod_name() == typed);
                    let parent = hierarchy.cgroup(cgroup.directory.parent()?);
                    let pod = parent.filter(|parent| is_whole_pod && is_in_a_pod(&parent.path));
                    return Some(Cgroup { name: typed.to_owned(), ..pod.unwrap_or(cgroup) });
                }
            }
        }
        None
    }

    /// Any that is in the cgroup at `path`.
    pub fn process_in(&self, path: &str) -> Option<i32> {
        let listed =
            |hierarchy: Hierarchy| read_text(&hierarchy.top.join(path.trim_start_matches('/')).join("cgroup.procs"));
        self.hierarchies().into_iter().filter_map(listed).find_map(|pids| pids.lines().next()?.parse().ok())
    }

    /// In `hierarchy`; or else the deeper of its unified and its blkio one, unless both are roots.
    pub fn cgroup_of(&self, pid: i32, hierarchy: Option<u32>) -> Option<String> {
        let mut all = self.cgroups_of(pid);
        all.retain(|group| hierarchy.is_none_or(|number| group.hierarchy == number));
        let depth = |group: &ProcessCGroup| Path::new(&group.pathname).components().count() - 1;
        let better = |best: ProcessCGroup, other: ProcessCGroup| {
            if depth(&other) > depth(&best) && (depth(&best) == 0 || rank(&other) == Some(1)) { other } else { best }
        };
        Some(all.into_iter().reduce(better)?.pathname)
    }
}

#[cfg(test)]
mod tests {
    use crate::host::fixture::host;

    const MOUNTS: &str = "1 0 0:1 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
                          2 0 0:2 / /sys/fs/cgroup/blkio rw - cgroup cgroup rw,blkio\n\
                          3 0 0:3 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,name=systemd";

    #[test]
    fn a_printed_name_finds_its_cgroup_and_a_guests_unit_is_not_the_hosts() {
        let id = "a".repeat(64);
        let container = format!("/kubepods/pod1/{id}");
        let unit = "/lxc.payload.build/system.slice/nginx.service";
        let (_root, host) = host(&[
            ("/proc/self/mountinfo", MOUNTS),
            ("/proc/self/cgroup", "0::/"),
            (&format!("/sys/fs/cgroup/unified{container}/cgroup.procs"), "7\n8\n"),
            (&format!("/sys/fs/cgroup/unified{unit}/cgroup.procs"), ""),
            (&format!("/var/log/containers/db-0_shop_postgres-{id}.log"), ""),
        ]);
        let cases = [
            ("shop/db-0/postgres", Some(container.as_str())),
            ("container aaaaaaaaaaaa", Some(container.as_str())),
            ("shop/db-0", Some("/kubepods/pod1")),
            ("build", Some("/lxc.payload.build")),
            ("build/nginx.service", Some(unit)),
            ("nginx.service", None),
            ("shop", None),
        ];
        for (typed, path) in cases {
            assert_eq!(host.find_named(typed).map(|cgroup| cgroup.path).as_deref(), path, "{typed}");
        }
        assert_eq!(host.find_unit("nginx"), Err(Vec::new()));
        assert_eq!([container.as_str(), unit].map(|path| host.process_in(path)), [Some(7), None]);
    }

    #[test]
    fn cgroups_and_units_are_found_however_they_are_typed() {
        let (_root, host) = host(&[
            ("/proc/self/mountinfo", MOUNTS),
            ("/proc/self/cgroup", "9:name=systemd:/\n7:blkio:/\n0::/"),
            ("/sys/fs/cgroup/unified/system.slice/system-db.slice/db@main.service/cgroup.procs", ""),
            ("/sys/fs/cgroup/blkio/system.slice/cgroup.procs", ""),
            ("/sys/fs/cgroup/blkio/backup/cgroup.procs", ""),
            ("/proc/1/cgroup", "7:blkio:/system.slice\n4:memory:/a/b/c\n0::/system.slice/x.service"),
            ("/proc/2/cgroup", "7:blkio:/backup\n4:memory:/a/b/c\n0::/"),
            ("/proc/3/cgroup", "7:blkio:/\n4:memory:/a/b/c\n0::/"),
        ]);
        let found = |typed| host.find_cgroup(typed).map(|cgroup| (cgroup.id.hierarchy, cgroup.path));
        assert_eq!(found("system.slice/"), Some((0, "/system.slice".into())));
        assert_eq!(found("/sys/fs/cgroup/blkio/system.slice"), Some((7, "/system.slice".into())));
        assert_eq!(found("/sys/fs/cgroup/systemd/system.slice"), Some((0, "/system.slice".into())));
        assert_eq!((found("/backup"), found("/none"), found("../..")), (Some((7, "/backup".into())), None, None));
        assert_eq!(host.find_unit("db@main").unwrap().path, "/system.slice/system-db.slice/db@main.service");
        assert_eq!(host.find_unit("db"), Err(vec!["db@main.service".into()]));
        let paths =
            [(1, None), (2, None), (3, None), (1, Some(7))].map(|(pid, among)| host.cgroup_of(pid, among).unwrap());
        assert_eq!(paths, ["/system.slice/x.service", "/backup", "/a/b/c", "/system.slice"]);
    }
}
