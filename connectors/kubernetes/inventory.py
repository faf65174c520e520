"""Holds the current objects, and finds the workloads that each one affects."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from connectors.kubernetes.addresses import Address
from connectors.kubernetes.objects import WORKLOADS, Digest, Key
from connectors.pods import workload_of

Entity = tuple[str, str]  # namespace and name; a node has no namespace

_SERVING = "deployments", "statefulsets", "daemonsets"  # a backup job often has its database's labels


class Inventory:
    def __init__(self) -> None:
        self._tables: dict[tuple[str, str], dict[str, Digest]] = defaultdict(dict)  # by plural and namespace

    @property
    def is_empty(self) -> bool:
        return not self._tables

    def get(self, key: Key) -> Digest | None:
        return self._tables.get(key[:2], {}).get(key[2])

    def put(self, item: Digest) -> None:
        self._tables[item.key[:2]][item.key[2]] = item

    def remove(self, key: Key) -> None:
        self._tables[key[:2]].pop(key[2], None)

    def all(self, *plurals: str, namespace: str = "") -> list[Digest]:
        places = (
            [(each, namespace) for each in plurals]
            if namespace
            else [at for at in self._tables if at[0] in plurals]
        )
        return [item for place in places for item in self._tables.get(place, {}).values()]

    def namespaces_by_name(self) -> dict[str, set[str]]:
        """Returns the namespaces in which each workload name occurs."""
        namespaces: dict[str, set[str]] = {}
        for workload in self.all(*WORKLOADS):
            namespaces.setdefault(workload.key[2], set()).add(workload.key[1])
        return namespaces

    def entities_of(self, item: Digest) -> list[Entity]:
        plural, namespace, name = item.key
        if plural == "configmaps":
            workloads = self.all(*WORKLOADS, namespace=namespace)
            return [each.key[1:] for each in workloads if any(read == name for read, _ in each.reads)]
        if plural == "services":
            return self.selected_by(item) or [(namespace, name)]
        return [self._controller(item)]

    def selected_by(self, service: Digest) -> list[Entity]:
        workloads = self.all(*_SERVING, namespace=service.key[1]) if service.labels else []
        return [each.key[1:] for each in workloads if service.labels.items() <= each.labels.items()]

    def calls(self) -> Iterator[tuple[Entity, Entity]]:
        workloads = self.all(*WORKLOADS)
        # A ConfigMap that several read whole lists what any of them calls, and does not say which.
        readers = Counter((each.key[1], name) for each in workloads for name, key in each.reads if not key)
        behind: dict[Key, list[Entity]] = {}
        for workload in workloads:
            _, namespace, _ = workload.key
            named = set(workload.addresses[""])
            for name, key in workload.reads:
                config = self.get(("configmaps", namespace, name))
                if config and (key or readers[namespace, name] == 1):
                    named.update(*(found for each, found in config.addresses.items() if key in ("", each)))
            for address in named:
                if service := self._service(address, namespace):
                    if service.key not in behind:
                        behind[service.key] = self.entities_of(service)
                    callees = [each for each in behind[service.key] if address.workload in ("", each[1])]
                    if workload.key[1:] not in callees:
                        yield from ((workload.key[1:], callee) for callee in callees)

    def _service(self, address: Address, namespace: str) -> Digest | None:
        """Finds the Service at an address. The port must fit, since `postgres:15` may be an image."""
        service = self.get(("services", address.namespace or namespace, address.name))
        fits = service and (address.port is None or not service.ports or address.port in service.ports)
        return service if fits else None

    def _controller(self, item: Digest) -> Entity:
        """Follows owners up to the workload, which is the entity that the Prometheus connector names."""
        key = item.key
        for _ in range(3):  # from an event to its pod, and on
            known = item if key == item.key else self.get(key)
            if key[0] in WORKLOADS or key[0] == "nodes":
                break
            if known is None:  # it is gone, or may not be read
                stem = workload_of(key[2]) if key[0] == "pods" else key[2].rpartition("-")[0]
                return key[1], stem if key[0] in ("pods", "replicasets") else key[2]
            if known.owner is None or (known.owner[0] == "nodes" and key[0] == "pods"):
                break
            key = known.owner
        return key[1:]
