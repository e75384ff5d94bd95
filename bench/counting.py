#!/usr/bin/env python3
"""Does `watch` count all file I/O and nothing else? Takes about 4 minutes, and needs root, fio, perf, bindfs and
RocksDB's db_bench."""

import json
import os
import re
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import IOTOLL, ROOT, Json, background, main, output, verdict

SECONDS = 5
TREE_FILES = 20_000
LOOP = (sys.executable, ROOT / "bench" / "loads.py")
# Frames under which perf's samples are a call or a fault on a file. The programs below have files only on the disk.
FILE_CALLS = re.compile(
    r"__(x64|arm64|se|do)_sys_(p?read|p?write|open|close|new|stat|getdents|lseek|fcntl|f?d?a?t?a?sync|fallocate|ftrunc|unlink"
    r"|rename|fadvise|readahead|access|readlink|fstatfs)|filemap_|do_read_fault|ext4_|xfs_"
)
FAULTS = re.compile(r"exc_page_fault|do_page_fault|_sys_m(un)?map")
ANONYMOUS = re.compile(r"anonymous_page|wp_page_copy")


def kernel_s() -> float:
    columns = [int(word) for word in Path("/proc/stat").read_text().split()[1:8]]
    return (columns[2] + columns[5] + columns[6]) / os.sysconf("SC_CLK_TCK")


def watch_beside_proc_stat() -> tuple[Json, float]:
    """A watch, and the cores of kernel time in /proc/stat from when it has started."""
    with background(IOTOLL, "watch", "--runtime", SECONDS, "--json") as watch:
        time.sleep(0.7)
        before, start = kernel_s(), time.monotonic()
        time.sleep(SECONDS - 0.7)
        cores = (kernel_s() - before) / (time.monotonic() - start)
        return json.loads(watch.communicate()[0])["watch"], cores


def judge(name: str, command: tuple[object, ...], is_io: bool) -> None:
    with background(*command):
        time.sleep(0.5)
        seen, cores = watch_beside_proc_stat()
    kernel = {part: estimate["value"] for part, estimate in seen["kernel"].items()}
    # A server's user time is in the total, and is not the kernel's.
    share = (kernel["cores"] - kernel["not_io"] - kernel["undecided"]) / cores
    undecided = kernel["undecided"] / kernel["cores"]
    figures = f"{share:.3f} of {cores:.2f} cores; undecided {undecided:.1%}; all {kernel['cores'] / cores:.2f}"
    is_right = 0.85 <= share <= 1.15 if is_io else share <= 0.02
    verdict(name, figures, "0.85 to 1.15" if is_io else "≤ 0.02", is_right and undecided < 0.05)


def fio(data: Path, *flags: str) -> tuple[object, ...]:
    return (
        "fio",
        "--name=job",
        f"--filename={data}",
        "--rw=randread",
        "--time_based",
        "--runtime=60",
        "--thread",
        *flags,
    )


