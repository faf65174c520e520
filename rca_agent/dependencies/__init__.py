"""Who depends on whom: learned from quiet history and from incidents, and joined with what is known."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from connectors.arrays import Floats
from connectors.context import Change, Context
from rca_agent.dependencies.golden_signals import raw_signals
from rca_agent.dependencies.join import join
from rca_agent.dependencies.memory import remembered
from rca_agent.discovery.dependency import DependencyMap, Memory
from rca_agent.discovery.graph import Graph
from rca_agent.window.series import Series
from rca_agent.window.window import Window

__all__ = ["dependency_map", "join", "learn_calls"]

_ONSET_MARGIN = 0.03  # of the quiet rows
_WITNESSES = 1000  # series that tell which rows are quiet


def learn_calls(
    series: Sequence[Series],
    values: Floats,
    times: Floats,
    before: Memory | None = None,
    changes: Iterable[Change] = (),
    around: Collection[str] | None = None,
    skipped: Collection[int] = (),
) -> Memory:
    """From (series, times), with NaN where it was not quiet. Some rows may be `skipped`."""
    from rca_agent.dependencies.estimate import estimate  # Numba is slow to import, and often not needed

    signals = raw_signals(series, values, skipped)
    quiet = times[~(np.isnan(signals.load).all(axis=0) & np.isnan(signals.latency).all(axis=0))]
    found = estimate(signals, around)
    entities = signals.entities if around is None else sorted({end for one in found for end in one.pair})
    return remembered(before or Memory(), found, entities, quiet, changes)


def dependency_map(
    window: Window,
    context: Context,
    graph: Graph | None = None,
    quiet: Floats | None = None,
    around: Collection[str] | None = None,
) -> DependencyMap:
    """The map for one analysis: what `graph` has learned, or else what the `quiet` values show.

    `quiet` is like `window.values`, with NaN where it was not quiet. In a large system only the entities
    `around` and their neighbours are looked at. The context must have been through `match_topology`.
    """
    if graph and graph.memory.rows:
        memory = graph.memory
    else:
        values = window.values if quiet is None else _well_before_onset(quiet)
        times = window.times[: values.shape[1]]
        memory = learn_calls(window.series, values, times, around=around, skipped=window.worst)
    return join(memory, context, window.series, window.entities)


def _well_before_onset(quiet: Floats) -> Floats:
    """An onset may be set a few rows late, and two faults that begin together would look like a call."""
    rows = np.flatnonzero(
        ~np.isnan(np.fmax.reduce(quiet[:: len(quiet) // _WITNESSES + 1], axis=0, initial=np.nan))
    )
    return quiet[:, : rows[-1 - int(_ONSET_MARGIN * len(rows))] + 1] if len(rows) else quiet
