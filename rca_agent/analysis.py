"""`analyze`: from a frame to a Report. The command line, the daemon and `evaluate` all come here."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from connectors.calls import as_calls
from connectors.context import Context, as_context
from connectors.errors import InputError
from rca_agent.config.analysis import AnalysisSettings, analysis_settings
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.ranking.answer.exhibits import moment
from rca_agent.ranking.answer.write_up import write_up
from rca_agent.ranking.arrows.known import Structure, known_structure
from rca_agent.ranking.arrows.neighbourhood import MIN_ROWS, tamed
from rca_agent.ranking.evidence.onset import MIN_BASELINE, MIN_INCIDENT, Anomalies, find_anomalies
from rca_agent.ranking.evidence.presence import with_presence
from rca_agent.ranking.evidence.scope import entities_in_scope
from rca_agent.ranking.evidence.shifts import CLEAR
from rca_agent.ranking.rank import Ranking, rank
from rca_agent.report.model import GraphUse, Report
from rca_agent.window.grid import Moment, to_grid, to_seconds
from rca_agent.window.listing import listed
from rca_agent.window.opening import open_frame
from rca_agent.window.replicas import merge_replicas
from rca_agent.window.topology import match_topology
from rca_agent.window.window import Floats, Window, open_window

_STALE_SECONDS, _STALE_ROWS = 300, 3  # data older than both cannot say that all is well now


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
    graph: one learned earlier. Without it, one is learned around the target and the abnormal series.
    context: what else is known, such as what each series is, placement, changes and the alert's scope.
    settings: the `analysis` section of config.yaml.
    rates: False leaves raw counters as they are.
    """
    known, options = as_context(context), analysis_settings(settings)
    known = replace(known, calls=(*known.calls, *as_calls(topology)))
    if not isinstance(graph, Graph | None):
        raise InputError("graph must be what `discover` returns. Give (caller, callee) pairs as topology.")
    asked = None if at is None else to_seconds(at)
    opened = open_frame(frame, None if target is None else str(target), asked, known, rates)
    window, asked = opened.window, opened.end if asked is None else asked
    blank = Report(
        "insufficient_data",
        moment(asked),
        target=None if window.target is None else window.series[window.target].name,
        data_age=round(max(asked - float(window.times[-1]), 0.0), 3) if len(window.times) else 0.0,
        gaps=[gap for gap in known.gaps if gap.start <= asked],
    )
    rows = np.count_nonzero(~np.isnan(window.values).all(axis=0))
    if rows < MIN_BASELINE + MIN_INCIDENT:
        needed = f"at least {MIN_BASELINE + MIN_INCIDENT} are needed. Give a longer or a later window."
        return replace(blank, notes=[f"{rows} rows up to that time hold data, and {needed}"])

    window, outage = with_presence(window, known.gaps)
    scope = entities_in_scope(window, known.scope) if target is None else set()
    matched = match_topology(known, window.series, window.entities)
    known = matched.context
    structure = known_structure(window, known) if use_graph else Structure()
    anomalies = find_anomalies(window, _without_incidents(window, known), scope or _around(window, structure))

    def learn(quiet: pd.DataFrame) -> Graph | None:
        if graph or quiet.shape[1] < 2:
            return graph
        from rca_agent.learning import discover  # Numba is slow to import, and often not needed

        return discover(quiet, settings=options, series=known.series)

    ranking = rank(window, anomalies, known, structure, scope, options, learn if use_graph else None)
    blank = replace(blank, graph=_graph_use(ranking, given=graph is not None))
    report = write_up(
        blank, window, anomalies, known, ranking, lambda edges: _checked(edges, ranking, window, anomalies)
    )
    doubts = list(_doubts(report, window, outage))
    if report.verdict == "no_anomaly" and doubts:
        report = replace(report, verdict="insufficient_data")
    notes = [*doubts, *opened.notes]
    if use_graph:
        notes += [*_graph_notes(ranking, anomalies), *matched.notes()]
    return replace(report, notes=notes)


