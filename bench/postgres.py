"""A PostgreSQL server of the benchmark's own, which listens only on a socket in its own directory."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import output


def programs() -> Path:
    """Debian keeps the server's programs off PATH."""
    on_path = shutil.which("initdb")
    found = Path(on_path).resolve() if on_path else max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found.parent if found else sys.exit("PostgreSQL's initdb was not found; install postgresql")


@contextmanager
def server(parent: Path) -> Iterator[tuple[object, ...]]:
    """Yields a pgbench command line, for tables that have been filled."""
    # The server refuses to run as root.
    owner = ("setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups") if os.geteuid() == 0 else ()
    with tempfile.TemporaryDirectory(dir=parent) as directory:
        if owner:
            os.chown(directory, 65534, 65534)
        run, data = ("env", "-C", directory, *owner), Path(directory) / "data"
        output(*run, programs() / "initdb", "-D", data, "-U", "bench", "-A", "trust")
        control = (*run, programs() / "pg_ctl", "-D", data, "-l", "log", "-w")
        output(*control, "-o", f"-c listen_addresses= -k {directory}", "start")
        try:
            pgbench = (programs() / "pgbench", "-h", directory, "-U", "bench", "postgres")
            output(*pgbench, "-i", "-s", 5)
            yield pgbench
        finally:
            output(*control, "-m", "immediate", "stop")
