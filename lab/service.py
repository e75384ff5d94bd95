"""The unit in deploy/, under systemd."""

from collections.abc import Callable

from shell import Failed, Json, Shell
from verdicts import emulated, expect, show, verdict

URL = "http://127.0.0.1:9847"
# The drop-in is the one that docs/daemon.md gives for a block device.
INSTALL = """
prepare ext4
mkdir -p /var/lib /etc/systemd/system/iotoll.service.d
mount --bind /mnt/ext4 /var/lib
echo disk:x:6: >>/etc/group
systemd-sysusers
disk=$(readlink /dev/lab/nvme)
chgrp disk $disk
chmod 660 $disk
printf '[Service]\\nSupplementaryGroups=disk\\nDeviceAllow=%s r\\n' $disk >/etc/systemd/system/iotoll.service.d/disk.conf
systemctl daemon-reload
"""
# Spins on the hog's CPU in another slice, and prints its time on the CPU and its time waiting for it.
COMPETE = """
until cpu=$(cat /proc/[0-9]*/task/*/comm 2>/dev/null | sed -n 's|^iotoll-hog/||p' | head -1) && [ -n "$cpu" ]; do
    sleep 1
done
sleep 2
systemd-run --quiet --scope --slice=user.slice taskset -c $cpu sh -c 'while :; do :; done' &
sleep 2; cat /proc/$!/schedstat; sleep 4; cat /proc/$!/schedstat
kill $!
"""


def configure(shell: Shell, settings: str) -> None:
    shell.output(f"echo '{settings}' >/etc/iotoll/iotoll.toml")


def first_probe(shell: Shell, target: str) -> Json:
    configure(shell, f'[[probe]]\ntarget = "{target}"\nevery = "10s"\nbs = ["4k"]\nrate_iops = [500]')
    shell.output("systemctl reload iotoll")
    for _ in range(30):
        targets = shell.run(f"sleep 2; wget -qO- {URL}/api/v1/latest").json()["targets"]
        if probes := [found["last_probe"] for found in targets if found["target"] == target and found["last_probe"]]:
            return dict(probes[0])
    raise Failed(f"{target} was not probed within a minute")


def neighbours_share(shell: Shell) -> float:
    before, after = ([int(word) for word in line.split()] for line in shell.output(COMPETE).splitlines())
    ran, waited = after[0] - before[0], after[1] - before[1]
    return ran / (ran + waited)


def service(shell: Shell) -> None:
    shell.output(f"set -e; {INSTALL} systemctl start iotoll")
    shell.output(f"until wget -qO- {URL}/healthz; do systemctl is-active iotoll || exit 1; sleep 1; done")
    metrics = shell.output(f"wget -qO- {URL}/metrics").splitlines()
    verdict("service: metrics", f"{len(metrics)} lines", "iotoll_history_up 1" in metrics)
    for target in ["/var/lib/iotoll", shell.output("readlink /dev/lab/nvme")]:
        probe = first_probe(shell, target)
        expect(f"service: a probe of {target}", (probe["outcome"], probe["message"]), ("done", None))
        emulated(target, f"{show((probe['result'] or {}).get('us_per_io'), 1)} µs for each read")
    probe = first_probe(shell, shell.output("readlink /dev/lab/ahci"))
    verdict("service: a disk that it was not given", probe["message"], probe["outcome"] == "failed")

    configure(shell, 'max_cpu_busy = 100\n[[probe]]\ntarget = "/var/lib/iotoll"\nruntime = "60s"\nevery = "2m"')
    # With its history, the daemon would wait until the next probe is due.
    shell.output("systemctl stop iotoll; rm /var/lib/iotoll/history.sqlite*; systemctl start iotoll")
    share = neighbours_share(shell)
    verdict("service: another slice's share of a hog's CPU", f"{share:.1%}", share > 0.95)
    shell.output("systemctl set-property --runtime iotoll CPUWeight=100")
    share = neighbours_share(shell)
    verdict("service: the same without the idle weight", f"{share:.1%}", share < 0.8)

    shell.output("systemctl stop iotoll")
    expect("service: its end", shell.output("systemctl show --value -p Result iotoll"), "success")
    expect("service: processes left", shell.run("pidof iotoll iotoll-probe iotoll-hogs").stdout, "")


def scope(shell: Shell) -> None:
    for options, yields in [("", False), ("--slice=-.slice -p CPUWeight=idle", True)]:
        # A weight on any unit is what makes systemd turn on the cpu controller.
        checks = shell.run(f"systemd-run --quiet --scope -p CPUWeight=100 {options} iotoll doctor --json").json()
        found = next(check["ok"] for check in checks["checks"] if check["name"] == "yielding")
        expect(f"doctor finds that hogs yield in a scope with [{options}]", found, yields)


CASES: dict[str, Callable[[Shell], None]] = {"service": service, "scope": scope}
