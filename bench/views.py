#!/usr/bin/env python3
"""What does watching cost, and does the gate of `compare` hold? Takes about 35 minutes. Needs sysstat and btop."""

import os
import pwd
import select
import shutil
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from common import COUNT, CPUS, IOTOLL, background, children_cpu_us, iotoll, main, note, output, spread, verdict

PAIRS = 20
FILES_A_SIDE = 1, 4, 8
SCREENS = (80, 24), (200, 50)
WARM_UP_S, ROUND_S, ROUNDS = 5, 20, 3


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


@contextmanager
def in_terminal(command: list[str], size: tuple[int, int], home: str, user: int) -> Iterator[tuple[int, int]]:
    """Gives the program's id, and the end of its terminal that must be read."""
    outer, inner = os.openpty()
    termios.tcsetwinsize(inner, size[::-1])
    variables = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "HOME": home, "PATH": os.environ["PATH"]}
    process = subprocess.Popen(
        command, stdin=inner, stdout=inner, stderr=inner, env=variables, user=user, start_new_session=True
    )
    os.close(inner)
    try:
        yield process.pid, outer
    finally:
        process.kill()
        process.wait()
        os.close(outer)


def screen_percents(programs: list[tuple[int, int]], seconds: float) -> list[float]:
    """Of one CPU, for each program, while their terminals are read."""

    def cpu_s() -> list[float]:
        # What clock_getcpuclockid returns. It counts all threads, to the nanosecond.
        return [time.clock_gettime(~pid << 3 | 2) for pid, _ in programs]

    before, start, drawing = cpu_s(), time.monotonic(), set()
    while (left := start + seconds - time.monotonic()) > 0:
        for terminal in select.select([terminal for _, terminal in programs], [], [], left)[0]:
            os.read(terminal, 1 << 16)
            drawing.add(terminal)
    if len(drawing) < len(programs):
        sys.exit("a program drew nothing")
    return [100 * (now - then) / (time.monotonic() - start) for then, now in zip(before, cpu_s(), strict=True)]


def screen(_: Path) -> None:
    """Passive top and btop side by side, each drawing once a second. As root, top traces; as a user, it reads /proc."""
    users = {"root": 0, "a user": pwd.getpwnam("nobody").pw_uid} if os.getuid() == 0 else {"a user": os.getuid()}
    for who, user in users.items():
        for size in SCREENS:
            with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
                settings = Path(home, ".config", "btop", "btop.conf")
                settings.parent.mkdir(parents=True)
                settings.write_text("update_ms = 1000\n")
                commands = [shutil.copy(IOTOLL, home), "top"], ["btop"]
                output("chown", "-R", user, home)
                programs = [stack.enter_context(in_terminal(command, size, home, user)) for command in commands]
                screen_percents(programs, WARM_UP_S)
                own, btop = map(list, zip(*(screen_percents(programs, ROUND_S) for _ in range(ROUNDS)), strict=True))
            figures = f"{spread(own)}% of one CPU; btop {spread(btop)}"
            verdict(f"top as {who}, {size[0]} × {size[1]}", figures, "≤ 0.5%", median(own) <= 0.5)
    note("by each process's own clock, which leaves out the terminal, and as root the tracer's hooks and timer")


def gate(data: Path) -> None:
    """The added cost is real: another process burns CPU for each read that the disk completes."""
    disk = iotoll("doctor", data)["target"]["device"]["disks"][0]
    flags = ("--bs", "4k", "--rw", "randread", "--rate-iops", 4000, "--cpus", CPUS[-1], "--runtime", 15)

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
    main(__doc__, {case.__name__: case for case in (watching, screen, gate)})
