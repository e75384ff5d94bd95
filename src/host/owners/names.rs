//! The names of containers, from their runtimes' own files, so that no daemon or API server is asked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::host::{Host, list};
use crate::model::watch::cgroups::{container_id, is_in_a_pod};

/// The kubelet links each container's log here, as POD_NAMESPACE_CONTAINER-ID.log.
const POD_LOGS: &str = "/var/log/containers";
const PODMAN_STORES: [&str; 2] = ["/var/lib/containers/storage", "/run/containers/storage"];
/// The second has those of `--rm` and of Quadlet.
const PODMAN_LISTS: [&str; 2] = ["containers.json", "volatile-containers.json"];
const LARGEST_LIST_BYTES: u64 = 16 << 20;

/// A user's own store may hold anything under these names, such as a pipe.
fn json(path: &Path) -> Option<Value> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_LIST_BYTES)?;
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn pod_container(log: &str) -> Option<(String, String)> {
    let (name, id) = log.strip_suffix(".log")?.rsplit_once('-')?;
    let [pod, namespace, container] = *Vec::from_iter(name.split('_')) else { return None };
    Some((id.to_owned(), format!("{namespace}/{pod}/{container}")))
}

/// Looks up a batch of containers, and reads the list of pods only once.
pub struct Runtimes<'a> {
    host: &'a Host,
    /// By id.
    pods: Option<HashMap<String, String>>,
}

impl<'a> Runtimes<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, pods: None }
    }

    fn of_kubernetes(&mut self, id: &str) -> Option<String> {
        let read = || list(&self.host.hosts_path(POD_LOGS)).iter().filter_map(|log| pod_container(log)).collect();
        self.pods.get_or_insert_with(read).get(id).cloned()
    }

    fn of_docker(&self, id: &str) -> Option<String> {
        let config = json(&self.host.hosts_path("/var/lib/docker/containers").join(id).join("config.v2.json"))?;
        Some(config["Name"].as_str()?.trim_start_matches('/').to_owned())
    }

    /// The store of the user whose slice holds the cgroup.
    fn rootless_store(&self, path: &str) -> Option<PathBuf> {
        let uid = path.split('/').find_map(|part| part.strip_prefix("user-")?.strip_suffix(".slice"))?;
        let users = self.host.read("/etc/passwd")?;
        let user = users.lines().map(|line| Vec::from_iter(line.split(':'))).find(|user| user.get(2) == Some(&uid))?;
        Some(self.host.path(user.get(5)?).join(".local/share/containers/storage"))
    }

    fn of_podman(&self, id: &str, path: &str) -> Option<String> {
        let stores = PODMAN_STORES.map(|store| self.host.hosts_path(store));
        for store in stores.into_iter().chain(self.rootless_store(path)) {
            for driver in list(&store).iter().filter(|name| name.ends_with("-containers")) {
                let lists = PODMAN_LISTS.map(|name| json(&store.join(driver).join(name)));
                let mut containers = lists.iter().flatten().filter_map(Value::as_array).flatten();
                if let Some(found) = containers.find(|one| one["id"] == id) {
                    return Some(found["names"][0].as_str()?.to_owned());
                }
            }
        }
        None
    }

    /// Of the container that holds a cgroup. This may read files on a disk.
    pub fn name(&mut self, path: &str) -> Option<String> {
        let id = container_id(path)?;
        if is_in_a_pod(path) {
            return self.of_kubernetes(id);
        }
        self.of_docker(id).or_else(|| self.of_podman(id, path)).or_else(|| self.of_kubernetes(id))
    }
}

impl Host {
    /// In a container that lacks it, a privileged process finds it below the host's first process.
    fn hosts_path(&self, path: &str) -> PathBuf {
        let own = self.path(path);
        if own.exists() { own } else { self.path(format!("/proc/1/root{path}")) }
    }

    pub(in crate::host) fn sees_pod_names(&self) -> bool {
        self.hosts_path(POD_LOGS).exists()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fixture::host;

    #[test]
    fn containers_have_the_names_that_people_know() {
        let [docker, podman, quadlet, rootless, pod, gone] = ["a", "b", "c", "d", "e", "f"].map(|it| it.repeat(64));
        let listed = |id: &str, name: &str| format!(r#"[{{"id": "{id}", "names": ["{name}"]}}]"#);
        let (_root, host) = host(&[
            (&format!("/var/lib/docker/containers/{docker}/config.v2.json"), r#"{"Name": "/web"}"#),
            ("/var/lib/containers/storage/overlay-containers/containers.json", &listed(&podman, "cache")),
            ("/var/lib/containers/storage/overlay-containers/volatile-containers.json", &listed(&quadlet, "queue")),
            ("/etc/passwd", "root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh"),
            ("/home/ann/.local/share/containers/storage/btrfs-containers/containers.json", &listed(&rootless, "dev")),
            (&format!("/proc/1/root/var/log/containers/db-0_shop_wal-sender-{pod}.log"), ""),
        ]);
        let cases = [
            (format!("/system.slice/docker-{docker}.scope"), Some("web")),
            (format!("/docker/{docker}"), Some("web")),
            (format!("/machine.slice/libpod-{podman}.scope/container"), Some("cache")),
            (format!("/system.slice/queue.service/libpod-payload-{quadlet}"), Some("queue")),
            (format!("/user.slice/user-1000.slice/user@1000.service/libpod-{rootless}.scope"), Some("dev")),
            (format!("/kubepods.slice/kubepods-pod1.slice/cri-containerd-{pod}.scope"), Some("shop/db-0/wal-sender")),
            (format!("/kubepods/burstable/pod1/{pod}"), Some("shop/db-0/wal-sender")),
            (format!("/docker/{gone}"), None),
        ];
        let mut runtimes = Runtimes::new(&host);
        cases.iter().for_each(|(path, name)| assert_eq!(runtimes.name(path).as_deref(), *name));
    }
}
