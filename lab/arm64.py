"""A guest with Debian's arm64 kernel and a cross-built iotoll: the main job, tracing and `watch`."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import kernel
import layers
import owners
from initramfs import GUEST_FILES, Initramfs, host_program
from shell import Json, Shell
from verdicts import expect, show, verdict, warnings

TARGET = "aarch64-unknown-linux-gnu"
COMPILER = "aarch64-linux-gnu-gcc"
# Each has its file in another argument, or in none: the command, the program's name, and the file.
CALLS = {
    "read": ("dd if=/mnt/ext4/data of=/dev/null bs=1k", "dd", "/mnt/ext4/data"),
    "sendfile": ("cat $(yes /mnt/ext4/data | head -n 100)", "cat", "/mnt/ext4/data"),
    "fstatat": ("stat -t $(yes /mnt/ext4/data | head -n 20000)", "stat", "/mnt/ext4/data"),
    "page faults": ("mapped /mnt/ext4/data again", "mapped", "/mnt/ext4/data"),
    "io_submit": ("scattered /dev/vda 6400", "scattered", "/dev/vda"),
}


def apt_options(cache: Path) -> list[str]:
    """Those of an apt that knows arm64's packages, with lists of its own in the cache."""
    lists = cache / "lists"
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State::Lists": lists}
    settings |= {"Dir::State::status": os.devnull, "Dir::Cache": cache}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    if not any(lists.glob("*Packages*")):
        (lists / "partial").mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", *options, "update", "-qq"], check=True)
    return options


def built_iotoll(project: Path) -> Path:
    if "IOTOLL_BUILT_ARM64" in os.environ:
        return Path(os.environ["IOTOLL_BUILT_ARM64"]) / "iotoll"
    build = ["cargo", "rustc", "--release", "--locked", "--bin", "iotoll", "--target", TARGET]
    flags = ["-C", f"linker={host_program(COMPILER)}", "-C", "target-feature=+crt-static"]
    subprocess.run([*build, "--", *flags], cwd=project, check=True)
    return project / "target" / TARGET / "release" / "iotoll"


def guest(project: Path, cache: Path, package: str | None, scratch: Path) -> tuple[kernel.Kernel, Initramfs]:
    """All of its programs are static, since this machine has none of their libraries."""
    apt = apt_options(cache)
    linux = kernel.fetch(cache, package or kernel.current_package("arm64", apt), apt)
    root = Initramfs()
    root.add_modules(linux)
    root.add_program("/bin/busybox", next(kernel.unpack(cache, "busybox-static", apt).rglob("bin/busybox")))
    root.add_program("/init", GUEST_FILES / "init")
    for name in ["mapped", "scattered"]:
        subprocess.run(
            [host_program(COMPILER), "-O", "-static", "-o", scratch / name, GUEST_FILES / f"{name}.c"], check=True
        )
        root.add_program(f"/usr/bin/{name}", scratch / name)
    for program in [built_iotoll(project), GUEST_FILES / "prepare", GUEST_FILES / "take-orders"]:
        root.add_program(f"/usr/bin/{program.name}", program)
    return linux, root


def measure(shell: Shell) -> None:
    for engine in ["psync", "libaio", "io_uring"]:
        report = shell.iotoll(f"/dev/lab/nvme --bs 16k --rate-iops 200 --ioengine {engine} --cpus 1 --runtime 6s")
        point = report["points"][0]
        taken, each = point["toll"]["taken"], point["interrupts"]["per_io"]["value"]
        verdict(f"{engine}: the hogs lose time", show(taken), taken["low"] > 0)
        verdict(f"{engine}: interrupts for each read", f"{each:.2f}", 0.8 < each < 1.2)
        expect(
            f"{engine}: doubts about the reads", {code for code in warnings(report) if code.startswith("reads")}, set()
        )


def trace(shell: Shell) -> None:
    report = shell.iotoll(f"/dev/lab/nvme {layers.READS} --trace --hog none --runtime 8s")
    expect("warnings of the tracer", {code for code in warnings(report) if "trace" in code}, set())
    point = report["points"][0]
    found = layers.shares(point)
    has_all = all(found[layer] > 0 for layer in ["syscall", "block", "driver", "hardirq", "scheduler"])
    verdict("layers", layers.listed(found), has_all and found["other"] < 0.1)
    # The timer, which takes every sample, is one of the other lines if the hooks do not pass over it.
    stacks: dict[str, int] = report["record"]["points"][0]["stacks"]["own"]
    handlers_ns = sum(ns for stack, ns in stacks.items() if stack.startswith("[hardirq]"))
    others = stacks.get("[hardirq];other lines", 0) / handlers_ns
    verdict("handlers that are not the disk's", f"{others:.1%}", others < 0.02)


def io_share(seen: Json) -> float:
    return float(seen["total"]["cores"]["value"] / seen["kernel"]["cores"]["value"])


def watch(shell: Shell) -> None:
    shell.output("prepare ext4 tmpfs")
    seen = owners.watch(shell, "dd if=/dev/zero of=/mnt/ext4/data bs=1M count=64; sync")
    file = next(row for row in seen["files"] if row["path"] == "/mnt/ext4/data")
    expect(
        "MiB of the file and of the job",
        [owners.mebibytes(seen, row, "written") for row in (file, owners.job(seen))],
        [64, 64],
    )
    for name, (work, program, path) in CALLS.items():
        seen = owners.watch(shell, work)
        row = max(seen["files"], key=lambda row: float(row["own"]["value"]))
        expect(f"{name}: the most expensive file", (row["program"], row["path"]), (program, path))
        verdict(
            f"{name}: its part of the job's own time",
            show(row["own"]),
            row["own"]["value"] > 0.5 * owners.job(seen)["own"]["value"],
        )
        if name == "read":
            each = row["asked_read_bytes_per_s"] / row["calls_per_s"]
            verdict("bytes in each read", f"{each:.0f}", 1000 < each < 1025)
    seen = owners.watch(shell, "dd if=/dev/zero of=/mnt/tmpfs/data bs=1k count=65536")
    verdict("tmpfs is not I/O", f"{io_share(seen):.1%} of kernel time", io_share(seen) < 0.05)


CASES: dict[str, Callable[[Shell], None]] = {"arm64-measure": measure, "arm64-trace": trace, "arm64-watch": watch}
