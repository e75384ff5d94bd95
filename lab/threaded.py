"""Interrupts that run in threads, as with `threadirqs` and PREEMPT_RT. The latter also preempts soft interrupts."""

from collections.abc import Callable

import causes
import layers
import owners
from shell import Json, Shell
from verdicts import expect, verdict

KERNEL_ARGUMENTS = ["threadirqs"]
REALTIME_FLAVOUR = "rt-amd64"
CPU_1 = "/sys/devices/system/cpu/cpu1/online"
# Decryption then runs in the soft interrupt, and is nearly all of a read's cost.
DECRYPT_AT_ONCE = f"""
modprobe -a ecb xts aesni_intel dm_crypt
{causes.CRYPT} --perf-no_read_workqueue $(readlink /dev/lab/virtio)1 at-once
"""
PREEMPTED_S = 8
READ_PREEMPTED = f"""
timeout {PREEMPTED_S} preempt &
while kill -0 $!; do dd if=/dev/mapper/at-once of=/dev/null bs=256k count=8 iflag=direct; done
"""


def in_irq_threads(rows: list[Json], part: str) -> float:
    return float(sum(row[part]["value"] for row in rows if row["name"].startswith("irq/")))


def handlers(shell: Shell) -> None:
    """NVMe completes its requests in the handler's thread, and the others in a soft interrupt after it."""
    reads = "dd if=/dev/lab/$disk of=/dev/null bs=4k count=4096 iflag=direct"
    seen = owners.watch(shell, f"for disk in nvme virtio ahci; do {reads}; done")
    expect("MiB of the job", owners.mebibytes(seen, owners.job(seen), "read"), 48)
    owned = in_irq_threads([row for row in seen["threads"] if row["program"] == "dd"], "interrupts")
    unowned = in_irq_threads(seen["unowned_by_name"], "cores")
    verdict(
        "the handlers' threads are dd's interrupts", f"{owned:.1%}, and {unowned:.1%} unowned", owned > 10 * unowned
    )
    windows = shell.iotoll(f"/dev/lab/nvme {layers.READS} --trace --hog none --runtime 4s")["record"]["windows"]
    traces = [window["trace"] for window in windows if window["role"] == "traced"]
    in_lines_ns = sum(line["handler_ns"] for trace in traces for line in trace["lines"].values())
    share = in_lines_ns / sum(trace["layers_ns"]["hardirq"] for trace in traces)
    verdict("the lines' handlers, over the layer hardirq", f"{share:.2f}", 0.8 < share < 1.2)


def realtime(shell: Shell) -> None:
    handlers(shell)
    shell.output(f"set -e; {DECRYPT_AT_ONCE} echo 0 >{CPU_1}")
    seen = owners.watch(shell, READ_PREEMPTED.strip())
    shell.output(f"echo 1 >{CPU_1}")
    cores = seen["total"]["interrupts"]["value"] * seen["elapsed_s"] / PREEMPTED_S
    verdict("soft interrupts fit in the quarter of a CPU that is left", f"{cores:.0%}", 0.05 < cores < 0.3)


CASES: dict[str, Callable[[Shell], None]] = {"threadirqs": handlers, "realtime": realtime}
