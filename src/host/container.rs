//! What the container that iotoll runs in, if any, keeps from it.

use std::path::Path;

use super::Host;
use crate::model::machine::Lack;

/// The kernel gives its first PID namespace this inode.
const HOSTS_PID_NAMESPACE: u64 = 0xefff_fffc;

impl Host {
    /// Of a mounted hierarchy. A container's own top looks like the root, and is told from it by its files.
    pub(super) fn is_root_cgroup(top: &Path, is_v1: bool) -> bool {
        if is_v1 { top.join("release_agent").exists() } else { !top.join("cgroup.type").exists() }
    }

    /// False where only a container's own are mounted.
    pub fn sees_all_cgroups(&self) -> bool {
        let mut mounts = self.mounts();
        mounts.retain(|mount| mount.fs_type.starts_with("cgroup"));
        let is_root = |point: &Path, fs_type: &str| Self::is_root_cgroup(&self.path(point), fs_type == "cgroup");
        mounts.is_empty() || mounts.iter().any(|mount| is_root(&mount.mount_point, &mount.fs_type))
    }

    pub fn lacks(&self) -> Vec<Lack> {
        let mut lacks = Vec::new();
        if self.pid_namespace().is_some_and(|own| own != HOSTS_PID_NAMESPACE) {
            lacks.push(Lack::PidNamespace);
        }
        if !self.sees_all_cgroups() {
            lacks.push(Lack::Cgroups);
        }
        // The kubelet mounts this file in each container.
        let is_in_a_pod = self.mounts().iter().any(|mount| mount.mount_point == Path::new("/dev/termination-log"));
        if is_in_a_pod && !self.sees_pod_names() {
            lacks.push(Lack::PodNames);
        }
        lacks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fixture::host;

    #[test]
    fn each_thing_that_a_pod_lacks_is_named() {
        let mounts = "1 0 0:1 / /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n2 0 8:1 /x /dev/termination-log rw - ext4 a rw";
        let bare = [("/proc/self/mountinfo", mounts), ("/proc/self/ns/pid", ""), ("/sys/fs/cgroup/cgroup.type", "")];
        assert_eq!(host(&bare).1.lacks(), [Lack::PidNamespace, Lack::Cgroups, Lack::PodNames]);
        assert_eq!(host(&[bare[0], ("/var/log/containers/a.log", "")]).1.lacks(), []);
    }
}
