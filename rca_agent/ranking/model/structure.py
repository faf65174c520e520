"""What is known of the system: who depends on whom, and what runs where."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import attrgetter

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from connectors.arrays import Floats
from connectors.context import Context, Placement
from rca_agent.discovery.dependency import Dependency, DependencyMap, Pair
from rca_agent.ranking.parameters import NEGLIGIBLE
from rca_agent.window.memo import remember_last
from rca_agent.window.series import Entities, Series

Step = tuple[str, str, float]  # from, to, and the chance that trouble passes


@dataclass(frozen=True)
class Structure:
    map: DependencyMap = field(default_factory=DependencyMap)
    hosted: dict[str, set[str]] = field(default_factory=dict)  # the entities on each node or zone
    machines: frozenset[str] = frozenset()
    hosts_of_pods: dict[str, set[str]] = field(default_factory=dict)  # the node of each, and its zone
    zones: dict[str, set[str]] = field(default_factory=dict)  # the nodes of each that has several
    contradicted: tuple[Pair, ...] = ()  # declared calls that were taken off the map

    @cached_property
    def calls(self) -> dict[tuple[str, str], Dependency]:
        """The calls by (callee, caller), the way a fault spreads. Of duplicates, the surest stays."""
        listed = sorted((*self.map.dependencies, *self.map.possible), key=lambda one: one.confidence)
        backwards = {one.pair: one for one in listed if not one.directed}
        return backwards | {(one.callee, one.caller): one for one in listed}

    @cached_property
    def steps(self) -> dict[str, list[Step]]:
        """The steps that trouble can take from each entity."""
        steps = defaultdict(list)
        for (callee, caller), one in self.calls.items():
            steps[callee].append((callee, caller, one.confidence / (1 if one.directed else 2)))
        return dict(steps)

    def steps_from(self, starts: Iterable[str]) -> list[Step]:
        """All steps that trouble can reach from the starts, which are few even in a large fleet."""
        reached = list(dict.fromkeys(starts))
        seen = set(reached)
        for entity in reached:
            for _, caller, _ in self.steps.get(entity, ()):
                if caller not in seen:
                    seen.add(caller)
                    reached.append(caller)
        return [step for entity in reached for step in self.steps.get(entity, ())]

    @cached_property
    def _certain_components(self) -> dict[str, int]:
        """A number for each connected component of the certain calls, by entity."""
        index = {"": 0}
        graph = _graph([(*one.pair, 1.0) for one in self.map.dependencies if one.confidence == 1], index)
        return dict(zip(index, connected_components(graph, directed=False)[1].tolist(), strict=True))

    @cached_property
    def components(self) -> dict[str, int]:
        """The same, only for the entities that have declared calls."""
        declared = (one for one in self.map.dependencies if one.basis == "declared")
        return {entity: self._certain_components[entity] for one in declared for entity in one.pair}

    @cached_property
    def traced(self) -> set[str]:
        """The callers whose calls were found in series, which show most of them."""
        return {one.caller for one in self.map.dependencies if one.basis == "found"}

    def build_indexes(self) -> None:
        """Do now what the first analysis would have to."""
        _ = self.steps, self.components, self._certain_components, self.traced

    def hosts(self, node: str, entity: str) -> bool:
        return entity in self.hosted.get(node, ())

    def supposing(self, caller: str, callee: str) -> "Structure":
        """Return the structure with one more declared call. Its indexes are amended, and not built again."""
        call = Dependency(caller, callee, basis="declared")
        supposed = replace(self, map=replace(self.map, dependencies=(*self.map.dependencies, call)))
        others = [step for step in self.steps.get(callee, ()) if step[1] != caller]
        numbers = self._certain_components
        joined = {numbers.get(end, len(numbers)) for end in call.pair}
        components = {one: min(joined) if own in joined else own for one, own in self.components.items()}
        vars(supposed).update(
            calls=self.calls | {(callee, caller): call},
            steps=self.steps | {callee: [*others, (callee, caller, 1.0)]},
            components=components | dict.fromkeys(call.pair, min(joined)),
            traced=self.traced,
        )
        return supposed


def build_structure(
    columns: Sequence[Series],
    entities: Entities,
    context: Context,
    dependencies: DependencyMap,
    contradicted: Iterable[Pair] = (),
) -> Structure:
    """Build the structure from the map, the context's placement and the `node` labels of the columns."""
    # A call or a probe is measured where its caller or its prober runs.
    located = (one for one in columns if "node" in one.labels)
    own = [one for one in located if not one.client and not one.probe and one.kind != "setting"]
    machines = frozenset(
        one.entity for one in filter(attrgetter("machine"), columns) if one.kind != "setting"
    )
    placement, zones = tuple(context.placement), dict(context.zones)
    return _built(own, machines, entities, placement, zones, dependencies, tuple(contradicted))


