#!/usr/bin/env python3
"""Does `watch` agree with the hogs and the kernel's counts, does it bill the right owner, and what does it cost? Takes
about 15 minutes, and needs root and PostgreSQL."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import mean, median, stdev

import postgres
from common import CPUS, IOTOLL, background, iotoll, main, note, output, spread, verdict

# Each with its block size.
LOADS = {
    "4 KiB direct reads": ("--rw randread --rate-iops 8000", 4 << 10),
    "1 MiB direct reads": ("--rw read --rate-iops 1000", 1 << 20),
    "buffered writes": ("--rw write --buffered --rate-iops 2000", 64 << 10),
    "synced writes": ("--rw write --buffered --fdatasync 1 --rate-iops 2000", 4 << 10),
}
TRIALS = 3
FOREVER = ("--hog", "none", "--runtime", "1h")
READS = ("--rw", "randread", "--bs", "4k", *FOREVER)


def by_hogs(load: list[object]) -> float:
    """µs for each I/O: `taken`, less what a watch is not meant to see."""
    point = iotoll(*load, "--trace", "--runtime", 16)["points"][0]
    toll, trace, iops = point["toll"], point["trace"], point["io"]["iops"]
    layers = {layer["name"]: layer["cores"]["value"] for layer in point["layers"]}
    timed = sum(
        own["per_s"]["value"] * (own["handler_us"]["value"] + own["softirq_us"]["value"]) for own in trace["lines"]
    )
    # On a hog, the hogs price an entry and exit. On a worker, it is sampled in the interrupts' layers.
    on_hogs = min(1, point["interrupts"]["gaps_per_interrupt"]["value"]) * point["interrupts"]["per_s"]["value"]
    entries = (trace["entry_exit_us"] or {"value": 0})["value"] * on_hogs / 1e6
    entries += max(0, layers["hardirq"] + layers["softirq"] - timed / 1e6)
    user = layers["user"]
    cores: float = toll["taken"]["value"] - toll["parts"]["hypervisor"]["value"] - toll["pacing"]["value"]
    each: float = (cores - user - entries) * 1e6 / iops
    return each


def by_watch(load: list[object], block_bytes: int) -> float:
    """The load runs beside hogs as before, since a CPU that sleeps between requests does the same work more slowly."""
    with background(IOTOLL, *load, "--runtime", 60):
        time.sleep(3)
        total = iotoll("watch")["watch"]["total"]
    moved = total["read_bytes_per_s"] + total["written_bytes_per_s"]
    each: float = total["cores"]["value"] * 1e6 / (moved / block_bytes)
    return each


def accuracy(data: Path) -> None:
    for name, (flags, block_bytes) in LOADS.items():
        load: list[object] = [data if "read" in flags else data.parent, *flags.split(), "--bs", block_bytes]
        pairs = [(by_watch(load, block_bytes), by_hogs(load)) for _ in range(TRIALS)]
        ratios = [watched / hogs for watched, hogs in pairs]
        figures = f"{spread(ratios)} times the hogs' {spread([hogs for _, hogs in pairs])} µs"
        verdict(name, figures, "0.8 to 1.2", abs(median(ratios) - 1) <= 0.2)


def bystanders(data: Path) -> None:
    with (
        background(IOTOLL, data, *READS, "--rate-iops", 4000) as reader,
        background("sh", "-c", "while :; do :; done") as burner,
        background("dd", "if=/dev/zero", "of=/dev/null", "bs=4k") as zeros,
    ):
        billed = {row["pid"]: row["cores"]["value"] * 100 for row in iotoll("watch")["watch"]["processes"]}
    found = [billed.get(process.pid, 0) for process in (reader, burner, zeros)]
    figures = "the reader {:.1f}, a burner {:.2f}, a reader of /dev/zero {:.2f}".format(*found)
    verdict("bystanders", figures, "the last two under 1", max(found[1:]) < 1 < found[0])


@contextmanager
def cgroup(name: str) -> Iterator[Path]:
    top = Path("/sys/fs/cgroup")
    path = (top / "blkio" if (top / "blkio").is_dir() else top) / f"iotoll-bench-{os.getpid()}-{name}"
    path.mkdir()
    try:
        yield path
    finally:
        path.rmdir()


def inside(path: Path, *command: object) -> tuple[object, ...]:
    return ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', path, *command)


def shares(data: Path) -> None:
    with (
        cgroup("slow") as slow,
        cgroup("fast") as fast,
        background(*inside(slow, IOTOLL, data, *READS, "--rate-iops", 2000)),
        background(*inside(fast, IOTOLL, data, *READS, "--rate-iops", 6000)),
    ):
        time.sleep(1)
        watches = [iotoll("watch")["watch"] for _ in range(5)]
    billed = [{row["path"][1:]: row["cores"]["value"] for row in watch["cgroups"]} for watch in watches]
    ratios = [own[fast.name] / own[slow.name] for own in billed]
    verdict("cgroups at 1 to 3", spread(ratios), "2.4 to 3.6", abs(median(ratios) / 3 - 1) <= 0.2)


def diskstats(disk: str) -> list[int]:
    fields = [int(word) for word in Path(f"/sys/block/{disk}/stat").read_text().split()]
    return [fields[0] + fields[4], fields[2] * 512, fields[6] * 512]


def counts(data: Path) -> None:
    disk = iotoll("doctor", data)["target"]["device"]["disks"][0]
    with background(IOTOLL, "watch", "--runtime", 9, "--json") as watch:
        time.sleep(1)
        before = diskstats(disk)
        output(IOTOLL, data.parent, "--rw", "randrw", "--bs", "64k", "--iodepth", 64, "--hog", "none", "--runtime", 2)
        output(IOTOLL, "fs", "commit", data.parent, "--hog", "none", "--runtime", 2)
        seen = json.loads(watch.communicate()[0])["watch"]
    row = next(row for row in seen["disks"] if row["name"] == disk)
    own = [row[rate] * seen["elapsed_s"] for rate in ("ios_per_s", "read_bytes_per_s", "written_bytes_per_s")]
    ratios = [count / (now - then) for count, now, then in zip(own, diskstats(disk), before, strict=True)]
    figures = "requests {:.4f}, bytes read {:.4f}, written {:.4f}".format(*ratios)
    verdict("over diskstats", figures, "within 2%", all(abs(ratio - 1) <= 0.02 for ratio in ratios))
    note(f"{seen['unowned']['ios_per_s'] / seen['total']['ios_per_s']:.1%} of the requests had no owner")


@contextmanager
def watching() -> Iterator[int]:
    """From when it has started, and chosen its pace."""
    with background(IOTOLL, "watch", "--runtime", "1h") as watch:
        time.sleep(1.7)
        yield watch.pid


def resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def timer_us(data: Path) -> float:
    """What a sample's timer interrupt takes from a hog. No program can time that itself."""
    record = iotoll(data, "--rate-iops", 1, "--trace", "--runtime", 20)["record"]

    def stalled(role: str) -> float:
        windows = [window for window in record["windows"] if window["role"] == role]
        share: float = median(
            mean(cpu["hog"]["stalled_ns"] for cpu in own["cpus"]) / own["length_ns"] for own in windows
        )
        return share

    each: float = (stalled("traced_quiet") - stalled("quiet")) * record["tracing"]["on"]["period_ns"] / 1e3
    return each


