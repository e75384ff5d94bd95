"""Findings: the causes that need another machine, each broken and cured. Its timings are emulated.

With RECORD_WATCHES=DIR it also saves each watch there, for lab/evidence.py.
"""

import os
from collections.abc import Callable
from pathlib import Path

from owners import WATCH
from shell import Json, Shell
from verdicts import emulated, verdict

READS = "scattered /dev/lab/nvme 6400"
CRYPT = "cryptsetup open --type plain --cipher aes-xts-plain64 --key-size 256 --key-file /dev/urandom"
CLOCK = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
FORGET = "sync; echo 3 >/proc/sys/vm/drop_caches"
FILES = """
prepare ext4 overlay-on-ext4; cd /mnt/ext4; [ ! -e data ] || exit 0
dd if=/dev/zero of=data bs=1M count=96; for n in $(seq 150); do printf %16384s x >lower/$n; done; sync
"""
# The cure of page_zeroing is an argument of the kernel, so it has a guest of its own.
UNHARDENED = ["init_on_alloc=0"]


def watch(shell: Shell, name: str, work: str) -> Json:
    done = shell.run(WATCH.replace("WORK", work).replace("sleep 2", "sleep 1").replace("sleep 1; kill", "kill"))
    if "RECORD_WATCHES" in os.environ:
        directory = Path(os.environ["RECORD_WATCHES"]) / ".".join(shell.output("uname -r").split(".")[:2])
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{name}.json").write_text(done.stdout)
    report = done.json()
    seen = report["watch"]
    emulated(name, f"{seen['total']['cores']['value'] * seen['elapsed_s']:.2f} s of CPU")
    return report


def broken(shell: Shell, code: str, work: str) -> None:
    found = watch(shell, code, work)["findings"]
    verdict(code, [finding["message"] for finding in found], [finding["code"] for finding in found[:1]] == [code])


def cured(shell: Shell, code: str, work: str) -> None:
    codes = [finding["code"] for finding in watch(shell, f"{code}.cured", work)["findings"]]
    verdict(f"{code}, cured", codes, code not in codes)


def encryption(shell: Shell) -> None:
    shell.output("modprobe -a ecb xts aesni_intel dm_crypt")
    for check, sector_bytes in [(broken, 512), (cured, 4096)]:
        shell.output(f"{CRYPT} --sector-size {sector_bytes} $(readlink /dev/lab/nvme)p1 sectors")
        check(shell, "encryption", "dd if=/dev/mapper/sectors of=/dev/null bs=256k count=128 iflag=direct")
        shell.output("cryptsetup close sectors")


def io_scheduler(shell: Shell) -> None:
    setting = "/sys/block/$(basename $(readlink /dev/lab/nvme))/queue/scheduler"
    for check, scheduler in [(broken, "bfq"), (cured, "none")]:
        shell.output(f"modprobe bfq; echo {scheduler} >{setting}")
        check(shell, "io_scheduler", READS)


def slow_clock(shell: Shell) -> None:
    """Linux 6.12 reads the clock only once for a batch, so there this load does not have the cause."""
    for check, source in [(broken, "hpet"), (cured, "tsc")]:
        shell.output(f"echo {source} >{CLOCK}")
        check(shell, "slow_clock", "timeout 7 scattered /dev/lab/nvme 64000000")


def fill_cache(shell: Shell) -> str:
    """Returns work that reads a hole into the cache, since emulating a disk would drown all else."""
    shell.output("prepare xfs; truncate -s 384M /mnt/xfs/cold")
    return "cat /mnt/xfs/cold"


def page_zeroing(shell: Shell) -> None:
    broken(shell, "page_zeroing", fill_cache(shell))


def unhardened(shell: Shell) -> None:
    cured(shell, "page_zeroing", fill_cache(shell))


def prepare_files(shell: Shell) -> None:
    """For causes that bench/findings.py also makes, since functions differ between kernels."""
    shell.output(FILES)


def calls(shell: Shell) -> None:
    prepare_files(shell)
    broken(shell, "small_calls", "dd if=/dev/zero of=/mnt/ext4/log bs=16 count=60000")
    shell.output("cat /mnt/ext4/data >/dev/null")
    broken(shell, "remapping", "mapped /mnt/ext4/data again")
    broken(shell, "copy_up", "chown -R 1 /mnt/overlay-on-ext4")


def metadata(shell: Shell) -> None:
    prepare_files(shell)
    broken(shell, "frequent_syncs", "scattered /mnt/ext4/data 600 commit")
    broken(shell, "path_lookups", "find $(yes /mnt/ext4/lower | head -n 30) -size +100")


def cache(shell: Shell) -> None:
    prepare_files(shell)
    for check, way in [(broken, "random"), (cured, "scan")]:
        shell.output(FORGET)
        check(shell, "readahead_wasted", f"mapped /mnt/ext4/data {way}")
    shell.output(f"{FORGET}; cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; echo 48M >job/memory.max")
    broken(shell, "memory_limit", "for n in 1 2 3; do dd if=/mnt/ext4/data of=/dev/null bs=128k; done")
    shell.output("echo max >/sys/fs/cgroup/job/memory.max")


CASES: dict[str, Callable[[Shell], None]] = {
    "encryption": encryption,
    "io-scheduler": io_scheduler,
    "slow-clock": slow_clock,
    "page-zeroing": page_zeroing,
    "calls": calls,
    "metadata": metadata,
    "cache": cache,
}
WITHOUT_HARDENING: dict[str, Callable[[Shell], None]] = {"unhardened": unhardened}
