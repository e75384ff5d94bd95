#!/usr/bin/env python3
"""Does a job file do what it does in fio, and does the gate of `versus` hold? Takes up to 45 minutes.

It needs fio and strace.
"""

import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from common import IOTOLL, Json, iotoll, main, output, spread, verdict

PAIRS, TRIALS = 7, 20
SIZE = 64 << 20
# fio reports the depth that a job reached, so only a job of depth 1 is paced.
GROUPS = """[global]
ioengine=libaio
direct=1
size=8m
iodepth=4
[scan]
readwrite=read
blocksize=128k
[lookups]
rw=randread
numjobs=2
[global]
ioengine=psync
iodepth=1
[log]
stonewall
rw=write
bs=8k
direct=0
[updates]
rw=randrw
rwmixread=70
rate_iops=1k
"""
SHAPES = {
    "70% reads": "rw=randrw rwmixread=70",
    "a rate for each direction": "rw=randrw rwmixwrite=30 rate_iops=1500,500",
    "bssplit": "rw=randrw bssplit=4k/60:16k/30:64k/10 norandommap",
    "bsrange": "rw=randread bsrange=4k-16k norandommap",
    "zipf": "rw=randread random_distribution=zipf:1.2",
    "pareto": "rw=randread random_distribution=pareto:0.2",
    "zoned": "rw=randread random_distribution=zoned:60/10:30/20:10/70",
}
SPEEDS = {
    "mixed, psync": "rw=randrw rwmixread=70 direct=1",
    "zipf and bssplit, libaio": "rw=randrw direct=1 ioengine=libaio iodepth=16 bssplit=4k/80:32k/20 "
    "random_distribution=zipf:1.2",
    "writes, io_uring": "rw=randwrite direct=1 ioengine=io_uring iodepth=16 refill_buffers",
    "commits": "rw=write bs=2300 fdatasync=1 fallocate=native",
}


@dataclass(frozen=True)
class Request:
    is_read: bool
    size: int
    offset: int


def job_file(data: Path, options: str, seconds: int) -> Path:
    text = f"[job] directory={data.parent} size={SIZE} time_based runtime={seconds} unlink=1 {options}"
    path = data.with_name("job.fio")
    path.write_text(text.replace(" ", "\n") + "\n")
    return path


def fio(*arguments: object) -> list[Json]:
    text = output("fio", "--output-format=json", *arguments)
    jobs: list[Json] = json.loads(text[text.index("{") :])["jobs"]
    return jobs


def groups(data: Path) -> None:
    path = data.with_name("groups.fio")
    path.write_text(GROUPS.replace("[global]", f"[global]\ndirectory={data.parent}\nunlink=1", 1))
    own = [
        (number, job["name"], job["rw"], job["bs"], job["iodepth"])
        for number, group in enumerate(iotoll("job", path, "--dry-run")["groups"])
        for job in group["jobs"]
        for _ in range(job["numjobs"])
    ]

    def as_run(job: Json) -> tuple[int, str, str, int, int]:
        bytes_, requests = (job["read"][count] + job["write"][count] for count in ("io_bytes", "total_ios"))
        depth = max(int(depth.lstrip(">=")) for depth, share in job["iodepth_level"].items() if share)
        return job["groupid"], job["jobname"], job["job options"]["rw"], bytes_ // requests, depth

    peer = [as_run(job) for job in fio(path)]
    figures = f"{len(own)} threads in {own[-1][0] + 1} groups" if own == peer else f"{own} and {peer}"
    verdict("groups, patterns, sizes and depths", figures, "the same as fio's", own == peer)


