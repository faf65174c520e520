"""Checks the assumptions behind a graph's edges, and estimates their bootstrap support."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.methods import METHODS
from rca_agent.discovery import diagnostics
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.discovery.regression import covariance
from rca_agent.executor import LocalExecutor
from rca_agent.learning.knowledge import PriorKnowledge
from rca_agent.learning.parts import support_of, supports
from rca_agent.learning.plan import Plan
from rca_agent.window.grid import to_grid
from rca_agent.window.lazy import LazyGrid
from rca_agent.window.prepare import prepare
from rca_agent.window.scaling import scaled_grid
from rca_agent.window.series import describe

_SHAPIRO_LEVEL = 0.05
_HSIC_LEVEL, _HSIC_SIZE = 0.01, 0.05  # on real metrics the test alone rejects most pairs
_ALL_PAIRS_UP_TO = 40  # series; beyond, only linked pairs are checked
_HSIC_ROWS, _QUICK_HSIC_ROWS, _SHAPIRO_ROWS = 1000, 200, 5000  # the newest
_QUICK_BOOTSTRAP, _QUICK_ROWS, _QUICK_WIDTH = 20, 720, 12


def with_diagnostics(graph: Graph, grid: pd.DataFrame, plan: Plan) -> Graph:
    """Add the checks of series and pairs to `graph`, and mark the edges that fail one."""
    if len(graph.series) <= min(_ALL_PAIRS_UP_TO, plan.width):
        groups, most_rows = [list(graph.series)], _HSIC_ROWS
    else:
        pairs = {
            tuple(sorted((edge.cause, edge.effect))) for edge in graph.edges if edge.cause != edge.effect
        }
        groups, most_rows = [list(pair) for pair in sorted(pairs)], _QUICK_HSIC_ROWS
    series, checks = _check(graph, grid, plan, graph.series, groups, most_rows)
    edges = _with_marks(graph.edges, series, checks, graph.method)
    return replace(graph, edges=tuple(edges), series_checks=tuple(series), pair_checks=tuple(checks))


def annotate(
    graph: Graph, frame: pd.DataFrame, edges: Iterable[Edge], logarithms: bool = False
) -> list[Edge]:
    """Return a few `edges` of `graph` with marks and support, from the quiet history in `frame`.

    Only the ends of those edges and their parents are read. An edge comes back unchanged if the frame lacks
    the data to check it. The methods of other libraries are too slow to bootstrap here, and get no support.
    `logarithms` must be as it was for `discover`.
    """
    edges = list(edges)
    ends = dict.fromkeys(name for edge in edges for name in (edge.cause, edge.effect))
    into_ends = sorted((edge for edge in graph.edges if edge.effect in ends), key=lambda e: -abs(e.weight))
    names = [name for name in ends | dict.fromkeys(e.cause for e in into_ends) if name in frame.columns]
    if not names or graph.method not in METHODS:
        return edges
    settings = AnalysisSettings.model_validate_json(graph.settings or f'{{"method": "{graph.method}"}}')
    grid = LazyGrid.of(to_grid(frame[names]))
    plan = Plan.of(prepare(grid, logarithms), settings)
    plan = replace(plan, rows=plan.rows[-_QUICK_ROWS:])
    number = {name: index for index, name in enumerate(plan.data.names)}
    judged = [e for e in edges if e.cause in number and e.effect in number and e.lag <= plan.lags]
    if plan.width < 2 or not judged:
        return edges

    result: dict[Edge, Edge] = {}
    scaled = scaled_grid(grid, logarithms).to_frame()
    around = replace(graph, edges=tuple(into_ends))
    knowledge = PriorKnowledge.of(describe(plan.data.names), settings, (), lagged=True)
    width = min(plan.width, _QUICK_WIDTH)
    for group, known in _groups(judged, width):
        series, checks = _check(around, scaled, plan, known, [known], _QUICK_HSIC_ROWS)
        result |= zip(group, _with_marks(group, series, checks, graph.method), strict=True)
        unsupported = [edge for edge in group if edge.support is None]
        if unsupported and not METHODS[graph.method].library:
            parents = [edge.cause for edge in into_ends if edge.effect in known and edge.cause in number]
            members = np.array([number[name] for name in dict.fromkeys(known + parents)][:width])
            job = plan.job(members, knowledge.prior(members))
            [shares] = supports([job], _QUICK_BOOTSTRAP, 0, LocalExecutor())
            if shares is None:
                continue
            for edge in unsupported:
                place = (edge.lag, known.index(edge.effect), known.index(edge.cause))
                result[edge] = replace(result[edge], support=support_of(shares, *place, edge.directed))
    return [result.get(edge, edge) for edge in edges]


def _groups(edges: Iterable[Edge], width: int) -> list[tuple[list[Edge], list[str]]]:
    """Group the edges, each group with its series, leaving room for their parents in a fit of `width`."""
    groups: list[tuple[list[Edge], list[str]]] = []
    for edge in edges:
        ends = {edge.cause, edge.effect}
        group = next((one for one in groups if len(ends.union(one[1])) <= max(2, width * 2 // 3)), None)
        if group is None:
            groups.append(group := ([], []))
        group[0].append(edge)
        group[1].extend(sorted(ends.difference(group[1])))
    return groups


def _check(
    graph: Graph,
    grid: pd.DataFrame,
    plan: Plan,
    names: Sequence[str],
    groups: list[list[str]],
    most_rows: int,
) -> tuple[list[SeriesCheck], list[PairCheck]]:
    """Check each series in `names`, and every pair within each of `groups`."""
    number = {name: index for index, name in enumerate(plan.data.names)}
    parents: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for edge in graph.edges:
        if edge.cause in number and edge.lag <= plan.lags:
            parents[edge.effect].add((edge.cause, edge.lag))

    def columns(terms: Iterable[tuple[str, int]]) -> Floats:
        found = [plan.data.series[number[name], plan.rows - lag] for name, lag in terms]
        return np.array(found, np.float64).reshape(-1, len(plan.rows)).T

    series, noise = [], {}
    for name in names:
        own, causes = columns([(name, 0)]), columns(sorted(parents[name]))
        rest = own - causes @ np.linalg.lstsq(causes, own)[0]
        [w], [p] = diagnostics.shapiro_wilk(rest[-_SHAPIRO_ROWS:])
        statistic = diagnostics.dickey_fuller(grid[name].to_numpy())
        series.append(
            SeriesCheck(name, float(w), float(p), statistic, statistic < diagnostics.STATIONARY_BELOW)
        )
        noise[name] = rest[-most_rows:]

    pairs = []
    for group in filter(None, groups):
        sizes, p_values = diagnostics.hsic(np.hstack([noise[name] for name in group]))
        present = [(name, 0) for name in group]
        given = sorted(set().union(*(parents[name] for name in group)) - set(present))
        partial = diagnostics.partial_correlations(covariance(columns(present + given)))
        pairs += [
            PairCheck(group[i], group[j], float(sizes[i, j]), float(p_values[i, j]), float(partial[i, j]))
            for i, j in combinations(range(len(group)), 2)
        ]
    return series, pairs


def _with_marks(
    edges: Iterable[Edge], series: Iterable[SeriesCheck], pairs: Iterable[PairCheck], method: str
) -> Iterator[Edge]:
    of_series = {check.series: check for check in series}
    of_pair = {frozenset((check.first, check.second)): check for check in pairs}
    for edge in edges:
        marks, ends = list(edge.marks), (of_series[edge.cause], of_series[edge.effect])
        if pair := of_pair.get(frozenset((edge.cause, edge.effect))):
            if pair.hsic_p < _HSIC_LEVEL and pair.hsic > _HSIC_SIZE:
                marks.append(f"may have a hidden common cause (HSIC {pair.hsic:.2f})")
            if (
                METHODS[method].non_gaussian
                and not edge.lag
                and all(end.shapiro_p > _SHAPIRO_LEVEL for end in ends)
            ):
                marks.append("direction uncertain: both noises look Gaussian")
            if not any(end.stationary for end in ends):
                marks.append("both series drift")
        yield replace(edge, marks=tuple(dict.fromkeys(marks)))
