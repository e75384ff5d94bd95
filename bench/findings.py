#!/usr/bin/env python3
"""Whether findings name the right cause, go with its cure, and account for what the cure saves. Run it as root."""

import argparse
import json
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import common
from common import IOTOLL, Json, background, iotoll, note, output, spread, verdict
from scenes import FAULTS, HEALTHY, Load, cgroup, memory_limit, shell, small_calls

TOGETHER = "two_at_once"


def is_tracing(pid: int) -> bool:
    return "bpf_link" in output("ls", "-l", f"/proc/{pid}/fd", ok=(0, 1, 2)).replace("-", "_")


@contextmanager
def watching() -> Iterator[Json]:
    """Watches the whole machine. The report is filled in when the block ends."""
    report: Json = {}
    with background(IOTOLL, "watch", "--json", "--runtime", "10m") as watcher:
        while not is_tracing(watcher.pid):
            if watcher.poll() is not None:
                sys.exit("the watch ended before it traced")
            time.sleep(0.05)
        time.sleep(0.2)
        yield report
        watcher.terminate()
        report.update(json.loads(watcher.communicate()[0]))


def watch(load: Load, keep: Path | None) -> Json:
    shell(load.prepare)
    with watching() as report:
        shell(load.command)
    if keep:
        keep.write_text(json.dumps(report))
    return report


def codes(report: Json) -> list[str]:
    return [finding["code"] for finding in report.get("findings", [])]


def found_s(report: Json, code: str) -> float:
    cores = (finding["cores"]["value"] for finding in report["findings"] if finding["code"] == code)
    seconds: float = next(cores, math.nan) * report["watch"]["elapsed_s"]
    return seconds


def beside_hogs(load: Load) -> tuple[float, Json]:
    """What the hogs lose to one run, without its user time and steal, which no watch counts. And a watch of that run."""
    shell(load.prepare)
    with watching() as watched:
        # A cured load can be too brief to measure.
        report = iotoll("run", "--sync", "--", "sh", "-c", f"{load.command}; sleep 0.5")
    runs = report["points"][0]["runs"]
    if runs["cpu_s"] is None:
        note(f"the hogs gave no figure: {[warning['code'] for warning in report['warnings']]}")
        return math.nan, watched
    steal_s = runs["hypervisor_cpu_s"]["value"] if runs["hypervisor_cpu_s"] else 0.0
    return runs["cpu_s"]["value"] - runs["time_user_s"] - steal_s, watched


def kept(arguments: argparse.Namespace, name: str) -> Path | None:
    return Path(arguments.keep, f"{name}.json") if arguments.keep else None


def try_fault(code: str, directory: Path, arguments: argparse.Namespace) -> None:
    firsts, left, shares, apart = [], [], [], []
    with FAULTS[code](directory) as fault:
        for _ in range(arguments.trials):
            broken = watch(fault.broken, kept(arguments, code))
            firsts += codes(broken)[:1] or ["none"]
            left.append(codes(watch(fault.cured, kept(arguments, f"{code}.cured"))))
            if firsts[-1] == code and not arguments.no_hogs:
                (before_s, watched), (after_s, _) = beside_hogs(fault.broken), beside_hogs(fault.cured)
                shares.append((before_s - after_s) / found_s(watched, code))
                apart.append((before_s - after_s) / found_s(broken, code))
    verdict(f"{code}: first", " ".join(firsts), "right in 90%", firsts.count(code) >= 0.9 * len(firsts))
    verdict(f"{code}: after the cure", str(left), "gone in all", not any(code in found for found in left))
    if shares:
        figures = f"{spread(shares)} of the finding in the same run; {spread(apart)} of that without hogs"
        if fault.removes_cause:
            verdict(f"{code}: saving", figures, "0.5 to 1.1", all(0.5 <= share <= 1.1 for share in shares))
        else:
            note(f"{code}: saving {figures}")


def try_healthy(name: str, directory: Path, arguments: argparse.Namespace) -> None:
    with HEALTHY[name](directory) as load:
        trials = [codes(watch(load, kept(arguments, name))) for _ in range(arguments.trials)]
    silent = sum(set(found) <= {"hot_path"} for found in trials)
    verdict(name, f"silent in {silent} of {len(trials)}: {trials}", "19 of 20", silent >= 0.95 * len(trials))


def try_together(directory: Path, arguments: argparse.Namespace) -> None:
    wanted = {("small_calls", "/iotoll-bench-logger"), ("memory_limit", "/iotoll-bench-tight")}
    with small_calls(directory) as logger, memory_limit(directory) as reader, cgroup("logger", "1G") as join:
        both = Load(
            f"sh -c '{join}; {logger.broken.command}' & sh -c '{reader.broken.command}'; wait",
            f"{logger.broken.prepare}; {reader.broken.prepare}",
        )
        for _ in range(arguments.trials):
            findings = watch(both, kept(arguments, TOGETHER)).get("findings", [])
            found = [(finding["code"], finding["cgroup"]) for finding in findings]
            cores = [round(finding["cores"]["value"], 3) for finding in findings]
            is_right = len(found) == 2 and set(found) == wanted and cores == sorted(cores, reverse=True)
            verdict(TOGETHER, f"{found} at {cores} cores", "both, with their cgroups, in order", is_right)


def main() -> None:
    cases = [*FAULTS, *HEALTHY, TOGETHER]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; by default, all")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--no-hogs", action="store_true", help="do not measure the savings")
    parser.add_argument("--keep", metavar="DIR", help="save each case's last watch there")
    parser.add_argument("--dir", default="/var/tmp", help="a directory on the disk to measure")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    if "IOTOLL_BUILT" not in os.environ:
        output("cargo", "build", "--release", "--locked", "--manifest-path", common.ROOT / "Cargo.toml")
    # Mounts and cgroups are then removed on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="findings-", dir=arguments.dir) as top:
        for name in arguments.cases or cases:
            with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=top) as directory:
                if name in FAULTS:
                    try_fault(name, Path(directory), arguments)
                elif name in HEALTHY:
                    try_healthy(name, Path(directory), arguments)
                else:
                    try_together(Path(directory), arguments)
    sys.exit(3 if common.missed else 0)


if __name__ == "__main__":
    main()
