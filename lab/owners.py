"""`watch` on cgroup v2: whose the writeback, dm-crypt's work and stacked requests are; and the daemon's drop-in."""

from collections.abc import Callable

from service import INSTALL, URL, configure
from shell import Failed, Json, Shell
from verdicts import emulated, expect, show, verdict

# Starts a watch, runs WORK in the cgroup /job once that samples, and then stops the watch.
WATCH = """
mkdir -p /sys/fs/cgroup/job
iotoll watch --json --runtime 200 >/tmp/watch.json &
for try in $(seq 100); do ls -l /proc/$!/fd | grep -q bpf.link && break; sleep 0.2; done; sleep 2
sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; WORK' >/dev/null 2>&1
sleep 1; kill -TERM $!; wait; cat /tmp/watch.json
"""
MIB = 1 << 20


def watch(shell: Shell, work: str) -> Json:
    seen: Json = shell.run(WATCH.replace("WORK", work)).json()["watch"]
    if seen["method"] != "traced":
        raise Failed(f"the watch did not trace: {shell.output('grep -A1 trace_unavailable /tmp/watch.json')}")
    return seen


def mebibytes(seen: Json, row: Json, way: str) -> int:
    return round(float(row[f"{way}_bytes_per_s"] * seen["elapsed_s"] / MIB))


def job(seen: Json) -> Json:
    return dict(next(row for row in seen["cgroups"] if row["path"] == "/job"))


def writeback(shell: Shell) -> None:
    shell.output("prepare ext4 xfs")
    for filesystem, controllers in [("ext4", "-io -memory"), ("xfs", "+io +memory")]:
        shell.output(f"echo {controllers} >/sys/fs/cgroup/cgroup.subtree_control")
        path = f"/mnt/{filesystem}/dirty"
        seen = watch(shell, f"dd if=/dev/zero of={path} bs=1M count=128; sync")
        file = next(row for row in seen["files"] if row["path"] == path)
        found = [mebibytes(seen, row, "written") for row in (file, job(seen), seen["unowned"])]
        expect(f"writeback with {controllers}: MiB of the file, of the job, and unowned", found, [128, 128, 0])
        threads = [row["name"] for row in seen["threads"] if row["program"] == "dd" and row["workers"]["value"] > 0]
        verdict("its flusher works for dd", threads, any("flush" in name for name in threads))


def root_cgroup(shell: Shell) -> None:
    """The first disk and the root cgroup both have the number 1 in the kernel."""
    first = shell.output("basename $(dirname $(grep -lx 1 /sys/block/*/diskseq))")
    seen = watch(
        shell, f"echo $$ >/sys/fs/cgroup/cgroup.procs; dd if=/dev/{first} of=/dev/null count=2000 iflag=direct"
    )
    of_reader = sum(row["ios_per_s"] for row in seen["programs"] if row["name"] == "dd")
    of_root = sum(row["ios_per_s"] for row in seen["cgroups"] if row["path"] == "/")
    verdict("requests a second of a reader, and of the root cgroup", [of_reader, of_root], 0 < of_reader <= of_root)


def stacked(shell: Shell) -> None:
    shell.output("prepare crypt raid ext4; modprobe loop; head -c 32m /dev/urandom >/mnt/ext4/backing; sync")
    shell.output("/usr/bin/losetup --direct-io=on /dev/loop1 /mnt/ext4/backing")
    for device, disks in [("lab/crypt", 1), ("lab/multipath", 1), ("loop1", 2)]:
        seen = watch(shell, f"dd if=/dev/{device} of=/dev/null bs=64k count=256 iflag=direct")
        found = [mebibytes(seen, row, "read") for row in (seen["total"], job(seen), *seen["disks"][:disks])]
        expect(f"{device}: MiB in all, of the job, and of each disk", found, [16] * (2 + disks))
        emulated(device, ", ".join(f"{row['name']} {show(row['us_per_io'], 1)} µs" for row in seen["disks"]))


def hotplug(shell: Shell) -> None:
    switch = (
        "echo 0 >/sys/devices/system/cpu/cpu1/online; sleep 2; echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 2"
    )
    seen = watch(shell, f"{switch}; taskset -c 1 dd if=/dev/lab/nvme of=/dev/null bs=4k count=8192 iflag=direct")
    own = job(seen)["own"]
    verdict("a CPU that came back is sampled", show(own), own["low"] > 0 and mebibytes(seen, job(seen), "read") == 32)


def restarted(shell: Shell, paranoid: int, wait_s: int) -> Json:
    shell.output(f"echo {paranoid} >/proc/sys/kernel/perf_event_paranoid; systemctl restart iotoll")
    shell.output(f"until wget -qO- {URL}/healthz; do systemctl is-active iotoll || exit 1; sleep 1; done")
    return shell.run(f"sleep {wait_s}; wget -qO- {URL}/api/v1/latest").json()


def drop_in(shell: Shell) -> None:
    shell.output(f"set -e; [ -e /etc/systemd/system/iotoll.service.d ] || {{ {INSTALL} }}; prepare crypt")
    configure(shell, "")
    shell.output("cp /etc/iotoll/trace.conf /etc/systemd/system/iotoll.service.d/; systemctl daemon-reload")
    why = restarted(shell, paranoid=3, wait_s=3)["health"]["trace_error"]
    verdict("drop-in: Debian's default is named", why, why is None or "perf_event_paranoid" in why)
    latest = restarted(shell, paranoid=2, wait_s=3)
    expect("drop-in: why it does not trace", latest["health"]["trace_error"], None)
    if latest["traced"]:
        write = "dd if=/dev/zero of=/dev/lab/crypt bs=64k count=500 oflag=direct"
        shell.output(f"systemd-run --quiet --scope --unit writer sh -c 'for n in 1 2 3 4; do {write}; done'; sleep 2")
        seen = shell.run(f"wget -qO- {URL}/api/v1/latest").json()["traced"]["watch"]
        units = [row["name"] for row in seen["cgroups"] if row["workers"]["value"] > 0]
        verdict("drop-in: the writer's unit, with dm-crypt's workers", units, "writer.scope" in units)
    shell.output("systemctl stop iotoll; rm /etc/systemd/system/iotoll.service.d/trace.conf; systemctl daemon-reload")
    shell.output(
        "systemd-run --quiet --unit reader sh -c 'while :; do dd if=/dev/lab/ahci of=/dev/null iflag=direct; done'"
    )
    seen = shell.iotoll("watch --unit reader --runtime 2")["watch"]
    shell.output("systemctl stop reader")
    expect("--unit", [row["name"] for row in seen["cgroups"] if row["ios_per_s"] > 0], ["reader.service"])


CASES: dict[str, Callable[[Shell], None]] = {"writeback": writeback, "stacked": stacked, "hotplug": hotplug}
CASES["root-cgroup"] = root_cgroup
UNDER_SYSTEMD: dict[str, Callable[[Shell], None]] = {"drop-in": drop_in}