@remember_last
def _built(
    own: list[Series],
    machines: frozenset[str],
    entities: Entities,
    placement: tuple[Placement, ...],
    zone_names: dict[str, str],
    dependencies: DependencyMap,
    contradicted: tuple[Pair, ...],
) -> Structure:
    find = cache(entities.find)
    pairs = {(find(node), find(entity)) for node, entity in {(p.node, p.entity) for p in placement}}
    pairs |= {(find(node), entity) for node, entity in {(one.labels["node"], one.entity) for one in own}}
    pairs = {(node, entity) for node, entity in pairs if node != entity}
    zones = defaultdict(set)
    for node, zone in zone_names.items():
        zones[f"zone {zone}" if entities.has(zone) or zone in zone_names else zone].add(find(node))
    # The only node of a zone stands for it, and the only zone tells nothing.
    several = {zone: nodes for zone, nodes in zones.items() if len(nodes) > 1 and len(zones) > 1}
    zone_of = {node: zone for zone, nodes in several.items() for node in nodes}
    pairs |= {(zone_of[node], entity) for node, entity in pairs if node in zone_of}
    hosted = defaultdict(set)
    for node, entity in pairs:
        hosted[node].add(entity)
    located_pods = sorted({(one.instance or "", one.labels["node"]) for one in own})
    pods = {p.pod: p.node for p in placement} | dict(located_pods)
    hosts = {node: {find(node), zone_of.get(find(node), find(node))} for node in set(pods.values())}
    return Structure(
        dependencies,
        dict(hosted),
        machines.union(several),
        {pod: hosts[node] for pod, node in pods.items() if pod},
        several,
        contradicted,
    )


def likeliest_chances(steps: Iterable[Step], starts: list[str], goals: Collection[str]) -> Floats:
    """Return (starts, starts + 1): the probability of the likeliest path to each start, and lastly to any
    goal.
    """
    index = {name: number for number, name in enumerate(starts)}
    index[""] = len(index)
    graph = _graph([*steps, *((goal, "", 1.0) for goal in goals)], index)
    return np.asarray(np.exp(-dijkstra(graph, indices=np.arange(len(starts)))[:, : len(starts) + 1]))


def likeliest_path(steps: list[Step], start: str, end: str) -> list[str]:
    """Return the entities on the likeliest path, with both ends, or none if there is no path."""
    index = {start: 0, end: 1}
    before = dijkstra(_graph(steps, index), indices=0, return_predecessors=True)[1]
    path, names = [1], list(index)
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    return [names[one] for one in reversed(path)] if path[-1] == 0 else []


def reachable(calls: Iterable[Pair], start: str) -> set[str]:
    index = {start: 0}
    found = breadth_first_order(_graph([(*call, 1.0) for call in calls], index), 0)[0]
    return set(np.array(list(index), object)[found])


def _graph(steps: list[Step], index: dict[str, int]) -> csr_array:
    """Return the sparse matrix of the steps' costs. Names that are not in `index` are added to it."""
    ends = [[index.setdefault(name, len(index)) for name in step[:2]] for step in steps]
    costs = NEGLIGIBLE - np.log(
        [step[2] for step in steps]
    )  # a step that costs nothing would be read as none
    return csr_array((costs, tuple(np.array(ends, np.int32).reshape(-1, 2).T)), shape=(len(index),) * 2)
