#!/usr/bin/env python3
"""Is the daemon cheap, polite, right and hard to hurt? Takes about 30 minutes, and needs root, fio and
node_exporter."""

import json
import random
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from common import COUNT, CPUS, IOTOLL, ROOT, Json, background, iotoll, main, note, output, peak_mib, verdict
from watching import READS, timer_us

# Only the cases `idle` and `busy` trace.
DAEMON = (IOTOLL, "daemon", "--no-trace")
UNLIMITED = ("--max-cpu-busy", 100, "--max-sibling-busy", 100, "--max-disk-busy", 100)


@dataclass
class Server:
    process: "subprocess.Popen[str]"
    port: int

    def get(self, path: str) -> str:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request("GET", path)
        return connection.getresponse().read().decode()

    def latest(self) -> Json:
        latest: Json = json.loads(self.get("/api/v1/latest"))
        return latest

    def outcomes(self) -> dict[str, int]:
        counts = self.latest()["targets"][0]["counts"]
        return {count["reason"] or count["outcome"]: count["count"] for count in counts if count["count"]}

    def wait_for_probes(self, count: int) -> None:
        while sum(self.outcomes().values()) < count:
            time.sleep(1)

    def cpu_s(self, thread: int | str = "*") -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").glob(str(thread))
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def written_bytes(self) -> int:
        return int(re.findall(r"\nwrite_bytes: (\d+)", Path(f"/proc/{self.process.pid}/io").read_text())[0])


@contextmanager
def serving(*command: object) -> Iterator[Server]:
    """The command's last word is completed with an address."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with background(*command[:-1], f"{command[-1]}=127.0.0.1:{port}") as process:
        while process.poll() is None:
            with suppress(ConnectionError):
                Server(process, port).get("/healthz")
                break
            time.sleep(0.05)
        yield Server(process, port)


@contextmanager
def daemon(data: Path, *flags: object) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory(dir=data.parent) as state,
        serving(*DAEMON, "--state-dir", state, *flags, "--listen") as server,
    ):
        yield server


def costs(servers: list[Server], scraped: list[Server], seconds: int) -> list[float]:
    """In percent of a CPU."""
    before, start = [server.cpu_s() for server in servers], time.monotonic()
    for _ in range(seconds):
        for server in scraped:
            server.get("/metrics")
        time.sleep(1)
    elapsed = time.monotonic() - start
    return [(server.cpu_s() - cpu_s) * 100 / elapsed for server, cpu_s in zip(servers, before, strict=True)]


def passive(data: Path) -> None:
    with (
        daemon(data) as own,
        daemon(data) as scraped,
        serving("prometheus-node-exporter", "--web.listen-address") as peer,
    ):
        servers = [own, scraped, peer]
        costs(servers, [scraped, peer], 45)
        cpu = costs(servers, [scraped, peer], 90)
        memory = [peak_mib(server.process.pid) for server in servers]
    verdict("passive CPU", f"{cpu[0]:.3f}%", "≤ 0.05", cpu[0] <= 0.05)
    verdict("passive memory", f"{memory[0]:.1f} MiB", "≤ 10", memory[0] <= 10)
    note(f"scraped each second: {cpu[1]:.3f}% and {memory[1]:.1f} MiB")
    note(f"node_exporter, scraped each second: {cpu[2]:.2f}% and {memory[2]:.1f} MiB")


def traced(data: Path, name: str, load: AbstractContextManager[object], limit: float) -> None:
    """As a sum of parts: what tracing took by its own clocks, its timers, the daemon's other threads, and the
    sampler's other work, which a daemon that does not trace shows."""
    each_us, state, seconds = timer_us(data), data.with_name(f"traced-{limit}"), 50
    with load, daemon(data) as plain, serving(IOTOLL, "daemon", "--state-dir", state, "--listen") as own:

        def counts() -> list[float]:
            other_threads_s = own.cpu_s() - own.cpu_s(own.process.pid)
            return [other_threads_s, plain.cpu_s(plain.process.pid), plain.cpu_s(), own.written_bytes()]

        time.sleep(12)
        before, since_s = counts(), int(time.time())
        time.sleep(seconds)
        others, sampler, untraced, written = (
            (now - then) / seconds for now, then in zip(counts(), before, strict=True)
        )
        mib = peak_mib(own.process.pid)
    report = iotoll("watch", "--state-dir", state, "--since", f"@{since_s}")
    timers = len(CPUS) * each_us * 1e3 / report["record"]["seen"]["period_ns"]
    parts = [100 * part for part in (report["instrument"]["own_cost"], timers, others + sampler)]
    figures = "{:.2f}%: tracing {:.2f}, timers {:.2f}, the rest {:.2f}".format(sum(parts), *parts)
    iops = report["watch"]["total"]["ios_per_s"]
    verdict(f"CPU, {name}", f"{figures}; {iops:.0f} IOPS", f"≤ {limit}", sum(parts) <= limit)
    verdict(f"memory, {name}", f"{mib:.1f} MiB", "≤ 48", mib <= 48)
    verdict(f"writes, {name}", f"{written / 1024:.1f} KiB/s", "≤ 10", written <= 10 * 1024)
    about_it = [found["code"] for found in report["findings"] if str(state) in (found["path"] or "")]
    verdict(f"findings about its history, {name}", str(about_it), "none", not about_it)
    note(f"without tracing, {100 * untraced:.3f}%")


