"""What the benchmarks share: the programs under test, a data file, and a table of verdicts."""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILT = Path(os.environ.get("IOTOLL_BUILT", ROOT / "target" / "release"))
IOTOLL = str(BUILT / "iotoll")
COUNT = str(BUILT / "examples" / "count")
BARE = str(BUILT / "examples" / "bare")
CPUS = sorted(os.sched_getaffinity(0))

Json = dict[str, Any]
missed: list[str] = []


def output(*command: object, ok: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode not in ok:
        sys.exit(f"{command[0]} exited {done.returncode}: {done.stderr}")
    return done.stdout


def iotoll(*arguments: object, ok: tuple[int, ...] = (0,)) -> Json:
    at = arguments.index("--") if "--" in arguments else len(arguments)
    report: Json = json.loads(output(IOTOLL, *arguments[:at], "--json", *arguments[at:], ok=ok))
    return report


@contextmanager
def background(*command: object, new_session: bool = False) -> Iterator["subprocess.Popen[str]"]:
    words = [str(word) for word in command]
    process = subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, start_new_session=new_session
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
            process.communicate()


def peak_mib(pid: int) -> float:
    """Of a process and its children."""
    own = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
    return own + sum(peak_mib(int(child)) for child in output("pgrep", "-P", pid, ok=(0, 1)).split())


def children_cpu_us() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e6


def percent(estimate: Json | None) -> str:
    if estimate is None:
        return "unknown"
    return f"{estimate['value'] * 100:.1f} ± {(estimate['high'] - estimate['low']) * 50:.1f}"


def spread(values: list[float], decimals: int = 2) -> str:
    return f"{median(values):.{decimals}f} ({min(values):.{decimals}f} to {max(values):.{decimals}f})"


def verdict(name: str, figures: str, target: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'} {name}: {figures} (target: {target})", flush=True)
    if not met:
        missed.append(name)


def note(text: str) -> None:
    print(f"       {text}", flush=True)


def write_random(path: Path, mebibytes: int) -> Path:
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(os.urandom(1 << 20))
        os.fsync(file.fileno())
    return path


def main(description: str | None, cases: dict[str, Callable[[Path], None]]) -> None:
    """Runs the chosen cases, each with a file of 256 MiB. Exits 3 if a target was missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; by default, all")
    parser.add_argument("--dir", default="/var/tmp", help="a directory on the disk to measure")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    if "IOTOLL_BUILT" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked", "--bins", "--examples"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory(dir=arguments.dir) as directory:
        data = write_random(Path(directory) / "data", 256)
        for name in arguments.cases or cases:
            cases[name](data)
    sys.exit(3 if missed else 0)
