"""Declared calls that the data contradicts, since people do write them the wrong way round."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from rca_agent.discovery.dependency import DependencyMap, Pair
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.evidence.kinds import LATENCY, SECONDS
from rca_agent.ranking.evidence.statistics import quantiles
from rca_agent.ranking.model.structure import reachable
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window


def contradicted(
    found: DependencyMap, window: Window, quiet: History, around: Collection[str], p: Parameters
) -> list[Pair]:
    """Return the declared calls whose callee is normally slower than its caller, by every shared latency.

    Rare calls look the same. So only calls that the alerting entity does not reach are doubted: they help
    little if they are right, and hide the cause if they are reversed.
    """
    declared = [one.pair for one in found.dependencies if one.basis == "declared"]
    calls = [(caller, callee) for caller, callee in declared if caller in around or callee in around]
    if window.target is None or not calls:
        return []
    certain = (one.pair for one in found.dependencies if one.confidence == 1)
    below = reachable(certain, window.series[window.target].entity)
    calls = [(caller, callee) for caller, callee in calls if caller not in below]
    rows = [
        row
        for row in window.rows_of(entity for call in calls for entity in call)
        if (one := window.series[row]).kind == LATENCY and one.unit in SECONDS
        if not one.client and row not in window.worst
    ]
    latency: dict[str, dict[str, float]] = defaultdict(dict)
    for row, level in zip(rows, quantiles(quiet[rows], 1 / 2)[0].tolist(), strict=True):
        latency[window.series[row].entity][window.series[row].metric] = level

    def is_slower(one: str, other: str) -> bool:
        shared = latency[one].keys() & latency[other].keys()
        return bool(shared) and all(
            latency[one][metric] > latency[other][metric] * (1 + p.noise_floor) for metric in shared
        )

    return [(caller, callee) for caller, callee in calls if is_slower(callee, caller)]


def without(found: DependencyMap, calls: list[Pair]) -> DependencyMap:
    """Take calls off the map, and mark the calls of their ends as unknown."""
    if not calls:
        return found
    return replace(
        found,
        dependencies=tuple(one for one in found.dependencies if one.pair not in calls),
        completeness=found.completeness | {entity: 0.0 for call in calls for entity in call},
    )