def quiet_history(frame: pd.DataFrame, context: Context | None = None) -> pd.DataFrame:
    """What to learn a graph from in advance: one series per workload, without past or running incidents."""
    context = context or Context()
    quiet = merge_replicas(to_grid(frame), context.series)
    incidents = list(context.past_incidents)
    window = open_window(quiet, None, context.series)
    if window.series and len(window.times) >= MIN_BASELINE + MIN_INCIDENT:
        anomalies = find_anomalies(window, _without_incidents(window, context), set())
        began = anomalies.began(int(anomalies.settled.argmax()))
        # What has lasted a third of the window is the new normal.
        if anomalies.settled.max() > CLEAR and began > len(quiet) * 2 // 3:
            incidents.append((window.times[began], np.inf))
    for start, end in incidents:
        quiet.loc[(quiet.index >= start) & (quiet.index <= end)] = np.nan
    return quiet


def _around(window: Window, structure: Structure) -> set[str]:
    """Where to look for the onset. In a large fleet, something unrelated has always just moved."""
    if window.target is None:
        return set()
    return {one.entity for one in window.series} - structure.apart_from(window.series[window.target].entity)


def _without_incidents(window: Window, context: Context) -> Floats:
    """Earlier incidents stay out of the baseline, as long as enough of it is left."""
    hidden = np.zeros(len(window.times), dtype=bool)
    for start, end in context.past_incidents:
        if end < window.times[-1 - MIN_INCIDENT]:
            hidden |= (window.times >= start) & (window.times <= end)
    if not hidden.any() or np.count_nonzero(~hidden) < MIN_ROWS:
        return window.values
    return np.where(hidden, np.nan, window.values)


def _checked(edges: list[Edge], ranking: Ranking, window: Window, anomalies: Anomalies) -> list[Edge]:
    from rca_agent.learning import annotate

    assert ranking.graph
    ends = {name for edge in edges for name in (edge.cause, edge.effect)}
    names = sorted(ends | {edge.cause for edge in ranking.graph.edges if edge.effect in ends})
    rows = {name: window.rows[name] for name in names if name in window.rows}
    quiet = pd.DataFrame(tamed(anomalies.quiet[list(rows.values())]).T, columns=list(rows))
    return annotate(ranking.graph, quiet, edges)


def _graph_use(ranking: Ranking, given: bool) -> GraphUse:
    graph, known = ranking.graph, len(ranking.structure.calls)
    if graph is None or not graph.series:
        return GraphUse(known_edges=known)
    edges = sum(edge.cause != edge.effect for edge in graph.edges)
    return GraphUse("given" if given else "learned", graph.method, edges, known)


def _doubts(report: Report, window: Window, outage: bool) -> Iterator[str]:
    """Reasons why seeing nothing would not mean that nothing is wrong."""
    recent = window.times[-_STALE_ROWS]
    if outage:
        yield "Most series stopped at once, which points to the monitoring rather than to what it watches."
    if any(gap.end >= recent for gap in report.gaps):
        yield "Some of the latest data could not be read, so a fault may be out of sight."
    if report.data_age > max(_STALE_SECONDS, _STALE_ROWS * window.step):
        yield "The data ends well before the time asked about."
    if window.target is not None and np.isnan(window.values[window.target]).all():
        yield "The target has no samples in this window."


def _graph_notes(ranking: Ranking, anomalies: Anomalies) -> Iterator[str]:
    if ranking.graph is None and anomalies.quiet_samples < MIN_ROWS:
        yield f"No graph was learned: that takes {MIN_ROWS} quiet samples, not {anomalies.quiet_samples}."
    troubled = {key.entity for key, signal in ranking.signals.items() if signal.strength > CLEAR}
    if doubted := [" → ".join(call) for call in sorted(ranking.contradicted) if troubled.issuperset(call)]:
        yield (
            f"Known calls that were not used, as the data seems to contradict them: {listed(doubted)}. "
            "Check that callers come first."
        )