def idle(data: Path) -> None:
    traced(data, "idle", nullcontext(), 0.25)


def busy(data: Path) -> None:
    traced(data, "20,000 IOPS", background(IOTOLL, data, *READS, "--iodepth", 8, "--rate-iops", 20_000), 1.5)


def neighbour(data: Path) -> None:
    """Its share of the CPU, which unlike its count does not follow the host's clock speed."""

    def share(pid: int) -> float:
        stat, start = Path(f"/proc/{pid}/schedstat"), time.monotonic()
        before = int(stat.read_text().split()[0])
        time.sleep(3)
        return (int(stat.read_text().split()[0]) - before) / 1e9 / (time.monotonic() - start)

    def beside(*flags: object) -> float:
        with (
            tempfile.TemporaryDirectory(dir=data.parent) as state,
            serving("taskset", "-c", CPUS[-1], *DAEMON, "--state-dir", state, *flags, "--listen"),
        ):
            time.sleep(4)
            return share(process.pid)

    probe = ("--probe", data, *UNLIMITED, "--probe-bs", "4k", "--probe-rate-iops")
    with background("taskset", "-c", CPUS[-1], COUNT, 600, new_session=True) as process:
        rounds = [(beside(), beside(*probe, 10), beside(*probe, 4000)) for _ in range(5)]
    kept, at_most = (median(shares[index] / shares[0] for shares in rounds) * 100 for index in (1, 2))
    verdict("a busy process in another session, on the hog's CPU", f"keeps {kept:.1f}%", "≥ 97", kept >= 97)
    note(f"beside the reads of the fastest probe too, {at_most:.1f}%; by default a probe would avoid so busy a CPU")


def fio(data: Path, size: str, rate: int, seconds: int) -> tuple[object, ...]:
    flags = f"--name=load --rw=randread --direct=1 --time_based --bs={size} --rate_iops={rate} --runtime={seconds}"
    return ("fio", "--readonly", f"--filename={data}", "--output=/dev/null", *flags.split())


def half_loaded(data: Path) -> None:
    with ExitStack() as stack:
        for cpu in CPUS:
            load = "--name=busy --ioengine=cpuio --cpuload=45 --time_based --runtime=120"
            stack.enter_context(background("taskset", "-c", cpu, "fio", *load.split(), new_session=True))
        stack.enter_context(background(*fio(data, "16k", 1500, 120), new_session=True))
        server = stack.enter_context(daemon(data, "--probe", data, "--probe-every", 8))
        time.sleep(1.5)
        latest = server.latest()
        server.wait_for_probes(12)
        outcomes = server.outcomes()
    figures = f"{outcomes}, with CPUs {100 - latest['cpu']['idle']:.0f}% busy and 1500 reads a second"
    verdict("a half-loaded server", figures, "8 of 12 give a figure", outcomes.get("done", 0) >= 8)


def generate(root: Path, cpus: int, lines: int) -> int:
    """A machine with an NVMe queue for each CPU. Returns the bytes of its files in proc."""
    device = root / "sys/devices/pci0/0000:01:00.0"
    for directory in device / "msi_irqs", device / "nvme0/nvme0n1", root / "sys/block", root / "proc":
        directory.mkdir(parents=True)
    (device / "driver").symlink_to("nvme")
    (device / "nvme0/nvme0n1/device").symlink_to(device / "nvme0")
    (root / "sys/block/nvme0n1").symlink_to(device / "nvme0/nvme0n1")
    for line in range(cpus):
        (device / "msi_irqs" / str(line)).touch()
    rows = (f"{line:4}:{f'{line * 977:11}' * cpus} PCI-MSI {line}-edge queue{line}\n" for line in range(lines))
    texts = {
        "stat": "".join(f"cpu{cpu} 123456 789 23456 98765432 3456 0 789 0 0 0\n" for cpu in [" ", *range(cpus)]),
        "interrupts": "".join(f"CPU{cpu:<8}" for cpu in range(cpus)) + "\n" + "".join(rows),
        "diskstats": "259 0 nvme0n1 9 0 72 1 0 0 0 0 0 1 1\n",
    }
    return sum((root / "proc" / name).write_text(text) for name, text in texts.items())


