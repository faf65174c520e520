"""`analyze`: from a frame to a Report. The command line, the daemon and `evaluate` all call it."""

import gc
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from connectors.calls import as_calls
from connectors.context import Context, as_context
from connectors.errors import InputError
from rca_agent.config.analysis import AnalysisSettings, analysis_settings
from rca_agent.config.methods import METHODS
from rca_agent.dependencies import dependency_map
from rca_agent.discovery.dependency import DependencyMap, Pair
from rca_agent.discovery.graph import Graph
from rca_agent.ranking.evidence.equations import Learner
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.evidence.presence import with_presence
from rca_agent.ranking.evidence.spans import jump_at_an_edge
from rca_agent.ranking.evidence.unknown_kinds import with_inferred_kinds
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.parameters import (
    DEFAULTS,
    DIGITS,
    MIN_BASELINE,
    MIN_INCIDENT,
    MIN_LEARNED,
    ONSET_MARGIN,
    STALE_ROWS,
    STALE_SECONDS,
    Parameters,
)
from rca_agent.ranking.rank import Graphs, observe, rank
from rca_agent.ranking.reporting.evidence import moment
from rca_agent.ranking.reporting.map_notes import map_notes
from rca_agent.ranking.reporting.report import build_report
from rca_agent.report.model import GraphUse, Report
from rca_agent.report.queries import with_queries
from rca_agent.window.grid import Moment, to_seconds
from rca_agent.window.opening import open_frame
from rca_agent.window.topology import match_topology
from rca_agent.window.window import Window


def analyze(
    frame: pd.DataFrame,
    target: Hashable | None = None,
    at: Moment | None = None,
    topology: Iterable[tuple[str, str]] | None = None,
    use_graph: bool = True,
    graph: Graph | None = None,
    context: Context | Mapping[str, Any] | None = None,
    settings: AnalysisSettings | Mapping[str, Any] | None = None,
    rates: bool = True,
) -> Report:
    """Rank the likely causes of what is wrong with `target`, or of whatever is wrong.

    frame: one column per series, indexed by datetimes or Unix seconds; gaps are allowed.
    at: when the question is asked; later rows are ignored. By default, the last row.
    topology: (caller, callee) pairs.
    use_graph: False ranks with no graph, learned or given.
    graph: one learned earlier. Without it, the map is learned from the frame's quiet history.
    context: what else is known, such as what each series is, placement, changes and the alert's scope.
    settings: the `analysis` section of config.yaml.
    rates: False leaves raw counters as they are.
    """
    known, options = as_context(context), analysis_settings(settings)
    known = replace(known, calls=(*known.calls, *as_calls(topology)))
    if not isinstance(graph, Graph | None):
        raise InputError("graph must be what `discover` returns. Give (caller, callee) pairs as topology.")
    question = None if target is None else str(target), None if at is None else to_seconds(at)
    with _without_garbage_collection(), _on_one_thread():
        report = finish_analysis(
            prepare_analysis(frame, *question, known, options, use_graph, graph, rates), options
        )
    return with_queries(report, known)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """An analysis makes many objects and no cycles, and a full collection would add half to its time."""
    if enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """An analysis multiplies many small matrices, and spinning BLAS threads would nearly double its time."""
    pools = _blas()
    # Pools that another analysis has limited are left for that one to restore.
    several = [one["filepath"] for one in pools.info() if one["num_threads"] > 1]
    with pools.select(filepath=several).limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class PreparedAnalysis:
    """The part of an analysis that does not depend on the fitted weights, so a fit can reuse it."""

    blank: Report
    context: Context
    observations: Observations | None = None  # None if there is too little data
    doubts: tuple[str, ...] = ()


