"""The dependency map: calls between entities, learned from quiet history and joined with known ones."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from connectors.arrays import Floats
from connectors.context import Change, Context
from rca_agent.dependencies.golden_signals import raw_signals
from rca_agent.dependencies.join import join
from rca_agent.dependencies.memory import updated_memory
from rca_agent.discovery.dependency import DependencyMap, Memory
from rca_agent.discovery.graph import Graph
from rca_agent.window.lazy import Rows
from rca_agent.window.series import Series
from rca_agent.window.window import Window

__all__ = ["dependency_map", "join", "learn_calls"]


def learn_calls(
    series: Sequence[Series],
    values: Rows,
    times: Floats,
    before: Memory | None = None,
    changes: Iterable[Change] = (),
    around: Collection[str] | None = None,
    skipped: Collection[int] = (),
) -> Memory:
    """Add the calls that `values` (series, times) suggest to the memory `before`.

    `values` are NaN during incidents, and the `skipped` series are ignored. In a large system, only the
    entities `around` are examined, if those are given.
    """
    from rca_agent.dependencies.estimate import estimate  # Numba is slow to import, and often not needed

    signals = raw_signals(series, values, skipped)
    quiet = times[~(np.isnan(signals.load).all(axis=0) & np.isnan(signals.latency).all(axis=0))]
    found = estimate(signals, around)
    entities = signals.entities if around is None else sorted({end for one in found for end in one.pair})
    return updated_memory(before or Memory(), found, entities, quiet, changes)


def dependency_map(
    window: Window,
    context: Context,
    graph: Graph | None = None,
    quiet: Rows | None = None,
    around: Collection[str] | None = None,
) -> DependencyMap:
    """Return the map for one analysis, from what `graph` has learned, or else from the `quiet` values.

    `quiet` has the first times of `window.values`, with NaN during incidents. In a large system, only
    the entities `around` are examined. The context must have been through `match_topology`.
    """
    if graph and graph.memory.rows:
        memory = graph.memory
    else:
        values = window.values if quiet is None else quiet
        times = window.times[: values.shape[1]]
        memory = learn_calls(window.series, values, times, around=around, skipped=window.worst)
    return join(memory, context, window.series, window.entities)