def overhead(data: Path) -> None:
    """As a sum of parts. A load's own cost wanders by several times as much, so turns with and without say little."""
    each_us = timer_us(data)
    for name, rate, limit in [("idle", 0, 0.3), ("20,000 IOPS", 20_000, 1.5)]:
        load = background(IOTOLL, data, *READS, "--iodepth", 8, "--rate-iops", rate) if rate else nullcontext()
        with load, background(IOTOLL, "watch", "--runtime", 20, "--json") as watch:
            time.sleep(15)
            mib, report = resident_mib(watch.pid), json.loads(watch.communicate()[0])
        timers = 100 * len(CPUS) * each_us * 1e3 / report["record"]["watch"]["seen"]["period_ns"]
        own, iops = 100 * report["instrument"]["own_cost"], report["watch"]["total"]["ios_per_s"]
        figures = (
            f"{own + timers:.2f}, of which {timers:.2f} is timers of {each_us:.1f} µs; {mib:.1f} MiB; {iops:.0f} IOPS"
        )
        verdict(f"cost, {name}", figures, f"≤ {limit}, and 32 MiB", own + timers <= limit and mib <= 32)


def pgbench(data: Path) -> None:
    """One long run, with a watch that comes and goes."""
    with postgres.server(data.parent.parent) as server, background(*server.client("pgbench"), "-c", 4, "-T", 3600):

        def tps() -> float:
            def position() -> tuple[int, float]:
                return int(output(*server.client("psql"), "-Atc", "select txid_current()")), time.monotonic()

            before, start = position()
            time.sleep(1.5)
            after, end = position()
            return (after - before) / (end - start)

        time.sleep(2)
        ratios, alone = [], tps()
        for _ in range(70):
            with watching():
                watched = tps()
            time.sleep(0.3)
            before, alone = alone, tps()
            ratios.append(2 * watched / (before + alone))
    figures = f"{mean(ratios):.3f} ± {2 * stdev(ratios) / len(ratios) ** 0.5:.3f}"
    verdict("pgbench keeps", figures, "≥ 0.98", mean(ratios) >= 0.98)


def churn(data: Path) -> None:
    """Each cgroup lives for one read."""
    sizes = []
    with cgroup("churn") as top, watching() as pid:
        read = f"dd if={shlex.quote(str(data))} of=/dev/null bs=4k count=1 iflag=direct status=none"
        for start in range(0, 15_000, 5000):
            job = f'mkdir "$0/$n"; sh -c \'echo $$ >"$0/cgroup.procs"; exec "$@"\' "$0/$n" {read}; rmdir "$0/$n"'
            output("sh", "-c", f"for n in $(seq {start} {start + 4999}); do {job}; done", top)
            sizes.append(resident_mib(pid))
    figures = "{:.1f}, {:.1f} and {:.1f} MiB after each 5000".format(*sizes)
    verdict("short-lived cgroups", figures, "within 1 MiB", sizes[2] - sizes[0] <= 1)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (accuracy, bystanders, shares, counts, overhead, pgbench, churn)})
