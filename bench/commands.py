#!/usr/bin/env python3
"""Is a command's cost its own, and does `versus` name only true winners?

It takes under 6 minutes with the default of 2 trials, and up to two and a half minutes for each further one.
IOTOLL_TRIALS sets their number, and IOTOLL_VERSUS_RUNTIME the seconds for each trial of `winners`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from common import Json, background, iotoll, main, output, spread, verdict

TRIALS = int(os.environ.get("IOTOLL_TRIALS", "2"))
RUNTIME_S = int(os.environ.get("IOTOLL_VERSUS_RUNTIME", "60"))
READS = 2500
# It dirties the same 512 MiB again as soon as they have been flushed.
NEIGHBOUR = """
import os, sys, time
block, file = os.urandom(1 << 20), os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
def dirty_kib():
    with open("/proc/meminfo") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith(("Dirty:", "Writeback:")))
while True:
    for at in range(512):
        os.pwrite(file, block, at << 20)
    while dirty_kib() > 32 << 10:
        time.sleep(0.05)
"""


@contextmanager
def neighbour(data: Path) -> Iterator[None]:
    path = data.with_name("neighbour")
    with background("python3", "-c", NEIGHBOUR, path):
        yield
    path.unlink()


def cpu_ms(report: Json) -> float:
    return float(median(point["runs"]["cpu_s"]["value"] for point in report["points"])) * 1e3


def writeback(data: Path) -> None:
    """Alone and beside the neighbour in turn, so that a drift of the machine favours neither."""
    path = data.with_name("written")
    # It overwrites cached pages. In a guest, the cost of new ones varies fourfold with what the host must map.
    # With larger blocks it can end too soon to be measured.
    line = f"dd if={data} of={path} bs=4k count=16k conv=notrunc status=none"
    output("sh", "-c", line)
    ways = {"run": ("run", "--", "sh", "-c", line), "versus": ("versus", "--runtime", 1, line, line)}
    # A trial of `versus` has six measured runs, and one of `run` has one.
    for name, trials in ("run", max(5, TRIALS)), ("versus", max(2, TRIALS // 4)):
        alone, beside = [], []
        for _ in range(trials):
            alone.append(cpu_ms(iotoll(*ways[name])))
            with neighbour(data):
                beside.append(cpu_ms(iotoll(*ways[name])))
        ratio = median(beside) / median(alone)
        figures = f"{spread(alone, 0)} ms alone, {spread(beside, 0)} ms beside the neighbour: {ratio:.2f} times"
        verdict(f"{name} of 64 MiB", figures, "within 25%", 0.75 <= ratio <= 1.25)


def winners(data: Path) -> None:
    """The cheaper command makes a tenth fewer of the same reads, and takes each place in turn."""
    for name, count in ("four identical commands", READS), ("one 10% cheaper", READS * 9 // 10):
        named, right, turns = 0, 0, []
        for trial in range(TRIALS):
            counts = [count if place == trial % 4 else READS for place in range(4)]
            lines = [f"dd if={data} of=/dev/null bs=64k iflag=direct count={each}" for each in counts]
            report = iotoll("versus", "--runtime", RUNTIME_S, *lines)
            cheapest = report["ranking"]["cheapest"]
            named += cheapest is not None
            right += cheapest == trial % 4
            turns.append(report["versus"][0]["turns"])
        trials = f"of {TRIALS} trials, of {spread(turns, 0)} turns"
        if count == READS:
            verdict(name, f"a winner in {named} {trials}", "at most 1 in 20", 20 * named <= TRIALS)
        else:
            verdict(name, f"found in {right} {trials}", "at least 18 in 20", 20 * right >= 18 * TRIALS)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (writeback, winners)})
