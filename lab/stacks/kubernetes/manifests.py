"""Short ways to write the manifests of a workload."""

import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lab.kubernetes.api_server import Manifest
from lab.programs import find
from lab.rig.sandbox import SCRATCH, run

NAMESPACE = "shop"
SHARED = SCRATCH / "pods"  # /lab in every pod


def share_programs() -> None:
    """Mount Python and the code for the pods, under neutral paths, since the manifests are recorded."""
    for name, folder in {
        "python": sys.base_prefix,
        "packages": sysconfig.get_path("purelib"),
        "code": Path(__file__).parents[3],
        "bin": Path(find("traefik")).parent,
    }.items():
        (SHARED / name).mkdir(parents=True)
        run("mount", "--bind", "-o", "ro", folder, SHARED / name)


def resource(api: str, kind: str, name: str, namespace: str | None = NAMESPACE, **fields: Any) -> Manifest:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def container(
    name: str, image: str, cpu: int, megabytes: int, mounts: Mapping[str, str] = {}, **fields: Any
) -> Manifest:
    """Return a container. `cpu` is its limit in millicores, and `mounts` maps volumes to paths."""
    host = [{"name": name, "mountPath": f"/{name}", "readOnly": True} for name in ("usr", "lab")]
    return {
        "name": name,
        "image": f"localhost/{image}",
        "resources": {
            "requests": {"cpu": f"{cpu // 10}m", "memory": f"{megabytes // 4}Mi"},
            "limits": {"cpu": f"{cpu}m", "memory": f"{megabytes}Mi"},
        },
        "volumeMounts": [*host, *({"name": volume, "mountPath": path} for volume, path in mounts.items())],
        **fields,
    }


def port(name: str, number: int) -> list[Manifest]:
    return [{"name": name, "containerPort": number}]


def http_probe(path: str, number: int) -> Manifest:
    return {"httpGet": {"path": path, "port": number}, "periodSeconds": 2, "timeoutSeconds": 2}


def pod(
    name: str,
    containers: Sequence[Manifest],
    node: str | None,
    volumes: Sequence[Manifest] = (),
    **fields: Any,
) -> Manifest:
    """Return a pod template. Without a node, its replicas spread over the zones."""
    labels = {"app.kubernetes.io/name": name}
    spread = {
        "maxSkew": 1,
        "topologyKey": "topology.kubernetes.io/zone",
        "whenUnsatisfiable": "DoNotSchedule",
    }
    spread |= {"labelSelector": {"matchLabels": labels}, "matchLabelKeys": ["pod-template-hash"]}
    host = [{"name": "usr", "hostPath": {"path": "/usr"}}, {"name": "lab", "hostPath": {"path": str(SHARED)}}]
    spec = {
        "containers": containers,
        "volumes": [*host, *volumes],
        "terminationGracePeriodSeconds": 5,
        "enableServiceLinks": False,
        "automountServiceAccountToken": "serviceAccountName" in fields,
        "dnsConfig": {"options": [{"name": "timeout", "value": "1"}]},
        **(
            {"nodeSelector": {"kubernetes.io/hostname": node}}
            if node
            else {"topologySpreadConstraints": [spread]}
        ),
        **fields,
    }
    return {"metadata": {"labels": labels}, "spec": spec}


def workload(kind: str, template: Manifest, namespace: str = NAMESPACE, **fields: Any) -> Manifest:
    labels = template["metadata"]["labels"]
    spec = {"selector": {"matchLabels": labels}, "template": template, **fields}
    return resource("apps/v1", kind, labels["app.kubernetes.io/name"], namespace, spec=spec)


def service(name: str, ports: Mapping[str, int], namespace: str = NAMESPACE, **fields: Any) -> Manifest:
    """Return a Service. Prometheus scrapes any port named `metrics`."""
    listed = [
        {"name": each, "port": number, "protocol": "UDP" if each == "dns" else "TCP"}
        for each, number in ports.items()
    ]
    return resource(
        "v1",
        "Service",
        name,
        namespace,
        spec={"selector": {"app.kubernetes.io/name": name}, "ports": listed, **fields},
    )


def role_of(name: str, namespace: str, reading: Mapping[str, str]) -> list[Manifest]:
    """Return a service account that may read the resources in `reading`, which is keyed by API group."""
    api = "rbac.authorization.k8s.io"
    verbs = "get", "list", "watch"
    rules = [
        {"apiGroups": [group], "resources": names.split(), "verbs": verbs} for group, names in reading.items()
    ]
    binding = {
        "roleRef": {"apiGroup": api, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    }
    return [
        resource("v1", "ServiceAccount", name, namespace),
        resource(f"{api}/v1", "ClusterRole", name, None, rules=rules),
        resource(f"{api}/v1", "ClusterRoleBinding", name, None, **binding),
    ]
