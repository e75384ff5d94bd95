"""The unit in deploy/, under systemd."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch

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
# Spins on the hog's CPU in another cgroup, and prints its time on the CPU and its time waiting for it.
COMPETE = """
until cpu=$(cat /proc/[0-9]*/task/*/comm 2>/dev/null | sed -n 's|^iotoll-hog/||p' | head -1) && [ -n "$cpu" ]; do
    sleep 1
done
sleep 2
START taskset -c $cpu sh -c 'while :; do :; done' &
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


def neighbours_share(shell: Shell, start: str = "systemd-run --quiet --scope --slice=user.slice") -> float:
    lines = shell.output(COMPETE.replace("START", start)).splitlines()
    before, after = ([int(word) for word in line.split()] for line in lines)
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


@dataclass
class Login:
    """A place that iotoll is started in, and what must become of its hogs."""

    name: str
    start: str
    hogs_cgroup: str
    yields: bool


def logins() -> list[Login]:
    session = "systemd-run --quiet --scope --slice=user-1000.slice"
    manager = "/user.slice/user-1000.slice/user@1000.service"
    as_user = "/usr/bin/setpriv --reuid 1000 --regid 1000 --clear-groups env XDG_RUNTIME_DIR=/run/user/1000"
    under_manager = f"""sh -c 'echo $$ >/sys/fs/cgroup{manager}/init.scope/cgroup.procs; exec "$@"' sh"""
    terminal = f"{under_manager} {as_user} systemd-run --user --quiet --scope --slice=app.slice -p CPUWeight=100"
    return [
        Login("root, in a login", session, "/", True),
        Login("root, under a memory limit", f"{session} -p MemoryMax=1G", "/user.slice/user-1000.slice/run-*", False),
        Login("root, at the least weight", "systemd-run -q --scope --slice=-.slice -p CPUWeight=1", "/run-*", True),
        Login("a user, in a login", f"{session} {as_user}", "/user.slice/user-1000.slice/run-*", False),
        Login("a user, in a desktop's terminal", terminal, f"{manager}/run-*", False),
    ]


def login(shell: Shell) -> None:
    shell.output("systemctl start user@1000")
    rivals = {"a system service": "systemd-run --quiet --scope", "the user's other program": logins()[-1].start}
    for case in logins():
        checks = shell.run(f"{case.start} iotoll doctor --json").json()["checks"]
        found = next(check for check in checks if check["name"] == "yielding")
        verdict(f"login: {case.name}", f"{found['finding']}; try: {found['remedy']}", found["ok"] == case.yields)
        pid = shell.output(f"{case.start} iotoll run -- sleep 600 >/dev/null 2>&1 & echo $!")
        hogs = "until pidof iotoll-hogs >/dev/null; do sleep 1; done; sleep 2; cut -d: -f3 /proc/$(pidof iotoll-hogs)/cgroup"
        cgroup = shell.output(hogs)
        verdict(f"login: {case.name}: the hogs' cgroup", cgroup, fnmatch(cgroup, case.hogs_cgroup))
        for rival, start in rivals.items():
            share = neighbours_share(shell, start)
            must_keep = case.yields or (case.start == start)
            verdict(f"login: {case.name}: {rival} keeps", f"{share:.1%}", share > 0.9 or not must_keep)
        shell.output(f"kill -KILL {pid} $(pidof sleep); sleep 2")
        left = shell.output("pidof iotoll-hogs; find /sys/fs/cgroup -name 'run-*' -type d")
        expect(f"login: {case.name}: left after SIGKILL", left, "")


CASES: dict[str, Callable[[Shell], None]] = {"service": service, "login": login}
