#!/usr/bin/env python3
"""What does watching cost, and does the gate of `compare` hold? Takes about 30 minutes, and needs sysstat."""

import subprocess
import sys
from pathlib import Path
from statistics import median

from common import COUNT, CPUS, IOTOLL, background, children_cpu_us, iotoll, main, note, verdict

PAIRS = 20
FILES_A_SIDE = 1, 4, 8


def cpu_ms(*commands: list[str]) -> list[float]:
    """Of commands that run side by side."""
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    spent = []
    for process in processes:
        before_us = children_cpu_us()
        if process.wait():
            sys.exit(f"{process.args!r} failed")
        spent.append((children_cpu_us() - before_us) / 1e3)
    return spent


def watching(_: Path) -> None:
    """A short watch is mostly the program's start, and a long one its samples."""
    for count, rounds in (10, 9), (60, 3):
        commands = [[IOTOLL, "top", "--plain", "--count", str(count)], ["mpstat", "1", str(count)]]
        commands.append(["iostat", "-c", "1", str(count + 1)])
        own, *peers = map(median, zip(*(cpu_ms(*commands) for _ in range(rounds)), strict=True))
        figures = f"{own:.1f} ms; mpstat {peers[0]:.1f}, iostat -c {peers[1]:.1f}"
        verdict(f"top --plain, {count} samples", figures, "no more than either", own <= min(peers))


def gate(data: Path) -> None:
    """The added cost is real: another process burns CPU for each read that the disk completes."""
    disk = iotoll("doctor", data)["target"]["device"]["disks"][0]
    flags = ("--bs", "4k", "--rw", "randread", "--rate-iops", 4000, "--cpus", CPUS[-1])

    def save(name: str, added_us: float) -> float:
        # A burner that held up the worker would make it batch its reads, and so save part of the added cost.
        burner = ("chrt", "--batch", 0, "nice", "-n", 10, COUNT, 60, added_us, f"/sys/block/{disk}/stat")
        with background("taskset", "-c", CPUS[-1], *burner):
            toll = iotoll(data, *flags, "--save", data.with_name(name))["points"][0]["toll"]
        return float(toll["us_per_io"]["value"])

    def regressions(other: str, files: int) -> tuple[int, int]:
        """The comparisons that call the other side worse, and those that fail the gate."""

        def side(name: str, first: int) -> list[Path]:
            return [data.with_name(f"{name}{run}") for run in range(first, first + files)]

        commands = [(*side("a", first), "--vs", *side(other, first)) for first in range(PAIRS)]
        results = [iotoll("compare", *sides, "--fail-above", "10%", ok=(0, 3, 4)) for sides in commands]
        worse = sum(result["points"][0]["changes"][0]["direction"] == "worse" for result in results)
        return worse, sum(result["verdict"] == "fail" for result in results)

    factors, luck = [], []
    for run in range(PAIRS + max(FILES_A_SIDE) - 1):
        first_us, second_us = save(f"a{run}", 0), save(f"same{run}", 0)
        usual_us = (first_us + second_us) / 2
        luck.append(second_us / first_us)
        factors.append(save(f"costlier{run}", usual_us / 2) / usual_us)
    note(f"the costlier runs cost {median(factors):.2f} times the usual")
    note(f"a run costs {min(luck):.2f} to {max(luck):.2f} times the identical one before it")
    note("with several files a side, each comparison shares all but one run a side with the next")
    for files in FILES_A_SIDE:
        alarms, caught = regressions("same", files), regressions("costlier", files)
        for alarm, catch, how in zip(alarms, caught, ("called worse", "fail --fail-above 10%"), strict=True):
            figures = f"{alarm} of {PAIRS} identical, {catch} of {PAIRS} costlier"
            verdict(f"{files} a side, {how}", figures, "≤ 1 and ≥ 18", alarm <= 1 and catch >= 18)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (watching, gate)})
