"""How much of the alert's move each cause accounts for. It is said only where the data gives a slope."""

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.answer.incident import Incident
from rca_agent.ranking.evidence.kinds import LATENCY, NAMES, TRAFFIC, playing, role
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT

_SIGNIFICANT = 4.0  # standard errors
_SECONDS = {"seconds": 1.0, "milliseconds": 1e-3}


def passed_on(suspect: Suspect, incident: Incident) -> float | None:
    """The share of the alert's move that comes through this suspect's symptom of the same kind."""
    observed, signals = incident.ranking.observed, incident.ranking.signals
    target, moves = observed.window.target, observed.moves
    own = np.flatnonzero(incident.ranking.hypotheses.owner == suspect.number)
    alike = own[signals.kinds[own] == signals.kinds[ALERT]]
    if target is None or not alike.size or NAMES[signals.kinds[ALERT]] not in playing("symptom"):
        return None
    rows = [incident.row_of(int(alike[0])), target]
    cause, effect = map(moves.position, rows)
    moved = (
        moves.values[[cause, effect], incident.split :]
        - moves.reference[incident.onset, [cause, effect], None]
    )
    moved = moved[:, ~np.isnan(moved).any(axis=0)].sum(axis=1)
    slope = _by_arithmetic(rows, incident) or _by_history(moves.values[[cause, effect], : incident.split])
    if not slope or not moved[1] or not incident.is_surprising(target):
        return None
    return float(np.clip(slope * moved[0] / moved[1], 0, 1))


def _by_arithmetic(rows: list[int], incident: Incident) -> float | None:
    """A delay reaches the alert once for each call per request. This needs both loads, and stated units."""
    window, moves = incident.ranking.observed.window, incident.ranking.observed.moves
    ends = [window.series[row] for row in rows]
    if rows[0] == rows[1]:
        return 1.0
    if any(role(one) != LATENCY or one.unit not in _SECONDS for one in ends):
        return None
    amounts = []
    for row, end in zip(rows, ends, strict=True):
        loads = [
            np.nanmean(window.values[other, incident.split :])
            for other, one in enumerate(window.series)
            if (one.entity, one.client, one.kind, one.unit) == (end.entity, end.client, TRAFFIC, "per_second")
            and np.nansum(window.values[other, incident.split :]) > 0
        ]
        if len(loads) != 1:
            return None
        amounts.append(loads[0] * moves.level[moves.position(row)] * _SECONDS[end.unit])
    return float(amounts[0] / amounts[1]) if amounts[1] else None


def _by_history(quiet: Floats) -> float | None:
    """The regression of the alert's changes on the cause's, if it is clearly above zero."""
    changes = np.diff(quiet.astype(np.float64))
    cause, effect = changes[:, ~np.isnan(changes).any(axis=0)]
    if not (spread := cause @ cause):
        return None
    slope = cause @ effect / spread
    # Each change is weighted by its own residual, so that one shared spike makes no slope certain.
    error = np.sqrt(((cause * (effect - slope * cause)) ** 2).sum()) / spread
    return float(slope) if slope > _SIGNIFICANT * error else None
