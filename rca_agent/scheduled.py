"""Learning a graph on schedule and choosing one for an incident, in the daemon and in `evaluate`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from connectors.protocol import Batch
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.dependency import Memory
from rca_agent.discovery.graph import Graph
from rca_agent.executor import Executor
from rca_agent.report.model import Report

MIN_ROWS = 60
_ONSET_SLACK_ROWS = 2  # two estimates of one onset differ by this much


@dataclass(frozen=True)
class Learned:
    graph: Graph
    data_end: datetime  # of the last row that it was learned on


@dataclass(frozen=True)
class LearnedMap:
    """The fields of a scheduled graph that an analysis is given. It learns the edges between series anew."""

    method: str
    series: tuple[str, ...]
    memory: Memory = field(default_factory=Memory)


def map_only(graph: Graph | LearnedMap) -> Graph:
    """Return the graph to analyze with. One series stays, to show that the graph is not empty."""
    return Graph(graph.method, graph.series[:1], (), memory=graph.memory)


class _Dated(Protocol):
    @property
    def data_end(self) -> datetime: ...


Dated = TypeVar("Dated", bound=_Dated)


def learn(
    batch: Batch, settings: AnalysisSettings, executor: Executor | None = None, previous: Graph | None = None
) -> Learned | None:
    """Learn from the quiet rows of `batch`, or return None while there are too few."""
    # These need SciPy, which only the worker should load.
    from rca_agent.learning.pipeline import learn_edges, set_up
    from rca_agent.learning.residuals import PreviousGraph
    from rca_agent.quiet import quiet_grid

    # The daemon passes its only references to the graph and the batch, so deleting those frees them.
    before = PreviousGraph.of(previous) if previous else None
    del previous
    quiet = quiet_grid(batch.frame, batch.context)
    if quiet is None or len(quiet.times) < MIN_ROWS:
        return None
    data_end = datetime.fromtimestamp(quiet.times[-1], UTC)
    task = set_up(quiet.grid, settings, batch.context, logarithms=True, previous=before)
    del batch, quiet, before
    return Learned(learn_edges(task, executor), data_end)


def with_pre_incident_graph(
    analyze: Callable[[Dated | None], Report],
    graph_before: Callable[[float], Dated | None],
    began: float,
    step: float,
) -> tuple[Report, Dated | None]:
    """Analyze with the newest graph that has seen nothing of the incident. Returns the report and graph.

    The onset is known only after an analysis, so `began` is a first guess at it. `graph_before` returns the
    newest graph whose data ends by a given time.
    """
    slack = _ONSET_SLACK_ROWS * step
    graph = graph_before(began + slack)
    report = analyze(graph)
    while graph and report.onset and graph.data_end.timestamp() > report.onset.timestamp() + slack:
        graph = graph_before(report.onset.timestamp())
        report = analyze(graph)
    return report, graph