def requests(data: Path, *command: object) -> list[Request]:
    """As strace sees them, from the thread that made the most."""
    calls = "pread64,pwrite64"
    output("strace", "-ff", "-e", f"trace={calls}", "-e", f"raw={calls}", "-o", data.with_name("calls"), *command)
    logs = list(data.parent.glob("calls.*"))
    text = max(logs, key=lambda log: log.stat().st_size).read_text()
    for log in logs:
        log.unlink()
    found = re.findall(r"^p(read|write)64\(\w+, \w+, (\w+), (\w+)\)", text, re.MULTILINE)
    return [Request(kind == "read", int(size, 16), int(offset, 16)) for kind, size, offset in found]


def shares(all_: list[Request]) -> dict[str, float]:
    """In percent of the requests."""
    counts = Counter(f"{request.size >> 10} KiB" for request in all_)
    counts["reads"] = sum(request.is_read for request in all_)
    counts["the first tenth"] = sum(request.offset < SIZE // 10 for request in all_)
    by_heat = sorted(Counter(request.offset for request in all_).values(), reverse=True)
    counts.update({f"the hottest {blocks}": sum(by_heat[:blocks]) for blocks in (1, 160, 1600)})
    return {name: 100 * count / len(all_) for name, count in counts.items()}


def shapes(data: Path) -> None:
    for name, options in SHAPES.items():
        path = job_file(data, f"direct=1 {options}", 5)
        both = requests(data, IOTOLL, "job", path, "--hog", "none", "--runtime", 5), requests(data, "fio", path)
        # The share of the hottest blocks depends on the number of requests.
        count = min(map(len, both))
        own, peer = (shares(all_[-count:]) for all_ in both)
        # Each program scatters its hot blocks in its own way.
        measures = (own.keys() | peer.keys()) - ({"the first tenth"} if name in ("zipf", "pareto") else set())
        points, worst = max((abs(own.get(at, 0) - peer.get(at, 0)), at) for at in measures)
        figures = f"{points:.1f} points at most, in {worst}: {own.get(worst, 0):.1f}%, fio {peer.get(worst, 0):.1f}%"
        verdict(name, f"{figures}, of {count} requests", "within 2 points", points <= 2)


def speed(data: Path) -> None:
    for name, options in SPEEDS.items():
        path, iops, cpu = job_file(data, options, 3), [], []
        for _ in range(PAIRS):
            own = iotoll("job", path, "--hog", "none", "--runtime", 3)["points"][0]["io"]
            job = fio(path)[0]
            peer_iops = job["read"]["iops"] + job["write"]["iops"]
            iops.append(own["iops"] / peer_iops)
            cpu.append(own["process_us_per_io"]["value"] / ((job["usr_cpu"] + job["sys_cpu"]) * 1e4 / peer_iops))
        verdict(name, f"{spread(iops)} times fio's IOPS", "≥ 0.9", median(iops) >= 0.9)
        verdict(name, f"{spread(cpu)} times the CPU per I/O of fio's job", "≤ 1", median(cpu) <= 1)


def gate(data: Path) -> None:
    """The costlier command makes a quarter more of the same reads."""
    for name, count in ("25% more", 15_000), ("identical", 12_000):
        commands = [f"dd if={data} of=/dev/null bs=4k iflag=direct count={each}" for each in (12_000, count)]
        verdicts, ratios, seconds = Counter[str](), [], []
        for _ in range(TRIALS):
            start = time.monotonic()
            rival = iotoll("versus", *commands, "--fail-above", "10%", ok=(0, 3, 4))["versus"][0]
            seconds.append(time.monotonic() - start)
            verdicts[rival["verdict"]] += 1
            ratios.append(rival["cpu_ratio"])
        covered = sum(ratio["low"] <= count / 12_000 <= ratio["high"] for ratio in ratios)
        figures = f"{dict(verdicts)}; ratio {spread([ratio['value'] for ratio in ratios])}, whose interval held the "
        figures += f"truth {covered} times; {spread(seconds, 0)} s"
        if name == "identical":
            verdict(name, figures, "at most 1 fails", verdicts["fail"] <= 1)
        else:
            verdict(name, figures, "at least 18 fail", verdicts["fail"] >= 18)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (groups, shapes, speed, gate)})
