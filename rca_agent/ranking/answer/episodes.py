"""Trouble that began long ago or is over, which the ranker makes little of."""

import numpy as np

from rca_agent.ranking.answer.columns import column_of
from rca_agent.ranking.answer.course import last_departure
from rca_agent.ranking.answer.incident import Incident
from rca_agent.ranking.evidence.kinds import playing, role
from rca_agent.ranking.evidence.moves import MIN_BASELINE
from rca_agent.ranking.evidence.samples import quantiles

_LOOKED_AT = 5  # series


def earlier_episodes(incident: Incident) -> list[tuple[int, int, float]]:
    """Of the symptoms that strayed farthest in the harmful direction: row, start and sign."""
    moves, series = incident.ranking.observed.moves, incident.ranking.observed.window.series
    felt = playing("symptom", "outage")
    rows = [row for row in moves.rows.tolist() if role(series[row]) in felt and series[row].harmful]
    harmful = np.array([series[row].harmful for row in rows], np.float32)[:, None]
    values = moves.values[[*map(moves.position, rows)]] * harmful
    low, usual, high, peak = quantiles(values, 0.25, 0.5, 0.75, 0.99)
    usual = np.fmin(usual, quantiles(values[:, :MIN_BASELINE], 0.5)[0])
    strayed = np.nan_to_num((peak - usual) / (high - low + incident.p.least_move))
    found = []
    for row in np.array(rows, np.intp)[np.argsort(-strayed.round(3), kind="stable")[:_LOOKED_AT]].tolist():
        if (past := departure_of(row, incident)) and past[1] == series[row].harmful:
            found.append((row, *past))
    return found


def departure_of(row: int, incident: Incident) -> tuple[int, float] | None:
    """The start and sign of the newest stretch in which a series was far from its usual level."""
    column, observed = column_of(row, incident), incident.ranking.observed
    harmful = observed.window.series[row].harmful
    return last_departure(column.values, column.floor, observed.moves.hold, harmful)