def prepare_analysis(
    frame: pd.DataFrame,
    target: str | None,
    asked: float | None,
    context: Context,
    settings: AnalysisSettings,
    use_graph: bool = True,
    graph: Graph | None = None,
    rates: bool = True,
) -> PreparedAnalysis:
    """Build the window, measure its anomalies, and learn the map and the equations."""
    opened = open_frame(frame, target, asked, context, rates)
    window, asked = opened.window, opened.end if asked is None else asked
    blank = Report(
        "insufficient_data",
        moment(asked),
        target=None if window.target is None else window.series[window.target].name,
        data_age=round(max(asked - float(window.times[-1]), 0.0), DIGITS) if len(window.times) else 0.0,
        gaps=[gap for gap in context.gaps if gap.start <= asked],
    )
    rows = np.count_nonzero(window.values.has_samples())
    if rows < MIN_BASELINE + MIN_INCIDENT:
        needed = f"at least {MIN_BASELINE + MIN_INCIDENT} are needed. Give a longer or a later window."
        return PreparedAnalysis(
            replace(blank, notes=[f"{rows} rows up to that time hold data, and {needed}"]), context
        )

    if graph and graph.method in METHODS:  # series that the graph lacks are learned with its method
        settings = settings.model_copy(update={"method": graph.method})
    window = with_inferred_kinds(window, DEFAULTS)
    presence = with_presence(window, context.gaps)
    matched = match_topology(context, window.series, window.entities)

    def mapper(history: History, around: set[str]) -> DependencyMap:
        quiet = None if graph and graph.memory.rows else _well_before_onset(history)
        return dependency_map(window, matched.context, graph, quiet, around)

    def learner(calls: list[Pair], absent: Collection[Pair]) -> Learner:
        from rca_agent.learning.around import slopes_around  # Numba is slow to import

        return partial(
            slopes_around,
            calls=calls,
            absent=absent,
            among=len(window.series),
            settings=settings,
            graph=graph,
        )

    graphs = Graphs(mapper, None if graph and graph.method == "none" else learner)
    observations = observe(presence, matched.context, graphs if use_graph else None, DEFAULTS)
    notes = [*opened.notes, *(matched.notes() if use_graph else ())]
    if observations.structure:
        blank = replace(blank, graph=_graph_use(observations, graph, settings))
    if use_graph and not graph and observations.quiet_samples < MIN_LEARNED and not blank.graph.learned_edges:
        notes.append(
            f"No graph was learned from the {observations.quiet_samples} samples before the incident."
        )
    return PreparedAnalysis(
        replace(blank, notes=notes),
        context,
        observations,
        tuple(_doubts(blank, presence.window, presence.outage)),
    )


def finish_analysis(
    prepared: PreparedAnalysis, settings: AnalysisSettings, p: Parameters = DEFAULTS
) -> Report:
    """Rank the suspects with the parameters `p`, and write the report."""
    if prepared.observations is None:
        return prepared.blank
    ranking = rank(prepared.observations, settings, p)
    report = build_report(prepared.blank, ranking, prepared.context, p)
    if report.verdict == "no_anomaly" and prepared.doubts:
        report = replace(report, verdict="insufficient_data")
    reason = report.notes[: report.verdict == "cause_unknown"]
    return replace(
        report,
        notes=[*reason, *prepared.doubts, *prepared.blank.notes, *map_notes(report, ranking, settings, p)],
    )


def _well_before_onset(quiet: History) -> History:
    """Drop the last rows. An onset may be set late, and two faults that begin together look like a call."""
    rows = np.flatnonzero(quiet.values.has_samples() & ~quiet.excluded)
    return quiet.until(rows[-1 - int(ONSET_MARGIN * len(rows))] + 1) if len(rows) else quiet


def _graph_use(observations: Observations, given: Graph | None, settings: AnalysisSettings) -> GraphUse:
    assert observations.structure
    found = observations.structure.map
    learned = sum(one.basis in ("learned", "incident") for one in found.dependencies)
    known = len(found.dependencies) - learned
    method = settings.method if observations.equations else None
    if given and given.series:
        return GraphUse("given", method, learned, known)
    if learned or method or observations.quiet_samples >= MIN_LEARNED:
        return GraphUse("learned", method, learned, known)
    return GraphUse(known_edges=known)


def _doubts(report: Report, window: Window, outage: bool) -> Iterator[str]:
    """Yield the reasons why finding nothing would not mean that nothing is wrong."""
    recent = window.times[-STALE_ROWS]
    if outage:
        yield "Most series stopped at once, which points to the monitoring rather than to what it watches."
    if any(gap.end >= recent for gap in report.gaps):
        yield "Some of the latest data could not be read, so a fault may be out of sight."
    if report.data_age > max(STALE_SECONDS, STALE_ROWS * window.step):
        yield "The data ends well before the time asked about."
    if window.target is not None and np.isnan(window.values[window.target]).all():
        yield "The target has no samples in this window."
    elif window.target is not None and (edge := jump_at_an_edge(window, window.target, DEFAULTS)):
        yield f"The target jumped {edge}, where too few rows are left to tell a fault from a spike."
