"""Gives each workload and machine one name, whichever exporter reports on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from connectors.context import Placement
from connectors.entity_names import Address, format_entity
from connectors.exporters import SHARED_EXPORTER, without_exporter
from connectors.pods import workload_of
from connectors.prometheus.discovery.clusters import Clusters
from connectors.prometheus.naming.callees import CalleeResolver, is_routed
from connectors.prometheus.naming.entities import EntityIndex
from connectors.prometheus.naming.targets import Observation, TargetType, host_of
from connectors.prometheus.profiles.roles import OBJECTS, Attributes, Role, Roles
from connectors.prometheus.profiles.systems import SHARED, is_store

K = TypeVar("K")
V = TypeVar("V")

NEW_TARGET: Address = ("", "", "")

_EMPTY_VALUES = ("", "unknown", "<none>")
_SCRAPE_LABELS = ("pod", "namespace", "service", "app", "instance", "node")


@dataclass(eq=False)
class Directory:
    """Show it all series with `learn`, and then ask for their `labels`. It is not thread-safe.

    Its fields are all that it has learned, so that it can be stored.
    """

    _cluster: str
    _clusters: Clusters = field(default_factory=Clusters)
    version: int = 0  # rises when an earlier answer may no longer hold
    owners: dict[Address, str] = field(default_factory=dict)  # pod to workload
    replica_sets: dict[Address, str] = field(default_factory=dict)
    # By the objects that stand for them.
    workloads: dict[Role, dict[Address, str]] = field(default_factory=lambda: {role: {} for role in OBJECTS})
    nodes_of: dict[Address, frozenset[str]] = field(default_factory=dict)  # by pod
    # From a cluster and any address of a machine to the machine's name.
    machines: dict[tuple[str, str], str] = field(default_factory=dict)
    zones: dict[tuple[str, str], str] = field(default_factory=dict)  # by cluster and machine
    # From a cluster and a proxy's back end to its servers.
    members: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    # A store, and the name of a client that is connected to it.
    clients: list[tuple[Attributes, str]] = field(default_factory=list)
    guessed: set[Address] = field(default_factory=set)  # pods known only by name, and perhaps NEW_TARGET
    _observations: set[Observation] = field(default_factory=set)
    _target_types: dict[Address, dict[str, TargetType]] = field(default_factory=dict)
    _consumers: dict[tuple[str, str], set[Address]] = field(default_factory=dict)  # by cluster and queue

    def __post_init__(self) -> None:
        self._built: tuple[int, EntityIndex] | None = None
        self._known_clusters: tuple[int, set[str]] | None = None

    def attributes(self, labels: Mapping[str, str], roles: Roles) -> Attributes:
        """Return the value of each role in a series' labels."""
        if "exported_job" in labels:  # relayed, so the scrape's labels describe the collector or gateway
            labels = {name: value for name, value in labels.items() if name not in _SCRAPE_LABELS}
        else:
            labels = self._clusters.corrected(labels)
        attrs: Attributes = {"cluster": self._cluster}
        for role, candidates in roles.items():
            for name in candidates:
                if name in labels and labels[name] not in _EMPTY_VALUES:
                    attrs[role] = labels[name]
                    break
        if "endpoints" in attrs and attrs["endpoints"] == labels.get("endpointslice"):
            attrs["endpoints"] = service_of_slice(attrs["endpoints"])
        if about := _object(attrs):  # the other labels are those of the kubelet or of kube-state-metrics
            return {role: attrs[role] for role in attrs if role in ("cluster", "namespace", about)}
        # Where a workload is named, a pod of another name is a waypoint proxy or kube-state-metrics itself.
        if "workload" in attrs and not attrs.get("pod", "").startswith(attrs["workload"][:40] + "-"):
            attrs.pop("pod", None)
        if "job" in labels and "job" in roles.get("service", ()):
            attrs["job"] = labels["job"]
        # OpenTelemetry writes the job as namespace/name, and so does a PodMonitor.
        for role in attrs.keys() & {"service", "exporter"}:
            namespace, slash, name = attrs[role].partition("/")
            if slash and namespace and name and "/" not in name:
                attrs[role] = name
                attrs.setdefault("namespace", namespace)
        return attrs

    def use(self, clusters: Clusters) -> None:
        self.version += clusters != self._clusters
        self._clusters = clusters

    def record(self, table: dict[Address, str], key: Address, value: str) -> None:
        """Set an owner in one of the tables.

        If that corrects a guess, drop the observations made under the guess.
        """
        if (guess := table.get(key, value)) != value:
            self.version += 1
            self._observations = {
                each for each in self._observations if each.address != (key[0], key[1], guess)
            }
        table[key] = value

    def update(self, table: dict[K, V], entries: Mapping[K, V]) -> None:
        """Add entries to one of the tables, and raise the version if any is new or changed."""
        self.version += any(table.get(key) != value for key, value in entries.items())
        table.update(entries)

    def set_target_type(self, attrs: Attributes, target_type: TargetType) -> None:
        """Record what a scrape target is. A less specific type does not replace a more specific one."""
        if address := self._address(attrs):
            types, instance = self._target_types.setdefault(address, {}), attrs.get("instance", "")
            old = types.get(instance, target_type)
            # A target with both a machine's and a database's metrics counts as the database's exporter.
            system = max(
                target_type.system, old.system, key=lambda each: (each not in ("", SHARED), bool(each))
            )
            merged = TargetType(
                system,
                target_type.exporter or old.exporter,
                target_type.subject_address or old.subject_address,
            )
            self.update(types, {instance: merged})

    def learn(self, attrs: Attributes) -> None:
        """Record what one series says about its owner."""
        if "machine" in attrs:
            for host in (attrs["machine"], host_of(attrs["machine"])):
                if (attrs["cluster"], host) not in self.machines:
                    self.update(self.machines, {(attrs["cluster"], host): self._machine(attrs)})
                    self._note_new_target(attrs["machine"])
            return
        if "pod" in attrs:
            self._learn_owner(attrs)
        address = self._address(attrs)
        if address is None or _object(attrs) or "site" in attrs or is_routed(address[2]):
            return
        if "probe" in attrs:
            self.set_target_type(attrs, TargetType(SHARED, exporter=True, subject_address=attrs["probe"]))
            return
        if "exporter" in attrs:
            self.set_target_type(attrs, TargetType("", exporter=True))
        if queue := attrs.get("consumes"):
            key = address[0], queue
            self.update(self._consumers, {key: self._consumers.get(key, set()) | {address}})
        has_type = attrs.get("instance") in self._target_types.get(address, ())
        observation = Observation(
            address,
            alias="" if "container" in attrs else attrs.get("service") or attrs.get("exporter", ""),
            instance=attrs.get("instance", "") if has_type or "pod" not in attrs else "",
            container="" if "pod" in attrs else attrs.get("container"),
            trusted="workload" in attrs or "replicaset" in attrs,
            component=attrs.get("component", ""),
            mentions=attrs.get("mentions", ""),
            job="" if "pod" in attrs else attrs.get("job", ""),
        )
        if observation not in self._observations:
            self._observations.add(observation)
            self._note_new_target(observation.instance)
            self.version += 1

    def labels(self, attrs: Attributes) -> dict[str, str]:
        """Return the labels that `connectors.protocol.Batch` describes, or none if no entity is named."""
        if "node" in attrs or "machine" in attrs:
            return {"cluster": attrs["cluster"], "node": self._machine(attrs)}
        if machine := self.machine_scraped(attrs):
            return {"cluster": attrs["cluster"], "node": machine}
        address = self.address(attrs)
        if address is None:
            return {}
        if "server" in attrs and (callee := self.callee(attrs)):
            return call_labels(address, callee)
        return {"cluster": address[0], "namespace": address[1], "service": address[2], **self.replica(attrs)}

    def address(self, attrs: Attributes) -> Address | None:
        """Return the entity of a series. For a call it is the caller, and for a probe what is probed."""
        address, index = self._address(attrs), self._index
        if address is None:
            return None
        if target := self.probed(attrs):
            return self._callees.probed(target, address)
        if "site" in attrs:
            return self._callees.certified(address)
        if is_routed(address[2]):
            return self._callees.callee({"server": address[2]}, (address[0], address[1], ""))
        if (about := _object(attrs)) and (address[0], address[1], attrs[about]) not in self.workloads[about]:
            return self._named_for(about, address)
        address = index.entity(address, attrs.get("instance", ""))
        if "pod" not in attrs:
            address = index.resolve(address)
        return index.of_component(address, attrs["component"]) if "component" in attrs else address

    def callee(self, attrs: Attributes) -> Address | None:
        client = self.address(attrs)
        return client and self._callees.callee(attrs, client)

    def calls_to_stores(self) -> Iterator[tuple[str, str]]:
        """Yield the calls that stores report, by the names of their connected clients."""
        for attrs, name in self.clients:
            if (store := self.address(attrs)) and (client := self._callees.connected(name, store)):
                yield format_entity(client), format_entity(store)

    def stores(self) -> set[str]:
        return {format_entity(address) for address, system in self._index.systems.items() if is_store(system)}

    def probed(self, attrs: Attributes) -> str:
        """Return the address that a probe checks, or an empty string.

        An alert may have no other label left.
        """
        if "probe" in attrs:
            return attrs["probe"]
        address, instance = self._address(attrs), attrs.get("instance", "")
        if address and address[2] == instance:
            types = [each[instance] for each in self._target_types.values() if instance in each]
        else:
            types = (
                [target_type]
                if address and (target_type := self._target_types.get(address, {}).get(instance))
                else []
            )
        return next(
            (target_type.subject_address for target_type in types if target_type.system == SHARED), ""
        )

    def machine_scraped(self, attrs: Attributes) -> str:
        """Return the machine if the target is its node_exporter, which may relay other metrics from text
        files.
        """
        machine = self.machines.get((attrs["cluster"], attrs.get("instance", "")), "")
        return machine if machine and self.is_shared_exporter(attrs) and not self.probed(attrs) else ""

    def is_shared_exporter(self, attrs: Attributes) -> bool:
        """Return whether the target reports on many entities, as a prober or cAdvisor does."""
        target_type = self._target_type(attrs)
        return target_type is not None and target_type.system == SHARED

    def is_exporter(self, attrs: Attributes) -> bool:
        target_type = self._target_type(attrs)
        return target_type is not None and target_type.exporter

    def exporter(self, attrs: Attributes) -> dict[str, str]:
        """Return the labels of an exporter itself.

        Its series are otherwise attributed to what it reports on.
        """
        address = self._address(attrs)
        if address is None or not self.is_exporter(attrs):
            return {}
        cluster, namespace, name = address
        if without_exporter(name) == name and not SHARED_EXPORTER.fullmatch(name):
            name += "-exporter"
        return {"cluster": cluster, "namespace": namespace, "service": name}

    def replica(self, attrs: Attributes) -> dict[str, str]:
        """Return the label that tells this replica from the entity's others, if there is one."""
        if self.probed(attrs):
            return {}
        if "pod" in attrs and not self._runs_apart(attrs):
            return {"pod": attrs["pod"]}
        if "container" in attrs:  # names of containers repeat from host to host
            return {"instance": f"{attrs['container']}@{host_of(attrs.get('runs_on', ''))}".rstrip("@")}
        return {"instance": attrs["instance"]} if "instance" in attrs else {}

    def placement(self, attrs: Attributes) -> tuple[Placement, ...]:
        address, replica = self.address(attrs), next(iter(self.replica(attrs).values()), None)
        if address is None or replica is None or ("pod" in attrs and self._runs_apart(attrs)):
            return ()
        cluster = attrs["cluster"]
        nodes = (self.nodes_of.get(_pod(attrs)) if "pod" in attrs else None) or {self._host(attrs)} - {""}
        return tuple(
            Placement(format_entity(address), replica, format_entity((cluster, "", node)))
            for node in sorted(nodes)
        )

    def size(self) -> int:
        tables = self._observations, self.owners, self.nodes_of, self.machines, self.zones, self._target_types
        return sum(map(len, tables)) + sum(map(len, self.workloads.values()))

    def knows(self, address: Address) -> bool:
        return self._index.knows(address)

    def has_cluster(self, cluster: str) -> bool:
        if self._known_clusters is None or self._known_clusters[0] != self.version:
            self._known_clusters = self.version, self._index.clusters() | {key[0] for key in self.machines}
        return cluster in self._known_clusters[1]

    @property
    def _index(self) -> EntityIndex:
        if self._built is None or self._built[0] != self.version:
            self._built = (
                self.version,
                EntityIndex(self._observations, self._target_types, self.workloads["endpoints"]),
            )
        return self._built[1]

    @property
    def _callees(self) -> CalleeResolver:
        return CalleeResolver(self._index, self.members, self._consumers)

    def _named_for(self, role: Role, address: Address) -> Address | None:
        """Return the workload that a Kubernetes object is named after.

        A volume without one is its own entity.
        """
        if role == "endpoints":  # `orders-db` is not `orders`
            names = [self._index.resolve(address)]
        else:  # such as `data-db-0`, `keda-hpa-web` or `report-29541`
            parts = workload_of(address[2]).split("-")
            ends = [parts[at:] for at in range(len(parts))] + [parts[:-at] for at in range(1, len(parts))]
            names = [(address[0], address[1], "-".join(each)) for each in ends]
        return next(filter(self.knows, names), address if role == "claim" else None)

    def _note_new_target(self, instance: str) -> None:
        """Ask for ownership to be read again, since the new target may be an exporter."""
        if instance:
            self.guessed.add(NEW_TARGET)

    def _target_type(self, attrs: Attributes) -> TargetType | None:
        address = self._address(attrs)
        return address and self._index.target_type(address, attrs.get("instance", ""))

    def _runs_apart(self, attrs: Attributes) -> bool:
        """Return whether this is an exporter in a pod of its own, which says nothing of where its subject
        runs.
        """
        owner = self._owner(attrs)
        return without_exporter(owner) != owner and self.is_exporter(attrs)

    def _host(self, attrs: Attributes) -> str:
        cluster, host = attrs["cluster"], host_of(attrs.get("runs_on") or attrs.get("instance", ""))
        if (cluster, host) in self.machines or "runs_on" not in attrs:
            return self.machines.get((cluster, host), "")
        # In Compose, cAdvisor is reached by its container's name, which is not the machine's.
        machines = {name for key, name in self.machines.items() if key[0] == cluster}
        return machines.pop() if len(machines) == 1 and SHARED_EXPORTER.fullmatch(host) else host

    def _learn_owner(self, attrs: Attributes) -> None:
        pod = _pod(attrs)
        if pod in self.owners and pod not in self.guessed:
            return
        if "workload" in attrs:
            self.record(self.owners, pod, attrs["workload"])
        elif self._owner(attrs) == pod[2] and pod[2].startswith(attrs.get("service", "") + "-"):
            self.record(self.owners, pod, attrs["service"])
        else:
            self.owners.setdefault(pod, workload_of(pod[2]))
        self.guessed.add(pod)

    def _owner(self, attrs: Attributes) -> str:
        return self.owners.get(_pod(attrs)) or workload_of(attrs["pod"])

    def _address(self, attrs: Attributes) -> Address | None:
        """Return the address that the labels give, before exporters and aliases are resolved."""
        cluster, namespace = attrs["cluster"], attrs.get("namespace", "")
        if about := _object(attrs):
            name = self.workloads[about].get((cluster, namespace, attrs[about]), attrs[about])
        elif "pod" in attrs:
            name = self._owner(attrs)
        elif replica_set := attrs.get("replicaset"):
            name = self.replica_sets.get((cluster, namespace, replica_set)) or replica_set.rpartition("-")[0]
        else:
            name = attrs.get("workload") or attrs.get("service") or attrs.get("exporter", "")
        name = name or attrs.get("site") or attrs.get("instance", "")
        return (cluster, namespace, name) if name else None

    def _machine(self, attrs: Attributes) -> str:
        if "node" in attrs:
            return attrs["node"]
        cluster, address = attrs["cluster"], attrs["machine"]
        host = host_of(address)
        return self.machines.get((cluster, address)) or self.machines.get((cluster, host), host)


def call_labels(client: Address, server: Address) -> dict[str, str]:
    return {
        "cluster": client[0],
        "client": client[2],
        "client_namespace": client[1],
        "server": server[2],
        "server_namespace": server[1],
    }


def service_of_slice(name: str) -> str:
    """Return the Service of an EndpointSlice, whose name is the Service's with a random suffix."""
    return name.rpartition("-")[0] or name


def _object(attrs: Attributes) -> Role | None:
    """Return the role of the Kubernetes object that the series is about, if any."""
    for role in OBJECTS:
        if role in attrs:
            return role
    return None


def _pod(attrs: Attributes) -> Address:
    return attrs["cluster"], attrs.get("namespace", ""), attrs["pod"]
