"""A random fleet: who calls whom, where the pods run, and how much room everything has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from connectors.arrays import Floats, Indices

MAX_DEPTH = 5
SERVICES_PER_APPLICATION = 60
PODS_PER_NODE = 8
REPLICAS = (3, 1, 2, 2, 3, 1, 4, 2)


@dataclass(frozen=True)
class System:
    """Services, pods and nodes are numbered. Service 0 is the entry that users are alerted about."""

    depth: Indices  # by service; 0 is an entry, and calls only go deeper
    calls: sparse.csr_array  # [caller, callee]: calls per request
    arrivals: Floats  # by service: requests per second from outside
    service_time: Floats  # by service: seconds of its own work per request
    failure_rate: Floats  # by service: share of requests that fail on a good day
    retries: Indices  # by service: how often its callers try again
    pool_use: Floats  # by service: usual share of busy workers; 0 if it does not block on calls
    service_of: Indices  # by pod
    node_of: Indices  # by pod
    cpu_limit: Floats  # by pod, in cores
    cpu_use: Floats  # by pod: usual share of the limit
    memory: Floats  # by pod: usual bytes
    node_use: Floats  # by node: usual share of its cores

    @cached_property
    def tiers(self) -> list[Indices]:
        return [np.flatnonzero(self.depth == level) for level in range(self.depth.max() + 1)]

    @cached_property
    def replicas(self) -> Indices:
        return np.bincount(self.service_of)

    @cached_property
    def usual_load(self) -> Floats:
        return _accumulate(self.calls.T, self.arrivals)

    @cached_property
    def usual_own_latency(self) -> Floats:
        return self.service_time / (1 - np.bincount(self.service_of, self.cpu_use) / self.replicas)

    @cached_property
    def usual_latency(self) -> Floats:
        return _accumulate(self.calls, self.usual_own_latency)

    def pods(self, service: int) -> Indices:
        return np.flatnonzero(self.service_of == service)

    def reach(self, service: int) -> Floats:
        """How many requests each service gets for one request to `service`."""
        return _accumulate(self.calls.T, (np.arange(len(self.depth)) == service).astype(float))


def _accumulate(links: sparse.csr_array, own: Floats) -> Floats:
    total = own
    for _ in range(MAX_DEPTH):
        total = own + links @ total
    return total


def pods_and_nodes(services: int) -> tuple[int, int]:
    pods = int(np.resize(REPLICAS, services).sum())
    return pods, -(-pods // PODS_PER_NODE)


def build_system(services: int, rng: np.random.Generator) -> System:
    depth, calls = _call_graph(services, rng)
    pods, nodes = pods_and_nodes(services)
    service_of = np.repeat(np.arange(services), rng.permutation(np.resize(REPLICAS, services)))
    return System(
        depth=depth,
        calls=calls,
        arrivals=np.where(depth == 0, rng.uniform(100, 600, services), 0),
        service_time=rng.lognormal(np.log(0.008), 0.6, services),
        failure_rate=rng.lognormal(np.log(5e-4), 0.7, services) * (rng.random(services) < 0.6),
        retries=rng.integers(0, 3, services),
        pool_use=rng.uniform(0.1, 0.3, services) * (rng.random(services) < 0.25),
        service_of=service_of,
        node_of=rng.permutation(pods) % nodes,
        cpu_limit=rng.choice([0.5, 1.0, 2.0], services)[service_of],
        cpu_use=rng.uniform(0.15, 0.45, services)[service_of] * rng.uniform(0.95, 1.05, pods),
        memory=rng.lognormal(np.log(3e8), 0.7, services)[service_of] * rng.uniform(0.9, 1.1, pods),
        node_use=rng.uniform(0.25, 0.45, nodes),
    )


def _call_graph(services: int, rng: np.random.Generator) -> tuple[Indices, sparse.csr_array]:
    """Applications, each a tree below its entry, with further calls within and between them."""
    entries = max(2, services // SERVICES_PER_APPLICATION)
    # The alerting application gets a double share of the services.
    application = np.r_[np.arange(entries), np.arange(services - entries) % (entries + 1) % entries]
    members = [[entry] for entry in range(entries)]
    depth = np.zeros(services, dtype=np.intp)
    pairs = set()
    for callee in range(entries, services):
        home = members[application[callee]]
        caller = rng.choice([member for member in home if depth[member] < MAX_DEPTH])
        depth[callee] = depth[caller] + 1
        pairs.add((caller, callee))
        if rng.random() < 0.4:
            others = home if rng.random() < 0.8 else members[rng.integers(entries)]
            pairs.add((rng.choice([member for member in others if depth[member] < depth[callee]]), callee))
        home.append(callee)
    callers, callees = np.array(sorted(pairs)).T
    # A service with many callees needs only some of them for any one request.
    per_request = rng.uniform(0.4, 1.0, len(callers)) * np.minimum(1, 3 / np.bincount(callers)[callers])
    return depth, sparse.csr_array((per_request, (callers, callees)), shape=(services, services))
