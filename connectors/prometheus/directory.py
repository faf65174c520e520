"""Who is who: one name for each workload and machine, whichever exporter speaks of it."""

import re
from collections import defaultdict
from collections.abc import Mapping

from connectors.context import Placement
from connectors.pods import workload_of
from connectors.prometheus.profiles import Role, Roles

Clues = dict[Role, str]  # what one series' labels say about its owner
Address = tuple[str, str, str]  # cluster, namespace, name; the first two may be empty

_NOBODY = ("", "unknown", "<none>")
_SCRAPE_LABELS = ("pod", "namespace", "service", "app", "instance", "node")
_EXPORTER = re.compile(r"(-prometheus-[a-z]+)?[-_]exporter$")
_HOST = re.compile(r"(?:\w+://)?(\[.*\]|[^:/]*)")
_CLUSTER_DNS = re.compile(r"(?:[^.]+\.)?([^.]+)\.([^.]+)\.svc(?:\..*)?")


def host_of(address: str) -> str:
    match = _HOST.match(address)
    return match[1] if match and match[1] else address


def written(address: Address) -> str:
    """As `connectors.context` spells an entity."""
    return "/".join(address).lstrip("/")


class Directory:
    """Tell it about all series with `learn`, then ask for their `labels`. Not thread-safe."""

    def __init__(self, cluster: str | None) -> None:
        self.version = 0  # rises when an earlier answer may no longer hold
        self._cluster = cluster or ""
        self.owners: dict[Address, str] = {}  # pod to workload
        self.replica_sets: dict[Address, str] = {}
        self.nodes_of: dict[Address, frozenset[str]] = {}  # by pod
        self.machines: dict[tuple[str, str], str] = {}  # cluster and any address of a machine, to its name
        self.guessed: set[Address] = set()  # pods whose owner is known only from their name
        # A workload's name or alias, to its addresses.
        self._homes: dict[str, set[Address]] = defaultdict(set)
        self._aliases: dict[str, set[Address]] = defaultdict(set)

    def clues(self, labels: Mapping[str, str], roles: Roles) -> Clues:
        if "exported_job" in labels:  # relayed by a collector or gateway, whose own the scrape labels are
            labels = {name: value for name, value in labels.items() if name not in _SCRAPE_LABELS}
        clues: Clues = {"cluster": self._cluster}
        for role, candidates in roles.items():
            if value := next(
                (labels[name] for name in candidates if labels.get(name, "") not in _NOBODY), ""
            ):
                clues[role] = value
        # Where a workload is named, a pod of another name is a waypoint proxy or kube-state-metrics itself.
        if "workload" in clues and not clues.get("pod", "").startswith(clues["workload"][:40] + "-"):
            clues.pop("pod", None)
        # OpenTelemetry writes the job as namespace/name, and so does a PodMonitor.
        namespace, slash, name = clues.get("service", "").partition("/")
        if slash and namespace and name and "/" not in name:
            clues["service"] = name
            clues.setdefault("namespace", namespace)
        return clues

    def record(self, table: dict[Address, str], key: Address, value: str) -> None:
        """Where this corrects a guess, what was built on the guess goes too."""
        if (guess := table.get(key, value)) != value:
            self.version += 1
            for addresses in (self._homes[guess], *self._aliases.values()):
                addresses.discard((key[0], key[1], guess))
        table[key] = value

    def learn(self, clues: Clues) -> None:
        if "machine" in clues:
            for host in (clues["machine"], host_of(clues["machine"])):
                if (clues["cluster"], host) not in self.machines:
                    self.machines[clues["cluster"], host] = self._machine(clues)
                    self.version += 1
            return
        if "pod" in clues:
            self._learn_owner(clues)
        address = self._address(clues)
        if address is None or not (address[1] or "instance" in clues):
            return
        self._add(self._homes, address[2], address)
        for alias in (clues.get("service"), clues.get("instance") if "pod" not in clues else None):
            if alias and alias != address[2]:
                self._add(self._aliases, alias, address)

    def labels(self, clues: Clues) -> dict[str, str]:
        """The labels of `connectors.protocol.Batch`; none if the clues name nobody."""
        if "node" in clues or "machine" in clues:
            return {"cluster": clues["cluster"], "node": self._machine(clues)}
        address = self.address(clues)
        if address is None:
            return {}
        cluster, namespace, name = address
        if "server" in clues:
            _, home, server = self._server(clues, address)
            call = {"client": name, "client_namespace": namespace, "server": server, "server_namespace": home}
            return {"cluster": cluster, **call}
        return {"cluster": cluster, "namespace": namespace, "service": name, **self._replica(clues)}

    def address(self, clues: Clues) -> Address | None:
        address = self._address(clues)
        return address and (address if "pod" in clues else self._resolve(address))

    def placement(self, clues: Clues) -> tuple[Placement, ...]:
        address, replica = self.address(clues), next(iter(self._replica(clues).values()), None)
        if address is None or replica is None:
            return ()
        cluster = clues["cluster"]
        nodes = self.nodes_of.get(_pod(clues)) if "pod" in clues else None
        if not nodes:
            host = host_of(clues.get("runs_on") or clues.get("instance", ""))
            nodes = frozenset([self.machines.get((cluster, host), host if "runs_on" in clues else "")]) - {""}
        return tuple(
            Placement(written(address), replica, written((cluster, "", node))) for node in sorted(nodes)
        )

    def size(self) -> int:
        return (
            len(self.owners) + len(self.nodes_of) + len(self.machines) + len(self._homes) + len(self._aliases)
        )

    def knows(self, address: Address) -> bool:
        return address in self._homes.get(address[2], ())

    def has_cluster(self, cluster: str) -> bool:
        homes = (address for same in self._homes.values() for address in same)
        return any(known[0] == cluster for known in (*homes, *self.machines))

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
        if "pod" in clues:
            name = self._owner(clues)
        elif replica_set := clues.get("replicaset"):
            name = self.replica_sets.get((cluster, namespace, replica_set)) or replica_set.rpartition("-")[0]
        else:
            name = clues.get("workload") or clues.get("service") or clues.get("exporter", "")
        name = (_EXPORTER.sub("", name) if "exporter" in clues else name) or clues.get("instance", "")
        return (cluster, namespace, name) if name else None

    def _replica(self, clues: Clues) -> dict[str, str]:
        if "pod" in clues:
            return {"pod": clues["pod"]}
        if "container" in clues:  # names of containers repeat from host to host
            return {"instance": f"{clues['container']}@{host_of(clues.get('runs_on', ''))}".rstrip("@")}
        return {"instance": clues["instance"]} if "instance" in clues else {}

    def _machine(self, clues: Clues) -> str:
        if "node" in clues:
            return clues["node"]
        cluster, address = clues["cluster"], clues["machine"]
        host = host_of(address)
        return self.machines.get((cluster, address)) or self.machines.get((cluster, host), host)

    def _server(self, clues: Clues, client: Address) -> Address:
        cluster, target, host = clues["cluster"], clues["server"], host_of(clues["server"])
        if dns := _CLUSTER_DNS.fullmatch(host):
            return self._resolve((cluster, dns[2], dns[1]))
        if namespace := clues.get("server_namespace"):
            return self._resolve((cluster, namespace, target))
        name, _, suffix = host.partition(".")
        for guess in ((cluster, suffix or client[1], name), (cluster, "", target)):
            if self.knows(found := self._resolve(guess)):
                return found
        return self._resolve((cluster, "", host))

    def _resolve(self, address: Address) -> Address:
        """The workload that a bare name, a Service's name or a job stands for, if there is just one."""
        cluster, namespace, name = address
        for table in (self._homes, self._aliases):
            fitting = [
                known
                for known in table.get(name, ())
                if cluster in ("", known[0]) and namespace in ("", known[1])
            ]
            if len(fitting) > 1 and not namespace:
                fitting = [known for known in fitting if known[1]]
            if fitting:
                return fitting[0] if len(fitting) == 1 else address
        return address

    def _add(self, table: dict[str, set[Address]], name: str, address: Address) -> None:
        if address not in table[name]:
            table[name].add(address)
            self.version += 1


def _pod(clues: Clues) -> Address:
    return clues["cluster"], clues.get("namespace", ""), clues["pod"]
