"""What iotoll says about each controller and stack, against what the guest was built with."""

import re
from collections.abc import Callable

from shell import Shell
from verdicts import emulated, expect, show, verdict, warnings

PACED = "--bs 64k --rate-iops 30"

# By target: the kinds of its layers, its disks, its drivers, and a pattern for its interrupt lines.
STACKS = {
    "pio": ("disk", "pio", "sd ata_piix", r"14 ata_piix"),
    "dma": ("disk", "dma", "sd ata_piix", r"15 ata_piix"),
    "ahci": ("disk", "ahci", "sd ahci", r"\d+ ahci\S+"),
    "scsi": ("disk", "scsi", "sd sym53c8xx", r"\d+ sym53c8xx"),
    "4kn": ("disk", "4kn", "sd virtio_scsi virtio-pci", r"(\d+ virtio1-\w+;?){5}"),
    "nvme": ("disk", "nvme", "nvme", r"(\d+ nvme\dq\d;?){3}"),
    "virtio": ("disk", "virtio", "virtio_blk virtio-pci", r"\d+ virtio2-config;\d+ virtio2-req\.0"),
    "partition": ("partition disk", "ahci", "sd ahci", r"\d+ ahci\S+"),
    "crypt": ("dm-crypt partition disk", "nvme", "nvme", r"(\d+ nvme\dq\d;?){3}"),
    "raid": ("raid1 partition disk partition disk", "nvme ahci", "nvme sd ahci", r"(\d+ nvme\dq\d;){3}\d+ ahci\S+"),
}


def stacks(shell: Shell) -> None:
    shell.output("prepare partition crypt raid")
    for name, (layers, disks, drivers, lines) in STACKS.items():
        point = shell.iotoll(f"/dev/lab/{name} {PACED} --runtime 2s --hog none")["points"][0]
        device = point["target"]["device"]
        kernel_names = shell.output(f"for disk in {disks}; do basename $(readlink /dev/lab/$disk); done").split()
        found = [[layer["kind"] for layer in device["layers"]], device["disks"], device["drivers"]]
        expect(f"{name}: layers, disks and drivers", found, [layers.split(), kernel_names, drivers.split()])
        named = ";".join(f"{line['label']} {line['name']}" for line in device["interrupts"])
        verdict(f"{name}: interrupt lines", named, bool(re.fullmatch(lines, named)))
        # In PIO mode each 16 sectors have an interrupt. The LSI controller can raise a second one for a request.
        least, most = {"pio": (7, 9), "scsi": (0.8, 2.4)}.get(name, (0.8, 1.2))
        each = point["interrupts"]["per_io"]["value"]
        verdict(f"{name}: interrupts for each read", f"{each:.2f}", least < each < most)


def costs(shell: Shell) -> None:
    names = ["pio", "dma", "ahci", "scsi", "nvme", "virtio"]
    # Reads this large lift PIO's cost well above an emulator's noise.
    targets = " ".join(f"/dev/lab/{name}" for name in names)
    report = shell.iotoll(f"sweep {targets} --bs 256k --rate-iops 30 --runtime 45s")
    tolls = {name: point["toll"] for name, point in zip(names, report["points"], strict=True)}
    for name, toll in tolls.items():
        parts = f"interrupts {show(toll['parts']['interrupts'])}, accounted {show(toll['accounted'])}"
        emulated(name, f"taken {show(toll['taken'])} % of a CPU; {parts}")
    pio, dma = tolls["pio"]["taken"], tolls["dma"]["taken"]
    verdict("PIO costs more than DMA", f"{show(pio)} against {show(dma)}", pio["low"] > dma["high"])


