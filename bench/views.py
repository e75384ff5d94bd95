#!/usr/bin/env python3
"""What does watching cost, and does the gate of `compare` hold? Takes about 7 minutes, and needs sysstat."""

from pathlib import Path
from statistics import median

from common import COUNT, CPUS, IOTOLL, background, children_cpu_us, iotoll, main, note, output, verdict

PAIRS = 20
FILES_A_SIDE = 4


def cpu_ms(*command: object) -> float:
    before_us = children_cpu_us()
    output(*command)
    return (children_cpu_us() - before_us) / 1e3


def watching(_: Path) -> None:
    own = cpu_ms(IOTOLL, "top", "--plain", "--count", 10)
    peers = cpu_ms("mpstat", 1, 10), cpu_ms("iostat", "-c", 1, 11)
    figures = f"{own:.1f} ms for 10 samples; mpstat {peers[0]:.1f}, iostat -c {peers[1]:.1f}"
    verdict("top --plain", figures, "no more than either", own <= min(peers))


def gate(data: Path) -> None:
    """The added cost is real: another process burns CPU for each read that the disk completes."""
    disk = iotoll("doctor", data)["target"]["device"]["disks"][0]
    flags = ("--bs", "4k", "--rw", "randread", "--rate-iops", 4000, "--cpus", CPUS[-1], "--runtime", 5)

    def save(name: str, added_us: float) -> float:
        with background("taskset", "-c", CPUS[-1], COUNT, 60, added_us, f"/sys/block/{disk}/stat"):
            toll = iotoll(data, *flags, "--save", data.with_name(name))["points"][0]["toll"]
        return float(toll["us_per_io"]["value"])

    def regressions(other: str, files: int) -> int:
        def side(name: str, first: int) -> list[Path]:
            return [data.with_name(f"{name}{run}") for run in range(first, first + files)]

        commands = [(*side("a", first), "--vs", *side(other, first)) for first in range(PAIRS)]
        verdicts = [iotoll("compare", *sides, "--fail-above", "10%", ok=(0, 3, 4))["verdict"] for sides in commands]
        return verdicts.count("fail")

    factors = []
    for run in range(PAIRS + FILES_A_SIDE - 1):
        usual_us = (save(f"a{run}", 0) + save(f"same{run}", 0)) / 2
        factors.append(save(f"dearer{run}", usual_us / 2) / usual_us)
    note(f"the dearer runs cost {median(factors):.2f} times the usual")
    note(f"one file a side: {regressions('same', 1)} false alarms, {regressions('dearer', 1)} caught, of {PAIRS}")
    note(f"below, {FILES_A_SIDE} files a side; each comparison shares all but one run a side with the next")
    alarms, caught = regressions("same", FILES_A_SIDE), regressions("dearer", FILES_A_SIDE)
    verdict("identical runs", f"{alarms} of {PAIRS} called a regression", "≤ 1", alarms <= 1)
    verdict("50% dearer", f"{caught} of {PAIRS} caught", "≥ 18", caught >= 18)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (watching, gate)})
