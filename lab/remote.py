"""`watch` on storage that is reached through the guest's own loopback: NFS, NVMe/TCP and NBD, with their servers."""

from collections.abc import Callable
from pathlib import Path

import claims
from initramfs import Initramfs, host_program
from shell import Json, Shell
from verdicts import emulated, verdict

# Reads FILE again and again, and prints a watch and then the machine's kernel time in the same seconds, in ticks.
# That is less iotoll's own, since attaching a hook waits for the other emulated CPU to have its turn.
WATCH = """
sh -c 'while :; do dd if=FILE of=/dev/null bs=64k count=256 iflag=direct; done' >/dev/null 2>&1 &
reader=$!
ticks() { echo $(($(awk '/^cpu / { print $4 + $7 + $8 }' /proc/stat) - $(cut -d ' ' -f 15 /proc/$!/stat))); }
iotoll watch --json --hog none --runtime 200 >/tmp/watch.json &
for try in $(seq 100); do ls -l /proc/$!/fd | grep -q bpf.link && break; sleep 0.2; done
before=$(ticks); sleep 12; after=$(ticks)
kill -TERM $! $reader; wait; sed '$d' /tmp/watch.json; echo ", \\"ticks\\": $((after - before)) }"
"""
NVME_TARGET = """
set -e; modprobe -a configfs nvmet nvmet_tcp nvme_fabrics nvme_tcp; mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/nvmet; mkdir subsystems/lab subsystems/lab/namespaces/1 ports/1
echo 1 >subsystems/lab/attr_allow_any_host
readlink /dev/lab/ahci >subsystems/lab/namespaces/1/device_path; echo 1 >subsystems/lab/namespaces/1/enable
cd ports/1; echo tcp >addr_trtype; echo ipv4 >addr_adrfam; echo 127.0.0.1 >addr_traddr; echo 4420 >addr_trsvcid
ln -s /sys/kernel/config/nvmet/subsystems/lab subsystems/lab
ls /sys/block >/tmp/disks; echo transport=tcp,traddr=127.0.0.1,trsvcid=4420,nqn=lab >/dev/nvme-fabrics; sleep 3
ls /sys/block | grep -vxFf /tmp/disks | grep -v c
"""
NBD_SERVER = "modprobe nbd; nbdkit -i 127.0.0.1 memory 32M; nbd-client -N '' 127.0.0.1 /dev/nbd0 >/dev/null; sleep 1"


def add_programs(root: Initramfs) -> None:
    claims.add_programs(root)
    for name in ["nbdkit", "nbd-client"]:
        root.add_program(f"/usr/bin/{name}", host_program(name))
    for plugin in Path("/usr/lib").glob("*/nbdkit/plugins/nbdkit-memory-plugin.so"):
        root.add_program(plugin, plugin)


def reading(shell: Shell, file: str) -> tuple[Json, float]:
    """A watch, and the share of the machine's kernel time that it found to be I/O."""
    report = shell.run(WATCH.replace("FILE", file)).json()
    seen: Json = report["watch"]
    kernel = {part: estimate["value"] for part, estimate in seen["kernel"].items()}
    share: float = (kernel["cores"] - kernel["not_io"] - kernel["undecided"]) / (report["ticks"] / 100 / 12)
    parts = ", ".join(f"{part} {cores:.2f}" for part, cores in kernel.items())
    programs = ", ".join(f"{row['name']} {row['cores']['value']:.2f}" for row in seen["programs"][:5])
    emulated(file, f"{share:.2f} of /proc/stat's {report['ticks'] / 1200:.2f} cores; {parts}; {programs}")
    return seen, share


def has_workers(seen: Json, name: str) -> bool:
    return any(name in row["name"] and row["workers"]["value"] > 0 for row in seen["threads"])


def remote(shell: Shell) -> None:
    _, local = reading(shell, "/dev/lab/virtio")
    shell.output(f"{claims.SERVE_NFS}\nhead -c 16m /dev/urandom >/mnt/nfs/data; sync")
    namespace = shell.output(NVME_TARGET)
    shell.output(NBD_SERVER)
    cases = [
        ("NFS", "/mnt/nfs/data", "nfsd"),
        ("NVMe/TCP", f"/dev/{namespace}", "nvmet"),
        ("NBD", "/dev/nbd0", "nbdkit"),
    ]
    for name, file, server in cases:
        seen, share = reading(shell, file)
        verdict(f"{name}, over a local disk", f"{share / local:.2f}", share / local >= 0.8)
        verdict(f"{name}: its server is among the workers", server, has_workers(seen, server))
        files = [row["path"] for row in seen["files"] if row["program"] == "dd"]
        verdict(f"{name}: the file", files[:3], file in files)
        if file.startswith("/dev/"):
            disks = [row["name"] for row in seen["disks"]]
            verdict(f"{name}: the disk has the name that users open", disks, file.removeprefix("/dev/") in disks)


CASES: dict[str, Callable[[Shell], None]] = {"remote": remote}
