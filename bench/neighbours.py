#!/usr/bin/env python3
"""Do the hogs leave other work alone, and is other work left out of the toll?

Takes about 6 minutes, and needs PostgreSQL, perf and fio.
"""

import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import postgres
from common import COUNT, CPUS, IOTOLL, Json, background, iotoll, main, note, output, percent, verdict

TURNS = 5


def apart(*command: object) -> str:
    """In a session of its own, as another login's work would be."""
    return output("setsid", "-w", *command)


def keeps(name: str, speed: Callable[[], float], least: int) -> None:
    ratios, alone = [], []
    for _ in range(TURNS):
        alone.append(speed())
        # The hogs never pause beside a command.
        with background(IOTOLL, "run", "--", "sleep", 600):
            time.sleep(0.5)
            ratios.append(100 * speed() / alone[-1])
    figures = f"keeps {median(ratios):.1f}% ({min(ratios):.0f} to {max(ratios):.0f}) of {median(alone):.3g} a second"
    verdict(name, figures, f"≥ {least}%", median(ratios) >= least)


def per_second(count: int, *command: object) -> float:
    start = time.monotonic()
    apart(*command)
    return count / (time.monotonic() - start)


def sleepers(data: Path) -> None:
    synced = ("dd", "if=/dev/zero", f"of={data.parent / 'log'}", "bs=4k", "count=5000", "oflag=dsync")
    keeps("synced writes", lambda: per_second(5000, *synced), 90)
    forks = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"
    keeps("fork and exec", lambda: per_second(2000, "sh", "-c", forks), 90)
    keeps("pipe ping-pong", lambda: per_second(60_000, "perf", "bench", "sched", "pipe", "-l", 60_000), 90)


def cpu_bound(_: Path) -> None:
    def cpu_share() -> float:
        """Unlike its count, this does not follow the host's clock speed."""
        with background("taskset", "-c", CPUS[0], COUNT, 60, new_session=True) as process:
            schedstat = Path(f"/proc/{process.pid}/schedstat")
            time.sleep(0.2)
            start_ns, ran_ns = time.monotonic_ns(), int(schedstat.read_text().split()[0])
            time.sleep(2)
            return (int(schedstat.read_text().split()[0]) - ran_ns) / (time.monotonic_ns() - start_ns)

    keeps("a CPU-bound process, in seconds of CPU", cpu_share, 97)


def codes(report: Json) -> set[str]:
    return {warning["code"] for warning in report["warnings"]}


def database(data: Path) -> None:
    with postgres.server(data.parent.parent) as database:
        pgbench = database.client("pgbench")
        keeps("pgbench", lambda: float(re.findall(r"tps = ([\d.]+)", apart(*pgbench, "-T", 3))[0]), 90)
        for _ in range(3):
            report = iotoll("run", "--", *pgbench, "-T", 5, "-R", 500)
            point = report["points"][0]
            toll, cpu_s = point["toll"], point["runs"]["cpu_s"]
            server = next((thread["cost"] for thread in toll["largest_threads"] if thread["name"] == "postgres"), None)
            figures = f"{cpu_s['value']:.2f} s, guest {percent(toll['guest'])}, postgres {percent(server)}"
            is_sure = server is not None and not point["foreign"]["in_step"]
            verdict("run -- pgbench", figures, "its server is named, by its connection", is_sure)


def own_commits(data: Path) -> None:
    for command in (("--rw", "write", "--bs", "4k", "--fdatasync", 1, "--buffered"), ("fs", "commit")):
        ratios, costs = [], []
        for _ in range(3):
            alone = iotoll(*command, data.parent, "--runtime", 4, "--hog", "none")["points"][0]["io"]["iops"]
            point = iotoll(*command, data.parent, "--runtime", 8)["points"][0]
            ratios.append(100 * point["io"]["iops"] / alone)
            costs.append(f"{point['toll']['guest']['value'] * 1e6 / point['io']['iops']:.0f}")
        figures = f"keeps {median(ratios):.0f}% ({min(ratios):.0f} to {max(ratios):.0f}) of about {alone:.0f} a second"
        verdict(" ".join(map(str, command)), figures, "≥ 80%", median(ratios) >= 80)
        note(f"each costs the guest {', '.join(costs)} µs")


def strangers(data: Path) -> None:
    def sleep_beside(command: str) -> Json:
        with background("sh", "-c", f"sleep 1.7; {command}", new_session=True):
            return iotoll("run", "--", "sleep", 3)

    for name, command in (("a burner", f"{COUNT} 2"), ("forks", "timeout 2 sh -c 'while :; do /bin/true; done'")):
        report = sleep_beside(command)
        toll = report["points"][0]["toll"]
        figures = f"taken {percent(toll['taken'])}, left out {percent(toll['foreign'])}"
        met = toll["taken"]["low"] < 0.02 and "foreign_cpu" in codes(report)
        verdict(f"sleep beside {name}", figures, "the interval reaches under 2, with foreign_cpu", met)
    fio = f"fio --name=other --filename={data} --readonly --direct=1 --rw=randread --time_based"
    report = sleep_beside(f"{fio} --runtime=1500ms")
    requests = report["points"][0]["io"]["ops"]
    verdict(
        "sleep beside reads",
        f"{requests} requests",
        "< 50, with foreign_io",
        requests < 50 and "foreign_io" in codes(report),
    )
    with background(*fio.split(), "--runtime=60", "--ioengine=libaio", "--iodepth=32", "--bs=1M", new_session=True):
        foreign = iotoll(data, "--runtime", 8)["points"][0]["foreign"]
    verdict("a saturated disk", f"{foreign['disk_busy_share']:.0%} busy", "it is noticed", foreign["disk_saturated"])
    with background(IOTOLL, data, "--rate-iops", 100, "--runtime", 60):
        foreign = iotoll(data, "--rate-iops", 100, "--runtime", 8)["points"][0]["foreign"]
    verdict("another iotoll", str(foreign["other_iotoll"]), "it is noticed", foreign["other_iotoll"])


if __name__ == "__main__":
    cases = (sleepers, cpu_bound, database, own_commits, strangers)
    main(__doc__, {case.__name__: case for case in cases})
