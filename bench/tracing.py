#!/usr/bin/env python3
"""Do the traced layers agree with the hogs and with perf, and what does tracing cost? Takes about 12 minutes, and
needs root and perf."""

import json
import re
import time
from collections import Counter
from pathlib import Path
from statistics import mean, median, stdev

from common import CPUS, IOTOLL, ROOT, Json, iotoll, main, note, output, percent, verdict

LOADS = {
    "4 KiB direct reads": "--rw randread --bs 4k",
    "1 MiB direct reads": "--rw read --bs 1m",
    "buffered writes": "--rw write --bs 64k --buffered",
    "synced writes": "--rw write --bs 4k --buffered --fdatasync 1",
}
INTERRUPTS = ("hardirq", "softirq")


def read_rules() -> list[tuple[str, str, bool]]:
    """Each pattern with its layer and whether it is shallow, the longest first."""
    rules, heading = [], [""]
    for line in (ROOT / "src/model/layers/rules.txt").read_text().splitlines():
        if line.startswith("["):
            heading = line.strip("[]").split()
        elif not line.startswith("#"):
            rules += [(pattern, heading[0], "shallow" in heading) for pattern in line.split()]
    return sorted(rules, key=lambda rule: -len(rule[0].rstrip("*")))


def layer_of(frames: list[str], rules: list[tuple[str, str, bool]]) -> str:
    found = []
    for depth, frame in enumerate(frames):
        name = frame.lstrip("_").split(".")[0]
        matching = (rule for rule in rules if name == rule[0] or (rule[0][-1] == "*" and name.startswith(rule[0][:-1])))
        if (rule := next(matching, None)) and (depth <= 3 or not rule[2]):
            found.append(rule[1])
    if any(layer in INTERRUPTS for layer in found):
        return "interrupts"
    return found[0] if found else "other" if frames else "user"


def perf_shares(data: Path) -> dict[str, float]:
    """Of the hogs' samples, only those in a request's completion count, as in iotoll."""
    rules = read_rules()
    counts: Counter[str] = Counter()
    for sample in output("perf", "script", "-i", data, "-F", "comm,ip,sym").strip().split("\n\n"):
        thread, frames = sample.splitlines()[0].strip(), re.findall(r"\sffff[0-9a-f]{12} (\S+)", sample)
        layer = layer_of(frames, rules)
        is_for_a_request = any(frame.startswith(("blk_done_softirq", "blk_complete_reqs")) for frame in frames)
        if is_for_a_request or thread.startswith(("iotoll-io", "kworker", "jbd2", "ksoftirqd")):
            counts[layer] += 1
    return {layer: count / counts.total() for layer, count in counts.items()}


def own_shares(point: Json) -> dict[str, float]:
    """Less the handlers, in which perf's timer cannot fire."""
    cores = {layer["name"]: layer["cores"]["value"] for layer in point["layers"]}
    handlers = sum(line["per_s"]["value"] * line["handler_us"]["value"] / 1e6 for line in point["trace"]["lines"])
    cores["interrupts"] = sum(cores.pop(layer) for layer in INTERRUPTS) - handlers
    return {layer: own / sum(cores.values()) for layer, own in cores.items()}


def layers(data: Path) -> None:
    for name, flags in LOADS.items():
        load: list[object] = [data if "read" in flags else data.parent, *flags.split()]
        point = iotoll(*load, "--trace")["points"][0]
        trace, share = point["trace"], point["trace"]["explained_share"]
        figures = f"{trace['layers']['us_per_io']['value']:.1f} + {trace['entry_exit']['us_per_io']['value']:.1f} µs"
        verdict(f"{name}: explained", f"{percent(share)}%: {figures}", "85 to 115", abs(share["value"] - 1) <= 0.15)
        # The shares change from run to run with the host's speed, so perf samples the very run that is traced.
        recorded = data.with_name("perf.data")
        perf = ("perf", "record", "-q", "-a", "-g", "-e", "cpu-clock", "-F", 1499, "-D", 2500, "-o", recorded, "--")
        beside_perf = json.loads(output(*perf, IOTOLL, *load, "--trace", "--json"))["points"][0]
        own, peer = own_shares(beside_perf), perf_shares(recorded)
        verdict(f"{name}: other", f"{own['other']:.1%}", "< 10%", own["other"] < 0.1)
        large = [layer for layer in own if max(own[layer], peer.get(layer, 0)) > 0.1]
        figures = ", ".join(f"{layer} {own[layer]:.0%} and {peer.get(layer, 0):.0%}" for layer in large)
        is_near = all(abs(own[layer] - peer.get(layer, 0)) <= 0.05 for layer in large)
        verdict(f"{name}: beside perf", figures, "within 5 points", is_near)


