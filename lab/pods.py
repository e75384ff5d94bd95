"""The checks of lab/kubernetes.py: the chart's daemon, beside the pods of lab/shop.py."""

import json
import re
from collections.abc import Callable
from functools import partial

import cluster
import node
import shop
from shell import Json, Shell
from verdicts import emulated, expect, verdict

# The API server still validates each object. Helm's own check would first fetch every schema.
HELM_FLAGS = "iotoll /chart --namespace iotoll --disable-openapi-validation"
OPTIONS = "podMonitor.enabled=true,podMonitor.interval=5s,rules.enabled=true,dashboard.enabled=true"
IN_DAEMON = "kubectl --namespace iotoll exec daemonset/iotoll -- iotoll"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
FAULT = "dd in shop/light/logger writes 16 bytes at a time to pv-light:/app.log"
WINDOW_S = 60


def daemons_pod(shell: Shell) -> Json:
    pod: Json = cluster.get(shell, "/api/v1/namespaces/iotoll/pods")["items"][0]
    return pod


def daemons_log(shell: Shell) -> str:
    return shell.output("cut -d ' ' -f 4- /var/log/containers/iotoll-*_iotoll_iotoll-*.log")


def wait_for_daemon(shell: Shell, traces: bool, old_pod: str = "none") -> None:
    cluster.wait_for_series(shell, f'iotoll_tracing_up{{proxy_path!~".*/{old_pod}:.*"}} == {int(traces)}')
    emulated("a new daemon is scraped", f"{shell.output('cut -d . -f 1 /proc/uptime')} s after the boot")


def install(shell: Shell, traces: bool) -> str:
    """Returns the chart's notes."""
    cluster.start(shell)
    shop.create(shell)
    notes = shell.output(f"helm install {HELM_FLAGS} --create-namespace --set {OPTIONS}")
    cluster.start_prometheus(shell)
    wait_for_daemon(shell, traces)
    return notes


def check_confinement(shell: Shell, driver: str) -> None:
    process = f"/proc/{min(map(int, shell.output('pidof iotoll').split()))}"
    cgroup = shell.output(f"cat {process}/cgroup")
    verdict(f"the driver is {driver}", cgroup, cgroup.endswith(".scope") == (driver == "systemd"))
    fields = dict(re.findall(r"(\w+):\t(.*)", shell.output(f"cat {process}/status")))
    syslog, perfmon, bpf = 1 << 34, 1 << 38, 1 << 39
    found = (int(fields["CapBnd"], 16), fields["NoNewPrivs"], fields["Seccomp"])
    expect("it traces with three capabilities, under seccomp", found, (syslog | perfmon | bpf, "1", "2"))
    log = daemons_log(shell)
    verdict("its pod hides nothing that it needs", log, "listening" in log and "container hides" not in log)


def check_ratio(name: str, costs: dict[str, float], light: str, heavy: str) -> None:
    found = costs.get(heavy, 0) / costs[light] if costs.get(light) else 0
    seconds = ", ".join(f"{key} {cost:.2f} s" for key, cost in costs.items())
    verdict(f"{name} cost about 1 to 3", f"1 to {found:.2f}, of {seconds}", 2.25 <= found <= 4)


def check_costs(shell: Shell) -> None:
    cluster.wait_for_series(shell, 'count(iotoll_pod_io_cpu_seconds_total{container="reader",part="own"} > 0) == 2')
    shop.start_job(shell)
    shell.output(f"sleep {WINDOW_S}")
    query = f"sum by (node, namespace, pod, container) (increase(iotoll_pod_io_cpu_seconds_total[{WINDOW_S}s]))"
    by_pod = cluster.ask(shell, query, "node", "namespace", "pod", "container")
    check_ratio("the pods", by_pod, f"{node.NAME}/shop/light/reader", f"{node.NAME}/shop/heavy/reader")
    query = f"sum by (volume) (increase(iotoll_mount_io_cpu_seconds_total[{WINDOW_S}s]))"
    check_ratio("the volumes", cluster.ask(shell, query, "volume"), "pv-light", "pv-heavy")
    parts = cluster.ask(shell, 'iotoll_pod_io_cpu_seconds_total{pod="heavy"}', "part")
    verdict("a pod is billed for its interrupts", parts, parts.get("interrupts", 0) > 0)
    causes = cluster.ask(shell, 'iotoll_finding_cores{namespace="shop",code!="hot_path"}', "code", "pod")
    expect("causes found in healthy pods", causes, {})


def check_job(shell: Shell) -> None:
    """Ten seconds of the heavy pod say what the job should cost."""
    jobs = f"{cluster.API}/apis/batch/v1/namespaces/shop/jobs"
    cluster.wait_for(shell, "the job", f"wget -qO- {jobs} | grep -q succeeded")
    shell.output("sleep 10")
    job_s = cluster.ask(shell, 'sum(increase(iotoll_pod_io_cpu_seconds_total{pod=~"report-.+"}[5m]))').get("", 0)
    due_s = cluster.ask(shell, 'sum(rate(iotoll_pod_io_cpu_seconds_total{pod="heavy"}[1m])) * 10').get("", 0)
    verdict("a Job of 10 s shows in increase()", f"{job_s:.2f} s, for {due_s:.2f}", due_s / 2 < job_s < due_s * 2)


