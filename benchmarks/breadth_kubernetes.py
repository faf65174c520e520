"""The breadth benchmark's shops as objects in a real Kubernetes API server, and the tasks that read them."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from connectors.context import Context
from connectors.kubernetes.settings import KubernetesSettings
from connectors.kubernetes.source import Kubernetes
from lab.cluster import CALLS, Shop
from lab.kubernetes.api_server import ApiServer, Manifest
from lab.process import wait_for
from tests.kubernetes.manifests import config_map, deployment, owned, reading, resource, service


def manifests(shops: Sequence[Shop]) -> Iterator[Manifest]:
    for shop in shops:
        yield resource("Namespace", shop.namespace, None)
        for name, callees in CALLS.items():
            addresses = {f"URL_{number}": f"http://{callee}:80" for number, callee in enumerate(callees)}
            yield config_map(name, shop.namespace, **addresses)
            yield deployment(name, shop.namespace, **reading(name))
            yield service(name, shop.namespace)
        for pod in shop.pods:
            spec = {"nodeName": pod.node, "containers": [{"name": "app", "image": pod.image}]}
            yield owned(resource("Pod", pod.name, shop.namespace, spec=spec), "Deployment", pod.service)


def kubernetes_tasks(server: ApiServer, metrics: Context) -> Iterator[tuple[str, Callable[[], object]]]:
    source = Kubernetes(KubernetesSettings(kubeconfig=server.kubeconfig))
    context = partial(source.state.added_to, Context(series=metrics.series), 0, math.inf)

    def list_all() -> None:
        source.start()
        assert source.wait(60)

    def see_edit() -> None:
        server.apply(config_map("reports", "shop-0", EDITED=str(time.time())))
        wait_for(lambda: any("EDITED" in change.detail for change in context().changes), "the edit")

    try:
        yield "Python: Kubernetes, list all objects", list_all
        yield "Python: Kubernetes, add calls and changes to a context", context
        assert context().calls and not source.failures(), source.failures()
        yield "Python: Kubernetes, from kubectl apply to the change", see_edit
    finally:
        source.stop()
