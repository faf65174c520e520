"""The cluster services that the shop needs: CoreDNS, and Traefik as the ingress."""

from lab.kubernetes.api_server import Manifest
from lab.kubernetes.network import DNS
from lab.stacks.kubernetes.manifests import (
    container,
    http_probe,
    pod,
    port,
    resource,
    role_of,
    service,
    workload,
)

FRONT = "10.96.0.80"
IMAGES = {
    "coredns:1.8.4": {"Entrypoint": ["/lab/bin/coredns"]},
    "traefik:3": {"Entrypoint": ["/lab/bin/traefik"]},
}
_COREFILE = """.:53 {{
    errors
    ready
    prometheus :9153
    {extra}
    kubernetes cluster.local
    cache 30
}}
"""


def corefile(extra: str = "") -> Manifest:
    return resource(
        "v1", "ConfigMap", "coredns", "kube-system", data={"Corefile": _COREFILE.format(extra=extra)}
    )


def dns() -> list[Manifest]:
    server = container(
        "coredns",
        "coredns:1.8.4",
        200,
        170,
        {"config": "/etc/coredns"},
        args=["-conf", "/etc/coredns/Corefile"],
        ports=port("metrics", 9153),
        readinessProbe=http_probe("/ready", 8181),
    )
    config = {"name": "config", "configMap": {"name": "coredns"}}
    template = pod("coredns", [server], "node-1", [config], serviceAccountName="coredns")
    return [
        *role_of(
            "coredns",
            "kube-system",
            {"": "namespaces pods services endpoints", "discovery.k8s.io": "endpointslices"},
        ),
        corefile(),
        workload("Deployment", template, "kube-system"),
        service("coredns", {"dns": 53, "metrics": 9153}, "kube-system", clusterIP=DNS),
    ]


def ingress(routes: dict[str, str]) -> list[Manifest]:
    """Return Traefik and an Ingress. `routes` maps each path to its Service."""
    flags = [
        "--providers.kubernetesingress",
        "--providers.providersThrottleDuration=500ms",
        "--entrypoints.web.address=:80",
        "--entrypoints.web.asDefault",
        "--entrypoints.metrics.address=:9100",
        "--metrics.prometheus.entrypoint=metrics",
        "--metrics.prometheus.buckets=0.025,0.05,0.1,0.25,0.5,1,2.5,5",
        "--providers.kubernetesingress.allowEmptyServices",
        "--serversTransport.forwardingTimeouts.dialTimeout=3s",
        "--global.checkNewVersion=false",
        "--log.noColor",
    ]
    proxy = container("traefik", "traefik:3", 500, 256, args=flags, ports=port("metrics", 9100))
    reading = {
        "": "services secrets nodes",
        "discovery.k8s.io": "endpointslices",
        "networking.k8s.io": "ingresses ingressclasses",
    }
    paths = [
        {"path": path, "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 8080}}}}
        for path, name in routes.items()
    ]
    return [
        resource("v1", "Namespace", "ingress", None),
        *role_of("traefik", "ingress", reading),
        workload("Deployment", pod("traefik", [proxy], "node-1", serviceAccountName="traefik"), "ingress"),
        service("traefik", {"web": 80, "metrics": 9100}, "ingress", clusterIP=FRONT),
        resource("networking.k8s.io/v1", "Ingress", "shop", spec={"rules": [{"http": {"paths": paths}}]}),
    ]
