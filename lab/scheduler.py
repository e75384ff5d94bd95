"""What other work keeps of its speed beside the hogs, on this kernel's scheduler."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from initramfs import Initramfs
from shell import Shell
from verdicts import emulated, verdict

# The server refuses to run as root.
AS_NOBODY = "/usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups"
PGBENCH = "pgbench -h /tmp -U lab postgres"
START_POSTGRES = f"""
mkdir -p /etc; echo nobody:x:65534:65534::/:/bin/sh >>/etc/passwd
mkdir -p /dev/shm; chmod 1777 /dev/shm
cp -r /cluster /mnt/ext4; chown -R 65534 /mnt/ext4/cluster; chmod 700 /mnt/ext4/cluster
setsid {AS_NOBODY} /usr/lib/postgresql/*/bin/postgres -D /mnt/ext4/cluster -k /tmp -c listen_addresses= >/tmp/log 2>&1 &
for _ in $(seq 30); do {PGBENCH} -i -q 2>/dev/null && exit; sleep 1; done
cat /tmp/log >&2; exit 1
"""
WORK = {
    "synced writes": "speed sync 2",
    "fork and exec": "speed fork 2",
    "pipe ping-pong": "speed pipe 2",
    "CPU-bound": "speed count 2",
    "pgbench": f"{PGBENCH} -T 3 | grep ^tps",
}


def add_postgres(root: Initramfs) -> None:
    """Debian's server, and an empty cluster as /cluster."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        raise SystemExit("postgresql is not installed; docs/lab.md lists the packages that the lab needs")
    root.add_program(programs / "postgres", programs / "postgres")
    root.add_program("/usr/bin/pgbench", programs / "pgbench")
    root.add(programs.parent / "lib" / "empty", b"")
    zones = Path("/usr/share/postgresql") / programs.parent.name / "timezonesets" / "Default"
    root.add(zones, zones.read_bytes())
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        owner = AS_NOBODY.split() if os.geteuid() == 0 else []
        initdb = [*owner, str(programs / "initdb"), "-D", "cluster", "-U", "lab", "-A", "trust", "--no-locale", "-N"]
        subprocess.run(initdb, cwd=name, check=True, stdout=subprocess.DEVNULL)
        (Path(name) / "cluster" / "postgresql.conf").write_text("")
        for path in sorted(Path(name).rglob("*")):
            root.add(
                Path("/") / path.relative_to(name), b"" if path.is_dir() else path.read_bytes(), path.stat().st_mode
            )


def beside_hogs(script: str) -> str:
    """They never pause beside a command."""
    return f"iotoll run -- sleep 600 2>/dev/null & sleep 2; {script}; kill $!; wait"


def kept(shell: Shell, work: str) -> str:
    def speed(script: str) -> float:
        return float(re.findall(r"\d+\.\d+", shell.output(f"cd /mnt/ext4; {script}"))[0])

    # In a session of its own, as another login's work would be.
    apart = f"setsid sh -c '{work}' | cat"
    ratios = [speed(beside_hogs(apart)) / speed(apart) for _ in range(3)]
    return f"keeps {median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%})"


def neighbours(shell: Shell) -> None:
    shell.output(f"set -e; prepare ext4; {START_POSTGRES}")
    for name, work in WORK.items():
        emulated(name, kept(shell, work))
    shell.output("pid=$(head -1 /mnt/ext4/cluster/postmaster.pid); kill -QUIT $pid; sleep 1")
    report = shell.iotoll("fs commit /mnt/ext4 --runtime 8s")
    io, check = report["points"][0]["io"], report["instrument"]["wakeups"]
    emulated("iotoll's own commits", f"keep {io['iops'] / io['alone_iops']:.0%}")
    verdict("neighbours: wake-ups", f"{check['delay_us']:.0f} µs, of at most {check['limit_us']:.0f}", check["ok"])


CASES: dict[str, Callable[[Shell], None]] = {"neighbours": neighbours}
