#!/usr/bin/env python3
"""Checks iotoll on Debian's kernel and emulated controllers, under QEMU. Exits 3 if a check fails."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

import arm64
import causes
import claims
import controllers
import faults
import hostile
import initramfs
import kernel
import layers
import machine
import owners
import remote
import scheduler
import service
import threaded
import verdicts
from shell import Failed, Host, Shell

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "target" / "lab"
UNDER_SYSTEMD = service.CASES | owners.UNDER_SYSTEMD
CASES = controllers.CASES | faults.CASES | hostile.CASES | scheduler.CASES | owners.CASES | layers.CASES
CASES |= causes.CASES | causes.WITHOUT_HARDENING | remote.CASES | claims.CASES | UNDER_SYSTEMD
CASES |= threaded.CASES | arm64.CASES
TRACING = remote.CASES | owners.CASES | layers.CASES | owners.UNDER_SYSTEMD
TRACING |= causes.CASES | causes.WITHOUT_HARDENING | threaded.CASES


class GuestKind(Enum):
    PLAIN = auto()
    SYSTEMD = auto()
    CLAIMS = auto()
    UNHARDENED = auto()
    REMOTE = auto()
    THREADED = auto()
    REALTIME = auto()
    ARM64 = auto()


KERNEL_ARGUMENTS = {GuestKind.CLAIMS: claims.KERNEL_ARGUMENTS, GuestKind.UNHARDENED: causes.UNHARDENED}
KERNEL_ARGUMENTS[GuestKind.THREADED] = threaded.KERNEL_ARGUMENTS


def guest_for(case: str) -> GuestKind:
    if case in UNDER_SYSTEMD:
        return GuestKind.SYSTEMD
    if case in causes.WITHOUT_HARDENING:
        return GuestKind.UNHARDENED
    if case in remote.CASES:
        return GuestKind.REMOTE
    if case in threaded.CASES:
        return GuestKind.REALTIME if case == "realtime" else GuestKind.THREADED
    if case in arm64.CASES:
        return GuestKind.ARM64
    return GuestKind.CLAIMS if case in claims.CASES else GuestKind.PLAIN


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default, all")
    parser.add_argument("--script", type=Path, help="run this instead of the cases, and exit with its status")
    parser.add_argument("--systemd", action="store_true", help="run the script under systemd, beside iotoll's unit")
    parser.add_argument("--traces", action="store_true", help="emulate in one thread, as a script that traces needs")
    parser.add_argument("--host", type=Path, metavar="DIR", help="as root, try conditions here, with scratch in DIR")
    parser.add_argument("--kernel", metavar="PACKAGE", help="by default, the one that linux-image-amd64 depends on")
    parser.add_argument("--append", default="", metavar="ARGUMENTS", help="more for the kernel, such as threadirqs")
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS", help="for each command or script")
    arguments = parser.parse_args()
    possible = hostile.HARMLESS if arguments.host else list(CASES)
    if unknown := set(arguments.cases) - set(possible):
        parser.error(f"cannot run {', '.join(unknown)}; choose among {', '.join(possible)}")
    arguments.cases = arguments.cases or possible
    return arguments


def built_iotoll() -> Path:
    if "IOTOLL_BUILT" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return Path(os.environ.get("IOTOLL_BUILT", ROOT / "target" / "release")) / "iotoll"


def guest_files(
    arguments: argparse.Namespace, kind: GuestKind, scratch: Path
) -> tuple[kernel.Kernel, initramfs.Initramfs]:
    if kind is GuestKind.ARM64:
        return arm64.guest(ROOT, CACHE / "arm64", arguments.kernel, scratch)
    flavour = threaded.REALTIME_FLAVOUR if kind is GuestKind.REALTIME else "amd64"
    linux = kernel.fetch(CACHE, arguments.kernel or kernel.current_package(flavour))
    root = initramfs.standard(linux, initramfs.tools(built_iotoll(), scratch))
    if kind is GuestKind.SYSTEMD:
        initramfs.add_systemd(root, ROOT / "deploy")
    elif kind is GuestKind.CLAIMS:
        claims.add_programs(root)
    elif kind is GuestKind.REMOTE:
        remote.add_programs(root)
    elif "neighbours" in arguments.cases and not arguments.script:
        scheduler.add_postgres(root)
    return linux, root


@contextmanager
def open_shell(arguments: argparse.Namespace, guest_kind: GuestKind, traces: bool) -> Iterator[Shell]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="iotoll-lab-", dir=arguments.host or CACHE) as name:
        scratch = Path(name).resolve()
        if arguments.host:
            initramfs.tools(built_iotoll(), scratch)
            scratch.chmod(0o755)
            yield Host(scratch, arguments.timeout)
        else:
            linux, root = guest_files(arguments, guest_kind, scratch)
            boot_arguments = [*KERNEL_ARGUMENTS.get(guest_kind, []), *arguments.append.split()]
            console = CACHE / "console.log"
            with machine.boot(linux, boot_arguments, root, scratch, console, arguments.timeout, traces) as guest:
                print(f"Linux {guest.output('uname -r')} under QEMU: every timing is emulated", file=sys.stderr)
                yield guest


def main() -> int:
    arguments = parse_arguments()
    if arguments.script:
        with open_shell(
            arguments, GuestKind.SYSTEMD if arguments.systemd else GuestKind.PLAIN, arguments.traces
        ) as shell:
            done = shell.run(arguments.script.read_text())
        sys.stdout.write(done.stdout)
        sys.stderr.write(done.stderr)
        return done.status
    for (guest_kind, traces), names in itertools.groupby(
        arguments.cases, lambda case: (guest_for(case), case in TRACING)
    ):
        with open_shell(arguments, guest_kind, traces) as shell:
            for name in names:
                try:
                    CASES[name](shell)
                except Failed as error:
                    verdicts.verdict(name, error, False)
    print(f"Failed: {', '.join(verdicts.failed)}" if verdicts.failed else "All passed")
    return 3 if verdicts.failed else 0


if __name__ == "__main__":
    sys.exit(main())
