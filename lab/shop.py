"""The namespace `shop` in the lab's cluster: pods whose I/O is known, each with a volume."""

import cluster
import node
from shell import Json, Shell

RATES = {"light": 50, "heavy": 150}
VOLUMES = "/mnt/ext4"
# A load runs while its volume has the file that it waits for. The fault is in the pod that reads less.
READER = "until [ -e /data/read ]; do sleep 2; done; while [ -e /data/read ]; do paced /data/table RATE 10; done"
LOGGER = """
until [ -e /data/break ]; do sleep 2; done
while [ -e /data/break ]; do dd if=/dev/zero of=/data/app.log bs=16 count=20000 2>/dev/null; sleep 1; done
"""


def container(name: str, script: str) -> Json:
    return {
        "name": name,
        "image": node.TOOLS_IMAGE,
        "command": ["busybox", "sh", "-c", script],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }


def pod_spec(claim: str, containers: list[Json]) -> Json:
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
    return {"containers": containers, "volumes": [volume], "restartPolicy": "Never"}


def create_volume(shell: Shell, name: str) -> None:
    """All are directories of one file system, so only their mounts tell them apart."""
    shell.output(f"set -e; cd {VOLUMES}; mkdir {name}; dd if=/dev/zero of={name}/table bs=1M count=8 conv=fsync")
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node.NAME]}
    volume = common | {
        "capacity": {"storage": "1Gi"},
        "local": {"path": f"{VOLUMES}/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    claim = common | {"volumeName": f"pv-{name}", "resources": {"requests": {"storage": "1Gi"}}}
    cluster.create(shell, "/api/v1/persistentvolumes", {"metadata": {"name": f"pv-{name}"}, "spec": volume})
    cluster.create(shell, "/api/v1/namespaces/shop/persistentvolumeclaims", {"metadata": {"name": name}, "spec": claim})


def create(shell: Shell) -> None:
    shell.output("prepare ext4")
    cluster.create(shell, "/api/v1/namespaces", {"metadata": {"name": "shop"}})
    for name in [*RATES, "report"]:
        create_volume(shell, name)
    for name, rate in RATES.items():
        containers = [container("reader", READER.replace("RATE", str(rate)))]
        if name == "light":
            containers.append(container("logger", LOGGER))
        pod = {"metadata": {"name": name}, "spec": pod_spec(name, containers)}
        cluster.create(shell, "/api/v1/namespaces/shop/pods", pod)


def start_reading(shell: Shell) -> None:
    cluster.wait_for(shell, "the pods", "[ $(ls /var/log/containers/*_shop_* | wc -l) = 3 ]")
    # The readers must keep their pace while the cluster's own programs want the one CPU.
    shell.output(
        f"systemctl set-property --runtime system.slice CPUWeight=10; cd {VOLUMES}; touch light/read heavy/read"
    )


def start_job(shell: Shell) -> None:
    """It reads for 10 s, as fast as the heavy pod."""
    spec = pod_spec("report", [container("reader", f"paced /data/table {RATES['heavy']} 10")])
    job = {"metadata": {"name": "report"}, "spec": {"template": {"spec": spec}}}
    cluster.create(shell, "/apis/batch/v1/namespaces/shop/jobs", job)


def start_fault(shell: Shell) -> str:
    """Returns the time."""
    return shell.output(f"touch {VOLUMES}/light/break; date +%s")


def stop(shell: Shell) -> str:
    """Returns the time."""
    return shell.output(f"rm {VOLUMES}/light/break {VOLUMES}/*/read; date +%s")
