"""Who is who: one name for each workload and machine, whichever exporter speaks of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TypeVar

from connectors.context import Placement
from connectors.entity_names import format_entity
from connectors.pods import workload_of
from connectors.prometheus.discovery.clusters import Clusters
from connectors.prometheus.naming.callees import Clues as Clues
from connectors.prometheus.naming.callees import Peers, is_routed
from connectors.prometheus.naming.entities import Roster
from connectors.prometheus.naming.targets import Address as Address
from connectors.prometheus.naming.targets import Mark, Sighting
from connectors.prometheus.naming.targets import host_of as host_of
from connectors.prometheus.profiles.loading import OBJECTS, Role, Roles
from connectors.prometheus.profiles.systems import MANY, REPORTER, is_store, without_exporter

K = TypeVar("K")
V = TypeVar("V")

NEW_TARGET: Address = ("", "", "")

_NOBODY = ("", "unknown", "<none>")
_SCRAPE_LABELS = ("pod", "namespace", "service", "app", "instance", "node")


class Directory:
    """Tell it about all series with `learn`, then ask for their `labels`. Not thread-safe."""

    def __init__(self, cluster: str | None) -> None:
        self.version = 0  # rises when an earlier answer may no longer hold
        self._cluster = cluster or ""
        self._clusters = Clusters()
        self.owners: dict[Address, str] = {}  # pod to workload
        self.replica_sets: dict[Address, str] = {}
        self.workloads: dict[Role, dict[Address, str]] = {role: {} for role in OBJECTS}  # by their objects
        self.nodes_of: dict[Address, frozenset[str]] = {}  # by pod
        self.machines: dict[tuple[str, str], str] = {}  # cluster and any address of a machine, to its name
        self.zones: dict[tuple[str, str], str] = {}  # by cluster and machine
        self.members: dict[tuple[str, str], set[str]] = {}  # cluster and a proxy's back end, to its servers
        self.clients: list[tuple[Clues, str]] = []  # a store, and a name under which one connects to it
        self.guessed: set[Address] = set()  # pods known only by their names, and perhaps NEW_TARGET
        self._sightings: set[Sighting] = set()
        self._marks: dict[Address, dict[str, Mark]] = defaultdict(dict)
        self._consumers: dict[tuple[str, str], set[Address]] = {}  # by cluster and queue
        self._built: tuple[int, Roster] | None = None

    def clues(self, labels: Mapping[str, str], roles: Roles) -> Clues:
        if "exported_job" in labels:  # relayed by a collector or gateway, whose own the scrape labels are
            labels = {name: value for name, value in labels.items() if name not in _SCRAPE_LABELS}
        else:
            labels = self._clusters.corrected(labels)
        clues: Clues = {"cluster": self._cluster}
        for role, candidates in roles.items():
            if value := next(
                (labels[name] for name in candidates if labels.get(name, "") not in _NOBODY), ""
            ):
                clues[role] = value
        if "endpoints" in clues and clues["endpoints"] == labels.get("endpointslice"):
            clues["endpoints"] = service_of_slice(clues["endpoints"])
        if about := _object(clues):  # the other labels are those of the kubelet or of kube-state-metrics
            return {role: clues[role] for role in clues if role in ("cluster", "namespace", about)}
        # Where a workload is named, a pod of another name is a waypoint proxy or kube-state-metrics itself.
        if "workload" in clues and not clues.get("pod", "").startswith(clues["workload"][:40] + "-"):
            clues.pop("pod", None)
        if "job" in labels and "job" in roles.get("service", ()):
            clues["job"] = labels["job"]
        # OpenTelemetry writes the job as namespace/name, and so does a PodMonitor.
        for role in clues.keys() & {"service", "exporter"}:
            namespace, slash, name = clues[role].partition("/")
            if slash and namespace and name and "/" not in name:
                clues[role] = name
                clues.setdefault("namespace", namespace)
        return clues

    def use(self, clusters: Clusters) -> None:
        self.version += clusters != self._clusters
        self._clusters = clusters

    def record(self, table: dict[Address, str], key: Address, value: str) -> None:
        """Where this corrects a guess, what was built on the guess goes too."""
        if (guess := table.get(key, value)) != value:
            self.version += 1
            self._sightings = {each for each in self._sightings if each.address != (key[0], key[1], guess)}
        table[key] = value

    def update(self, table: dict[K, V], entries: Mapping[K, V]) -> None:
        self.version += any(table.get(key) != value for key, value in entries.items())
        table.update(entries)

    def mark(self, clues: Clues, mark: Mark) -> None:
        """Says what a scrape target is. A mark that tells less does not replace one that tells more."""
        if address := self._address(clues):
            marks, instance = self._marks[address], clues.get("instance", "")
            old = marks.get(instance, mark)
            # A target that has a machine's metrics beside a database's is more than a reporter.
            system = max(mark.system, old.system, key=lambda each: (each not in ("", MANY), bool(each)))
            merged = Mark(system, mark.exporter or old.exporter, mark.looks_at or old.looks_at)
            self.update(marks, {instance: merged})

    def learn(self, clues: Clues) -> None:
        if "machine" in clues:
            for host in (clues["machine"], host_of(clues["machine"])):
                if (clues["cluster"], host) not in self.machines:
                    self.update(self.machines, {(clues["cluster"], host): self._machine(clues)})
                    self._note_target(clues["machine"])
            return
        if "pod" in clues:
            self._learn_owner(clues)
        address = self._address(clues)
        if address is None or _object(clues) or "site" in clues or is_routed(address[2]):
            return
        if "probe" in clues:
            self.mark(clues, Mark(MANY, exporter=True, looks_at=clues["probe"]))
            return
        if "exporter" in clues:
            self.mark(clues, Mark("", exporter=True))
        if queue := clues.get("consumes"):
            key = address[0], queue
            self.update(self._consumers, {key: self._consumers.get(key, set()) | {address}})
        marked = clues.get("instance") in self._marks.get(address, ())
        sighting = Sighting(
            address,
            alias="" if "container" in clues else clues.get("service") or clues.get("exporter", ""),
            instance=clues.get("instance", "") if marked or "pod" not in clues else "",
            container="" if "pod" in clues else clues.get("container"),
            trusted="workload" in clues or "replicaset" in clues,
            component=clues.get("component", ""),
            mentions=clues.get("mentions", ""),
            job="" if "pod" in clues else clues.get("job", ""),
        )
        if sighting not in self._sightings:
            self._sightings.add(sighting)
            self._note_target(sighting.instance)
            self.version += 1

    def labels(self, clues: Clues) -> dict[str, str]:
        """The labels of `connectors.protocol.Batch`; none if the clues name nobody."""
        if "node" in clues or "machine" in clues:
            return {"cluster": clues["cluster"], "node": self._machine(clues)}
        if machine := self.machine_scraped(clues):
            return {"cluster": clues["cluster"], "node": machine}
        address = self.address(clues)
        if address is None:
            return {}
        if "server" in clues and (callee := self.callee(clues)):
            return call_labels(address, callee)
        return {"cluster": address[0], "namespace": address[1], "service": address[2], **self.replica(clues)}

    def address(self, clues: Clues) -> Address | None:
        """Of a call, the caller; of a probe, what it looks at."""
        address, roster = self._address(clues), self._roster
        if address is None:
            return None
        if target := self.probed(clues):
            return self._peers.probed(target, address)
        if "site" in clues:
            return self._peers.certified(address)
        if is_routed(address[2]):
            return self._peers.callee({"server": address[2]}, (address[0], address[1], ""))
        if (about := _object(clues)) and (address[0], address[1], clues[about]) not in self.workloads[about]:
            return self._named_for(about, address)
        address = roster.entity(address, clues.get("instance", ""))
        if "pod" not in clues:
            address = roster.resolve(address)
        return roster.part(address, clues["component"]) if "component" in clues else address

    def callee(self, clues: Clues) -> Address | None:
        client = self.address(clues)
        return client and self._peers.callee(clues, client)

    def calls_to_stores(self) -> Iterator[tuple[str, str]]:
        """Those that the stores themselves tell of."""
        for clues, name in self.clients:
            if (store := self.address(clues)) and (client := self._peers.connected(name, store)):
                yield format_entity(client), format_entity(store)

    def stores(self) -> set[str]:
        return {
            format_entity(address) for address, system in self._roster.systems.items() if is_store(system)
        }

    def probed(self, clues: Clues) -> str:
        """The address at which a probe looks. An alert may have kept no label but that."""
        if "probe" in clues:
            return clues["probe"]
        address, instance = self._address(clues), clues.get("instance", "")
        if address and address[2] == instance:
            marks = [each[instance] for each in self._marks.values() if instance in each]
        else:
            marks = [mark] if address and (mark := self._marks.get(address, {}).get(instance)) else []
        return next((mark.looks_at for mark in marks if mark.system == MANY), "")

    def machine_scraped(self, clues: Clues) -> str:
        """What node_exporter relays from text files is its machine's."""
        machine = self.machines.get((clues["cluster"], clues.get("instance", "")), "")
        return machine if machine and self.is_reporter(clues) and not self.probed(clues) else ""

    def is_reporter(self, clues: Clues) -> bool:
        """A prober, cAdvisor or the like, which reports on many."""
        mark = self._mark(clues)
        return mark is not None and mark.system == MANY

    def is_exporter(self, clues: Clues) -> bool:
        mark = self._mark(clues)
        return mark is not None and mark.exporter

    def exporter(self, clues: Clues) -> dict[str, str]:
        """The labels of an exporter itself, which is otherwise taken for what it reports on."""
        address = self._address(clues)
        if address is None or not self.is_exporter(clues):
            return {}
        cluster, namespace, name = address
        if without_exporter(name) == name and not REPORTER.fullmatch(name):
            name += "-exporter"
        return {"cluster": cluster, "namespace": namespace, "service": name}

    def replica(self, clues: Clues) -> dict[str, str]:
        if self.probed(clues):
            return {}
        if "pod" in clues and not self._runs_apart(clues):
            return {"pod": clues["pod"]}
        if "container" in clues:  # names of containers repeat from host to host
            return {"instance": f"{clues['container']}@{host_of(clues.get('runs_on', ''))}".rstrip("@")}
        return {"instance": clues["instance"]} if "instance" in clues else {}

    def placement(self, clues: Clues) -> tuple[Placement, ...]:
        address, replica = self.address(clues), next(iter(self.replica(clues).values()), None)
        if address is None or replica is None or ("pod" in clues and self._runs_apart(clues)):
            return ()
        cluster = clues["cluster"]
        nodes = (self.nodes_of.get(_pod(clues)) if "pod" in clues else None) or {self._host(clues)} - {""}
        return tuple(
            Placement(format_entity(address), replica, format_entity((cluster, "", node)))
            for node in sorted(nodes)
        )

    def size(self) -> int:
        tables = self._sightings, self.owners, self.nodes_of, self.machines, self.zones, self._marks
        return sum(map(len, tables)) + sum(map(len, self.workloads.values()))

    def knows(self, address: Address) -> bool:
        return self._roster.knows(address)

    def has_cluster(self, cluster: str) -> bool:
        return self._roster.has_cluster(cluster) or any(known[0] == cluster for known in self.machines)

    @property
    def _roster(self) -> Roster:
        if self._built is None or self._built[0] != self.version:
            self._built = self.version, Roster(self._sightings, self._marks, self.workloads["endpoints"])
        return self._built[1]

    @property
    def _peers(self) -> Peers:
        return Peers(self._roster, self.members, self._consumers)

    def _named_for(self, role: Role, address: Address) -> Address | None:
        """The workload whose name an object has. A volume that has none is worth watching all the same."""
        if role == "endpoints":  # `orders-db` is not `orders`
            names = [self._roster.resolve(address)]
        else:  # such as `data-db-0`, `keda-hpa-web` or `report-29541`
            parts = workload_of(address[2]).split("-")
            ends = [parts[at:] for at in range(len(parts))] + [parts[:-at] for at in range(1, len(parts))]
            names = [(address[0], address[1], "-".join(each)) for each in ends]
        return next(filter(self.knows, names), address if role == "claim" else None)

    def _note_target(self, instance: str) -> None:
        """It may be an exporter."""
        if instance:
            self.guessed.add(NEW_TARGET)

    def _mark(self, clues: Clues) -> Mark | None:
        address = self._address(clues)
        return address and self._roster.mark(address, clues.get("instance", ""))

    def _runs_apart(self, clues: Clues) -> bool:
        """An exporter in a pod of its own says nothing of where its subject runs."""
        owner = self._owner(clues)
        return without_exporter(owner) != owner and self.is_exporter(clues)

    def _host(self, clues: Clues) -> str:
        cluster, host = clues["cluster"], host_of(clues.get("runs_on") or clues.get("instance", ""))
        if (cluster, host) in self.machines or "runs_on" not in clues:
            return self.machines.get((cluster, host), "")
        # In Compose, cAdvisor is reached by its container's name, which is not the machine's.
        machines = {name for key, name in self.machines.items() if key[0] == cluster}
        return machines.pop() if len(machines) == 1 and REPORTER.fullmatch(host) else host

    def _learn_owner(self, clues: Clues) -> None:
        pod = _pod(clues)
        if pod in self.owners and pod not in self.guessed:
            return
        if "workload" in clues:
            self.record(self.owners, pod, clues["workload"])
        elif self._owner(clues) == pod[2] and pod[2].startswith(clues.get("service", "") + "-"):
            self.record(self.owners, pod, clues["service"])
        else:
            self.owners.setdefault(pod, workload_of(pod[2]))
        self.guessed.add(pod)

    def _owner(self, clues: Clues) -> str:
        return self.owners.get(_pod(clues)) or workload_of(clues["pod"])

    def _address(self, clues: Clues) -> Address | None:
        cluster, namespace = clues["cluster"], clues.get("namespace", "")
        if about := _object(clues):
            name = self.workloads[about].get((cluster, namespace, clues[about]), clues[about])
        elif "pod" in clues:
            name = self._owner(clues)
        elif replica_set := clues.get("replicaset"):
            name = self.replica_sets.get((cluster, namespace, replica_set)) or replica_set.rpartition("-")[0]
        else:
            name = clues.get("workload") or clues.get("service") or clues.get("exporter", "")
        name = name or clues.get("site") or clues.get("instance", "")
        return (cluster, namespace, name) if name else None

    def _machine(self, clues: Clues) -> str:
        if "node" in clues:
            return clues["node"]
        cluster, address = clues["cluster"], clues["machine"]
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
    """An EndpointSlice has its Service's name and a random ending."""
    return name.rpartition("-")[0] or name


def _object(clues: Clues) -> Role | None:
    return next((role for role in OBJECTS if role in clues), None)


def _pod(clues: Clues) -> Address:
    return clues["cluster"], clues.get("namespace", ""), clues["pod"]
