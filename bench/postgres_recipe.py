#!/usr/bin/env python3
"""What do PostgreSQL's commits and scans cost, and how do io_method=sync and worker differ? Takes about 4 minutes, and
needs root and PostgreSQL 18 first on PATH. It starts a server of its own, on a socket in a scratch directory."""

import os
import re
import signal
import time
from json import loads
from pathlib import Path
from statistics import median

import postgres
from common import IOTOLL, Json, background, main, note, output, spread

SCALE = 60
TRIALS = 11
PARTS = ("own", "interrupts", "workers")


def parts(cost: Json, scale: float) -> str:
    return ", ".join(f"{part} {cost[part]['value'] * scale:.1f}" for part in PARTS)


def commits(data: Path) -> None:
    with postgres.server(data.parent.parent) as server:
        with background(*server.client("pgbench"), "-c", 4, "-T", 22) as pgbench:
            time.sleep(1)
            saved = data.with_name("commits.json")
            print(output(IOTOLL, "watch", "--runtime", 20, "--save", saved))
            tps = float(re.findall(r"tps = ([\d.]+)", pgbench.communicate()[0])[0])
        total = loads(saved.read_text())["watch"]["total"]
        each = f"{total['cores']['value'] * 1e6 / tps:.0f} µs each ({parts(total, 1e6 / tps)})"
        note(f"{tps:.0f} commits a second, at {each} and {total['ios_per_s'] / tps:.2f} requests")


def evict(directory: Path) -> None:
    for path in filter(Path.is_file, directory.glob("data/base/*/*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def scan(server: postgres.Server, method: str) -> tuple[Json, float]:
    """Three scans of a table that is in no cache: the watch, and the seconds that one took."""
    pid, seconds = server.restart(f"-c io_method={method} -c max_parallel_workers_per_gather=0"), []
    with background(IOTOLL, "watch", "--pid", pid, "--runtime", 600, "--json") as watch:
        time.sleep(1)
        for _ in range(3):
            evict(server.directory)
            start = time.monotonic()
            output(*server.client("psql"), "-c", "select sum(abalance) from pgbench_accounts")
            seconds.append(time.monotonic() - start)
        watch.send_signal(signal.SIGINT)
        return loads(watch.communicate()[0])["watch"], median(seconds)


def us_per_mib(total: Json) -> float:
    each: float = total["cores"]["value"] * 1e6 * 2**20 / total["read_bytes_per_s"]
    return each


def scans(data: Path) -> None:
    with postgres.server(data.parent.parent, SCALE) as server:
        runs = [{method: scan(server, method) for method in ("sync", "worker")} for _ in range(TRIALS)]
    for method in ("sync", "worker"):
        totals = sorted((run[method][0]["total"] for run in runs), key=us_per_mib)
        middle = totals[TRIALS // 2]
        scale, seconds = 1e6 * 2**20 / middle["read_bytes_per_s"], median(run[method][1] for run in runs)
        figures = f"{spread([us_per_mib(total) for total in totals], 0)} µs a MiB"
        kib = middle["read_bytes_per_s"] / middle["ios_per_s"] / 1024
        note(
            f"io_method={method}: {figures}; {parts(middle, scale)}; requests of {kib:.0f} KiB; {seconds:.2f} s a scan"
        )
    ratios = [us_per_mib(run["worker"][0]["total"]) / us_per_mib(run["sync"][0]["total"]) for run in runs]
    note(f"worker over sync, in turns: {spread(ratios)}")


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (commits, scans)})
