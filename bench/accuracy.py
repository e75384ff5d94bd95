#!/usr/bin/env python3
"""Is the cost right? Takes about 17 minutes on an otherwise idle machine, and needs fio.

Figures are in percent of one CPU.
"""

import re
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median, stdev

from common import COUNT, CPUS, IOTOLL, Json, background, iotoll, main, note, output, peak_mib, percent, spread, verdict


def toll(*arguments: object) -> Json:
    result: Json = iotoll(*arguments)["points"][0]["toll"]
    return result


def fio_idle_prof(data: Path) -> float:
    text = output(
        *("fio", "--name=idle", f"--filename={data}", "--readonly", "--direct=1", "--bs=1M", "--rate_iops=1"),
        *("--time_based", "--runtime=15", "--idle-prof=system"),
    )
    return (100 - float(re.findall(r"system: *(-?[\d.]+)%", text)[0])) * len(CPUS)


def bare_loop() -> tuple[float, float]:
    """What a plain loop on each CPU finds where there is nothing, in windows like iotoll's: by its gaps, and its count."""
    with ExitStack() as stack:
        commands = [("taskset", "-c", cpu, "chrt", "--idle", 0, COUNT, 13.4, "windows") for cpu in CPUS]
        processes = [stack.enter_context(background(*command)) for command in commands]
        errors = [[float(word) for word in process.stdout.read().split()] for process in processes if process.stdout]
    return sum(lost for lost, _ in errors) * 100, sum(counted for _, counted in errors) * 100


def no_load(data: Path) -> None:
    """These runs stop by the default rule."""
    tolls, peers, bare = [], [], []
    for run in range(20):
        tolls.append(toll(data, "--rate-iops", 1))
        if run % 4 == 0:
            peers.append(fio_idle_prof(data))
        elif run % 4 == 2:
            bare.append(bare_loop())
    for line, limit in (("taken", 0.2), ("total", 1.0)):
        error = median(abs(each[line]["value"]) for each in tolls) * 100
        covered = sum(each[line]["low"] <= 0 <= each[line]["high"] for each in tolls)
        verdict(f"no load, {line}", f"median error {error:.2f}", f"≤ {limit}", error <= limit)
        verdict(f"no load, {line}", f"covers 0 in {covered} of 20", "≥ 17", covered >= 17)
    lost, counted = (median(map(abs, errors)) for errors in zip(*bare, strict=True))
    note(f"they stopped after {spread([len(each['over_time']) for each in tolls], 0)} rounds")
    note(f"a bare loop of 13 s beside it: median error {lost:.2f} in its running time, and {counted:.2f} in its count")
    note(f"fio --idle-prof beside it: {min(peers):.1f} to {max(peers):.1f}, median error {median(map(abs, peers)):.1f}")


def judge_known(setting: str, rounds: int = 20) -> None:
    """A self-test never stops early, so each of its seven loads is given the time for so many rounds."""
    report = iotoll("selftest", "--runtime", round(7 * rounds * 0.65), ok=(0, 3, 4))
    for case, point in zip(report["selftest"]["cases"], report["points"], strict=True):
        known, lines, in_line = case["known"], point["toll"], case["in_line"]
        name = f"{case['name']}, {setting}"
        figures = f"taken {percent(lines['taken'])}, total {percent(lines['total'])}, {case['line']} {percent(in_line)}"
        if case["name"].startswith("burn"):
            near = max(abs(lines["taken"]["value"] - known), abs(in_line["value"] - known)) <= 0.01
            covers = lines["total"]["low"] <= known <= lines["total"]["high"]
            verdict(name, figures, "taken and its line within 1.0; total covers it", near and covers)
        elif known:
            figures += f", accounted {percent(lines['accounted'])}"
            verdict(name, figures, "its line within 1.0", abs(in_line["value"] - known) <= 0.01)
        elif known is None:
            verdict(name, figures, "mostly in its line", in_line["value"] > lines["taken"]["value"] / 2)


def known_loads(_: Path) -> None:
    judge_known("idle machine")
    judge_known("in the rounds of the quickest run", rounds=6)
    with background(COUNT, 600, 0.25, new_session=True):
        judge_known("beside a foreign load of 25")


def quick_answer(data: Path) -> None:
    """From the start to the exit, with the making of a scratch file."""
    seconds, rounds = [], []
    for _ in range(11):
        start = time.monotonic()
        rounds.append(iotoll(data.parent)["points"][0]["rounds"])
        seconds.append(time.monotonic() - start)
    figures = f"{spread(seconds, 1)} s, {spread(rounds, 0)} rounds"
    verdict("plain iotoll", figures, "median ≤ 6 s", median(seconds) <= 6)


def real_reads(data: Path) -> None:
    for flags in (("--bs", "1M"), ("--bs", "4k", "--rw", "randread")) * 3:
        lines = toll(data, *flags)
        unexplained = lines["parts"]["unexplained"]
        limit = max(0.02, lines["taken"]["value"] / 10)
        figures = f"unexplained {percent(unexplained)} of taken {percent(lines['taken'])}"
        verdict(f"{flags[1]} reads", figures, f"size ≤ {limit * 100:.1f}", abs(unexplained["value"]) <= limit)


def counts(seconds: float) -> list[float]:
    with ExitStack() as stack:
        commands = [("taskset", "-c", cpu, "chrt", "--idle", 0, COUNT, seconds) for cpu in CPUS]
        processes = [stack.enter_context(background(*command)) for command in commands]
        return [float(process.stdout.read()) for process in processes if process.stdout]


def independent(data: Path) -> None:
    workload = (data, "--bs", "4k", "--rw", "randread", "--rate-iops", 10_000)
    ours, theirs = [], []
    for _ in range(5):
        ours.append(toll(*workload)["total"]["value"] * 100)
        for _ in range(4):
            quiet = counts(1.5)
            with background(IOTOLL, *workload, "--hog", "none"):
                time.sleep(0.4)
                loaded = counts(1.5)
            theirs.append(sum(1 - after / before for before, after in zip(quiet, loaded, strict=True)) * 100)
            time.sleep(0.2)
    limit = max(3, 0.15 * mean(theirs))
    figures = (
        f"total {mean(ours):.1f} (sd {stdev(ours):.1f}), counters lost {mean(theirs):.1f} (sd {stdev(theirs):.1f})"
    )
    verdict("independent check", figures, f"within {limit:.1f}", abs(mean(ours) - mean(theirs)) <= limit)


def own_cost(data: Path) -> None:
    costs = [iotoll(data)["instrument"]["own_cost"] * 100 for _ in range(3)]
    verdict("sampler", ", ".join(f"{cost:.2f}" for cost in costs), "≤ 0.3", max(costs) <= 0.3)
    with background(IOTOLL, data.parent, "--runtime", 15) as process:
        time.sleep(14)
        beyond_buffers = peak_mib(process.pid) - 1
    verdict("peak memory", f"{beyond_buffers:.1f} MiB with the hogs' process", "≤ 20 MiB", beyond_buffers <= 20)


if __name__ == "__main__":
    cases = (no_load, known_loads, quick_answer, real_reads, independent, own_cost)
    main(__doc__, {case.__name__: case for case in cases})
