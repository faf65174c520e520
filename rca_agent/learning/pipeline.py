"""`discover`, which prepares a frame, splits it into parts, fits them and merges their edges."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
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
from rca_agent.learning.parts import Job, learn_parts, merge
from rca_agent.learning.plan import Plan
from rca_agent.learning.repeated_edges import with_repeated_edges
from rca_agent.learning.residuals import PreviousGraph, carry_over, noise_sizes, updated
from rca_agent.window.grid import to_grid
from rca_agent.window.lazy import LazyGrid
from rca_agent.window.prepare import prepare
from rca_agent.window.scaling import scaled_grid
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
    if bootstrap < 0 or seed < 0:
        raise InputError("bootstrap and seed cannot be negative.")
    known = as_context({"calls": as_calls(topology), "series": series}).over(as_context(context))
    grid = LazyGrid.of(to_grid(frame))
    task = set_up(
        grid, settings, known, logarithms, PreviousGraph.of(previous) if previous else None, bootstrap
    )
    graph = learn_edges(task, executor, seed)
    if diagnose and graph.series:
        return with_diagnostics(graph, scaled_grid(grid, logarithms).to_frame(), task.plan)
    return graph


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


@dataclass(frozen=True)
class Task:
    """All that is needed to learn the edges. It refers neither to the grid nor to the previous graph."""

    graph: Graph  # with the map, and with the edges that still fit
    plan: Plan
    fleet: Fleet
    knowledge: PriorKnowledge
    wanted: Indices  # the series whose edges are to be learned
    bootstrap: int


@_rare_garbage_collection()
def set_up(
    grid: LazyGrid,
    settings: AnalysisSettings,
    context: Context,
    logarithms: bool,
    previous: PreviousGraph | None,
    bootstrap: int = 0,
) -> Task:
    """Learn the map, prepare the series, and find those that the `previous` graph no longer fits."""
    method = find_method(settings.method)
    grid, as_json = _required_first(grid, settings), settings.model_dump_json()
    reusable = bool(previous and previous.settings == as_json and previous.updates < _MAX_UPDATES)
    columns, entities = catalogue(grid.names, context.series)
    memory = _updated_call_memory(
        grid, columns, entities, context, previous.memory if previous else Memory(), reusable
    )
    found = join(memory, match_topology(context, columns, entities).context, columns, entities)
    data = prepare(grid, logarithms)
    refuse_too_slow(settings.method, len(data.names), bootstrap)
    plan = Plan.of(data, settings)

    # The map has decided the directions, so edges between series follow it.
    calls = [one.pair for one in found.dependencies if one.directed and one.confidence >= _PRIOR_CONFIDENCE]
    by_name = {one.name: one for one in columns}
    learnable = [by_name[name] for name in data.names]
    knowledge = PriorKnowledge.of(learnable, settings, calls, method.lagged)
    hosts = [
        (entities.find(one.entity), one.pod or None, entities.find(one.node)) for one in context.placement
    ]
    graph = Graph(
        settings.method, (), (), len(plan.rows), data.set_aside, data.duplicates,
        settings=as_json, memory=memory,
    ).with_map(found)  # fmt: skip
    wanted: Indices = np.arange(len(data.names))
    if previous and reusable and not bootstrap and len(wanted) > plan.width >= 2:
        changed, kept = carry_over(previous, data, plan.rows)
        if len(changed) < len(wanted) / 2:
            wanted = changed
            graph = replace(graph, edges=tuple(kept), noise=previous.noise, updates=previous.updates + 1)
    return Task(graph, plan, Fleet(learnable, calls, hosts), knowledge, wanted, bootstrap)


@_rare_garbage_collection()
def learn_edges(task: Task, executor: Executor | None = None, seed: int = 0) -> Graph:
    """Return the task's graph with the edges into its wanted series."""
    graph, plan, fleet, knowledge, wanted = task.graph, task.plan, task.fleet, task.knowledge, task.wanted
    data, executor = plan.data, executor or LocalExecutor()
    if plan.width < 2 or not data.names:
        return replace(
            graph, set_aside=data.set_aside | dict.fromkeys(data.names, "has too few consecutive rows")
        )

    def job(members: Indices) -> Job:
        return plan.job(members, fleet.narrowed(knowledge.prior(members), members))

    parts = partition(data.series, wanted, fleet, knowledge.required, plan.width, plan.lags, executor)
    edges, left_out = merge(learn_parts(parts, job, data.names, task.bootstrap, seed, executor))
    determined = {data.names[index] for index in left_out}
    if graph.updates:
        edges = updated(graph, edges, {data.names[index] for index in wanted})
    edges = [edge for edge in edges if edge.cause not in determined and edge.effect not in determined]
    if METHODS[graph.method].estimator == "lingam":
        edges = with_repeated_edges(edges, plan, fleet, knowledge, set(wanted.tolist()), determined)
    return _with_statistics(graph, plan, edges, wanted, determined)


def _updated_call_memory(
    grid: LazyGrid,
    series: list[Series],
    entities: Entities,
    context: Context,
    memory: Memory,
    update: bool,
) -> Memory:
    """Add this window's evidence on calls. During an `update`, a large map waits for a window of new rows."""
    times = grid.times.to_numpy(np.float64)
    if not (
        update and len(memory.rows) > _LARGE_MAP and np.count_nonzero(times > memory.until) < memory.stretch
    ):
        changes = [replace(change, entity=entities.find(change.entity)) for change in context.changes]
        memory = learn_calls(series, grid, times, memory, changes)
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


def _required_first(grid: LazyGrid, settings: AnalysisSettings) -> LazyGrid:
    """Move the columns that a rule requires to the front, since the first of several copies is kept."""
    if not settings.required:
        return grid
    named = np.any(
        [matches(end, grid.names) for rule in settings.required for end in (rule.cause, rule.effect)], axis=0
    )
    return grid.take(np.argsort(~named, kind="stable"))
