"""Findings: the causes that need another machine, each broken and cured. Its timings are emulated.

With RECORD_WATCHES=DIR it also saves each watch there, for lab/evidence.py.
"""

import os
from collections.abc import Callable
from pathlib import Path

from owners import WATCH
from shell import Json, Shell
from verdicts import emulated, verdict

READS = "iotoll {} --rw randread --bs {} --iodepth {} --hog none --runtime 4s"
CRYPT = "cryptsetup open --type plain --cipher aes-xts-plain64 --key-size 256 --key-file /dev/urandom"
CLOCK = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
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
        check(shell, "io_scheduler", READS.format("/dev/lab/nvme", "4k", 16))


def slow_clock(shell: Shell) -> None:
    for check, source in [(broken, "hpet"), (cured, "tsc")]:
        shell.output(f"echo {source} >{CLOCK}")
        check(shell, "slow_clock", READS.format("/dev/lab/nvme", "4k", 16))


def fill_cache(shell: Shell) -> str:
    """Returns work that reads into the cache, and copies nothing out of it."""
    shell.output("prepare xfs; dd if=/dev/zero of=/mnt/xfs/cold bs=1M count=128 conv=fsync")
    return "for n in 1 2 3 4 5 6; do echo 1 >/proc/sys/vm/drop_caches; cat /mnt/xfs/cold; done"


def page_zeroing(shell: Shell) -> None:
    broken(shell, "page_zeroing", fill_cache(shell))


def unhardened(shell: Shell) -> None:
    cured(shell, "page_zeroing", fill_cache(shell))


def older_kernel(shell: Shell) -> None:
    """Causes that bench/findings.py also makes, since functions differ between kernels."""
    shell.output("prepare ext4 overlay-on-ext4; cd /mnt/ext4; dd if=/dev/zero of=data bs=1M count=96 conv=fsync")
    shell.output("for n in $(seq 300); do head -c 16k /dev/zero >/mnt/ext4/lower/$n; done; sync")
    forget = "sync; echo 3 >/proc/sys/vm/drop_caches"
    broken(shell, "small_calls", "dd if=/dev/zero of=/mnt/ext4/log bs=16 count=30000")
    broken(shell, "frequent_syncs", "iotoll /mnt/ext4 --rw write --buffered --size 4m --fdatasync 1 --hog none --runtime 3s")
    broken(shell, "copy_up", "chown -R 1 /mnt/overlay-on-ext4")
    broken(shell, "path_lookups", "du -s $(yes /mnt/ext4/lower | head -n 60)")
    shell.output(forget)
    broken(shell, "readahead_wasted", "mapped /mnt/ext4/data random")
    shell.output(forget)
    cured(shell, "readahead_wasted", "mapped /mnt/ext4/data scan")
    broken(shell, "remapping", "mapped /mnt/ext4/data again")
    shell.output(f"{forget}; echo +memory >/sys/fs/cgroup/cgroup.subtree_control; echo 48M >/sys/fs/cgroup/job/memory.max")
    broken(shell, "memory_limit", "for n in 1 2 3 4 5 6; do dd if=/mnt/ext4/data of=/dev/null bs=128k; done")
    shell.output("echo max >/sys/fs/cgroup/job/memory.max")


CASES: dict[str, Callable[[Shell], None]] = {
    "encryption": encryption,
    "io-scheduler": io_scheduler,
    "slow-clock": slow_clock,
    "page-zeroing": page_zeroing,
    "older-kernel": older_kernel,
}
WITHOUT_HARDENING: dict[str, Callable[[Shell], None]] = {"unhardened": unhardened}
