"""The guest's controllers, and an image for the disk on each."""

import random
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from initramfs import host_program

MIB = 1 << 20
CONTROLLERS = ["ahci,id=ahci", "lsi53c895a,id=lsi", "virtio-scsi-pci,id=vscsi"]
CONTROLLERS += ["nvme-subsys,id=subsystem", "nvme,id=path,subsys=subsystem,serial=lab-multipath"]


@dataclass
class Disk:
    """The guest finds it by its serial number, and links /dev/lab/NAME to it."""

    name: str
    device: str
    filesystem: str | None = None


DISKS = [
    Disk("pio", "ide-hd,bus=ide.0"),
    Disk("dma", "ide-hd,bus=ide.1"),
    Disk("ahci", "ide-hd,bus=ahci.0"),
    Disk("scsi", "scsi-hd,bus=lsi.0"),
    Disk("4kn", "scsi-hd,bus=vscsi.0,logical_block_size=4096,physical_block_size=4096"),
    Disk("spare", "scsi-hd,bus=vscsi.0"),
    Disk("nvme", "nvme"),
    Disk("virtio", "virtio-blk-pci,num-queues=1"),
    *(Disk(name, "virtio-blk-pci,num-queues=1", name) for name in ["ext4", "xfs", "btrfs"]),
    Disk("multipath", "nvme-ns,bus=path"),
]
WITHOUT_IDE = [disk for disk in DISKS if "bus=ide." not in disk.device]


def partitioned_noise() -> bytes:
    """64 MiB, with partitions of 40 and 16 MiB. On the 4Kn disk their sector numbers lie past the end."""
    table = b"".join(
        struct.pack("<4xB3xII", 0x83, start * MIB // 512, size * MIB // 512) for start, size in [(8, 40), (48, 16)]
    )
    return (bytes(446) + table).ljust(510, b"\0") + b"\x55\xaa" + random.Random(0).randbytes(64 * MIB - 512)


def attach(scratch: Path, disks: list[Disk]) -> list[str]:
    """Makes the images, and returns QEMU's arguments for them."""
    arguments, noise = [word for controller in CONTROLLERS for word in ("-device", controller)], partitioned_noise()
    for disk in disks:
        image = scratch / f"{disk.name}.img"
        with image.open("wb") as file:
            file.truncate(1024 * MIB) if disk.filesystem else file.write(noise)
        if disk.filesystem:
            # Otherwise a kernel thread would go on zeroing inode tables during the measurements.
            eager = ["-E", "lazy_itable_init=0"] if disk.filesystem == "ext4" else []
            mkfs = host_program(f"mkfs.{disk.filesystem}")
            subprocess.run([mkfs, "-q", *eager, image], check=True, stdout=subprocess.DEVNULL)
        arguments += ["-drive", f"id=disk-{disk.name},if=none,format=raw,cache=unsafe,file={image.name}"]
        # A namespace has its controller's serial number.
        serial = "" if disk.device.startswith("nvme-ns") else f",serial=lab-{disk.name}"
        arguments += ["-device", f"{disk.device},drive=disk-{disk.name}{serial}"]
    return arguments