@contextmanager
def through_fuse(directory: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name, background("bindfs", "-f", "-o", "direct_io", directory, name):
        while not os.path.ismount(name):
            time.sleep(0.05)
        yield Path(name)


def io(data: Path) -> None:
    for load in ["cached_read", "tiny_writes", "map_read", "map_write", "open_close", "stat", "sendfile"]:
        judge(load, (*LOOP, load, data), is_io=True)
    os.sync()
    queued = ("--direct=1", "--iodepth=8")
    judge("libaio", fio(data, "--ioengine=libaio", *queued), is_io=True)
    judge("io_uring", fio(data, "--ioengine=io_uring", *queued), is_io=True)
    judge("SQPOLL", fio(data, "--ioengine=io_uring", "--sqthread_poll", *queued), is_io=True)
    with through_fuse(data.parent) as mount:
        judge("FUSE", (*LOOP, "cached_read", mount / data.name), is_io=True)


def other(data: Path) -> None:
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as in_memory:
        link = data.with_name("link")
        link.symlink_to(in_memory.name)
        judge("stat on tmpfs", (*LOOP, "stat", in_memory.name), is_io=False)
        judge("the same through a link on the disk", (*LOOP, "stat", link), is_io=False)
    judge("stat in /sys", (*LOOP, "stat", "/sys/devices/system/cpu/online"), is_io=False)
    judge("open in /proc", (*LOOP, "open_close", "/proc/sys/kernel/osrelease"), is_io=False)
    for load in ["shared_memory", "sockets", "poll_proc", "loopback"]:
        judge(load, (*LOOP, load, data), is_io=False)


def by_perf(program: str, maps_files: bool, scratch: Path) -> tuple[float, float]:
    """Cores of a program's file calls and faults: by a watch, and by perf in the same seconds."""
    record = ("perf", "record", "-a", "-g", "-e", "cpu-clock", "-c", 1_013_000, "-o", scratch / "perf.data")
    with background(IOTOLL, "watch", "--runtime", SECONDS + 2, "--hog", "none", "--json") as watch:
        output(*record, "--", "sleep", SECONDS + 2)
        rows = json.loads(watch.communicate()[0])["watch"]["programs"]
    stacks = output("perf", "script", "-i", scratch / "perf.data", "-F", "comm,ip,sym").split("\n\n")

    def is_on_a_file(stack: str) -> bool:
        is_fault = maps_files and FAULTS.search(stack) and not ANONYMOUS.search(stack)
        return stack.strip().startswith((program, "rocksdb")) and bool(FILE_CALLS.search(stack) or is_fault)

    watched: float = sum(row["own"]["value"] for row in rows if row["name"] == program)
    return watched, sum(map(is_on_a_file, stacks)) * 1.013e-3 / (SECONDS + 2)


def make_tree(top: Path) -> Path:
    for number in range(TREE_FILES):
        directory = top / str(number % 20) / str(number % 400)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / str(number)).write_bytes(bytes(2000))
    os.sync()
    return top


def again(script: str, *arguments: object) -> tuple[object, ...]:
    return ("sh", "-c", f"trap exit TERM; while :; do {script}; done", *arguments)


def programs(data: Path) -> None:
    tree = make_tree(data.with_name("tree"))
    database = data.with_name("rows.sqlite")
    with sqlite3.connect(database) as connection:
        connection.execute("create table rows (text)")
        connection.executemany("insert into rows values (?)", ((os.urandom(1000),) for _ in range(100_000)))
    query = "pragma mmap_size = 1000000000; select count(*) from rows where length(text) > 0"
    rocksdb = ("db_bench", f"--db={data.with_name('rocksdb')}", "--num=500000", "--compression_type=none")
    output(*rocksdb, "--benchmarks=fillrandom")
    commands = {
        "find": again('find "$0" -size +1M', tree),
        "tar": again('tar cf "$0.tar" "$0"', tree),
        "sqlite3": again('sqlite3 "$0" "$1" >/dev/null', database, query),
        "db_bench": (*rocksdb, "--use_existing_db", "--benchmarks=readwhilewriting", "--duration=60"),
    }
    for program, command in commands.items():
        with background(*command):
            time.sleep(1)
            watched, sampled = by_perf(program, program == "sqlite3", data.parent)
        ratio = watched / sampled
        verdict(program, f"{ratio:.2f} of perf's {sampled:.2f} cores", "0.85 to 1.15", abs(ratio - 1) <= 0.15)


def calls(data: Path) -> None:
    paced = fio(data, "--direct=1", "--rate_iops=2000", "--output-format=json")
    loads = [
        ("tiny writes", (*LOOP, "tiny_writes", data), data.with_name("app.log"), "written", 16),
        ("cached reads", (*LOOP, "cached_read", data), data, "read", 65536),
        ("fio at 2000 IOPS", paced, data, "read", 4096),
        ("fio with io_uring", (*paced, "--ioengine=io_uring", "--iodepth=4"), data, "read", 4096),
    ]
    for name, command, file, way, size in loads:
        with background(*command) as load:
            seen = json.loads(output(IOTOLL, "watch", "--json"))["watch"]
            load.terminate()
            said = load.communicate()[0]
        own = json.loads(said[said.index("{") :])["jobs"][0]["read"]["iops"] if command[0] == "fio" else float(said)
        row = next(row for row in seen["files"] if row["path"] == str(file))
        ratios = [row["calls_per_s"] / own, row[f"asked_{way}_bytes_per_s"] / own / size]
        figures = "calls {:.3f}, bytes {:.3f}".format(*ratios) + f" of {own:.0f} a second"
        verdict(name, figures, "within 10%", all(abs(ratio - 1) <= 0.1 for ratio in ratios))


if __name__ == "__main__":
    main(__doc__, {case.__name__: case for case in (io, other, programs, calls)})
