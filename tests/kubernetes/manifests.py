def resource(kind, name, namespace, api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def deployment(name, namespace, replicas=1, **container):
    labels = {"app": name}
    pod = {"containers": [{"name": "app", "image": f"{name}:1", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return resource("Deployment", name, namespace, "apps/v1", spec=spec)


def service(name, namespace, app=None, port=80):
    return resource(
        "Service", name, namespace, spec={"selector": {"app": app or name}, "ports": [{"port": port}]}
    )


def endpoint_slice(name, namespace, service, pod, ready=True):
    endpoint = {
        "addresses": ["10.0.0.1"],
        "conditions": {"ready": ready},
        "targetRef": {"kind": "Pod", "name": pod},
    }
    one = resource(
        "EndpointSlice", name, namespace, "discovery.k8s.io/v1", addressType="IPv4", endpoints=[endpoint]
    )
    one["metadata"]["labels"] = {"kubernetes.io/service-name": service}
    return one


def config_map(name, namespace, **data):
    return resource("ConfigMap", name, namespace, data=data)


def reading(name):
    return {"envFrom": [{"configMapRef": {"name": name}}]}


def owned(one, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": True}
    return one | {"metadata": one["metadata"] | {"ownerReferences": [owner]}}
