"""`discover`, which prepares a frame, splits it into parts, fits them and merges their edges."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from connectors.arrays import Indices
from connectors.calls import as_calls
from connectors.context import Context, SeriesInfo, as_context
from connectors.errors import InputError
from rca_agent.config.analysis import AnalysisSettings, analysis_settings
from rca_agent.config.methods import METHODS, find_method
from rca_agent.dependencies import join, learn_calls
from rca_agent.discovery.dependency import Memory
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.executor import Executor, LocalExecutor
from rca_agent.learning.checks import with_diagnostics
from rca_agent.learning.fleet import Fleet
from rca_agent.learning.knowledge import PriorKnowledge, matches
from rca_agent.learning.methods import refuse_too_slow
from rca_agent.learning.partition import partition
from rca_agent.learning.parts import learn_parts, merge
from rca_agent.learning.plan import Plan
from rca_agent.learning.repeated_edges import with_repeated_edges
from rca_agent.learning.residuals import carry_over, noise_sizes, updated
from rca_agent.learning.scaling import log_scaled
from rca_agent.window.grid import to_grid
from rca_agent.window.prepare import prepare
from rca_agent.window.series import Entities, Series, catalogue
from rca_agent.window.topology import match_topology

_PRIOR_CONFIDENCE = 0.5  # the confidence from which a dependency is a prior for its series
_LARGE_MAP = 500  # entities; a larger map is too slow to learn at every update
_ALLOCATIONS_PER_COLLECTION = 100_000
_MAX_UPDATES = 11  # then all is learned afresh, for a weak new edge hardly changes the noise


def discover(
    frame: pd.DataFrame,
    method: str | None = None,
    *,
    settings: AnalysisSettings | Mapping[str, Any] | None = None,
    topology: Iterable[tuple[str, str]] | None = None,
    series: Mapping[str, SeriesInfo | Mapping[str, str]] | None = None,
    context: Context | Mapping[str, Any] | None = None,
    logarithms: bool = False,
    bootstrap: int = 0,
    diagnose: bool = False,
    executor: Executor | None = None,
    previous: Graph | None = None,
    seed: int = 0,
) -> Graph:
    """Learn who depends on whom, and the causal graph of the series, from a frame with rows in time order.

    `method` overrides that of `settings`. `topology` holds (caller, callee) pairs, and `series` says what
    the columns are; both add to `context`. With `logarithms`, edges are between those of positive series.
    `bootstrap` resamples, drawn from `seed`, give each edge its support, and `diagnose` checks the
    assumptions. Of a `previous` graph, the evidence on dependencies and the parts that still fit are kept.
    The `executor` changes where the work runs, never its result.
    """
    settings = analysis_settings(settings, method)
    method_used = find_method(settings.method)
    if bootstrap < 0 or seed < 0:
        raise InputError("bootstrap and seed cannot be negative.")
    executor = executor or LocalExecutor()
    known = as_context({"calls": as_calls(topology), "series": series}).over(as_context(context))
    grid = _required_first(to_grid(frame), settings)
    del frame  # the daemon passes its only reference
    reusable = bool(
        previous and previous.settings == settings.model_dump_json() and previous.updates < _MAX_UPDATES
    )
    with _rare_garbage_collection():
        columns, entities = catalogue(grid.columns, known.series)
        memory = _updated_call_memory(
            grid, columns, entities, known, previous.memory if previous else Memory(), reusable
        )
        found = join(memory, match_topology(known, columns, entities).context, columns, entities)
        grid = log_scaled(grid) if logarithms else grid
        data, grid = prepare(grid), grid if diagnose else pd.DataFrame()  # only the checks need it further
        refuse_too_slow(settings.method, len(data.names), bootstrap)
        plan = Plan.of(data, settings)

        # The map has decided the directions, so edges between series follow it.
        calls = [
            one.pair for one in found.dependencies if one.directed and one.confidence >= _PRIOR_CONFIDENCE
        ]
        by_name = {one.name: one for one in columns}
        learnable = [by_name[name] for name in data.names]
        knowledge = PriorKnowledge.of(learnable, settings, calls, method_used.lagged)
        hosts = [
            (entities.find(one.entity), one.pod or None, entities.find(one.node)) for one in known.placement
        ]
        graph = Graph(
            settings.method, (), (), len(plan.rows), data.set_aside, data.duplicates,
            settings=settings.model_dump_json(), memory=memory,
        ).with_map(found)  # fmt: skip
        if plan.width < 2 or not data.names:
            return replace(
                graph, set_aside=data.set_aside | dict.fromkeys(data.names, "has too few consecutive rows")
            )
        fleet, previous = Fleet(learnable, calls, hosts), previous if reusable and not bootstrap else None
        graph = _with_edges(graph, plan, fleet, knowledge, previous, bootstrap, seed, executor)
    return with_diagnostics(graph, grid, plan) if diagnose else graph


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """A large graph is many objects without cycles. Collecting as often as usual took 15% of the time."""
    default = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        if default[0] != _ALLOCATIONS_PER_COLLECTION:  # or another thread is learning, and will restore it
            gc.set_threshold(*default)


def _with_edges(
    graph: Graph,
    plan: Plan,
    fleet: Fleet,
    knowledge: PriorKnowledge,
    previous: Graph | None,
    bootstrap: int,
    seed: int,
    executor: Executor,
) -> Graph:
    """Learn the edges of all series, or only of those that the `previous` graph no longer fits."""
    data, kept = plan.data, None
    wanted: Indices = np.arange(len(data.names))
    if previous and len(wanted) > plan.width:
        changed, fitting = carry_over(previous, data, plan.rows)
        if len(changed) < len(wanted) / 2:
            wanted, kept = changed, fitting
            graph = replace(graph, noise=previous.noise, updates=previous.updates + 1)

    parts = partition(data.series, wanted, fleet, knowledge.required, plan.width, plan.lags, executor)
    jobs = (
        (part, plan.job(part.members, fleet.narrowed(knowledge.prior(part.members), part.members)))
        for part in parts
    )
    learned = list(learn_parts(jobs, data.names, bootstrap, seed, executor))
    edges, determined = merge(learned), {data.names[index] for part in learned for index in part.determined}
    del learned
    if previous and kept is not None:
        edges = updated(previous, kept, edges, {data.names[index] for index in wanted})
    edges = [edge for edge in edges if edge.cause not in determined and edge.effect not in determined]
    if METHODS[graph.method].estimator == "lingam":
        edges = with_repeated_edges(edges, plan, fleet, knowledge, set(wanted.tolist()), determined)
    return _with_statistics(graph, plan, edges, wanted, determined)


def _updated_call_memory(
    grid: pd.DataFrame,
    series: list[Series],
    entities: Entities,
    context: Context,
    memory: Memory,
    update: bool,
) -> Memory:
    """Add this window's evidence on calls. During an `update`, a large map waits for a window of new rows."""
    times = grid.index.to_numpy(np.float64)
    if not (
        update and len(memory.rows) > _LARGE_MAP and np.count_nonzero(times > memory.until) < memory.stretch
    ):
        changes = [replace(change, entity=entities.find(change.entity)) for change in context.changes]
        memory = learn_calls(series, grid.to_numpy().T, times, memory, changes)
    return memory


def _with_statistics(
    graph: Graph, plan: Plan, edges: list[Edge], learned: Indices, determined: set[str]
) -> Graph:
    """Give `graph` its edges, and each series its standard deviation and the size of its residual."""
    data = plan.data
    sizes = noise_sizes(data, plan.rows, edges, learned).tolist()
    noise = graph.noise | {data.names[index]: size for index, size in zip(learned, sizes, strict=True)}
    spread = {
        n: size for n, size in zip(data.names, data.spread.tolist(), strict=True) if n not in determined
    }
    reasons = dict.fromkeys(sorted(determined), "is a linear function of other series or of its past")
    return replace(
        graph,
        series=tuple(spread),
        edges=tuple(edges),
        set_aside=data.set_aside | reasons,
        spread=spread,
        noise={name: noise[name] for name in spread},
    )


def _required_first(grid: pd.DataFrame, settings: AnalysisSettings) -> pd.DataFrame:
    """Move the columns that a rule requires to the front, since the first of several copies is kept."""
    if not settings.required:
        return grid
    names = list(grid.columns)
    named = np.any(
        [matches(end, names) for rule in settings.required for end in (rule.cause, rule.effect)], axis=0
    )
    return grid.iloc[:, np.argsort(~named, kind="stable")]
