"""The shop's own services as Deployments, and the operations that change them."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lab.apps.tickets.flaws import KNOBS_BYTES
from lab.kubernetes.api_server import Manifest
from lab.kubernetes.cluster import Cluster
from lab.rig.site import write
from lab.stacks.kubernetes.manifests import (
    NAMESPACE,
    SHARED,
    container,
    http_probe,
    pod,
    port,
    resource,
    service,
    workload,
)
from lab.stacks.kubernetes.stores import DATABASE_URL

_CACHE, _QUEUE = {"CACHE_URL": "redis://cache:6379"}, {"QUEUE_URL": "redis://queue:6379"}
_DATABASE = {"DATABASE_URL": DATABASE_URL, "POOL_SIZE": "4"}
_CONFIG = {
    "storefront": {"CATALOG_URL": "http://catalog:8080", "CHECKOUT_URL": "http://checkout:8080", **_CACHE},
    "catalog": _CACHE | _DATABASE,
    "checkout": {"PAYMENTS_URL": "http://payments:8080", "TIMEOUT_SECONDS": "3", **_QUEUE, **_DATABASE},
    "payments": {"BANK_URL": "https://bank:8080"},
    "bank": {},
    "worker": _QUEUE | _DATABASE,
    "recommender": {},
}
# The others have a replica in each zone.
_NODES = {
    "checkout": "node-2",
    "payments": "node-2",
    "bank": "node-1",
    "worker": "node-2",
    "recommender": "node-1",
}
_PYTHON = ["PYTHONPATH=/lab/code:/lab/packages", "LD_LIBRARY_PATH=/lab/python/lib", "PORT=8080"]
IMAGES = {"indexer:1": {"Entrypoint": ["/bin/sh", "-c", """
    work() { while :; do read -r busy </lab/flaws/indexer; [ "$busy" = {} ] && sleep 1; done; }
    work & work
"""]}}  # fmt: skip


class Shop:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._versions, self._releases = dict.fromkeys(_CONFIG, "1.0.0"), 0
        for name in (*_CONFIG, "indexer"):
            write(SHARED / "flaws" / name, "{}".ljust(KNOBS_BYTES))
        cluster.add_images({f"localhost/{name}:1.0.0": _image(name, {}) for name in _CONFIG})

    def manifests(self) -> list[Manifest]:
        indexer = container("indexer", "indexer:1", 500, 32)
        indexer["resources"] = {"requests": {"cpu": "1"}}  # and no limit
        ours = [each for name in _CONFIG for each in (_config(name, {}), _deployment(name), _service(name))]
        return [*ours, workload("Deployment", pod("indexer", [indexer], "node-2"))]

    def kubectl(self, *arguments: object) -> str:
        return self.cluster.kubectl(f"--namespace={NAMESPACE}", *arguments)

    def flaw(self, name: str, **flaws: float) -> None:
        """Replace a service's injected flaws."""
        with (SHARED / "flaws" / name).open("r+b") as file:
            os.pwrite(file.fileno(), json.dumps(flaws).ljust(KNOBS_BYTES).encode(), 0)

    @contextmanager
    def flawed(self, name: str, **flaws: float) -> Iterator[None]:
        self.flaw(name, **flaws)
        yield
        self.flaw(name)

    def release(self, name: str) -> None:
        self._versions[name] = self._build(name, {})
        self._set_image(name, self._versions[name])

    @contextmanager
    def bad_release(
        self, name: str, flaws: Mapping[str, float] | None, canary: bool = False
    ) -> Iterator[None]:
        """Roll out a flawed image, or with None one that was never pushed. A canary pauses after one pod."""
        self._set_image(name, self._build(name, flaws))
        if canary:
            self.kubectl("rollout", "pause", f"deployment/{name}")
        yield
        self._set_image(name, self._versions[name])
        if canary:
            self.kubectl("rollout", "resume", f"deployment/{name}")

    @contextmanager
    def configured(self, name: str, **values: str) -> Iterator[None]:
        for each in (values, {}):
            self.cluster.apply(_config(name, each))
            self.restart(name)
            if each:
                yield

    @contextmanager
    def patched(self, kind: str, name: str, path: str, value: object) -> Iterator[None]:
        """Replace the field at the JSON pointer `path` for the `with` block."""
        old = json.loads(self.kubectl("get", kind, name, "--output=json"))
        for part in path.split("/")[1:]:
            old = old[int(part) if part.isdigit() else part]
        self._replace(kind, name, path, value)
        yield
        self._replace(kind, name, path, old)

    def restart(self, name: str) -> None:
        self.kubectl("rollout", "restart", f"deployment/{name}")

    def delete_pods(self, name: str) -> None:
        """Delete a service's pods, which cuts short the back-off of a crash loop."""
        self.kubectl("delete", "pods", f"--selector=app.kubernetes.io/name={name}", "--wait=false")

    def _replace(self, kind: str, name: str, path: str, value: object) -> None:
        patch = json.dumps([{"op": "replace", "path": path, "value": value}])
        self.kubectl("patch", kind, name, "--type=json", f"--patch={patch}")

    def _build(self, name: str, flaws: Mapping[str, float] | None) -> str:
        self._releases += 1
        version = f"1.{self._releases}.0"
        if flaws is not None:
            self.cluster.add_images({f"localhost/{name}:{version}": _image(name, flaws)})
        return version

    def _set_image(self, name: str, version: str) -> None:
        self.kubectl("set", "image", f"deployment/{name}", f"{name}=localhost/{name}:{version}")


def _image(name: str, flaws: Mapping[str, float]) -> dict[str, object]:
    command = ["/lab/python/bin/python3", "-S", "-m", "lab.apps.tickets", name]
    return {"Entrypoint": command, "Env": [*_PYTHON, f"FLAWS={json.dumps(flaws)}"]}


def _config(name: str, changes: Mapping[str, str]) -> Manifest:
    return resource("v1", "ConfigMap", name, data={**_CONFIG[name], **changes})


def _deployment(name: str) -> Manifest:
    app = container(
        name,
        f"{name}:1.0.0",
        250,
        128,
        {"scratch": "/scratch"},
        ports=port("http", 8080),
        envFrom=[{"configMapRef": {"name": name}}],
    )
    if name != "bank":
        app["readinessProbe"] = http_probe("/readyz", 8080)
        app["livenessProbe"] = http_probe("/healthz", 8080) | {
            "initialDelaySeconds": 10,
            "failureThreshold": 4,
        }
        app["lifecycle"] = {"preStop": {"sleep": {"seconds": 2}}}  # until no Service sends it requests
    template = pod(name, [app], _NODES.get(name), [{"name": "scratch", "emptyDir": {"sizeLimit": "10Mi"}}])
    # Two of payments must never run at once, so a bad release of it is an outage.
    strategy = {"type": "Recreate" if name == "payments" else "RollingUpdate"}
    return workload(
        "Deployment", template, replicas=1 if name in _NODES else 2, strategy=strategy, revisionHistoryLimit=2
    )


def _service(name: str) -> Manifest:
    """Return the Service of an application. The bank exports no metrics."""
    return service(name, {"https" if name == "bank" else "metrics": 8080})
