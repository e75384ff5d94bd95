"""The faults of findings.py, each with a broken and a cured command that do the same useful work, and healthy loads."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from common import ROOT, background, output, write_random


@dataclass
class Load:
    """Shell commands. `prepare` runs before each measurement of `command`, and is no part of it."""

    command: str
    prepare: str = "true"


@dataclass
class Fault:
    broken: Load
    cured: Load
    _: KW_ONLY
    # If not, the cure puts other work in the cause's place, and the saving has no target.
    removes_cause: bool = True


Scene = Callable[[Path], AbstractContextManager[Fault]]
FIO = "fio --name=job --output=/dev/null --thread"


def shell(command: str) -> None:
    output("sh", "-ec", command)


def evict(path: Path) -> str:
    return f"dd if={path} iflag=nocache count=0 status=none"


def repeat(times: int, command: str) -> str:
    return f"for n in $(seq {times}); do {command}; done"


def data(directory: Path, mebibytes: int) -> Path:
    path = directory.parent / f"data-{mebibytes}"
    return path if path.exists() else write_random(path, mebibytes)


def tree(top: Path, directories: int, files: int, size: int) -> Path:
    for number in range(directories * files):
        path = top / f"d{number // files}" / f"f{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x" * size)
    shell(f"sync -f {top}")
    return top


@contextmanager
def cgroup(name: str, limit: str) -> Iterator[str]:
    """Yields a command that moves its shell there."""
    is_v1 = Path("/sys/fs/cgroup/memory").is_dir()
    group = Path("/sys/fs/cgroup/memory" if is_v1 else "/sys/fs/cgroup") / f"iotoll-bench-{name}"
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if is_v1 else "memory.max")).write_text(limit)
        yield f"echo $$ >{group}/cgroup.procs"
    finally:
        group.rmdir()


@contextmanager
def mounted(point: Path, command: str) -> Iterator[Path]:
    point.mkdir()
    shell(f"{command} {point}")
    try:
        yield point
    finally:
        shell(f"umount {point}")


def btrfs(directory: Path, name: str, options: str) -> AbstractContextManager[Path]:
    image = directory / f"{name}.img"
    shell(f"truncate -s 1g {image}; mkfs.btrfs -q {image}")
    return mounted(directory / name, f"mount -o loop,{options} {image}")


@contextmanager
def small_calls(directory: Path) -> Iterator[Fault]:
    write = f"dd if=/dev/zero of={directory}/log status=none"
    fresh = f"rm -f {directory}/log"
    yield Fault(Load(f"{write} bs=16 count=2048k", fresh), Load(f"{write} bs=64k count=512", fresh))


@contextmanager
def frequent_syncs(directory: Path) -> Iterator[Fault]:
    rows = "".join(f"insert into t values ({number}, 'some text');\n" for number in range(2000))
    (directory / "each.sql").write_text(rows)
    (directory / "once.sql").write_text(f"begin;\n{rows}commit;\n")
    fresh = f"rm -f {directory}/db; sqlite3 {directory}/db 'create table t (a, b)'"
    yield Fault(*(Load(f"sqlite3 {directory}/db <{directory}/{name}.sql", fresh) for name in ("each", "once")))


@contextmanager
def path_lookups(directory: Path) -> Iterator[Fault]:
    top = tree(directory / "tree", 100, 100, 0)
    yield Fault(*(Load(repeat(60, f"find {start} -size +0 -path '*/d7/*' -type f")) for start in (top, top / "d7")))


@contextmanager
def remapping(directory: Path) -> Iterator[Fault]:
    start = (
        f"import mmap; f = open('{data(directory, 256)}'); new = lambda: mmap.mmap(f.fileno(), 0, prot=1); m = new()"
    )
    loads = (f'{sys.executable} -c "{start}\nfor _ in range(300): {each}[::65536]"' for each in ("new()", "m"))
    yield Fault(*(Load(load, f"cat {data(directory, 256)} >/dev/null") for load in loads))


@contextmanager
def memory_limit(directory: Path) -> Iterator[Fault]:
    path = data(directory, 256)
    read = repeat(12, f"dd if={path} of=/dev/null bs=128k status=none")
    with cgroup("tight", "64M") as tight, cgroup("roomy", "1G") as roomy:
        yield Fault(Load(f"{tight}; {read}", evict(path)), Load(f"{roomy}; {read}", f"cat {path} >/dev/null"))


@contextmanager
def cache_churn(directory: Path) -> Iterator[Fault]:
    """The limit stands in for a machine whose cache is full."""
    path = data(directory, 2048)
    with cgroup("full", "128M") as join:
        read = f"{join}; dd if={path} of=/dev/null bs=4M status=none"
        yield Fault(Load(read, evict(path)), Load(f"{read} iflag=direct", evict(path)), removes_cause=False)


@contextmanager
def readahead_wasted(directory: Path) -> Iterator[Fault]:
    path = data(directory, 2048)
    read = f"{FIO} --filename={path} --readonly --ioengine=mmap --rw=randread --number_ios=1500 --loops=3"
    yield Fault(*(Load(f"{read} --fadvise_hint={hint}", evict(path)) for hint in ("0", "1")))


@contextmanager
def small_requests(directory: Path) -> Iterator[Fault]:
    path = data(directory, 256)
    read = f"{FIO} --filename={path} --readonly --rw=read --bs=4k --size=160m"
    yield Fault(*(Load(f"{read} --fadvise_hint={hint}", evict(path)) for hint in ("random", "0")), removes_cause=False)


@contextmanager
def compression(directory: Path) -> Iterator[Fault]:
    text = directory / "text"
    text.write_bytes((b"".join(path.read_bytes() for path in sorted(ROOT.glob("src/**/*.rs"))) * 30)[: 20 << 20])
    with btrfs(directory, "dear", "compress=zstd:15") as dear, btrfs(directory, "cheap", "compress=lzo") as cheap:
        yield Fault(*(Load(f"cp {text} {to}; sync -f {to}", f"rm -f {to}/text; sync -f {to}") for to in (dear, cheap)))


@contextmanager
def copy_up(directory: Path) -> Iterator[Fault]:
    lower = tree(directory / "lower", 30, 100, 65536)
    merged = directory / "merged"
    merged.mkdir()
    unmount = f"! mountpoint -q {merged} || umount {merged}"
    layers = f"lowerdir={lower},upperdir={directory}/upper,workdir={directory}/work"
    fresh = f"{unmount}; cd {directory}; rm -rf upper work; mkdir upper work; mount -t overlay overlay {merged}"
    # The cure is an image whose files have the right owner already.
    change = f"find {merged} -type f ! -user 1 -exec chown 1 {{}} +"
    try:
        yield Fault(*(Load(change, f"{unmount}; chown -R {user} {lower}; {fresh} -o {layers}") for user in (0, 1)))
    finally:
        shell(unmount)


@contextmanager
def user_space_fs(directory: Path) -> Iterator[Fault]:
    (directory / "under").mkdir()
    with mounted(directory / "fuse", f"bindfs {directory}/under") as fuse:
        write = "dd if=/dev/zero bs=4k count=24k status=none"
        fresh = f"rm -f {directory}/under/file"
        yield Fault(*(Load(f"{write} of={to}/file", fresh) for to in (fuse, directory / "under")))


@contextmanager
def security_hooks(directory: Path) -> Iterator[Fault]:
    scanned, exempt = (tree(directory / name, 1, 500, 16384) / "d0" for name in ("scanned", "exempt"))
    output("cc", "-O", "-o", directory / "scanner", ROOT / "bench" / "scanner.c")
    with background(directory / "scanner", scanned) as scanner:
        assert scanner.stdout
        scanner.stdout.readline()
        yield Fault(*(Load(repeat(60, f"cat {files}/* >/dev/null")) for files in (scanned, exempt)))


@contextmanager
def polling(directory: Path) -> Iterator[Fault]:
    read = f"{FIO} --filename={data(directory, 256)} --readonly --direct=1 --rw=randread --ioengine=io_uring"
    paced = f"{read} --rate_iops=500 --number_ios=1000"
    yield Fault(Load(f"{paced} --sqthread_poll=1"), Load(paced))


@contextmanager
def fs_maintenance(directory: Path) -> Iterator[Fault]:
    loads = []
    with ExitStack() as stack:
        for quota in ("enable", "disable"):
            top = stack.enter_context(btrfs(directory, quota, "noatime"))
            shell(f"btrfs quota {quota} {top}; btrfs subvolume create {top}/live")
            tree(top / "live", 20, 100, 4096)
            shell(repeat(30, f"btrfs subvolume snapshot {top}/live {top}/old$n"))
            rotate = f"btrfs subvolume snapshot {top}/live {top}/$$-$n; touch {top}/live/d*/*00; sync -f {top}"
            loads.append(Load(repeat(12, rotate) + " >/dev/null"))
        yield Fault(loads[0], loads[1])


FAULTS: dict[str, Scene] = {
    "small_calls": small_calls,
    "frequent_syncs": frequent_syncs,
    "path_lookups": path_lookups,
    "remapping": remapping,
    "memory_limit": memory_limit,
    "cache_churn": cache_churn,
    "readahead_wasted": readahead_wasted,
    "small_requests": small_requests,
    "compression": compression,
    "copy_up": copy_up,
    "user_space_fs": user_space_fs,
    "security_hooks": security_hooks,
    "polling": polling,
    "fs_maintenance": fs_maintenance,
}


@contextmanager
def idle(_: Path) -> Iterator[Load]:
    yield Load("sleep 2")


@contextmanager
def direct_reads(directory: Path) -> Iterator[Load]:
    yield Load(repeat(2, f"dd if={data(directory, 2048)} of=/dev/null bs=1M iflag=direct status=none"))


@contextmanager
def buffered_copy(directory: Path) -> Iterator[Load]:
    source = data(directory, 256)
    copy = f"{evict(source)}; cp {source} {directory}/copy$n"
    yield Load(f"{repeat(3, copy)}; sync -f {directory}", f"rm -f {directory}/copy*")


@contextmanager
def build(directory: Path) -> Iterator[Load]:
    headers = "".join(f"#include <{name}.h>\n" for name in ["stdio", "stdlib", "string", "math", "pthread", "netdb"])
    for number in range(100):
        (directory / f"part{number}.c").write_text(f"{headers}int part{number}(int n) {{ return rand() % n; }}\n")
    targets = " ".join(f"part{number}.o" for number in range(100))
    yield Load(f"make -s -j2 -C {directory} CFLAGS=-O2 {targets}", f"rm -f {directory}/*.o")


@contextmanager
def pgbench(directory: Path) -> Iterator[Load]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    os.chmod(directory.parent, 0o755)
    shutil.chown(directory, "postgres")
    run = f"cd {directory}; setpriv --reuid postgres --regid postgres --clear-groups {programs}"
    shell(f"{run}/initdb --no-sync -D db")
    shell(f"{run}/pg_ctl -D db -l log -w start -o \"-k {directory} -h ''\"")
    try:
        shell(f"{run}/pgbench -h {directory} -i -s 10 postgres; sync -f {directory}")
        time.sleep(1)
        yield Load(f"{run}/pgbench -h {directory} -n -c 32 -j 2 -T 3 postgres")
    finally:
        shell(f"{run}/pg_ctl -D db -w stop -m immediate")


HEALTHY: dict[str, Callable[[Path], AbstractContextManager[Load]]] = {
    "idle": idle,
    "direct_reads": direct_reads,
    "buffered_copy": buffered_copy,
    "build": build,
    "pgbench": pgbench,
}
