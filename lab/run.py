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
import verdicts
from shell import Failed, Host, Shell

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "target" / "lab"
UNDER_SYSTEMD = service.CASES | owners.UNDER_SYSTEMD
CASES = controllers.CASES | faults.CASES | hostile.CASES | scheduler.CASES | owners.CASES | layers.CASES
CASES |= causes.CASES | causes.WITHOUT_HARDENING | remote.CASES | claims.CASES | UNDER_SYSTEMD
TRACING = remote.CASES | owners.CASES | layers.CASES | owners.UNDER_SYSTEMD
TRACING |= causes.CASES | causes.WITHOUT_HARDENING


class GuestKind(Enum):
    PLAIN = auto()
    SYSTEMD = auto()
    CLAIMS = auto()
    UNHARDENED = auto()
    REMOTE = auto()


KERNEL_ARGUMENTS = {GuestKind.CLAIMS: claims.KERNEL_ARGUMENTS, GuestKind.UNHARDENED: causes.UNHARDENED}


def guest_for(case: str) -> GuestKind:
    if case in UNDER_SYSTEMD:
        return GuestKind.SYSTEMD
    if case in causes.WITHOUT_HARDENING:
        return GuestKind.UNHARDENED
    if case in remote.CASES:
        return GuestKind.REMOTE
    return GuestKind.CLAIMS if case in claims.CASES else GuestKind.PLAIN


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default, all")
    parser.add_argument("--script", type=Path, help="run this instead of the cases, and exit with its status")
    parser.add_argument("--systemd", action="store_true", help="run the script under systemd, beside iotoll's unit")
    parser.add_argument("--traces", action="store_true", help="emulate in one thread, as a script that traces needs")
    parser.add_argument("--host", type=Path, metavar="DIR", help="as root, try conditions here, with scratch in DIR")
    parser.add_argument("--kernel", metavar="PACKAGE", help="by default, the one that linux-image-amd64 depends on")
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


@contextmanager
def open_shell(arguments: argparse.Namespace, guest_kind: GuestKind, traces: bool) -> Iterator[Shell]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="iotoll-lab-", dir=arguments.host or CACHE) as name:
        scratch = Path(name).resolve()
        tools = initramfs.tools(built_iotoll(), scratch)
        if arguments.host:
            scratch.chmod(0o755)
            yield Host(scratch, arguments.timeout)
        else:
            linux = kernel.fetch(CACHE, arguments.kernel or kernel.current_package())
            root = initramfs.standard(linux, tools)
            boot_arguments = KERNEL_ARGUMENTS.get(guest_kind, [])
            if guest_kind is GuestKind.SYSTEMD:
                initramfs.add_systemd(root, ROOT / "deploy")
            elif guest_kind is GuestKind.CLAIMS:
                claims.add_programs(root)
            elif guest_kind is GuestKind.REMOTE:
                remote.add_programs(root)
            elif "neighbours" in arguments.cases and not arguments.script:
                scheduler.add_postgres(root)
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
