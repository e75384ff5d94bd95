#!/usr/bin/env python3
"""Can the daemon say afterwards who caused a spike, and is its history small and quick? Takes about 4 minutes, and
needs root, zstd, GNU time, chromium and chromedriver. IOTOLL_PICTURES names a directory for pictures of the pages."""

import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import busy_week
from browser import browsing
from common import IOTOLL, Json, background, iotoll, main, note, output, peak_mib, percent, verdict
from daemon import Server, serving
from watching import cgroup, inside

MIB = 1 << 20


@contextmanager
def daemon(state: Path, *flags: object) -> Iterator[Server]:
    with serving(IOTOLL, "daemon", "--state-dir", state, *flags, "--listen") as server:
        yield server


def logger(data: Path) -> tuple[object, ...]:
    """It writes 16 bytes at a time."""
    program = data.with_name("applog")
    shutil.copy(shutil.which("dd") or "dd", program)
    return (program, "if=/dev/zero", f"of={data.with_name('app.log')}", "bs=16")


def past(state: Path, since_s: float, until_s: float, *flags: object) -> Json:
    return iotoll("watch", "--state-dir", state, "--since", f"@{since_s:.0f}", "--until", f"@{until_s:.0f}", *flags)


def series(server: Server, group: Path) -> float | None:
    pattern = rf'^iotoll_cgroup_io_cpu_seconds_total{{cgroup="/{group.name}".* (\S+)$'
    values = re.findall(pattern, server.get("/metrics"), re.MULTILINE)
    return sum(map(float, values)) if values else None


def incident(data: Path) -> None:
    state = data.with_name("incident")
    with daemon(state) as server, cgroup("logger") as group:
        time.sleep(6)
        for job in range(70):
            with cgroup(f"job{job}") as short:
                output(*inside(short, "timeout", 0.25, *logger(data)), ok=(124,))
                # The daemon names a cgroup by its directory.
                time.sleep(0.2)
        time.sleep(5)
        taken = len(set(re.findall(r'cgroup="([^"]*-job\d+)"', server.get("/metrics"))))
        with background(*inside(group, "timeout", 20, *logger(data))) as load:
            time.sleep(2)
            first = series(server, group)
            live = iotoll("watch", "--runtime", 14)["watch"]
            until_s = time.time()
            load.communicate()
        time.sleep(4)
        last = series(server, group)
        server.process.kill()
    figures = f"{taken} short jobs had series; the spike's began at {first} s and ended at {last or 0:.1f} s"
    verdict("the metrics", figures, "it has one, from zero", first == 0 and (last or 0) > 5)

    spike = iotoll("history", "--state-dir", state)["spikes"][-1]
    result = past(state, spike["since_s"], spike["until_s"])
    codes = [finding["code"] for finding in result["findings"]]
    named = [result["watch"]["programs"][0]["name"], Path(result["watch"]["files"][0]["path"]).name, *codes[:1]]
    figures = f"{named}, for {spike['until_s'] - spike['since_s']} s; listed as {spike['program']}, {spike['finding']}"
    is_right = named[:2] == ["applog", "app.log"] and codes[:1] == [spike["finding"]] and "hot_path" not in named
    verdict("after a SIGKILL", figures, "the program, the file and the cause", is_right)

    kept = past(state, until_s - live["elapsed_s"], until_s)["watch"]["total"]["cores"]
    seen = live["total"]["cores"]
    ratio = kept["value"] / seen["value"]
    agrees = abs(ratio - 1) <= 0.1 or (kept["low"] <= seen["high"] and seen["low"] <= kept["high"])
    verdict("over a live watch", f"{percent(kept)} over {percent(seen)}: {ratio:.3f}", "within 10%", agrees)


def click_through(server: Server, width: int, is_private: bool) -> None:
    pictures = os.environ.get("IOTOLL_PICTURES")
    with browsing(width) as browser:

        def look(name: str) -> str:
            if pictures:
                browser.photograph(Path(pictures) / f"{name}-{width}.png")
            checks[f"{name} fits"] = browser.value("document.documentElement.scrollWidth") <= width
            return str(browser.value("document.body.innerText"))

        checks: dict[str, bool] = {}
        browser.go(f"http://127.0.0.1:{server.port}/")
        look("status")
        checks["the chart is in view"] = (
            browser.value("document.querySelector('.plot').getBoundingClientRect().y") < 600
        )
        browser.click("a.pointer", -1)
        text = look("spike")
        source = browser.value("document.documentElement.outerHTML")
        checks["it names the cgroup"] = "-logger" in text
        checks["it has a flame graph"] = browser.value("document.querySelectorAll('svg.flame g').length") > 3
        checks["private names"] = [name in source for name in ("applog", "app.log")] == [is_private] * 2
        checks["it says how to see them"] = ("sudo iotoll watch --since" in text) != is_private

        address, answer = browser.value("location.href"), browser.value("document.querySelector('.verdict').innerText")
        browser.click("a.column", 0)
        checks["a moment opens"] = "From the history" in look("moment") and browser.value("location.href") != address
        browser.click(".links a", -1)
        browser.click(".links a", 0)
        checks["the list has the same address"] = browser.value("location.href") == address
        browser.go(address)
        checks["the address can be shared"] = browser.value("document.querySelector('.verdict').innerText") == answer
    failed = [name for name, passed in checks.items() if not passed]
    verdict(f"{width} pixels", f"{len(checks) - len(failed)} of {len(checks)} checks {failed or ''}", "all", not failed)


