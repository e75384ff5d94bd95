"""The root disk of a guest that is a whole Kubernetes cluster: its programs, their settings and the pods' images."""

import hashlib
import io
import json
import stat
import subprocess
import tarfile
from pathlib import Path

from initramfs import Initramfs, host_program

NAME = "lab-node"
# It is an address of the guest's loopback. The guest has no network device.
ADDRESS = "10.1.0.1"
TOOLS_IMAGE = "localhost/tools:1"
PROGRAMS = [
    *["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl", "helm"],
    *["containerd", "containerd-shim-runc-v2", "ctr", "runc", "prometheus", "mount", "umount"],
]
KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "current-context": "lab",
    "clusters": [{"name": "lab", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}],
    "users": [{"name": "lab", "user": {"token": "lab"}}],
    "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
}
POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "lab",
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "10.2.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
}


def kubelet_settings(driver: str) -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": driver,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "tlsCertFile": "/etc/kubernetes/cert",
        "tlsPrivateKeyFile": "/etc/kubernetes/key",
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "localStorageCapacityIsolation": False,
    }


def containerd_settings(driver: str) -> str:
    return f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{TOOLS_IMAGE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = {json.dumps(driver == "systemd")}
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
"""


def archive(files: Initramfs) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, (mode, contents) in files.entries.items():
            member = tarfile.TarInfo(str(path)[1:])
            member.type = tarfile.DIRTYPE if stat.S_ISDIR(mode) else tarfile.REGTYPE
            member.mode, member.size = stat.S_IMODE(mode), len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return packed.getvalue()


def tools_image(tools: Path) -> bytes:
    """BusyBox and the loads, as `docker save` would write them. By default it sleeps, as a pod's sandbox must."""
    files = Initramfs()
    files.add_program("/bin/busybox", host_program("busybox"))
    files.add_program("/bin/paced", tools / "paced")
    layer = archive(files)
    config = {
        "os": "linux",
        "architecture": "amd64",
        "config": {"Entrypoint": ["/bin/busybox", "sleep", "1d"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [TOOLS_IMAGE], "Layers": ["layer.tar"]}]
    image = Initramfs()
    image.add("/layer.tar", layer)
    image.add("/config.json", json.dumps(config).encode())
    image.add("/manifest.json", json.dumps(manifest).encode())
    return archive(image)


def add_key(root: Initramfs, scratch: Path) -> None:
    """One for every purpose, since the guest would take long to make its own."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key -out cert"
    subprocess.run(command.split(), cwd=scratch, check=True, capture_output=True)
    for name in ["key", "cert"]:
        root.add(f"/etc/kubernetes/{name}", (scratch / name).read_bytes())


def add_kubernetes(root: Initramfs, driver: str, tools: Path, scratch: Path) -> None:
    for name in PROGRAMS:
        root.add_program(f"/usr/bin/{name}", host_program(name))
    for plugin in ["ptp", "host-local", "loopback"]:
        root.add_program(f"/usr/lib/cni/{plugin}", Path("/usr/lib/cni") / plugin)
    add_key(root, scratch)
    root.add("/etc/kubernetes/tokens", b"lab,lab,lab,system:masters\n")
    root.add("/etc/kubernetes/kubelet.json", json.dumps(kubelet_settings(driver)).encode())
    root.add("/root/.kube/config", json.dumps(KUBECONFIG).encode(), stat.S_IFREG | 0o600)
    root.add("/etc/cni/net.d/lab.conf", json.dumps(POD_NETWORK).encode())
    root.add("/etc/containerd/config.toml", containerd_settings(driver).encode())
    root.add("/etc/hosts", f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n".encode())
    root.add("/etc/hostname", f"{NAME}\n".encode())
    root.add("/etc/resolv.conf", b"")
    root.add("/images/tools.tar", tools_image(tools))


def write_disk(root: Initramfs, scratch: Path) -> Path:
    """A container cannot be started from an initramfs, so the files go on an image of ext4."""
    tree, image = scratch / "tree", scratch / "root.img"
    for directory in ["run", "tmp", "mnt", "var/log"]:
        (tree / directory).mkdir(parents=True)
    for path, (mode, contents) in root.entries.items():
        file = tree / path.relative_to("/")
        if stat.S_ISDIR(mode):
            file.mkdir(exist_ok=True)
        else:
            file.write_bytes(contents)
            file.chmod(stat.S_IMODE(mode))
    mkfs = [str(host_program("mkfs.ext4")), "-q", "-E", "lazy_itable_init=0", "-d", str(tree), str(image), "4G"]
    subprocess.run(mkfs, check=True, stdout=subprocess.DEVNULL)
    return image
