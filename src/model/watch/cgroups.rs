//! What a cgroup's path and its name say about it: its container, pod, guest or unit.

const UNIT_SUFFIXES: [&str; 3] = [".service", ".scope", ".mount"];

/// Runtimes put a container's id of 64 hex digits into its cgroup's name.
pub fn container_id(path: &str) -> Option<&str> {
    path.rsplit(['/', '-', '.', ':']).find(|word| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Under either of the kubelet's cgroup drivers.
pub fn is_in_a_pod(path: &str) -> bool {
    path.contains("kubepods")
}

fn unescaped(name: &str) -> String {
    name.replace("\\x2d", "-")
}

/// The LXC guest or systemd machine that a cgroup stands for, given its parent's name.
fn guest<'a>(parent: &str, part: &'a str) -> Option<&'a str> {
    let between = |start: &str, end: &str| part.strip_prefix(start)?.strip_suffix(end);
    if parent == "lxc" || parent == "lxc.payload" {
        return Some(part);
    }
    part.strip_prefix("lxc.payload.").or(between("machine-", ".scope")).or(between("systemd-nspawn@", ".service"))
}

/// The parts of a path that the host's own systemd manages; then a guest's name, and the parts inside the guest.
fn split(path: &str) -> (Vec<&str>, Option<&str>, Vec<&str>) {
    let mut parts = Vec::from_iter(path.split('/'));
    for at in 1..parts.len() {
        let name = guest(parts[at - 1], parts[at]);
        if name.is_some() || container_id(parts[at]).is_some() {
            let inside = parts.split_off(at + 1);
            return (parts, name, inside);
        }
    }
    (parts, None, Vec::new())
}

/// The host's cgroups along a path. Those inside a container or a guest can have the same names, and are left out.
pub fn hosts_parts(path: &str) -> Vec<&str> {
    split(path).0
}

/// By its path alone. A guest's unit is named `GUEST/UNIT`.
pub fn short_name(path: &str) -> String {
    if let Some(id) = container_id(path) {
        return format!("container {}", &id[..12]);
    }
    let innermost_unit = |parts: &[&str]| {
        parts.iter().rfind(|part| UNIT_SUFFIXES.iter().any(|suffix| part.ends_with(suffix))).map(|unit| unescaped(unit))
    };
    let (hosts, guest, inside) = split(path);
    match (guest.map(unescaped), innermost_unit(&inside)) {
        (Some(guest), Some(unit)) => format!("{guest}/{unit}"),
        (Some(guest), None) => guest,
        (None, _) => innermost_unit(&hosts).unwrap_or(path.to_owned()),
    }
}

/// Whether it is in a container or a guest.
pub fn is_contained(path: &str) -> bool {
    container_id(path).is_some() || split(path).1.is_some()
}

/// Whether `typed` stands for the cgroup at `path`, which people call `name`: by that name, by its pod or by its guest.
pub fn goes_by(path: &str, name: &str, typed: &str) -> bool {
    let whole = match PodContainer::named(name) {
        Some(container) => Some(container.pod_name()),
        None => split(path).1.map(unescaped),
    };
    name == typed || whole.as_deref() == Some(typed)
}

/// A container of Kubernetes. Its name is `NAMESPACE/POD/CONTAINER`, which no other cgroup's name is like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodContainer<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
}

impl<'a> PodContainer<'a> {
    pub fn named(name: &'a str) -> Option<Self> {
        let [namespace, pod, container] = *Vec::from_iter(name.split('/')) else { return None };
        (!namespace.is_empty()).then_some(Self { namespace, pod, container })
    }

    pub fn pod_name(&self) -> String {
        format!("{}/{}", self.namespace, self.pod)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guests_unit_is_never_the_hosts() {
        let cases = [
            ("/machine.slice/machine-qemu\\x2d1\\x2dmail.scope/libvirt/emulator", "qemu-1-mail"),
            ("/lxc.payload.build", "build"),
            ("/lxc.payload.build/system.slice/nginx.service", "build/nginx.service"),
            ("/lxc/101/ns/system.slice/nginx.service", "101/nginx.service"),
            ("/machine.slice/systemd-nspawn@web.service/payload/system.slice/nginx.service", "web/nginx.service"),
            ("/system.slice/system-postgresql.slice/postgresql@18-main.service", "postgresql@18-main.service"),
            ("/backup/nightly", "/backup/nightly"),
        ];
        for (path, name) in cases {
            assert_eq!(short_name(path), name);
            assert!(!hosts_parts(path).contains(&"nginx.service"), "{path}");
        }
        let in_docker = format!("/system.slice/docker-{}.scope/system.slice/nginx.service", "a".repeat(64));
        assert_eq!((short_name(&in_docker).as_str(), hosts_parts(&in_docker).len()), ("container aaaaaaaaaaaa", 3));
    }

    #[test]
    fn a_pod_or_a_guest_stands_for_all_that_is_in_it() {
        let pod = format!("/kubepods/pod1/{}", "a".repeat(64));
        let typed = ["shop/db-0/postgres", "shop/db-0", "shop", "shop/db"];
        assert_eq!(typed.map(|typed| goes_by(&pod, "shop/db-0/postgres", typed)), [true, true, false, false]);
        let unit = "/lxc.payload.build/system.slice/nginx.service";
        let typed = ["build/nginx.service", "build", "nginx.service"];
        assert_eq!(typed.map(|typed| goes_by(unit, &short_name(unit), typed)), [true, true, false]);
        assert_eq!(PodContainer::named("/backup/nightly"), None);
    }
}
