#!/usr/bin/env python3
"""Shrinks saved watches to the evidence that findings use, for tests/fixtures/findings.

They come from `bench/findings.py --keep` or from the lab's RECORD_WATCHES. Cheap programs, cheap files' names and
rare stacks are left out, and scratch directories get plain names.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from shell import Json

PROGRAM_SHARE = 0.03
FILES = 2
STACKS = 10
SCRATCH = re.compile(r"/var/tmp/findings-[^/]+(/\w+-\w{8}(?=/))?")
OWN_CGROUPS = ("/job", "/iotoll-bench")


def cpu_ns(cost: Json) -> float:
    return sum(float(cost.get(part, [0])[0]) for part in ("own", "interrupts", "workers"))


def add(total: Json, cost: Json) -> None:
    for name, amount in cost.items():
        total[name] = [known + round(more) for known, more in zip(total.get(name, [0, 0]), amount, strict=True)]


def shrink(seen: Json) -> Json:
    programs: Counter[str] = Counter()
    files: Counter[str] = Counter()
    for key, cost in seen["rows"]:
        programs[key["owner"]["program"]] += round(cpu_ns(cost))
        files[key["object"]["file"] or ""] += round(cpu_ns(cost))
    kept = {name for name, ns in programs.items() if ns >= PROGRAM_SHARE * programs.total()}
    named = {name for name, _ in files.most_common(FILES + 1) if name.startswith(("/var/tmp/findings", "/mnt", "/dev"))}
    rows: dict[str, Json] = {}
    for key, cost in seen["rows"]:
        owner, place = key["owner"], key["object"]
        if owner["program"] not in kept:
            continue
        if isinstance(owner["cgroup"], dict) and not owner["cgroup"]["path"].startswith(OWN_CGROUPS):
            owner["cgroup"] = {"path": "/"}
        # Only the rule for syncs tells processes apart.
        if owner["pid"] and "sync" not in key.get("doings", []):
            owner["pid"] = 1
        if place["file"] not in named:
            place["file"] = place["file"] and "/elsewhere/"
        add(rows.setdefault(json.dumps(key), {}), cost)
    threads = kept | {json.loads(key)["owner"]["thread"] for key in rows}
    stacks = Counter({stack: ns for stack, ns in seen["stacks"].items() if stack.split(";")[0] in threads})
    shrunk = {
        "rows": [[json.loads(key), cost] for key, cost in rows.items()],
        "stacks": dict(stacks.most_common(STACKS)),
    }
    return seen | shrunk | {"names": {}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("watches", type=Path, help="a directory of them")
    parser.add_argument("fixtures", type=Path, help="that of their kernel")
    arguments = parser.parse_args()
    arguments.fixtures.mkdir(parents=True, exist_ok=True)
    for path in arguments.watches.glob("*.json"):
        text = json.dumps(shrink(json.loads(path.read_text())["record"]["seen"]), separators=(",", ":"))
        (arguments.fixtures / path.name).write_text(SCRATCH.sub("/data", text) + "\n")


if __name__ == "__main__":
    main()
