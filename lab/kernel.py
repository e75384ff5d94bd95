"""Debian's packaged kernel, unpacked into a cache and never installed."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Kernel:
    image: Path
    module_directory: Path

    def modules(self, wanted: list[str]) -> dict[Path, list[Path]]:
        """The files of these modules and of all that they need, each with what it needs. Built-in ones have none."""
        files = {path.name.split(".")[0].replace("-", "_"): path for path in self.module_directory.rglob("*.ko*")}
        found: dict[Path, list[Path]] = {}

        def visit(name: str) -> list[Path]:
            path = files[name.replace("-", "_")]
            if path not in found:
                names = re.findall(rb"\0depends=([^\0]*)", module_bytes(path))[0].decode().split(",")
                needed = [other for name in names if name for other in visit(name)]
                # modprobe loads from the end of the list, so a module's last place in it is the one to keep.
                found[path] = list(dict.fromkeys(reversed(needed)))[::-1]
            return [path, *found[path]]

        for name in wanted:
            if name in files:
                visit(name)
        return found


def module_bytes(path: Path) -> bytes:
    return subprocess.check_output(["xz", "-dc", path]) if path.suffix == ".xz" else path.read_bytes()


def current_package() -> str:
    depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    found = re.search(r"Depends: (linux-image-\S+)", depends)
    if not found:
        raise SystemExit("apt knows no linux-image-amd64; the lab needs Debian, after apt-get update")
    return found[1]


def fetch(cache: Path, package: str) -> Kernel:
    unpacked = cache / package
    if not unpacked.exists():
        with tempfile.TemporaryDirectory(dir=cache) as name:
            subprocess.run(["apt-get", "download", "-qq", package], cwd=name, check=True)
            subprocess.run(["dpkg-deb", "-x", next(Path(name).glob("*.deb")), "tree"], cwd=name, check=True)
            (Path(name) / "tree").rename(unpacked)
    return Kernel(next(unpacked.glob("boot/vmlinuz-*")), next(unpacked.rglob("modules.order")).parent)
