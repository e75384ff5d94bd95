#!/usr/bin/env python3
"""Does `watch` agree with the hogs and the kernel's counts, does it bill the right owner, and what does it cost? Takes
about 10 minutes, and needs root and PostgreSQL."""

import json
import math
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from statistics import mean, median, stdev

import counting
import postgres
from common import COUNT, CPUS, IOTOLL, background, iotoll, main, note, output, spread, verdict

LOADS = {
    "4 KiB direct reads": "--rw randread --bs 4k",
    "synced writes": "--rw write --bs 4k --buffered --fdatasync 1 --size 16M",
}
TRIALS = 3
FOREVER = ("--hog", "none", "--runtime", "1h")
READS = ("--rw", "randread", "--bs", "4k", *FOREVER)


def by_hogs(load: list[object]) -> float:
    """µs for each I/O: the guest's cost, less user time."""
    points = (iotoll(*load, "--trace", "--runtime", 8)["points"][0] for _ in range(3))
    # A host that steals most of a CPU starves its hog, and the cost is then unknown.
    point = next((point for point in points if point["toll"]["guest"]), None)
    if point is None:
        return math.nan
    user = next(layer["cores"]["value"] for layer in point["layers"] if layer["name"] == "user")
    each: float = (point["toll"]["guest"]["value"] - user) * 1e6 / point["io"]["iops"]
    return each


def by_watch(load: list[object]) -> float:
    """Counters stand in for the hogs, since a CPU that sleeps between requests does the same work at another speed.
    The load is steady, so that the watch's own hog meets its interrupts."""
    with ExitStack() as stack:
        for cpu in CPUS:
            stack.enter_context(background("taskset", "-c", cpu, "chrt", "--idle", 0, COUNT, 60))
        stack.enter_context(background(IOTOLL, *load, *FOREVER))
        time.sleep(1.5)
        seen = iotoll("watch", "--runtime", 6)["watch"]
    if seen["entry_exit_us"] is None:
        note("a watch left out the entry and exit of interrupts")
    total = seen["total"]
    moved = total["read_bytes_per_s"] + total["written_bytes_per_s"]
    each: float = total["cores"]["value"] * 1e6 / (moved / 4096)
    return each


def walks(tree: Path) -> tuple[float, float]:
    """µs for each file of a cached tree: by a watch, and by the hogs."""
    command = ("find", *[tree] * 60, "-size", "+1M")
    with background(IOTOLL, "watch", "--runtime", "1h", "--json") as watch:
        time.sleep(1)
        output(*command)
        watch.terminate()
        seen = json.loads(watch.communicate()[0])["watch"]
    point = iotoll("run", "--", *command)["points"][0]
    hogs_s = point["toll"]["guest"]["value"] * point["runs"]["elapsed_s"] - point["runs"]["time_user_s"]
    each = 1e6 / 60 / counting.TREE_FILES
    return seen["total"]["cores"]["value"] * seen["elapsed_s"] * each, hogs_s * each


def against_hogs(name: str, pairs: list[tuple[float, float]]) -> None:
    known = [(watched, hogs) for watched, hogs in pairs if not math.isnan(hogs)]
    if not known:
        return verdict(name, "the hogs were starved in every turn", "0.85 to 1.15", False)
    ratios = [watched / hogs for watched, hogs in known]
    figures = f"{spread(ratios)} times the hogs' {spread([hogs for _, hogs in known])} µs, in {len(known)} turns"
    return verdict(name, figures, "0.85 to 1.15", abs(median(ratios) - 1) <= 0.15)


def accuracy(data: Path) -> None:
    for name, flags in LOADS.items():
        load: list[object] = [data if "read" in flags else data.parent, *flags.split()]
        against_hogs(name, [(by_watch(load), by_hogs(load)) for _ in range(TRIALS)])
    tree = counting.make_tree(data.with_name("tree"))
    against_hogs("a tree walk", [walks(tree) for _ in range(TRIALS)])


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
        time.sleep(1.2)
        yield watch.pid


def resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def timer_us(data: Path) -> float:
    """What a sample's timer interrupt takes from a hog. No program can time that itself."""
    record = iotoll(data, "--rate-iops", 1, "--trace", "--runtime", 10)["record"]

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
    loads: list[tuple[str, AbstractContextManager[object], float]] = [
        ("idle", nullcontext(), 0.2),
        ("20,000 IOPS", background(IOTOLL, data, *READS, "--iodepth", 8, "--rate-iops", 20_000), 1.5),
        ("new processes", background(*counting.again("/bin/true & /bin/true & /bin/true; wait")), 1.5),
    ]
    for name, load, limit in loads:
        with load, background(IOTOLL, "watch", "--runtime", 20, "--hog", "none", "--json") as watch:
            time.sleep(15)
            mib, report = resident_mib(watch.pid), json.loads(watch.communicate()[0])
        seen = report["watch"]
        timers = 100 * len(CPUS) * each_us * 1e3 / report["record"]["seen"]["period_ns"]
        own = 100 * report["instrument"]["own_cost"]
        started = sum(row["count"] for row in seen["programs"]) / seen["elapsed_s"]
        figures = f"{own + timers:.2f}, of which {timers:.2f} is timers of {each_us:.1f} µs; {mib:.1f} MiB"
        figures += f"; {seen['total']['ios_per_s']:.0f} IOPS, {started:.0f} processes a second"
        verdict(f"cost, {name}", figures, f"≤ {limit}, and 40 MiB", own + timers <= limit and mib <= 40)


@contextmanager
def profiling(scratch: Path) -> Iterator[None]:
    with background("perf", "record", "-a", "-g", "-o", scratch / "perf.data"):
        time.sleep(1.2)
        yield


def keeps(name: str, position: Callable[[], int], turns: int, scratch: Path) -> None:
    """One long run, with a watch and a profiler that come and go."""

    def speed() -> float:
        before, start = position(), time.monotonic()
        time.sleep(1)
        return (position() - before) / (time.monotonic() - start)

    ratios: dict[str, list[float]] = {"watch": [], "perf": []}
    alone = speed()
    for tool in ["watch", "watch", "watch", "perf"] * (turns // 3):
        with watching() if tool == "watch" else profiling(scratch):
            beside = speed()
        time.sleep(0.2)
        before, alone = alone, speed()
        ratios[tool].append(2 * beside / (before + alone))
    figures = [f"{mean(own):.3f} ± {2 * stdev(own) / len(own) ** 0.5:.3f}" for own in ratios.values()]
    verdict(f"{name} keeps", "{}; beside perf record, {}".format(*figures), "≥ 0.98", mean(ratios["watch"]) >= 0.98)


def pgbench(data: Path) -> None:
    with postgres.server(data.parent.parent) as server, background(*server.client("pgbench"), "-c", 4, "-T", 3600):
        time.sleep(2)
        keeps("pgbench", lambda: int(output(*server.client("psql"), "-Atc", "select txid_current()")), 24, data.parent)


def tiny_writes(data: Path) -> None:
    with background(*counting.LOOP, "tiny_writes", data):
        time.sleep(1)
        keeps("a loop of tiny writes", lambda: data.with_name("app.log").stat().st_size, 12, data.parent)


def files(data: Path) -> None:
    """A million files are made, written and deleted."""
    sizes = []
    with watching() as pid:
        for start in range(0, 1_000_000, 250_000):
            for number in range(start, start + 250_000):
                file = data.with_name(str(number))
                file.write_bytes(b"x")
                file.unlink()
            sizes.append(resident_mib(pid))
    verdict(
        "distinct files", ", ".join(f"{mib:.1f}" for mib in sizes) + " MiB", "within 2 MiB", sizes[3] - sizes[1] <= 2
    )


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
    cases = (accuracy, bystanders, shares, counts, overhead, pgbench, tiny_writes, files, churn)
    main(__doc__, {case.__name__: case for case in cases})