def same_toll(data: Path) -> None:
    """Separate runs differ by more than their intervals on a shared host, so they take turns."""
    load = (data, "--rw", "randread", "--bs", "4k", "--rate-iops", 8000)
    pairs = [[iotoll(*load, *more)["points"][0]["toll"]["taken"] for more in (["--runtime", 5], ["--trace", "--runtime", 9])] for _ in range(5)]  # fmt: skip
    note("; ".join(f"{percent(plain)} and {percent(traced)}" for plain, traced in pairs))
    change = median(traced["value"] - plain["value"] for plain, traced in pairs)
    margin = median(plain["high"] - plain["value"] for plain, _ in pairs)
    verdict("toll with --trace", f"{change * 100:+.1f}", f"within ± {margin * 100:.1f}", abs(change) <= margin)


def hooks(data: Path) -> None:
    """Each round's traced window against its untraced one, on the CPU that takes the interrupts and has no worker."""
    load = (data, "--rw", "randread", "--bs", "4k", "--rate-iops", 10_000)
    cpu = iotoll(*load, "--runtime", 2)["points"][0]["interrupts"]["cpus"][0]["cpu"]
    elsewhere = next(other for other in CPUS if other != cpu)
    windows = iotoll(*load, "--io-cpus", elsewhere, "--trace", "--runtime", 180)["record"]["windows"]
    by_round: dict[int, dict[str, Json]] = {}
    for window in windows:
        by_round.setdefault(window["round"], {})[window["role"]] = window

    def running(window: Json) -> float:
        share: float = (
            next(own for own in window["cpus"] if own["cpu"] == cpu)["hog"]["running_ns"] / window["length_ns"]
        )
        return share

    def us_per_io(loaded: Json, quiet: Json) -> float:
        each: float = (running(quiet) - running(loaded)) * loaded["length_ns"] / 1e3 / loaded["io"]["ops"]
        return each

    added = sorted(
        us_per_io(own["traced"], own["traced_quiet"]) - us_per_io(own["loaded"], own["quiet"])
        for own in by_round.values()
    )
    # A burst of the host's work spoils a round either way.
    middle = added[len(added) // 10 : -(len(added) // 10)]
    figures = f"{mean(middle):.2f} ± {2 * stdev(middle) / len(middle) ** 0.5:.2f} µs per I/O, in {len(added)} pairs"
    verdict("hooks", figures, "≤ 0.5", mean(middle) <= 0.5)
    timed = median(own["traced"]["trace"]["hooks_ns"] / 1e3 / own["traced"]["io"]["ops"] for own in by_round.values())
    note(f"by their own clocks, {timed:.2f} µs per I/O")


def start_up(data: Path) -> None:
    def run(*more: str) -> tuple[float, float]:
        start, log = time.monotonic(), data.with_name("time")
        output("/usr/bin/time", "-f", "%M", "-o", log, IOTOLL, data, "--runtime", 0.5, *more)
        return time.monotonic() - start, int(log.read_text()) / 1024

    pairs = [(run(), run("--trace")) for _ in range(5)]
    seconds, mib = median(traced[0] - plain[0] for plain, traced in pairs), max(traced[1] for _, traced in pairs)
    verdict(
        "start-up", f"{seconds:.2f} s more, and {mib:.0f} MiB at the peak", "≤ 1 s, 64 MiB", seconds <= 1 and mib <= 64
    )


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (layers, same_toll, hooks, start_up)})