def crypt(shell: Shell) -> None:
    shell.output("prepare crypt")
    plain, mapped = shell.iotoll(f"sweep /dev/lab/nvme /dev/lab/crypt {PACED} --runtime 20s")["points"]
    for name, point in [("plain", plain), ("crypt", mapped)]:
        threads = [thread["name"] for thread in point["toll"]["largest_threads"]]
        emulated(name, f"taken {show(point['toll']['taken'])} % of a CPU")
        verdict(f"{name}: threads", threads, any("kcryptd" in thread for thread in threads) == (point is mapped))
    text = shell.output(f"iotoll /dev/lab/crypt {PACED} --runtime 8s --verbose")
    named = re.findall(r"\S*kcryptd\S*", text)
    verdict("crypt: the ledger's text has the device's number", named, bool(re.search(r"kcryptd\W\d+:\d", text)))


def settings(shell: Shell) -> None:
    """It writes, since Linux 6.1 queues a read that completes in a hard interrupt whatever the flags say."""
    shell.output("prepare crypt && modprobe -a crc32c_generic ext4 && mkdir /mnt/crypt")
    shell.output("mkfs.ext4 -q -E lazy_itable_init=0 /dev/lab/crypt && mount /dev/lab/crypt /mnt/crypt")
    table = shell.output("dmsetup table --showkeys crypt")
    tables = {"queued": table, "inline": f"{table} 2 no_read_workqueue no_write_workqueue"}
    for name, text in tables.items():
        shell.output(f"echo 'dmsetup reload crypt --table \"{text}\" && dmsetup resume crypt' >/tmp/{name}")
    setups = " ".join(f"--setup '{name}=sh /tmp/{name}'" for name in tables)
    load = "/mnt/crypt --rw randwrite --bs 4k --size 16m --rate-iops 500 --runtime 80s"
    report = shell.iotoll(f"sweep {load} {setups} --cleanup 'sh /tmp/queued'")
    for point in report["points"]:
        threads = [thread["name"] for thread in point["toll"]["largest_threads"]]
        emulated(point["name"], f"{show(point['toll']['us_per_io'], 1)} µs for each write")
        has_workers = any("kcryptd" in thread for thread in threads)
        verdict(f"{point['name']}: threads", threads, has_workers == (point["name"] == "queued"))
    advice = report["sweep"]["advice"]
    verdict("the saving without workqueues holds", advice, advice["point"] == 1 and advice["held"])
    expect("the table after the clean-up", shell.output("dmsetup table --showkeys crypt") == table, True)


def large_sectors(shell: Shell) -> None:
    points = shell.iotoll("sweep /dev/lab/4kn /dev/lab/virtio --bs 512,4k --hog none --runtime 2s")["points"]
    skipped = [(point["workload"]["target"], point["workload"]["bs"]) for point in points if point["io"]["ops"] == 0]
    expect("4kn: what a sweep skips", skipped, [("/dev/lab/4kn", 512)])
    done = shell.run("iotoll /dev/lab/4kn --bs 512")
    verdict("4kn: --bs 512", done.stderr.strip(), done.status == 2 and "multiple of 4096" in done.stderr)


def multipath(shell: Shell) -> None:
    point = shell.iotoll(f"/dev/lab/multipath {PACED} --runtime 2s --hog none")["points"][0]
    kinds = [layer["kind"] for layer in point["target"]["device"]["layers"]]
    expect("multipath: layers", kinds, ["nvme-multipath", "disk"])
    expect("multipath: the share of reads from the disk", point["io"]["from_device_share"], 1)
    each = point["interrupts"]["per_io"]["value"]
    verdict("multipath: interrupts for each read", f"{each:.2f}", 0.8 < each < 1.2)


def no_disk(shell: Shell) -> None:
    shell.output("prepare zero")
    found = warnings(shell.iotoll("/dev/lab/zero --runtime 1s --hog none"))
    verdict("dm-zero is not taken for a disk", found, "reads_unverified" in found)


CASES: dict[str, Callable[[Shell], None]] = {
    "stacks": stacks,
    "costs": costs,
    "crypt": crypt,
    "settings": settings,
    "4kn": large_sectors,
    "multipath": multipath,
    "no-disk": no_disk,
}
