#!/usr/bin/env python3
"""Are the workers leaner than fio, and are their counts right? Takes about 8 minutes, and needs fio and ioping."""

import json
import time
from pathlib import Path
from statistics import mean, median, stdev

from common import (
    BARE,
    CPUS,
    IOTOLL,
    background,
    children_cpu_us,
    iotoll,
    main,
    note,
    output,
    peak_mib,
    spread,
    verdict,
    write_random,
)

PAIRS = 11
ENGINES = (("psync", 1), ("libaio", 32), ("io_uring", 32))


def ours(data: Path, engine: str, depth: int, cached: bool) -> tuple[float, float]:
    """IOPS, and the whole process's CPU µs for each I/O, start-up included."""
    flags = ["--rw", "randread", "--bs", "4k", "--ioengine", engine, "--iodepth", depth, "--io-cpus", CPUS[0]]
    before_us = children_cpu_us()
    io = iotoll(data, *flags, "--hog", "none", "--runtime", 2, *["--buffered"] * cached)["points"][0]["io"]
    return io["iops"], (children_cpu_us() - before_us) / io["audit"]["ops"]


def fios(data: Path, engine: str, depth: int, cached: bool) -> tuple[float, float]:
    """IOPS, and CPU µs for each I/O by fio's own account of its job, which leaves out its start-up."""
    flags = ["--rw=randread", "--bs=4k", f"--ioengine={engine}", f"--iodepth={depth}", f"--cpus_allowed={CPUS[0]}"]
    flags += ["--norandommap", "--invalidate=0", f"--direct={int(not cached)}", "--time_based", "--runtime=2"]
    if depth > 1:
        flags += [f"--iodepth_batch_submit={depth}", f"--iodepth_batch_complete_max={depth}"]
    if engine == "io_uring":
        flags += ["--fixedbufs", "--registerfiles"]
    text = output("fio", "--name=peer", f"--filename={data}", "--readonly", "--output-format=json", *flags)
    job = json.loads(text)["jobs"][0]
    return job["read"]["iops"], (job["usr_cpu"] + job["sys_cpu"]) * 1e4 / job["read"]["iops"]


def ratios(data: Path, engine: str, depth: int, cached: bool) -> tuple[list[float], list[float]]:
    """iotoll's IOPS and CPU over fio's, for each alternating pair."""
    pairs = [(ours(data, engine, depth, cached), fios(data, engine, depth, cached)) for _ in range(PAIRS)]
    return [own[0] / peer[0] for own, peer in pairs], [own[1] / peer[1] for own, peer in pairs]


def equal_within_noise(values: list[float]) -> bool:
    return abs(mean(values) - 1) <= max(0.05, 2.23 * stdev(values) / len(values) ** 0.5)


def cached(data: Path) -> None:
    small = write_random(data.with_name("small"), 16)
    for engine, depth in (ENGINES[0], ENGINES[2]):
        iops, _ = ratios(small, engine, depth, cached=True)
        verdict(f"cached, {engine}", f"{spread(iops)} times fio's IOPS", "≥ 1.25", median(iops) >= 1.25)


def bare(data: Path) -> None:
    """The host's speed changes within seconds, so the turns are short and many."""
    small = write_random(data.with_name("small"), 16)
    for engine, depth in (ENGINES[0], ENGINES[2]):
        flags = ["--rw", "randread", "--bs", "4k", "--ioengine", engine, "--iodepth", depth, "--io-cpus", CPUS[0]]
        over = [
            iotoll(small, *flags, "--buffered", "--hog", "none", "--runtime", 0.5)["points"][0]["io"]["iops"]
            / float(output("taskset", "-c", CPUS[0], BARE, small, engine, 0.5))
            for _ in range(2 * PAIRS + 1)
        ]
        verdict(f"cached, {engine}", f"{spread(over)} times a bare loop's IOPS", "≥ 0.95", median(over) >= 0.95)


def direct(data: Path) -> None:
    for engine, depth in ENGINES:
        iops, cpu = ratios(data, engine, depth, cached=False)
        verdict(f"direct, {engine}", f"{spread(cpu)} times fio's CPU per I/O", "≤ 1", median(cpu) <= 1)
        no_slower = equal_within_noise(iops) or mean(iops) > 1
        verdict(f"direct, {engine}", f"{spread(iops)} times fio's IOPS", "no slower, within noise", no_slower)


def counts(data: Path) -> None:
    for engine, depth in ENGINES:
        flags = ("--rw", "randread", "--bs", "4k", "--ioengine", engine, "--iodepth", depth)
        audit = iotoll(data, *flags, "--hog", "none", "--runtime", 2)["points"][0]["io"]["audit"]
        own, disks = audit["read_bytes"], audit["disks"]
        shares = [audit["process_read_bytes"] / own, disks["read_bytes"] / own, disks["ops"] / audit["ops"]]
        figures = "the kernel's over ours: process bytes {:.4f}, disk bytes {:.4f}, requests {:.4f}".format(*shares)
        verdict(f"counts, {engine}", figures, "within 1%", all(abs(share - 1) < 0.01 for share in shares))


def latency(data: Path) -> None:
    over = []
    for _ in range(PAIRS):
        own_us = iotoll("latency", data, "--bs", "4k", "--io-cpus", CPUS[0], "--runtime", 2)["latency"][0]["classic"][
            "t4096_us"
        ]
        fields = output(
            "taskset", "-c", CPUS[0], "ioping", "-B", "-q", "-D", "-i", 0, "-w", 1, "-s", "4k", "-S", "4k", data
        ).split()
        over.append(own_us / (float(fields[5]) / 1e3))
    verdict("latency of 4096 bytes", f"{spread(over)} times ioping's", "equal within noise", equal_within_noise(over))


def cost_model(data: Path) -> None:
    start = time.monotonic()
    report = iotoll("sweep", data.parent)
    seconds = time.monotonic() - start
    verdict("default sweep", f"{seconds:.0f} s", "< 90 s", seconds < 90)
    model = report["sweep"]["models"][0]
    request, mib = model["us_per_io"]["value"], model["us_per_mib"]["value"]
    figures = (
        f"{request:.0f} µs a request + {mib:.0f} µs a MiB, worst held-out error {model['held_out_error_share']:.0%}"
    )
    honest = model["fits"] == (model["held_out_error_share"] <= 0.25)
    verdict("cost model", f"{figures}, fits: {model['fits']}", "within 25%, or says that it fits badly", honest)
    measured = iotoll(data, "--bs", "48k", "--runtime", 15)["points"][0]["toll"]["us_per_io"]["value"]
    note(f"48 KiB in a separate run: predicted {request + mib * 48 / 1024:.0f} µs, measured {measured:.0f} µs")


def memory(data: Path) -> None:
    with background(IOTOLL, data, "--rw", "randread", "--bs", "4k", "--hog", "none", "--runtime", "1h") as process:
        time.sleep(6)
        early = peak_mib(process.pid)
        time.sleep(34)
        late = peak_mib(process.pid)
    verdict("memory", f"{early:.1f} MiB after 6 s, {late:.1f} after 40 s", "within 0.5 MiB", late - early < 0.5)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (cached, bare, direct, counts, latency, cost_model, memory)})
