"""The guest's root file system: BusyBox, a few of the host's programs, kernel modules and iotoll."""

import os
import re
import shutil
import stat
import subprocess
from pathlib import Path, PurePosixPath

from kernel import Kernel, module_bytes

GUEST_FILES = Path(__file__).resolve().parent / "guest"
PROGRAMS = ["cryptsetup", "dmsetup", "mdadm", "mkfs.ext4", "losetup", "prlimit", "setpriv"]
MODULES = [
    *["virtio_pci", "virtio_console", "virtio_blk", "virtio_scsi", "ata_piix", "ahci", "sym53c8xx", "nvme", "sd_mod"],
    *["dm_crypt", "dm_zero", "aesni_intel", "xts", "ecb", "raid1", "loop", "bfq"],
    *["crc32c_generic", "ext4", "xfs", "btrfs", "overlay", "nfsd", "nfsv4"],
    *["configfs", "nvmet", "nvmet_tcp", "nvme_fabrics", "nvme_tcp", "nbd", "veth"],
]
SYSTEMD_UNITS = {
    "default.target": "[Unit]\nWants=take-orders.service\n",
    "take-orders.service": "[Service]\nExecStart=/usr/bin/take-orders\n",
    **dict.fromkeys(["sysinit.target", "basic.target", "multi-user.target"], "[Unit]\nDefaultDependencies=no\n"),
    # As in a login, the delegation is what turns the cpu controller on.
    "user@.service": "[Service]\nUser=%i\nSlice=user-%i.slice\nDelegate=pids memory cpu\nType=notify\n"
    "RuntimeDirectory=user/%i\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\nExecStart=/lib/systemd/systemd --user\n",
}
USER_UNITS = {
    "default.target": "[Unit]\nWants=dbus.socket\n",
    "dbus.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=%t/bus\n",
    "dbus.service": "[Unit]\nDefaultDependencies=no\n[Service]\n"
    "ExecStart=/usr/bin/dbus-daemon --session --address=systemd: --nofork --nopidfile --systemd-activation\n",
}


def host_program(name: str) -> Path:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if found is None:
        raise SystemExit(f"{name} is not installed; docs/lab.md lists the packages that the lab needs")
    return Path(found)


class Initramfs:
    def __init__(self) -> None:
        self.entries: dict[PurePosixPath, tuple[int, bytes]] = {}

    def add(self, path: str | Path, contents: bytes, mode: int = stat.S_IFREG | 0o644) -> None:
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            self.entries.setdefault(parent, (stat.S_IFDIR | 0o755, b""))
        self.entries[PurePosixPath(path)] = (mode, contents)

    def add_program(self, path: str | Path, source: Path) -> None:
        """With the libraries that it needs."""
        libraries = subprocess.run(["ldd", source], capture_output=True, text=True, check=False).stdout
        for to, origin in [(path, source), *((name, Path(name)) for name in re.findall(r"(/\S+) \(0x", libraries))]:
            self.add(to, origin.read_bytes(), stat.S_IFREG | 0o755)

    def add_modules(self, kernel: Kernel) -> None:
        directory, modules = f"/lib/modules/{kernel.module_directory.name}", kernel.modules(MODULES)
        names = {path: path.name.removesuffix(".xz") for path in modules}
        for path, name in names.items():
            self.add(f"{directory}/{name}", module_bytes(path))
        lines = [f"{names[path]}: {' '.join(map(names.__getitem__, needs))}\n" for path, needs in modules.items()]
        self.add(f"{directory}/modules.dep", "".join(lines).encode())
        self.add(f"{directory}/modules.builtin", (kernel.module_directory / "modules.builtin").read_bytes())

    def write(self, path: Path) -> None:
        """In cpio's "newc" format."""
        entries = [(str(name)[1:], *entry) for name, entry in self.entries.items()] + [("TRAILER!!!", 0, b"")]
        with path.open("wb") as file:
            for inode, (name, mode, contents) in enumerate(entries):
                fields = [inode, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name.encode()) + 1, 0]
                header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
                for part in (header.encode(), contents):
                    file.write(part + bytes(-len(part) % 4))


def tools(iotoll: Path, scratch: Path) -> Path:
    """A directory of the programs that guest and host both need."""
    directory = scratch / "bin"
    directory.mkdir()
    shutil.copy(iotoll, directory)
    for script in ["under", "probe-once"]:
        shutil.copy(GUEST_FILES / script, directory)
    for source in GUEST_FILES.glob("*.c"):
        subprocess.run(["cc", "-O", "-Wall", "-Werror", "-o", directory / source.stem, source], check=True)
    subprocess.run(["strip", "-g", directory / "iotoll"], check=True)
    return directory


def standard(kernel: Kernel, own_tools: Path) -> Initramfs:
    root = Initramfs()
    root.add_modules(kernel)
    root.add_program("/bin/busybox", host_program("busybox"))
    root.add_program("/init", GUEST_FILES / "init")
    for program in [
        *map(host_program, PROGRAMS),
        *own_tools.iterdir(),
        GUEST_FILES / "prepare",
        GUEST_FILES / "take-orders",
    ]:
        root.add_program(f"/usr/bin/{program.name}", program)
    return root


def add_systemd(root: Initramfs, deploy: Path) -> None:
    """The host's systemd with no units of its own, and iotoll's where a package would put it."""
    # The executor is a program of its own from systemd 255.
    for program in filter(Path.exists, map(Path, ["/lib/systemd/systemd", "/usr/lib/systemd/systemd-executor"])):
        root.add_program(program, program)
    for name in ["systemctl", "systemd-run", "systemd-sysusers", "dbus-daemon"]:
        root.add_program(f"/usr/bin/{name}", host_program(name))
    for name, text in SYSTEMD_UNITS.items():
        root.add(f"/etc/systemd/system/{name}", text.encode())
    for name, text in USER_UNITS.items():
        root.add(f"/etc/systemd/user/{name}", text.encode())
    root.add("/usr/share/dbus-1/session.conf", Path("/usr/share/dbus-1/session.conf").read_bytes())
    root.add("/etc/passwd", b"root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    root.add("/etc/group", b"root:x:0:\nuser:x:1000:\n")
    root.add("/etc/os-release", b"ID=lab\n")
    root.add("/etc/machine-id", b"1" * 32 + b"\n")
    root.add("/etc/systemd/system/iotoll.service", (deploy / "iotoll.service").read_bytes())
    root.add("/etc/sysusers.d/iotoll.conf", (deploy / "iotoll.sysusers").read_bytes())
    for name in ["iotoll.toml", "trace.conf"]:
        root.add(f"/etc/iotoll/{name}", (deploy / name).read_bytes())
