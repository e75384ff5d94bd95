"""Debian's packaged kernel, unpacked into a cache and never installed."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Kernel:
    image: Path
    module_directory: Path

    @property
    def is_arm64(self) -> bool:
        return self.module_directory.name.endswith("arm64")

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


def current_package(flavour: str = "amd64", apt_options: Sequence[str] = ()) -> str:
    depends = subprocess.check_output(["apt-cache", *apt_options, "depends", f"linux-image-{flavour}"], text=True)
    found = re.search(r"Depends: (linux-image-\S+)", depends)
    if not found:
        raise SystemExit(f"apt knows no linux-image-{flavour}; the lab needs Debian, after apt-get update")
    return found[1]


def unpack(cache: Path, package: str, apt_options: Sequence[str] = ()) -> Path:
    unpacked = cache / package
    if not unpacked.exists():
        with tempfile.TemporaryDirectory(dir=cache) as name:
            subprocess.run(["apt-get", *apt_options, "download", "-qq", package], cwd=name, check=True)
            subprocess.run(["dpkg-deb", "-x", next(Path(name).glob("*.deb")), "tree"], cwd=name, check=True)
            (Path(name) / "tree").rename(unpacked)
    return unpacked


def fetch(cache: Path, package: str, apt_options: Sequence[str] = ()) -> Kernel:
    unpacked = unpack(cache, package, apt_options)
    return Kernel(next(unpacked.glob("boot/vmlinuz-*")), next(unpacked.rglob("modules.order")).parent)
