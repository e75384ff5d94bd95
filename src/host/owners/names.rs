//! What people call a cgroup: its container, guest or unit.

use serde_json::Value;

use crate::host::{Host, list};

/// Runtimes put a container's id of 64 hex digits into its cgroup's name.
pub fn container_id(path: &str) -> Option<&str> {
    path.rsplit(['/', '-', '.', ':']).find(|word| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// By its path alone.
pub fn short_name(path: &str) -> String {
    let of_part = |part: &str| {
        let guest = part.strip_prefix("machine-").and_then(|rest| rest.strip_suffix(".scope"));
        let unit = [".service", ".scope", ".mount"].iter().any(|suffix| part.ends_with(suffix)).then_some(part);
        part.strip_prefix("lxc.payload.").or(guest).or(unit).map(|name| name.replace("\\x2d", "-"))
    };
    match container_id(path) {
        Some(id) => format!("container {}", &id[..12]),
        None => path.rsplit('/').find_map(of_part).unwrap_or(path.to_owned()),
    }
}

impl Host {
    /// From the runtimes' own files, so that no daemon is asked.
    fn container_name(&self, id: &str) -> Option<String> {
        let json = |path: String| serde_json::from_str::<Value>(&self.read(path)?).ok();
        let docker = || {
            Some(
                json(format!("/var/lib/docker/containers/{id}/config.v2.json"))?["Name"]
                    .as_str()?
                    .trim_start_matches('/')
                    .to_owned(),
            )
        };
        let podman = || {
            let all = json("/var/lib/containers/storage/overlay-containers/containers.json".to_owned())?;
            Some(all.as_array()?.iter().find(|one| one["id"] == id)?["names"][0].as_str()?.to_owned())
        };
        // The kubelet names each log POD_NAMESPACE_CONTAINER-ID.log.
        let kubernetes = || {
            let logs = list(&self.path("/var/log/containers"));
            let name = logs.iter().find_map(|name| name.strip_suffix(&format!("-{id}.log")))?;
            let [pod, namespace, container] = *Vec::from_iter(name.split('_')) else { return None };
            Some(format!("{namespace}/{pod}/{container}"))
        };
        docker().or_else(podman).or_else(kubernetes)
    }

    /// This may read files on a disk.
    pub(super) fn cgroup_name(&self, path: &str) -> String {
        container_id(path).and_then(|id| self.container_name(id)).unwrap_or_else(|| short_name(path))
    }
}

#[cfg(test)]
mod tests {
    use crate::host::fixture::host;

    #[test]
    fn containers_guests_and_units_have_the_names_that_people_know() {
        let [docker, podman, pod, gone] = ["a", "b", "c", "d"].map(|digit| digit.repeat(64));
        let (_root, host) = host(&[
            (&format!("/var/lib/docker/containers/{docker}/config.v2.json"), r#"{"Name": "/web"}"#),
            (
                "/var/lib/containers/storage/overlay-containers/containers.json",
                &format!(r#"[{{"id": "{podman}", "names": ["cache"]}}]"#),
            ),
            (&format!("/var/log/containers/db-0_shop_postgres-{pod}.log"), ""),
        ]);
        let cases = [
            (format!("/system.slice/docker-{docker}.scope"), "web"),
            (format!("/docker/{docker}"), "web"),
            (format!("/machine.slice/libpod-{podman}.scope/container"), "cache"),
            (format!("/kubepods.slice/kubepods-pod1.slice/cri-containerd-{pod}.scope"), "shop/db-0/postgres"),
            (format!("/docker/{gone}"), "container dddddddddddd"),
            ("/machine.slice/machine-qemu\\x2d1\\x2dmail.scope/libvirt/emulator".into(), "qemu-1-mail"),
            ("/lxc.payload.build".into(), "build"),
            ("/system.slice/system-postgresql.slice/postgresql@18-main.service".into(), "postgresql@18-main.service"),
            ("/backup/nightly".into(), "/backup/nightly"),
        ];
        cases.iter().for_each(|(path, name)| assert_eq!(host.cgroup_name(path), *name));
    }
}
