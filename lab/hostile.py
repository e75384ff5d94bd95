"""Every command under each hostile condition. A result must be right, or say why it cannot be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from shell import Done, Failed, Json, Shell
from verdicts import verdict, warnings

WRITES = ". --size 32M --bs 4k --rw write --buffered --rate-iops 1000 --runtime 2s"
READ_NOISE = "dd if=noise of=/dev/null bs=64k iflag=direct"
# Each runs in the directory under test, which holds 8 MiB of `noise` and of `text`, and a result of WRITES in b.json.
COMMANDS = {
    "measure": ". --size 8M --bs 64k --iodepth 4 --runtime 2s --json",
    "text": "text --bs 64k --runtime 1s --hog none --json",
    "writes": f"{WRITES} --save a.json --json",
    "selftest": "selftest --runtime 5s --json",
    "doctor": "doctor . --json",
    "sweep": "sweep . --size 8M --bs 64k --iodepth 4 --numjobs 2 --ioengine libaio,io_uring --runtime 2s --json",
    "latency": "latency . --runtime 2s --json",
    "bonnie": "fs bonnie . --size 4M --hog none --json",
    "iozone": "fs iozone . --size 4M --bs 64k --direct --json",
    "files": "fs files . --nrfiles 100 --hog none --json",
    "commit": "fs commit . --runtime 2s --json",
    "run": f"run --json -- sh -c '{READ_NOISE}; sleep 0.2'",
    "paused": f"run --interleave --json -- sh -c 'for i in 1 2 3 4 5 6; do {READ_NOISE}; sleep 0.3; done'",
    "top": "top --count 1 --interval 500ms --json",
    "report": "report a.json --json",
    "compare": "compare a.json b.json --json",
}
HOGGED = "measure writes report selftest sweep iozone commit run paused"
DOUBTS = {"reads_not_from_device", "writes_not_to_device", "reads_unverified", "fallback_engine", "cpu_throttled"}
DOUBTS |= {"accounting_missing", "hogs_cannot_yield"}

Check = Callable[[str, Json], Iterator[str]]


def tolls(result: Json) -> list[Json]:
    return [point["toll"] for point in result.get("points", []) if point.get("toll")]


def codes_of(command: str, commands_by_code: dict[str, str]) -> set[str]:
    return {code for code, commands in commands_by_code.items() if command in commands.split()}


def failures(result: Json) -> list[str]:
    cases = (result.get("selftest") or {"cases": []})["cases"]
    return [f"{case['name']}: {case['reasons']}" for case in cases if case["verdict"] == "fail"]


def has_limit(result: Json, name: str) -> bool:
    return any(check["name"] == name and not check["ok"] for check in result["checks"])


def nothing_more(command: str, result: Json) -> Iterator[str]:
    yield from ()


def without_io_uring(command: str, result: Json) -> Iterator[str]:
    if command == "measure" and result["points"][0]["workload"]["ioengine"] != "libaio":
        yield "auto did not fall back to libaio"
    if command == "sweep" and [bool(point["skipped"]) for point in result["points"]] != [False, True]:
        yield "io_uring was not skipped"


def without_locked_memory(command: str, result: Json) -> Iterator[str]:
    if command == "measure" and "registered_buffers" in result["points"][0]["engine"]["features"]:
        yield "256 KiB of buffers cannot have been registered"


def on_one_cpu(command: str, result: Json) -> Iterator[str]:
    if tolls(result) and result["instrument"]["cpus"] != [0]:
        yield f"measured CPUs {result['instrument']['cpus']}"


def blind(command: str, result: Json) -> Iterator[str]:
    if any(toll["accounted"] or toll["parts"]["hypervisor"] for toll in tolls(result)):
        yield "a figure from an empty /proc/stat"
    if command == "top" and result["cpu"] is not None:
        yield "a bar from an empty /proc/stat"
    if command == "run" and result["points"][0]["io"]["iops"] is not None:
        yield "a request rate from an empty /proc/diskstats"


def starved(command: str, result: Json) -> Iterator[str]:
    if any(toll["total"] for toll in tolls(result)) or (tolls(result) and "machine_busy" not in warnings(result)):
        yield "a toll from starved hogs"


def throttled(command: str, result: Json) -> Iterator[str]:
    if tolls(result) and "machine_busy" in warnings(result):
        yield "blames other work for the quota"


@dataclass
class Condition:
    under: str = "nothing"
    filesystem: str = "ext4"
    # The commands that must raise each of DOUBTS. No other may, unless it is optional.
    doubts: dict[str, str] = field(default_factory=dict)
    optional: dict[str, str] = field(default_factory=dict)
    # The commands that must refuse, and what they must say. One that has a doubt to raise may do that instead.
    refusals: dict[str, str] = field(default_factory=dict)
    # What doctor must find limited.
    limits: list[str] = field(default_factory=list)
    check: Check = nothing_more
    # How the daemon's probe may end.
    probe: str = "done"

    def faults(self, command: str, done: Done) -> Iterator[str]:
        wanted, optional = (codes_of(command, table) for table in (self.doubts, self.optional))
        if command in self.refusals and (done.status == 1 or not wanted):
            if done.status != 1 or self.refusals[command] not in done.stderr:
                yield f"should refuse, but exited {done.status}: {done.stderr.strip()}"
            return
        result = done.json()
        # A self-test this short may abstain. Only without a CPU to spare must it.
        statuses = {"selftest": [4] if self.under in ("busy", "quota") else [0, 4]}.get(command, [0])
        if done.status not in statuses:
            yield f"exited {done.status}: {failures(result) or done.stderr.strip()}"
        if "points" in result and command != "compare":
            yield from (f"no warning {code}" for code in wanted - warnings(result))
            unwanted = DOUBTS - wanted - optional
            yield from (warning["message"] for warning in result["warnings"] if warning["code"] in unwanted)
            if not warnings(result) & {"machine_busy", "cpu_throttled"}:
                yield from implausible(result)
        if command == "doctor":
            yield from (f"missed the limit on {name}" for name in self.limits if not has_limit(result, name))
        yield from self.check(command, result)

    def __call__(self, shell: Shell) -> None:
        name = self.filesystem if self.under == "nothing" else self.under
        place = shell.output(f"mktemp -d {shell.directory_on(self.filesystem)}/try.XXXXXX")
        data = "head -c 8388608 /dev/urandom >noise; yes | head -c 8388608 >text; sync noise text"
        shell.output(f"cd {place}; chmod 777 .; {data}; iotoll {WRITES} --save b.json")
        for command, arguments in COMMANDS.items():
            done = shell.run(f"cd {place}; under {self.under} iotoll {arguments}")
            try:
                faults = list(self.faults(command, done))
            except Failed as error:
                faults = [str(error)]
            verdict(f"{name}: {command}", "; ".join(faults) or f"status {done.status}", not faults)
        done = shell.run(f"cd {place}; under {self.under} probe-once")
        probe = done.json()["probes"][0]
        # So short a probe may resolve nothing, and then it says so.
        ending = "done" if "lost in the noise" in str(probe["message"]) else probe["reason"] or probe["outcome"]
        is_right = done.status == 0 and ending in self.probe.split()
        verdict(f"{name}: daemon and history", f"{probe['outcome']}: {probe['message']}", is_right)
        left = shell.output(f"ls -A {place}; rm -r {place}").split()
        verdict(f"{name}: files left", left, left == ["a.json", "b.json", "noise", "text"])


def implausible(result: Json) -> Iterator[str]:
    """The hogs must have lost at least what the workers' own clocks show."""
    for toll in tolls(result):
        taken, workers = toll["taken"], toll["parts"]["io_threads"]
        if taken is None:
            if "rounds_set_aside" not in warnings(result):
                yield f"no toll, and no reason among {warnings(result)}"
        elif taken["high"] + 0.05 < workers["low"]:
            yield f"taken {taken} is below the workers' {workers}"


