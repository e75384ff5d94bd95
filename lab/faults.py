"""Hardware that fails or goes away in the middle of a run."""

from collections.abc import Callable

from shell import Done, Shell
from verdicts import expect, show, verdict, warnings

ENGINES = ["psync", "libaio --iodepth 4", "io_uring --iodepth 4"]
CPU_1 = "/sys/devices/system/cpu/cpu1/online"


def during(shell: Shell, arguments: str, event: str) -> Done:
    """The event comes 4 s after iotoll has started its sampler."""
    started = "until grep -qs sampler /proc/$!/task/*/comm || ! kill -0 $!; do sleep 0.2; done"
    return shell.run(f"iotoll {arguments} & {started}; sleep 4; {event}; wait $!")


def errors(shell: Shell) -> None:
    shell.output("prepare errors")
    for engine in ENGINES:
        done = shell.run(f"iotoll /dev/lab/errors --bs 64k --ioengine {engine} --runtime 3s")
        # Reads that are in flight together may fail in any order.
        places = [(1 << 20) + (read << 16) for read in range(1 if engine == "psync" else 4)]
        is_reported = any(f"at byte {place} of /dev/lab/errors: Input/output error" in done.stderr for place in places)
        verdict(f"errors, {engine}", done.stderr.strip(), done.status == 1 and is_reported and not done.stdout)


def cpu_offline(shell: Shell) -> None:
    reads, away = "/dev/lab/nvme --bs 64k --json", f"echo 0 >{CPU_1}; sleep 2; echo 1 >{CPU_1}"
    done = during(shell, f"{reads} --rate-iops 30 --runtime 12s", away)
    point = done.json()["points"][0]
    found = f"{point['rounds']} rounds and {point['rounds_set_aside']} set aside; taken {show(point['toll']['taken'])}"
    verdict("offline", found, done.status == 0 and point["rounds_set_aside"] > 0 and point["rounds"] > 5)
    # The kernel moves the worker to CPU 0, where no hog would see it, and does not bring it back.
    where = "sleep 3; grep -h Cpus_allowed_list $(grep -l iotoll-io /proc/$!/task/*/status) >&2"
    done = during(shell, f"{reads} --cpus 1 --runtime 12s", f"{away}; {where}")
    expect("offline: the worker's CPUs afterwards", (done.status, done.stderr.split()[-1]), (0, "1"))


def remove_disk(shell: Shell, arguments: str) -> Done:
    name = shell.output("basename $(readlink /dev/lab/spare)")
    scsi_host = shell.output(f"readlink -f /sys/block/{name} | grep -o 'host[0-9]*'")
    done = during(shell, arguments, f"echo 1 >/sys/block/{name}/device/delete")
    shell.output(f"echo '- - -' >/sys/class/scsi_host/{scsi_host}/scan; until [ -e /dev/{name} ]; do sleep 1; done")
    return done


def disk_removed(shell: Shell) -> None:
    for engine in ENGINES:
        done = remove_disk(shell, f"/dev/lab/spare --bs 64k --rate-iops 30 --ioengine {engine} --runtime 30s --json")
        report = done.json()
        has_rounds = report["points"][0]["rounds"] > 1 and "incomplete" in warnings(report)
        verdict(f"removed, {engine}", done.stderr.strip(), done.status == 1 and has_rounds)
    reads = "sleep 5; dd if=/dev/lab/virtio of=/dev/null bs=64k count=500 iflag=direct"
    requests = remove_disk(shell, f"run --json -- sh -c '{reads}'").json()["points"][0]["io"]["ops"]
    verdict("removed: a command's 500 requests to another disk", requests, 490 <= requests <= 550)


CASES: dict[str, Callable[[Shell], None]] = {"errors": errors, "offline": cpu_offline, "removed": disk_removed}
