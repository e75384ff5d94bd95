#!/usr/bin/env python3
"""Is the toll of real work right? Takes about 7 minutes, and needs fio and bonnie++. The loop case needs root."""

import os
import time
from pathlib import Path
from statistics import mean, median, stdev

from common import COUNT, CPUS, IOTOLL, Json, iotoll, main, note, output, percent, verdict


def run(*arguments: object) -> Json:
    point: Json = iotoll("run", *arguments)["points"][0]
    return point


def known(_: Path) -> None:
    for flags in ((), ("--interleave",)):
        point = run(*flags, "--", "setsid", "-w", COUNT, 6, 0.3)
        runs, taken = point["runs"], point["toll"]["taken"]
        share = (runs["time_user_s"] + runs["time_system_s"]) / runs["elapsed_s"]
        stolen = percent(point["toll"]["parts"]["hypervisor"])
        figures = f"taken {percent(taken)}, of which hypervisor {stolen}; by its own clock {share * 100:.1f}"
        verdict(f"a burner {' '.join(flags)}", figures, "within 2", abs(taken["value"] - share) <= 0.02)
    toll = run("--", COUNT, 6, "timers")["toll"]
    interrupts = toll["parts"]["interrupts"]
    figures = f"interrupts {percent(interrupts)} of taken {percent(toll['taken'])}"
    verdict("timer interrupts", figures, "most of it", interrupts["value"] > toll["taken"]["value"] / 2)
    tolls = [run("--", "sleep", 3)["toll"] for _ in range(10)]
    # On a quiet machine, the millisecond in which `sleep` starts is measurable.
    quiet = sum(toll[toll["basis"]]["low"] <= toll["parts"]["io_threads"]["value"] for toll in tolls)
    largest = max(toll[toll["basis"]]["value"] for toll in tolls) * 100
    verdict("sleep", f"no cost beyond its own CPU time in {quiet} of 10; at most {largest:.1f}", "≥ 9", quiet >= 9)


def hogs_yield(_: Path) -> None:
    def cpu_share(hog: str, *prefix: str) -> float:
        runs = run("--hog", hog, "--", *prefix, COUNT, 2)["runs"]
        return float((runs["time_user_s"] + runs["time_system_s"]) / runs["elapsed_s"])

    for prefix in ((), ("setsid", "-w")):
        lost = 100 * median(1 - cpu_share("count", *prefix) / cpu_share("none", *prefix) for _ in range(3))
        verdict(f"a CPU-bound command {' '.join(prefix)}", f"loses {lost:.1f}% of its CPU", "< 5%", lost < 5)


def against_fio(data: Path) -> None:

    fio = ["fio", "--name=peer", f"--filename={data}", "--readonly", "--direct=1", "--rw=randread", "--bs=4k"]
    fio += ["--rate_iops=4000", "--time_based", "--runtime=10"]
    lines: dict[str, list[list[float]]] = {"iotoll": [], "fio": []}
    for _ in range(3):
        own = iotoll(data, "--rw", "randread", "--bs", "4k", "--rate-iops", 4000, "--runtime", 10)["points"][0]
        for name, point in (("iotoll", own), ("fio", run("--", *fio))):
            toll, us_each = point["toll"], 1e6 / point["io"]["iops"]
            parts = (toll["taken"], toll["parts"]["io_threads"], toll["parts"]["hypervisor"])
            lines[name].append([part["value"] * us_each for part in parts])
    rest = {}
    for name, runs in lines.items():
        taken, workers, steal = (mean(column) for column in zip(*runs, strict=True))
        rest[name] = taken - workers
        note(f"{name}: taken {taken:.1f} µs an I/O, of which workers {workers:.1f} and hypervisor {steal:.1f}")
    figures = f"beyond the workers, {rest['iotoll']:.1f} µs an I/O for iotoll and {rest['fio']:.1f} for fio"
    verdict("run -- fio", figures, "within 25%", abs(rest["fio"] / rest["iotoll"] - 1) <= 0.25)


def loop_device(data: Path) -> None:
    if os.geteuid() != 0:
        note("the loop device was skipped: it needs root")
        return
    device = output("losetup", "--find", "--show", "--read-only", "--direct-io=on", data).strip()
    try:
        toll = run("--", "dd", f"if={device}", "of=/dev/null", "iflag=direct", "bs=4k")["toll"]
    finally:
        output("losetup", "--detach", device)
    named = {thread["name"]: percent(thread["cost"]) for thread in toll["largest_threads"]}
    verdict("a loop device", str(named), "its worker is named", any("loop" in name for name in named))


def against_bonnie(data: Path) -> None:
    """Only writes are compared, since bonnie++ reads through the cache even with -D."""
    flags, over = f"-s 1024 -r 0 -n 0 -f -q -D -u {os.getuid()}:{os.getgid()}".split(), []
    for _ in range(3):
        points = iotoll("fs", "bonnie", data.parent, "--size", "256M", "--iodepth", 1, "--hog", "none")["points"]
        own = {point["phase"]: point["io"]["bytes_per_s"] for point in points if not point["workload"]["buffered"]}
        peer_kib_per_s = float(output("bonnie++", "-d", data.parent, *flags).split(",")[11])
        over.append(own["write_block"] / (peer_kib_per_s * 1024))
    figures = f"{mean(over):.2f} times bonnie++'s (sd {stdev(over):.2f})"
    verdict("direct block writes", figures, "within the disk's noise, 20%", abs(mean(over) - 1) <= 0.2)


def default_runs(data: Path) -> None:
    for suite in ("bonnie", "iozone", "files", "commit"):
        start = time.monotonic()
        print(output(IOTOLL, "fs", suite, data.parent))
        seconds = time.monotonic() - start
        verdict(f"fs {suite} on {len(CPUS)} CPUs", f"{seconds:.0f} s", "< 120 s", seconds < 120)


if __name__ == "__main__":
    cases = (known, hogs_yield, against_fio, loop_device, against_bonnie, default_runs)
    main(__doc__, {case.__name__: case for case in cases})
