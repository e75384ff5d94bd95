"""A running guest, and shell commands in it."""

import base64
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import disks
from initramfs import Initramfs, host_program
from kernel import Kernel
from shell import Done, Shell

KERNEL_ARGUMENTS = "quiet panic=-1 mitigations=off cryptomgr.notests"


@dataclass
class Board:
    emulator: str
    machine: str
    cpu: str
    kernel_arguments: str
    disks: list[disks.Disk]


# The emulated TSC fails the kernel's checks, and the other clocks take microseconds to read.
PC = Board("qemu-system-x86_64", "pc", "Westmere,+rdtscp", "console=ttyS0 tsc=reliable no_timer_check", disks.DISKS)
ARM64 = Board("qemu-system-aarch64", "virt,gic-version=3", "neoverse-n1", "console=ttyAMA0", disks.WITHOUT_IDE)


@dataclass
class Guest(Shell):
    qemu: "subprocess.Popen[bytes]"
    console: Path
    timeout_s: float

    def run(self, script: str) -> Done:
        assert self.qemu.stdin and self.qemu.stdout
        watchdog = threading.Timer(self.timeout_s, self.qemu.kill)
        watchdog.start()
        try:
            self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
            self.qemu.stdin.flush()
            header = self.qemu.stdout.readline()
            if not header:
                raise SystemExit(f"the guest died or timed out in: {script}\nIts console is in {self.console}")
            status, *lengths = map(int, header.split())
            return Done(status, *(self.qemu.stdout.read(length).decode(errors="replace") for length in lengths))
        finally:
            watchdog.cancel()

    def directory_on(self, filesystem: str) -> str:
        self.output(f"prepare {filesystem}")
        return f"/mnt/{filesystem}"


@contextmanager
def boot(
    kernel: Kernel,
    arguments: list[str],
    root: Initramfs,
    scratch: Path,
    console: Path,
    timeout_s: float,
    traces: bool,
    memory_mib: int = 2048,
    root_disk: Path | None = None,
) -> Iterator[Guest]:
    """With a `root_disk`, an image of ext4, the guest leaves its initramfs for that."""
    # A tracepoint is switched by patching running code. With a thread for each CPU, QEMU 7.2 can go on running the
    # patch's breakpoint after it is gone, and the guest panics.
    threads = "single" if traces else "multi"
    root.write(scratch / "initramfs")
    board = ARM64 if kernel.is_arm64 else PC
    arguments = [KERNEL_ARGUMENTS, board.kernel_arguments, f"lab_disks={len(board.disks)}", *arguments]
    command = [
        *[str(host_program(board.emulator)), "-nodefaults", "-no-user-config", "-no-reboot"],
        *["-display", "none", "-nic", "none", "-machine", board.machine, "-accel", f"tcg,thread={threads}"],
        *["-cpu", board.cpu, "-smp", "2", "-m", str(memory_mib)],
        *["-kernel", str(kernel.image), "-initrd", "initramfs", "-append", " ".join(arguments)],
        *["-serial", f"file:{console}", "-chardev", "stdio,id=orders,signal=off"],
        *["-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=orders"],
        *disks.attach(scratch, board.disks),
    ]
    if root_disk:
        command += ["-drive", f"id=root,if=none,format=raw,cache=unsafe,file={root_disk}"]
        command += ["-device", "virtio-blk-pci,drive=root,num-queues=1,serial=root"]
    with subprocess.Popen(command, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            yield Guest(qemu, console, timeout_s)
        finally:
            qemu.kill()