def large(data: Path) -> None:
    """The daemon sets a source's period to the milliseconds of CPU that reading it takes."""
    sizes = (128, 500), (256, 1000), (512, 2000)
    megabytes = [generate(data.with_name(f"root{cpus}"), cpus, lines) / 1e6 for cpus, lines in sizes]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(daemon(data, "--sample-root", data.with_name(f"root{cpus}"))) for cpus, _ in sizes
        ]
        time.sleep(65)
        cpu = costs(servers, [], 120)
        periods = [server.latest()["health"]["sample_periods_s"] for server in servers]
        memory = peak_mib(servers[-1].process.pid)
    for (cpus, lines), size, percent, period in zip(sizes, megabytes, cpu, periods, strict=True):
        note(f"{cpus} CPUs, {lines} interrupts, {size:.1f} MB: {percent:.2f}% of a CPU, periods {period}")
    each = [period["interrupts"] / size for period, size in zip(periods, megabytes, strict=True)]
    verdict("cost of a reading", f"{[round(ms, 1) for ms in each]} ms a MB", "linear", each[-1] <= 1.5 * each[-2])
    verdict("512 CPUs", f"{cpu[-1]:.2f}% and {memory:.0f} MiB", "≤ 0.4, for four sources", cpu[-1] <= 0.4)


def kills(data: Path) -> None:
    rng, state = random.Random(1), data.with_name("killed")
    served: dict[int, Json] = {}
    flags = ("--state-dir", state, "--probe", data, "--probe-every", 1, "--probe-runtime", "500ms", *UNLIMITED)
    lost = 0
    for turn in range(100):
        with serving(*DAEMON, *flags, "--listen") as server:
            # Every other kill comes the moment that a new probe is served.
            end, known = time.monotonic() + (10 if turn % 2 else rng.uniform(0, 4)), len(served)
            while time.monotonic() < end and not (turn % 2 and len(served) > known):
                if probe := server.latest()["targets"][0]["last_probe"]:
                    served[probe["id"]] = probe
            server.process.kill()
        kept = iotoll("history", "--state-dir", state)["probes"]
        lost += sum(probe not in kept for probe in served.values())
    verdict("100 SIGKILLs", f"the history opened each time; {lost} of {len(served)} served probes lost", "0", lost == 0)


def slow(data: Path) -> None:
    for count in 200, 900:
        with daemon(data) as server, ExitStack() as stack:
            clients = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(count)]
            waits, ages = [], []
            for letter in b"GET /metrics HTTP/1.1\r\nHost: slow\r\nA: ":
                for client in clients[::2]:
                    with suppress(OSError):
                        client.send(bytes([letter]))
                start = time.monotonic()
                server.get("/metrics")
                waits.append(time.monotonic() - start)
                ages.append(int(time.time()) - server.latest()["time_s"])
                time.sleep(0.1)
        figures = f"slowest scrape {max(waits) * 1e3:.0f} ms, oldest sample {max(ages)} s"
        verdict(f"{count} slow or idle connections", figures, "≤ 2 s", max(*waits, *ages) <= 2)


def cluster(_: Path) -> None:
    """The daemon's own code on a simulated node, with 250 pods and 20,000 short ones a day."""
    test = ("--lib", "a_day_on_a_crowded_node", "--", "--ignored", "--nocapture")
    printed = output("cargo", "test", "--locked", "--manifest-path", ROOT / "Cargo.toml", *test)
    early, late = (json.loads(line) for line in re.findall(r"\{.*\}", printed))
    figures = f"{late['most']} in a scrape, and {late['all']} in a day"
    verdict("a crowded node's series", figures, "no more in a scrape than after 2 hours", late["most"] <= early["most"])
    sizes = [run["peak_kib"] / 1024 for run in (early, late)]
    figures = "{:.1f} MiB after 2 hours, and {:.1f} after a day".format(*sizes)
    verdict("its memory", figures, "within 2 MiB", sizes[1] - sizes[0] <= 2)


if __name__ == "__main__":
    cases = (idle, busy, passive, neighbour, half_loaded, large, kills, slow, cluster)
    main(__doc__, {case.__name__: case for case in cases})