def check_finding(shell: Shell) -> None:
    query = 'iotoll_finding_cores{code="small_calls",namespace="shop"}'
    cluster.wait_for_series(shell, query)
    found = cluster.ask(shell, query, "node", "pod", "container", "volume")
    expect("Prometheus has the fault", list(found), [f"{node.NAME}/light/logger/pv-light"])


def check_text(name: str, text: str) -> None:
    found = FAULT in " ".join(text.split())
    verdict(f"{name} finds the fault", FAULT if found else text, found)


def check_watches(shell: Shell) -> None:
    text = shell.output(f"{IN_DAEMON} watch --verbose --cgroup shop/light")
    check_text("--cgroup shop/light", text)
    expect("--cgroup shop/light shows the heavy pod", "heavy" in text, False)
    image = daemons_pod(shell)["spec"]["containers"][0]["image"]
    line = f"kubectl debug node/{node.NAME} --attach --profile=sysadmin --image={image} -- iotoll watch"
    check_text("kubectl debug", shell.output(line))


def cluster_panels(shell: Shell) -> list[Json]:
    """They are the ones with links."""
    dashboard = json.loads(cluster.get(shell, "/api/v1/namespaces/iotoll/configmaps/iotoll")["data"]["iotoll.json"])
    return [panel for panel in dashboard["panels"] if "links" in panel["fieldConfig"]["defaults"]]


def check_dashboard(shell: Shell) -> None:
    panels = cluster_panels(shell)
    expect("the dashboard's panels with links", len(panels), 4)
    for panel in panels:
        query = re.sub(r"\$\w+", ".*", panel["targets"][0]["expr"].replace("$__rate_interval", "1m"))
        found = list(cluster.ask(shell, query, "node", "instance", "proxy_path"))
        has_labels = all(re.fullmatch(rf"{node.NAME}/[\d.]+:9847/api/.+", labels) for labels in found)
        verdict(f"{panel['title']}: its series have what the links need", found, bool(found) and has_labels)
    (group,) = shell.run(f"wget -qO- {cluster.PROMETHEUS}/api/v1/rules").json()["data"]["groups"]
    expect("the rules' health", {rule["health"] for rule in group["rules"]}, {"ok"})


def check_links(shell: Shell, since: str, until: str) -> None:
    """Fills in the dashboard's links as Grafana would, and follows them."""
    (newest,) = cluster.ask(shell, "topk(1, iotoll_last_sample_timestamp_seconds)", "instance", "proxy_path")
    instance, proxy_path = newest.split("/", 1)
    values = {"__field.labels.instance": instance, "__field.labels.proxy_path": proxy_path}
    values |= {"__from:date:seconds": since, "__to:date:seconds": until}
    for link in cluster_panels(shell)[0]["fieldConfig"]["defaults"]["links"]:
        url = re.sub(r"\$\{(.+?)(:raw)?\}", lambda variable: values[variable[1]], link["url"])
        page = shell.output(f"wget -qO- '{url}'")
        verdict("the link's page has the fault", url, "shop/light/logger" in page and "16 bytes at a time" in page)


def measuring(driver: str, shell: Shell) -> None:
    shell.output(f"echo 2 >{PARANOID}")
    install(shell, traces=True)
    check_confinement(shell, driver)
    shop.start_reading(shell)
    check_costs(shell)
    check_job(shell)
    since = shop.start_fault(shell)
    check_finding(shell)
    check_dashboard(shell)
    check_watches(shell)
    until = shop.stop(shell)

    name = daemons_pod(shell)["metadata"]["name"]
    shell.output(f"kubectl --namespace iotoll delete pod {name} --wait=false")
    wait_for_daemon(shell, True, name)
    check_text("the next pod's watch --since", shell.output(f"{IN_DAEMON} watch --since @{since} --until @{until}"))
    check_links(shell, since, until)


def sys_admin(shell: Shell) -> None:
    """At Debian's default, which asks for SYS_ADMIN."""
    expect("perf_event_paranoid", shell.output(f"cat {PARANOID}"), "3")
    expect("the notes name the value to set", "sysAdmin=true" in install(shell, traces=False), True)
    log = daemons_log(shell)
    verdict("the log names the value to set", log, "sysAdmin=true" in log)
    name = daemons_pod(shell)["metadata"]["name"]
    shell.output(f"helm upgrade {HELM_FLAGS} --reuse-values --set sysAdmin=true")
    wait_for_daemon(shell, True, name)
    expect("with that value it traces", cluster.ask(shell, "max(iotoll_tracing_up)"), {"": 1})


# Each with the kubelet's cgroup driver.
CASES: dict[str, tuple[str, Callable[[Shell], None]]] = {
    "systemd": ("systemd", partial(measuring, "systemd")),
    "cgroupfs": ("cgroupfs", partial(measuring, "cgroupfs")),
    "sys-admin": ("systemd", sys_admin),
}
