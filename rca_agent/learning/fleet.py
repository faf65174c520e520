"""Which series of a fleet can act on each other directly, going by their kinds, calls and placement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from connectors.arrays import Indices, Mask
from rca_agent.discovery.dependency import Pair
from rca_agent.discovery.priors import Prior
from rca_agent.learning.knowledge import FLOWS_TO_CALLERS
from rca_agent.window.series import Series

_RESOURCES = ("cpu", "memory", "disk", "network")
_QUEUED_FOR = ("cpu", "disk", "saturation")  # requests take longer the busier these are
_MAX_PAIRS = 64  # between two groups of series; with more, no single pair is to be expected

Link = tuple[int, int]  # the positions of a cause and its effect
Host = tuple[str, str | None, str]  # an entity, its pod if that is known, and the machine that it runs on


class Fleet:
    """Series are numbered by their position, and each array has one entry per series.

    The resources of a service are `internal` if its traffic and latency are measured too. Other services
    act on those resources only through that traffic, and feel them only through that latency or a shared
    machine. If no machine's use of a resource is measured, a noisy neighbour shows as a direct edge, so
    that resource is not internal.
    """

    def __init__(self, series: Sequence[Series], calls: Sequence[Pair], hosts: Sequence[Host]) -> None:
        self.series, self._calls, self._hosts = series, calls, hosts
        self._of_kind: dict[tuple[str, str], list[int]] = {}
        for position, one in enumerate(series):
            self._of_kind.setdefault((one.entity, one.kind), []).append(position)
        self._entity, self._entities = pd.factorize(np.array([one.entity for one in series], object))
        self._workload = pd.factorize(np.array([one.shared_name for one in series], object))[0]
        self.machine: Mask = np.array([one.machine for one in series], bool)
        served = {
            entity
            for entity, kind in self._of_kind
            if kind == "traffic" and (entity, "latency") in self._of_kind
        }
        resources = {one.kind for one in series if one.machine}.intersection(_RESOURCES)
        self.internal: Mask = ~self.machine & np.array(
            [one.kind in resources and one.entity in served for one in series], bool
        )

    def unrelated(self, first: Indices, second: Indices) -> Mask:
        """Mark the pairs that can only share a cause. The arguments are broadcast against each other."""
        replicas = (self._workload[first] == self._workload[second]) & (first != second)
        hidden = (self.internal[first] & ~self.machine[second]) | (
            self.internal[second] & ~self.machine[first]
        )
        return np.asarray(replicas | (hidden & (self._entity[first] != self._entity[second])))

    def narrowed(self, prior: Prior, members: Indices) -> Prior:
        """Forbid edges between unrelated `members`, unless the user requires them."""
        unrelated = self.unrelated(members[:, None], members) & ~(prior.required | prior.required.T)
        return replace(prior, forbidden=prior.forbidden | unrelated)

    def relatives(self, targets: Indices, most: int) -> Indices:
        """List each target's own entity and its kind across a call. Shape (targets, most), padded by -1."""
        of_entity, neighbours = defaultdict(list), defaultdict(list)
        for position, one in enumerate(self.series):
            of_entity[one.entity].append(position)
        for entity, other in (*self._calls, *(call[::-1] for call in self._calls)):
            neighbours[entity].append(other)
        result = np.full((len(targets), most), -1)
        for row, target in enumerate(targets.tolist()):
            one = self.series[target]
            others = () if self.internal[target] else neighbours[one.entity]
            across = (i for other in others for i in self._of_kind.get((other, one.kind), ()))
            found = [*islice(across, most // 2), *of_entity[one.entity][:most]][:most]
            result[row, : len(found)] = found
        return result

    def locality_order(self) -> Indices:
        """Order the series so that clusters, namespaces and entities that call each other stay together."""
        ends = (
            pd.Index(self._entities)
            .get_indexer(pd.Index([end for call in self._calls for end in call]))
            .reshape(-1, 2)
        )
        ends = ends[(ends >= 0).all(axis=1)]
        calls = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(self._entities),) * 2)
        places = np.argsort(reverse_cuthill_mckee(calls.tocsr()))[self._entity]
        labels = [[one.labels.get(label, "") for one in self.series] for label in ("namespace", "cluster")]
        return np.asarray(np.lexsort([places, *map(np.array, labels)]))

    def expected_links(self, learned: Iterable[Link]) -> Iterator[Link]:
        """Yield the links that the usual mechanics of services suggest.

        Load uses resources and flows down the calls. Busy resources delay requests, and delays and errors
        flow back up. A machine's use of a resource is the sum of its guests' use. A `learned` link from a
        guest to a machine shows where that guest runs.
        """
        for entity, kind in self._of_kind:
            if kind in (*_RESOURCES, "saturation"):
                yield from self._between(entity, "traffic", entity, kind)
            if kind in _QUEUED_FOR:
                yield from self._between(entity, kind, entity, "latency")
        for caller, callee in self._calls:
            yield from self._between(caller, "traffic", callee, "traffic")
            for kind in FLOWS_TO_CALLERS:
                yield from self._between(callee, kind, caller, kind)
        hosts = dict.fromkeys(self._hosts)
        for cause, effect in learned:
            guest, machine = self.series[cause], self.series[effect]
            if machine.machine and not guest.machine and guest.kind == machine.kind:
                hosts[guest.entity, guest.instance, machine.entity] = None
        for entity, instance, node in hosts:
            yield from self._between(node, "cpu", entity, "latency")
            for kind in _RESOURCES:
                for link in self._between(entity, kind, node, kind):
                    if instance is None or self.series[link[0]].instance in (instance, None):
                        yield link

    def _between(self, source: str, source_kind: str, sink: str, sink_kind: str) -> Iterable[Link]:
        causes, effects = (
            self._of_kind.get((source, source_kind), ()),
            self._of_kind.get((sink, sink_kind), ()),
        )
        return product(causes, effects) if len(causes) * len(effects) <= _MAX_PAIRS else ()
