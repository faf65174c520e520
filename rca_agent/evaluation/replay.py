"""Reproduces the answer that a daemon would give to a case."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from connectors.protocol import Batch
from connectors.replay import between
from rca_agent.analysis import analyze
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.daemon import DaemonSettings
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.report.model import Report
from rca_agent.scheduled import MIN_ROWS, Learned, learn, map_only, with_pre_incident_graph

RELEARN_INTERVAL = DaemonSettings().relearn_interval


def settings_for(setup: Setup | None, given: AnalysisSettings) -> AnalysisSettings:
    """Return the daemon's settings from `setup`, unless the user has set any of `given`."""
    return setup.settings if setup and not given.model_fields_set else given


def replay(
    batch: Batch,
    target: str | None,
    at: float,
    settings: AnalysisSettings,
    setup: Setup | None,
    relearn_interval: float = RELEARN_INTERVAL,
) -> Report:
    """Analyse with the graph that the daemon used, or else with the one that it would have learned."""
    settings = settings_for(setup, settings)

    def graph_before(time: float) -> Learned | None:
        if setup and setup.settings.model_dump() == settings.model_dump():
            stored = setup.learned
            if stored is None or stored.data_end.timestamp() <= time:
                return stored
        return _scheduled_graph(batch, partial(learn, settings=settings), relearn_interval, time)

    def ask(learned: Learned | None) -> Report:
        graph = map_only(learned.graph) if learned else None
        return analyze(batch.frame, target, at, graph=graph, context=batch.context, settings=settings)

    times = batch.frame.index
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    return with_pre_incident_graph(ask, graph_before, at, step)[0]


def _scheduled_graph(
    batch: Batch, fit: Callable[[Batch], Learned | None], interval: float, before: float
) -> Learned | None:
    """Learn the last graph that a daemon would have had at the time `before`.

    A daemon learns as soon as it has enough rows, and then every `interval` seconds.
    """
    times = batch.frame.index
    if len(times) < MIN_ROWS or before < (first := float(times[MIN_ROWS - 1])):
        return None
    last = first + (min(before, float(times[-1])) - first) // interval * interval
    return fit(between(batch, -math.inf, last))
