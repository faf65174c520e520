"""`analyze`: from a frame of series to a Report. The command line, the daemon and `evaluate` all come here."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from connectors.context import Context
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.discovery.graph import Graph
from rca_agent.ranking.answer import write_up
from rca_agent.ranking.exhibits import moment
from rca_agent.ranking.onset import MIN_BASELINE, MIN_INCIDENT, find_anomalies
from rca_agent.ranking.presence import with_presence
from rca_agent.ranking.rank import rank
from rca_agent.ranking.scope import entities_in_scope
from rca_agent.ranking.shifts import Scorer
from rca_agent.report.model import GraphUse, Report
from rca_agent.window.grid import Moment, to_grid, to_seconds
from rca_agent.window.replicas import merge_replicas
from rca_agent.window.window import open_window


def analyze(
    frame: pd.DataFrame,
    target: str | None = None,
    at: Moment | None = None,
    topology: Iterable[tuple[str, str]] | None = None,
    use_graph: bool = True,
    graph: Graph | None = None,
    context: Context | None = None,
    settings: AnalysisSettings | Mapping[str, Any] | None = None,
) -> Report:
    context = context or Context()
    context = replace(context, calls=(*context.calls, *(topology or ())))
    until = None if at is None else to_seconds(at)
    window = open_window(to_grid(frame, until), target)
    last = window.times[-1] if len(window.times) else until or 0.0
    name = None if window.target is None else window.series[window.target].name
    blank = Report("insufficient_data", moment(until or last), name, data_age=float((until or last) - last), gaps=list(context.gaps))
    if len(window.times) < MIN_BASELINE + MIN_INCIDENT or not window.series:
        return replace(blank, notes=[f"Only {len(window.times)} rows hold data; at least 12 are needed."])
    window, _ = with_presence(window, context.gaps)
    anomalies = find_anomalies(window, Scorer.of(window, window.values))

    def learn(quiet: pd.DataFrame) -> Graph | None:
        if graph or quiet.shape[1] < 2:
            return graph
        from rca_agent.learning import discover

        return discover(quiet, settings=settings)

    ranking = rank(window, anomalies, context, entities_in_scope(window, context.scope), learn if use_graph else None)
    used = ranking.graph
    use = GraphUse("none" if not used else "given" if graph else "learned", used and used.method, len(used.edges) if used else 0, len(ranking.structure.calls))
    return write_up(replace(blank, graph=use), window, anomalies, context, ranking)


def quiet_history(frame: pd.DataFrame, context: Context | None = None) -> pd.DataFrame:
    quiet = merge_replicas(to_grid(frame))
    for start, end in context.past_incidents if context else ():
        quiet.loc[start:end] = np.nan
    return quiet
