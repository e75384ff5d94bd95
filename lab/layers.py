"""Tracing: which layers each stack of file system and device shows.

With RECORD_STACKS=DIR it also writes samples of their stacks there, as the tests of the rules use them.
"""

import os
import random
from collections.abc import Callable
from pathlib import Path

from shell import Json, Shell
from verdicts import emulated, expect, show, verdict, warnings

PREPARE = """
prepare ext4 xfs btrfs crypt raid
modprobe loop
[ -e /dev/lab/loop ] || { head -c 32m /dev/urandom >/mnt/ext4/image; sync; /usr/bin/losetup /dev/loop0 /mnt/ext4/image; }
ln -sf /dev/loop0 /dev/lab/loop
"""
WRITES = "--rw write --bs 64k --size 16m --buffered --fdatasync 8"
READS = "--rw randread --bs 16k"
# By name: the load, and the layers that it must show. Only those that name crypto or mapper may show them.
LOADS = {
    "ext4": (f"/mnt/ext4 {WRITES}", "filesystem page_cache block driver"),
    "xfs": (f"/mnt/xfs {WRITES}", "filesystem page_cache block driver"),
    "btrfs": (f"/mnt/btrfs {WRITES}", "filesystem page_cache block driver"),
    "dm-crypt": (f"/dev/lab/crypt {READS}", "crypto mapper block driver"),
    "md": (f"/dev/lab/raid {READS}", "mapper block driver"),
    "loop": (f"/dev/lab/loop {READS}", "mapper block page_cache"),
    "nvme": (f"/dev/lab/nvme {READS}", "block driver hardirq"),
    "scsi": (f"/dev/lab/scsi {READS}", "block driver hardirq"),
    "virtio": (f"/dev/lab/virtio {READS}", "block driver hardirq softirq"),
    "io_uring": (f"/dev/lab/nvme {READS} --iodepth 8", "syscall block driver"),
}
RECORDED_SAMPLES = 40


def shares(point: Json) -> dict[str, float]:
    whole = point["trace"]["layers"]["cores"]["value"]
    return {layer["name"]: layer["cores"]["value"] / whole for layer in point["layers"]}


def listed(found: dict[str, float]) -> str:
    return ", ".join(f"{name} {share:.0%}" for name, share in found.items() if share >= 0.005)


def record(shell: Shell, name: str, report: Json) -> None:
    """Each stack is drawn in proportion to its time, so their layers' shares are those of the run."""
    stacks: dict[str, int] = report["record"]["points"][0]["stacks"]["own"]
    kernel = {stack: ns for stack, ns in stacks.items() if "[rare" not in stack and "[hardirq]" not in stack}
    drawn = random.Random(0).choices(list(kernel), list(kernel.values()), k=RECORDED_SAMPLES)
    directory = Path(os.environ["RECORD_STACKS"]) / ".".join(shell.output("uname -r").split(".")[:2])
    directory.mkdir(parents=True, exist_ok=True)
    lines = [f"{stack} {drawn.count(stack)}\n" for stack in sorted(set(drawn))]
    (directory / f"{name}.folded").write_text("".join(lines))


def layers(shell: Shell) -> None:
    shell.output(f"set -e; {PREPARE}")
    for name, (load, wanted) in LOADS.items():
        report = shell.iotoll(f"{load} --trace --hog none --runtime 5s")
        expect(f"{name}: warnings of the tracer", {code for code in warnings(report) if "trace" in code}, set())
        found = shares(report["points"][0])
        has_all = all(found[layer] > 0 for layer in wanted.split())
        has_no_more = all(found[layer] == 0 for layer in {"crypto", "mapper"} - set(wanted.split()))
        verdict(f"{name}: layers", listed(found), has_all and has_no_more and found["other"] < 0.1)
        if "RECORD_STACKS" in os.environ:
            record(shell, name, report)


def interrupts(shell: Shell) -> None:
    point = shell.iotoll(f"/dev/lab/nvme {READS} --iodepth 8 --trace --runtime 10s")["points"][0]
    for line in point["trace"]["lines"]:
        emulated(line["name"], f"{line['count']} interrupts, each {show(line['handler_us'], 1)} µs in its handler")
    busiest = point["trace"]["lines"][0]
    verdict("nvme: the time of each interrupt is known", busiest["name"], busiest["handler_us"]["low"] > 0)
    found = shares(shell.iotoll("/dev/lab/pio --bs 256k --rate-iops 30 --trace --runtime 10s")["points"][0])
    verdict("pio: the driver and its interrupt", listed(found), found["driver"] + found["hardirq"] > 0.6)


def lockdown(shell: Shell) -> None:
    """This lasts until the guest ends, so it is the last case."""
    shell.output("mount -t securityfs none /sys/kernel/security; echo confidentiality >/sys/kernel/security/lockdown")
    report = shell.iotoll("/dev/lab/virtio --trace --runtime 2s")
    messages = [warning["message"] for warning in report["warnings"] if warning["code"] == "trace_unavailable"]
    verdict("lockdown", messages, len(messages) == 1 and "lockdown" in messages[0] and report["points"][0]["io"]["ops"])


CASES: dict[str, Callable[[Shell], None]] = {"layers": layers, "interrupts": interrupts, "lockdown": lockdown}