def page(data: Path) -> None:
    state = data.with_name("page")
    with daemon(state), cgroup("logger") as group:
        time.sleep(18)
        output(*inside(group, "timeout", 6, *logger(data)), ok=(124,))
        time.sleep(5)
    config = data.with_name("page.toml")
    for width, is_private in (360, False), (1400, True):
        config.write_text(f"serve_private = {json.dumps(is_private)}")
        # Without tracing, the browser's own I/O cannot become the newest spike.
        with daemon(state, "--config", config, "--no-trace") as server:
            click_through(server, width, is_private)


def timed(*arguments: object) -> tuple[float, float]:
    """The seconds and MiB that a command takes. GNU time is small, and a child starts with its parent's peak."""
    start = time.monotonic()
    command = ["time", "-f", "%M", IOTOLL, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return time.monotonic() - start, int(done.stderr.split()[-1]) / 1024


def queries(name: str, state: Path, end_s: int, weeks: int) -> None:
    rng, period_s = random.Random(1), 2 * busy_week.WEEK_S
    oldest_s = end_s - busy_week.WEEK_S - (weeks - 1) * period_s
    stretches = [(oldest_s, end_s), (end_s - 3595, end_s - 5), (oldest_s + 3700, end_s - 65)]
    stretches += [(end_s - rng.randrange(4000, busy_week.WEEK_S), end_s - rng.randrange(3600)) for _ in range(4)]
    commands: list[tuple[str, ...]] = [
        ("watch", "--since", f"@{since_s}", "--until", f"@{until_s}") for since_s, until_s in stretches
    ]
    commands += [(*commands[2], "--cgroup", "/kubepods.slice"), (*commands[2], "--json")]
    costs = [timed(*command, "--state-dir", state) for command in [*commands, ("history", "--since", "all")]]
    seconds, mib = (max(cost[at] for cost in costs) for at in (0, 1))
    figures = f"the slowest of {len(costs)} took {seconds:.2f} s, and the largest {mib:.0f} MiB"
    verdict(name, figures, f"≤ {weeks} s and {100 * weeks} MiB", seconds <= weeks and mib <= 100 * weeks)


def flood(server: Server) -> None:
    waits, ages = [], []
    with ThreadPoolExecutor(20) as pool:
        pages = [pool.submit(server.get, f"/watch?since={minutes}m") for minutes in range(9000, 9200)]
        while not all(page.done() for page in pages):
            start = time.monotonic()
            server.get("/metrics")
            waits.append(time.monotonic() - start)
            ages.append(int(time.time()) - server.latest()["time_s"])
            time.sleep(0.05)
    answered = sum("<html" in page.result() for page in pages)
    figures = f"{answered} answered; slowest scrape {max(waits) * 1e3:.0f} ms, oldest sample {max(ages)} s"
    verdict("200 queries, 20 at once", figures, "some answered, ≤ 2 s", answered > 0 and max(*waits, *ages) <= 2)
    note(f"the daemon's peak memory was {peak_mib(server.process.pid):.0f} MiB")


def week(data: Path) -> None:
    state = data.with_name("week")
    history = state / "history.sqlite"
    with daemon(state, "--no-trace"):
        pass
    made = busy_week.Week(iotoll("watch", "--runtime", 1)["record"], int(time.time()) // 3600 * 3600)
    made.write(history)

    def size() -> int:
        return sum(file.stat().st_size for file in state.iterdir())

    def waiting() -> int:
        with closing(sqlite3.connect(history, timeout=600)) as database:
            select = "SELECT count(*) FROM steps WHERE NOT is_summed AND level < 3 AND since_s < ?"
            return int(database.execute(select, (made.end_s,)).fetchone()[0])

    note(f"{waiting()} steps of {size() / MIB:.0f} MiB, before the daemon sums and thins them")
    # With little room, the daemon would drop what it has not yet summed.
    with daemon(state, "--history-size", "1G"):
        while waiting():
            time.sleep(1)
    with daemon(state) as server:
        verdict("a week's size", f"{size() / MIB:.1f} MiB", "≤ 64", size() <= 64 * MIB)
        flood(server)

    listed = iotoll("history", "--state-dir", state, "--since", "all", "--step", "24h")["spikes"]
    opened = [past(state, own["since_s"], own["until_s"])["watch"] for own in listed if own["since_s"] < made.end_s]
    kept = sum(own["elapsed_s"] == busy_week.SPIKE_S and own["programs"][0]["name"] == "backup" for own in opened)
    verdict("spikes kept whole", f"{kept} of {busy_week.SPIKES}", "all", kept == busy_week.SPIKES)
    whole = past(state, made.end_s - busy_week.WEEK_S, made.end_s)["watch"]
    expected = 1 + 2 * busy_week.SPIKES * busy_week.SPIKE_S / busy_week.WEEK_S
    ratio = whole["total"]["cores"]["value"] / expected
    figures = f"{ratio:.4f} of its cost, over {whole['elapsed_s'] / 86_400:.3f} days"
    verdict("the whole week", figures, "all", abs(ratio - 1) < 0.01 and whole["elapsed_s"] >= busy_week.WEEK_S)
    queries("queries", state, made.end_s, 1)
    busy_week.repeat(history, 10, 2 * busy_week.WEEK_S)
    queries(f"at ten times the watches, {size() / MIB:.0f} MiB", state, made.end_s, 10)


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (incident, page, week)})
