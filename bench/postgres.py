"""A PostgreSQL server of the benchmark's own, which listens only on a socket in its own directory."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import output


def programs() -> Path:
    """Debian keeps the server's programs off PATH."""
    on_path = shutil.which("initdb")
    found = Path(on_path).resolve() if on_path else max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found.parent if found else sys.exit("PostgreSQL's initdb was not found; install postgresql")


@dataclass
class Server:
    directory: Path
    control: tuple[object, ...]

    def client(self, name: str) -> tuple[object, ...]:
        return (programs() / name, "-h", self.directory, "-U", "bench", "postgres")

    def restart(self, settings: str = "") -> int:
        """Returns the postmaster's id."""
        output(*self.control, "-o", f"-c listen_addresses= -k {self.directory} {settings}", "restart")
        return int((self.directory / "data" / "postmaster.pid").read_text().split()[0])


@contextmanager
def server(parent: Path, scale: int = 5) -> Iterator[Server]:
    """With pgbench's tables filled."""
    # The server refuses to run as root.
    owner = ("setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups") if os.geteuid() == 0 else ()
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        if owner:
            os.chown(directory, 65534, 65534)
        run, data = ("env", "-C", directory, *owner), Path(directory) / "data"
        output(*run, programs() / "initdb", "-D", data, "-U", "bench", "-A", "trust")
        control = (*run, programs() / "pg_ctl", "-D", data, "-l", "log", "-w")
        running = Server(Path(directory), control)
        running.restart()
        try:
            output(*running.client("pgbench"), "-i", "-s", scale)
            yield running
        finally:
            output(*control, "-m", "immediate", "stop")
