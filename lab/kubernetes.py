#!/usr/bin/env python3
"""Checks the image and the Helm chart in a real Kubernetes cluster, inside a guest. Exits 3 if a check fails."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import initramfs
import kernel
import machine
import node
import pods
import verdicts
from run import CACHE, ROOT
from shell import Failed, Shell

# Two CPUs would have to take turns in one thread, and each would be billed for the other's turns.
KERNEL_ARGUMENTS = ["nr_cpus=1", "init_on_alloc=0"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(pods.CASES)}; by default, all")
    parser.add_argument("--kernel", metavar="PACKAGE", help="by default, the one that linux-image-amd64 depends on")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(pods.CASES):
        parser.error(f"cannot run {', '.join(unknown)}; choose among {', '.join(pods.CASES)}")
    return arguments


@contextmanager
def open_node(linux: kernel.Kernel, driver: str, image: Path) -> Iterator[Shell]:
    with tempfile.TemporaryDirectory(prefix="iotoll-lab-", dir=CACHE) as name:
        scratch = Path(name).resolve()
        built = Path(os.environ.get("IOTOLL_BUILT", ROOT / "target" / "release"))
        tools = initramfs.tools(built / "iotoll", scratch)
        root = initramfs.standard(linux, tools)
        initramfs.add_systemd(root, ROOT / "deploy")
        node.add_kubernetes(root, driver, tools, scratch)
        root.add("/images/iotoll.tar", image.read_bytes())
        chart = ROOT / "deploy" / "helm" / "iotoll"
        for file in filter(Path.is_file, chart.rglob("*")):
            root.add(f"/chart/{file.relative_to(chart)}", file.read_bytes())
        disk = node.write_disk(root, scratch)
        first = initramfs.standard(linux, tools)
        console = CACHE / "console.log"
        with machine.boot(
            linux, KERNEL_ARGUMENTS, first, scratch, console, 600, traces=True, memory_mib=4096, root_disk=disk
        ) as guest:
            print(f"Linux {guest.output('uname -r')} with the {driver} driver: every timing is emulated", flush=True)
            yield guest


def main() -> int:
    arguments = parse_arguments()
    CACHE.mkdir(parents=True, exist_ok=True)
    image = Path(subprocess.check_output([ROOT / "packaging" / "build-image"], text=True).strip())
    linux = kernel.fetch(CACHE, arguments.kernel or kernel.current_package())
    for name in arguments.cases or pods.CASES:
        driver, check = pods.CASES[name]
        with open_node(linux, driver, image) as shell:
            try:
                check(shell)
            except Failed as error:
                verdicts.verdict(name, error, False)
    print(f"Failed: {', '.join(verdicts.failed)}" if verdicts.failed else "All passed")
    return 3 if verdicts.failed else 0


if __name__ == "__main__":
    sys.exit(main())
