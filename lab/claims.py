"""Disks, file systems and clocks that invite a false claim. These cases have a guest of their own."""

from collections.abc import Callable

from initramfs import Initramfs, host_program
from shell import Json, Shell
from verdicts import expect, show, verdict, warnings

KERNEL_ARGUMENTS = ["isolcpus=1"]
SHORT = "--size 8M --bs 64k --runtime 2s"
SOURCE_DOUBTS = {"reads_unverified", "reads_not_from_device"}
SERVE_NFS = """
set -e
prepare ext4
modprobe -a nfsd nfsv4
mkdir -p /etc /var/lib/nfs/v4recovery /mnt/nfs
touch /var/lib/nfs/etab /var/lib/nfs/rmtab /etc/exports
printf '127.0.0.1 localhost\\n' >/etc/hosts
printf 'tcp tpi_cots_ord v inet tcp - -\\n' >/etc/netconfig
mount -t nfsd nfsd /proc/fs/nfsd
echo 10 | tee /proc/fs/nfsd/nfsv4leasetime >/proc/fs/nfsd/nfsv4gracetime
exportfs -i -o rw,fsid=0,no_root_squash,insecure,no_subtree_check,async 127.0.0.1:/mnt/ext4
rpc.mountd -N 2 -N 3 </dev/null >/dev/null 2>&1
echo -3 >/proc/fs/nfsd/versions; echo tcp 2049 >/proc/fs/nfsd/portlist; echo 2 >/proc/fs/nfsd/threads
mount -t nfs4 -o addr=127.0.0.1,clientaddr=127.0.0.1,vers=4.2 127.0.0.1:/ /mnt/nfs
# This waits out the server's grace period.
touch /mnt/nfs/ready
"""
STEP_THE_CLOCK = """
iotoll daemon --state-dir /tmp/state --probe /dev/lab/virtio --probe-every 6s --probe-runtime 1s --probe-bs 4k \\
    --no-trace --probe-rate-iops 100 --max-cpu-busy 100 --max-disk-busy 100 >/dev/null 2>&1 &
for step in 0 -86400 172800; do
    date -s @$(($(date +%s) + step)) >/dev/null
    sleep 15
    wget -qO- http://127.0.0.1:9847/healthz >/dev/null || exit 1
done
kill $!; wait $!
"""


def add_programs(root: Initramfs) -> None:
    for name in ["exportfs", "rpc.mountd"]:
        root.add_program(f"/usr/bin/{name}", host_program(name))


def doubts(report: Json) -> list[str]:
    return sorted(warnings(report) & SOURCE_DOUBTS)


def nfs(shell: Shell) -> None:
    shell.output(SERVE_NFS)
    expect("nfs: direct reads", doubts(shell.iotoll(f"/mnt/nfs {SHORT}")), ["reads_unverified"])
    log = shell.run("timeout 5 iotoll daemon --state-dir /mnt/nfs/state").stderr
    verdict("nfs: a state directory", log.strip(), "NFS" in log or "nfs4" in log)


def btrfs_without_node(shell: Shell) -> None:
    name = shell.output("prepare btrfs; basename $(readlink /dev/lab/btrfs)")
    report = shell.run(f"mv /dev/{name} /dev/away; iotoll /mnt/btrfs {SHORT} --json; mv /dev/away /dev/{name}").json()
    expect("btrfs without its node", (report["points"][0]["target"]["device"]["disks"], doubts(report)), ([name], []))


def uncounted(shell: Shell) -> None:
    switch = "/sys/block/$(basename $(readlink /dev/lab/virtio))/queue/iostats"
    report = shell.run(f"echo 0 >{switch}; iotoll /dev/lab/virtio {SHORT} --json; echo 1 >{switch}").json()
    expect("a disk without iostats", doubts(report), ["reads_unverified"])


def iopoll(shell: Shell) -> None:
    reads = f"{SHORT} --cpus 0,1 --ioengine io_uring --iopoll"
    done = shell.run(f"iotoll /dev/lab/nvme {reads}")
    verdict("iopoll without poll queues", done.stderr.strip(), done.status == 1 and "io_poll" in done.stderr)
    shell.output("rmmod nvme; modprobe nvme poll_queues=1; sleep 5")
    disk = shell.output("basename $(dirname $(dirname $(grep -l lab-nvme /sys/block/nvme*/device/serial)))")
    per_io = shell.iotoll(f"/dev/{disk} {reads}")["points"][0]["interrupts"]["per_io"]
    verdict("iopoll: interrupts for each read", show(per_io, 1), per_io["value"] < 0.05)


def isolated(shell: Shell) -> None:
    report = shell.iotoll(f"/dev/lab/virtio {SHORT} --cpus 1")
    toll = report["points"][0]["toll"]
    found = f"CPUs {report['record']['cpus']}; taken {show(toll['taken'])}"
    verdict("isolcpus", found, report["record"]["cpus"] == [1] and toll["taken"]["low"] > 0)


def clock_step(shell: Shell) -> None:
    shell.output(STEP_THE_CLOCK)
    past = shell.iotoll("history --state-dir /tmp/state --since all")
    sampled_s = sum(span["sampled_s"] for span in past["samples"])
    verdict("clock: seconds sampled, of 45", f"{sampled_s:.1f}", 40 < sampled_s < 50)
    first_s = past["probes"][0]["time_s"]
    days = [round((probe["time_s"] - first_s) / 86400) for probe in past["probes"]]
    verdict("clock: the days of the probes", days, set(days) == {0, -1, 1} and len(days) <= 10)


CASES: dict[str, Callable[[Shell], None]] = {
    "nfs": nfs,
    "btrfs-without-node": btrfs_without_node,
    "uncounted": uncounted,
    "iopoll": iopoll,
    "isolated": isolated,
    "clock-step": clock_step,
}