IN_MEMORY = Condition(
    filesystem="tmpfs",
    doubts={"reads_not_from_device": "text writes report bonnie iozone files commit"},
    # tmpfs accepts direct I/O from Linux 6.6.
    refusals=dict.fromkeys(["measure", "sweep", "latency"], "is in memory")
    | dict.fromkeys(["text", "iozone"], "does not support direct I/O"),
    limits=["target's data"],
    probe="error",
)
CONDITIONS = {
    "unprivileged": Condition("unprivileged"),
    "one-cpu": Condition("one-cpu", limits=["CPUs"], check=on_one_cpu, probe="done doubtful"),
    "no-io-uring": Condition(
        "no-io-uring", doubts={"fallback_engine": "measure"}, limits=["io_uring"], check=without_io_uring
    ),
    "memlock": Condition("memlock", check=without_locked_memory),
    "empty-proc": Condition(
        "empty-proc",
        doubts={
            "reads_unverified": "measure text sweep latency bonnie iozone files",
            "accounting_missing": HOGGED,
            "hogs_cannot_yield": HOGGED,
        },
        limits=["/proc/stat", "interrupts", "I/O counters", "yielding"],
        check=blind,
    ),
    "busy": Condition("busy", check=starved, probe="cpu_busy"),
    "uniprocessor": Condition("uniprocessor", check=on_one_cpu),
    "quota": Condition(
        "quota",
        doubts={"cpu_throttled": HOGGED, "hogs_cannot_yield": HOGGED},
        optional={"cpu_throttled": "text latency bonnie files"},
        limits=["CPU quota"],
        check=throttled,
        probe="cannot_yield",
    ),
    "tmpfs": IN_MEMORY,
    # Before Linux 6.10 an overlay has no nameless files, and the daemon will not make its probe file without one.
    "overlay": Condition(filesystem="overlay-on-ext4", probe="done error"),
    "overlay-on-tmpfs": replace(IN_MEMORY, filesystem="overlay-on-tmpfs"),
    "xfs": Condition(filesystem="xfs"),
    "btrfs": Condition(
        filesystem="btrfs",
        doubts={"reads_not_from_device": "text bonnie", "writes_not_to_device": "writes report bonnie"},
    ),
}
CASES: dict[str, Callable[[Shell], None]] = dict(CONDITIONS)
# These change nothing outside their own processes.
HARMLESS = ["unprivileged", "one-cpu", "no-io-uring", "memlock", "empty-proc", "busy"]
