#!/usr/bin/env python3
"""Makes the pictures in docs/pictures from real runs. Takes about a minute, and needs root, fio and tmux."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import svg_screen
from common import IOTOLL, ROOT, background, iotoll, main, note, output, write_random

PICTURES = ROOT / "docs" / "pictures"
COLUMNS, ROWS = 120, 34
# The graphs are full after this long. A frame without strangers is then awaited for at most so long.
FILL_S, PATIENCE_S = 38, 300
LOADS = {
    "demo-reader": ("--rw=randread", "--bs=16k", "--direct=1", "--thinktime=5s", "--thinktime_iotime=8s"),
    "demo-writer": ("--rw=write", "--bs=32k", "--fdatasync=1", "--rate_iops=600"),
}


@contextmanager
def load(name: str, file: Path) -> Iterator[None]:
    """fio, in a cgroup of that name: otherwise the screen would name the one that this script runs in."""
    root = Path("/sys/fs/cgroup")
    cgroup = (root / "blkio" if (root / "blkio").is_dir() else root) / name
    join = 'echo $$ > "$0/cgroup.procs" && exec "$@"'
    job = ("--thread", f"--name={name}", f"--filename={file}", "--time_based", f"--runtime={FILL_S + PATIENCE_S + 9}")
    cgroup.mkdir()
    try:
        with background("sh", "-c", join, cgroup, "fio", *job, *LOADS[name]):
            yield
    finally:
        cgroup.rmdir()


def owners(screen: str) -> set[str]:
    """The processes that the screen names. The kernel's threads are the same everywhere."""
    return set(re.findall(r"^│ (.+?) +\d+ +[\d<]", screen.partition(" Owners ")[2], re.MULTILINE))


def top(data: Path) -> None:
    tmux = ("tmux", "-u", "-f", os.devnull, "-S", data.with_name("tmux"))
    program = ("env", "-u", "NO_COLOR", "LC_ALL=C.UTF-8", IOTOLL, "top")
    expected = {"fio"}
    with load("demo-reader", data), load("demo-writer", write_random(data.with_name("log"), 64)):
        output(*tmux, "new-session", "-d", "-x", COLUMNS, "-y", ROWS, *program)
        try:
            time.sleep(FILL_S)
            for _ in range(PATIENCE_S):
                capture = output(*tmux, "capture-pane", "-p", "-e", "-N")
                found = owners(re.sub(r"\x1b\[[\d;]*m", "", capture))
                if found == expected:
                    break
                time.sleep(1)
            else:
                sys.exit(f"the screen names {sorted(found)}, not {sorted(expected)}; run as root on a quiet machine")
        finally:
            output(*tmux, "kill-server", ok=(0, 1))
    save("top.svg", svg_screen.draw(capture, "iotoll top, while one fio job reads in bursts and another commits"))


def flamegraph(data: Path) -> None:
    drawn = data.with_name("flamegraph.svg")
    iotoll(data, "--rw", "randread", "--bs", "4k", "--flamegraph", drawn)
    picture = drawn.read_text()
    if "nothing was sampled" in picture or str(data.parent) in picture:
        sys.exit("the flame graph is empty, or names the scratch file")
    save("flamegraph.svg", picture)


def save(name: str, picture: str) -> None:
    PICTURES.mkdir(exist_ok=True)
    note(f"docs/pictures/{name}: {(PICTURES / name).write_bytes(picture.encode()) / 1024:.0f} KiB")


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (top, flamegraph)})
