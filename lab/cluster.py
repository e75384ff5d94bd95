"""Starts the cluster of lab/node.py in its guest, and a Prometheus that follows the chart's PodMonitor."""

import json
import shlex
from urllib.parse import urlencode

import node
from shell import Failed, Json, Shell

# The address of `kubectl proxy`. Under emulation, each start of kubectl takes seconds and wget does not.
API = "http://127.0.0.1:8001"
PROMETHEUS = "http://127.0.0.1:9090"
CLIENT = "--kubeconfig /root/.kube/config"
CONTROLLER = f"{CLIENT} --leader-elect=false --secure-port 0"
UNUSED_APIS = ["autoscaling/v1", "autoscaling/v2", "certificates.k8s.io/v1", "rbac.authorization.k8s.io/v1"]
API_SERVER = f"""kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1
    --advertise-address {node.ADDRESS} --service-cluster-ip-range 10.3.0.0/24 --endpoint-reconciler-type none
    --tls-cert-file /etc/kubernetes/cert --tls-private-key-file /etc/kubernetes/key
    --token-auth-file /etc/kubernetes/tokens --service-account-issuer lab
    --service-account-key-file /etc/kubernetes/cert --service-account-signing-key-file /etc/kubernetes/key
    --disable-admission-plugins ServiceAccount --enable-priority-and-fairness=false --allow-privileged
    --kubelet-preferred-address-types InternalIP --watch-cache=false --profiling=false
    --runtime-config {",".join(f"{group}=false" for group in UNUSED_APIS)}"""
KUBELET = f"kubelet {CLIENT} --config /etc/kubernetes/kubelet.json --node-ip {node.ADDRESS} --housekeeping-interval 10m"
PREPARE = f"""
set -e; modprobe -a overlay veth; mount --make-rshared /; ln -s /run /var/run
ip address add {node.ADDRESS}/32 dev lo
"""
WAIT = """
for try in $(seq 100); do
    (CONDITION) >/dev/null 2>&1 && exit
    [ ! -e /run/ended ] || exit 1
    sleep 3
done
exit 1
"""
# The Prometheus Operator gives each target these labels, before a PodMonitor's own rules.
OPERATORS_LABELS = {
    "namespace": "__meta_kubernetes_namespace",
    "pod": "__meta_kubernetes_pod_name",
    "container": "__meta_kubernetes_pod_container_name",
}


def start_service(shell: Shell, command: str) -> None:
    name = command.split()[0]
    # Memory is plentiful, and the emulated CPU is not.
    settings = f"-E GOGC=400 -E PATH=/usr/bin:/bin -p Delegate=yes -p StandardOutput=append:/var/log/{name}.log"
    settings += " -p 'ExecStopPost=/bin/touch /run/ended'"
    shell.output(f"systemd-run --quiet --unit {name} {settings} /usr/bin/{' '.join(command.split())}")


def wait_for(shell: Shell, what: str, condition: str) -> None:
    if shell.run(WAIT.replace("CONDITION", condition)).status != 0:
        logs = shell.run("tail -n 5 /var/log/*.log /var/log/containers/*").stdout
        raise Failed(f"waited in vain for {what}. The logs end with:\n{logs}")


def get(shell: Shell, path: str) -> Json:
    return shell.run(f"wget -qO- {shlex.quote(API + path)}").json()


def create(shell: Shell, path: str, item: Json) -> None:
    body = shlex.quote(json.dumps(item))
    shell.output(f"wget -qO- --header 'Content-Type: application/json' --post-data {body} {API}{path}")


def start(shell: Shell) -> None:
    shell.output(PREPARE)
    for command in ["etcd --data-dir /run/etcd", API_SERVER, "containerd", f"kubectl {CLIENT} proxy"]:
        start_service(shell, command)
    wait_for(shell, "containerd", "test -S /run/containerd/containerd.sock")
    shell.output("set -e; for image in /images/*; do ctr -n k8s.io images import $image; done")
    wait_for(shell, "the API server", f"wget -qO- {API}/readyz")
    start_service(shell, KUBELET)
    controllers = "daemonset,job,persistentvolume-binder,nodelifecycle"
    start_service(shell, f"kube-controller-manager {CONTROLLER} --controllers {controllers}")
    start_service(shell, f"kube-scheduler {CONTROLLER}")
    for kind in ["PodMonitor", "PrometheusRule"]:
        define(shell, kind)


def define(shell: Shell, kind: str) -> None:
    """Lets the API server store one of the operator's kinds, without its schema."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": anything}],
    }
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    create(shell, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)


def scrape_settings(monitor: Json) -> Json:
    """What the operator would make of a PodMonitor."""
    (endpoint,) = monitor["podMetricsEndpoints"]
    rules: list[Json] = [
        {"action": "keep", "source_labels": ["__meta_kubernetes_pod_container_port_name"], "regex": endpoint["port"]},
        *({"source_labels": [source], "target_label": label} for label, source in OPERATORS_LABELS.items()),
    ]
    spelling = {"sourceLabels": "source_labels", "targetLabel": "target_label"}
    rules += [{spelling.get(key, key): value for key, value in rule.items()} for rule in endpoint["relabelings"]]
    selector = ",".join(f"{label}={value}" for label, value in monitor["selector"]["matchLabels"].items())
    discovery = {"role": "pod", "api_server": API, "selectors": [{"role": "pod", "label": selector}]}
    return {
        "job_name": "podMonitor",
        "scrape_interval": endpoint["interval"],
        "honor_labels": endpoint["honorLabels"],
        "kubernetes_sd_configs": [discovery],
        "relabel_configs": rules,
    }


def start_prometheus(shell: Shell) -> None:
    (monitor,) = get(shell, "/apis/monitoring.coreos.com/v1/podmonitors")["items"]
    (rules,) = get(shell, "/apis/monitoring.coreos.com/v1/prometheusrules")["items"]
    settings = {"rule_files": ["rules.json"], "scrape_configs": [scrape_settings(monitor["spec"])]}
    for name, contents in [("prometheus", settings), ("rules", rules["spec"])]:
        shell.output(f"cat >/etc/{name}.json <<'END'\n{json.dumps(contents)}\nEND")
    flags = "--config.file /etc/prometheus.json --storage.tsdb.path /run/tsdb --web.listen-address 127.0.0.1:9090"
    start_service(shell, f"prometheus {flags}")


def asking(query: str) -> str:
    return f"wget -qO- '{PROMETHEUS}/api/v1/query?{urlencode({'query': query})}'"


def wait_for_series(shell: Shell, query: str) -> None:
    wait_for(shell, query, f"{asking(query)} | grep -q '\"value\"'")


def ask(shell: Shell, query: str, *labels: str) -> dict[str, float]:
    """Each series' value, under these labels joined by slashes."""
    series = shell.run(asking(query)).json()["data"]["result"]
    return {"/".join(one["metric"].get(label, "") for label in labels): float(one["value"][1]) for one in series}
