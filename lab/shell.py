"""Somewhere that shell commands run: the guest, or this machine."""

import json
import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Failed(Exception):
    """A command that had to work did not."""


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    def json(self) -> Json:
        try:
            document: Json = json.loads(self.stdout)
        except ValueError:
            raise Failed(f"no JSON, and status {self.status}: {self.stderr.strip()}") from None
        return document


class Shell(ABC):
    @abstractmethod
    def run(self, script: str) -> Done: ...

    @abstractmethod
    def directory_on(self, filesystem: str) -> str:
        """Anybody can write there."""

    def output(self, script: str) -> str:
        done = self.run(script)
        if done.status != 0:
            raise Failed(f"`{script}` exited {done.status}: {done.stderr.strip()}")
        return done.stdout.strip()

    def iotoll(self, arguments: str) -> Json:
        return Done(0, self.output(f"iotoll {arguments} --json"), "").json()


@dataclass
class Host(Shell):
    """It has one file system to offer: that of its scratch directory."""

    scratch: Path
    timeout_s: float

    def run(self, script: str) -> Done:
        environment = os.environ | {"PATH": f"{self.scratch / 'bin'}:{os.environ['PATH']}"}
        command = ["timeout", str(self.timeout_s), "sh", "-c", script]
        done = subprocess.run(command, cwd=self.scratch, env=environment, capture_output=True, text=True, check=False)
        return Done(done.returncode, done.stdout, done.stderr)

    def directory_on(self, filesystem: str) -> str:
        return str(self.scratch)
