"""Makes up the last week of a busy host, as steps that its daemon has yet to sum up and thin. Needs zstd."""

import json
import random
import sqlite3
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from common import ROOT, Json

CGROUPS = 500
FILES = 10_000
# The most that the daemon stores in a step, of rows and of stacks.
ROWS = 200
VARIANTS = 12
WEEK_S = 7 * 86_400
SPIKES = 42
SPIKE_S = 20
# The length of each level's steps, and the age up to which a step is made of shorter ones.
LEVELS = [(10, 0), (60, 3600), (600, 12 * 3600)]
CULPRIT = "backup"


def stacks() -> list[str]:
    files = sorted((ROOT / "tests/fixtures/stacks").glob("*/*.folded"))
    return [line.rsplit(" ", 1)[0].split(";", 1)[-1] for file in files for line in file.read_text().splitlines()]


def row(rng: random.Random, number: int, program: str, cpu_ns: float) -> list[Json]:
    pod = random.Random(number)
    cgroup = f"/kubepods.slice/pod{pod.randbytes(16).hex()}.slice/cri-containerd-{pod.randbytes(32).hex()}.scope"
    owner = {"cgroup": {"path": cgroup}, "program": program, "pid": 1000 + number, "thread": program}
    file = f"/srv/volume{number}/data/{rng.randrange(FILES // CGROUPS)}.db"
    place = {"disk": f"nvme{number % 4}n1", "mount": {"path": "/srv", "fs_type": "xfs"}, "file": file}
    cost = {"own": [cpu_ns * 0.75, cpu_ns * 7.5e6], "interrupts": [cpu_ns * 0.25, 0]}
    cost |= {name: [cpu_ns * rng.random(), cpu_ns * rng.random()] for name in ("device", "for_requests", "calls")}
    cost |= {name: [rng.randrange(1 << 24), 0] for name in ("requests", "read_bytes", "written_bytes")}
    return [{"owner": owner, "object": place}, cost]


@dataclass
class Week:
    # The record of a real watch, which gives the format.
    template: Json
    end_s: int
    rng: random.Random = field(default_factory=lambda: random.Random(1))
    frames: list[str] = field(default_factory=stacks)
    made: dict[tuple[int, int], bytes] = field(default_factory=dict)

    def spikes(self) -> list[int]:
        return [(self.end_s - (number + 1) * WEEK_S // (SPIKES + 1)) // 60 * 60 for number in range(SPIKES)]

    def slice(self, length_s: int, is_spike: bool) -> bytes:
        """It costs one core, or three in a spike."""
        variant = length_s, self.rng.randrange(VARIANTS)
        if variant not in self.made:
            numbers = [*range(ROWS // 2), *self.rng.sample(range(ROWS // 2, CGROUPS), ROWS // 2 - 1)]
            weights = [self.rng.uniform(0.5, 1.5) / (number + 1) for number in numbers]
            each_ns = length_s * 1e9 / sum(weights)
            rows = [row(self.rng, n, f"app{n % 60}", w * each_ns) for n, w in zip(numbers, weights, strict=True)]
            rows += [row(self.rng, CGROUPS, CULPRIT, 2e9 * length_s)] if is_spike else []
            total = {name: [sum(cost[name][at] for _, cost in rows) for at in (0, 1)] for name in rows[0][1]}
            folded = (f"app{self.rng.randrange(60)};{self.rng.choice(self.frames)}" for _ in range(ROWS))
            seen = self.template["seen"] | {"length_ns": length_s * 10**9, "counted_ns": length_s * 10**9}
            seen |= {"rows": rows, "total": total, "entry_exit": None}
            seen |= {"stacks": {stack: self.rng.randrange(10**7 * length_s) for stack in folded}}
            stored = {"machine": {"facts": self.template["machine"], "cpus": self.template["cpus"]}, "seen": seen}
            self.made[variant] = subprocess.check_output(["zstd", "-3"], input=json.dumps(stored).encode())
        return self.made[variant]

    def steps(self, level: int, since_s: int, until_s: int) -> Iterator[tuple[int, int, int, int | None]]:
        """Each with its level, start, length and spike."""
        length_s, split_s = LEVELS[level]
        for start_s in range(since_s, until_s, length_s):
            end_s = start_s + length_s
            spike_s = next((own for own in self.spikes() if own < end_s and start_s < own + SPIKE_S), None)
            if level > 0 and (spike_s or self.end_s - start_s <= split_s):
                yield from self.steps(level - 1, start_s, end_s)
            elif spike_s:
                yield from ((0, time_s, 2, spike_s) for time_s in range(start_s, end_s, 2))
            else:
                yield level, start_s, length_s, None

    def write(self, history: Path) -> None:
        with sqlite3.connect(history) as database:
            for level, since_s, length_s, spike_s in self.steps(len(LEVELS) - 1, self.end_s - WEEK_S, self.end_s):
                data = self.slice(length_s, spike_s is not None)
                step = level, since_s, since_s + length_s, length_s * 10**9, len(data), spike_s
                added = database.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, FALSE, ?)", step)
                database.execute("INSERT INTO slices VALUES (?, ?)", (added.lastrowid, data))
            for since_s in sorted(self.spikes()):
                spike = {"since_s": since_s, "until_s": since_s + SPIKE_S, "usual_cores": 1, "program": CULPRIT}
                text = json.dumps(spike | {"cores": {"value": 3, "low": 3, "high": 3}})
                database.execute("INSERT INTO spikes VALUES (NULL, ?, ?, ?)", (since_s, since_s + SPIKE_S, text))
            self.write_samples(database)
        database.close()

    def write_samples(self, database: sqlite3.Connection) -> None:
        for length_s, oldest_s, newest_s in (3600, WEEK_S, 2 * 86_400), (60, 2 * 86_400, 3600), (1, 3600, 0):
            for time_s in range(self.end_s - oldest_s, self.end_s - newest_s, length_s):
                database.execute("INSERT INTO samples VALUES (?, ?, 0, 0, 0, 0, 0, 0, 0, 0)", (time_s, length_s))
                names = [(False, f"nvme{disk}n1", 1 / 4) for disk in range(4)]
                names += [(True, f"/kubepods.slice/pod{number:0128}.scope", 1 / 12) for number in range(12)]
                rows = [(time_s, is_cgroup, name, share * length_s) for is_cgroup, name, share in names]
                database.executemany("INSERT INTO io_cpu VALUES (?, ?, ?, ?, 0, 0)", rows)


def repeat(history: Path, times: int, period_s: int) -> None:
    """Makes its watches so many times as long, with copies in the weeks before."""
    with sqlite3.connect(history) as database:
        (ids,) = database.execute("SELECT max(id) FROM steps").fetchone()
        for copy in range(1, times):
            moved = f"since_s - {copy * period_s}, until_s - {copy * period_s}"
            columns = f"id + {copy * ids}, level, {moved}, length_ns, bytes, is_summed, spike_s - {copy * period_s}"
            database.execute(f"INSERT INTO steps SELECT {columns} FROM steps WHERE id <= {ids}")
            database.execute(f"INSERT INTO slices SELECT id + {copy * ids}, data FROM slices WHERE id <= {ids}")
    database.close()
