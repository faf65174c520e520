"""The kind of fault that fits a suspect best, and the series that shows it."""

from dataclasses import dataclass

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.model.faults import SHOWS
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import abnormal
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS
from rca_agent.report.faults import FAULTS, UNKNOWN_FAULT, Fault


@dataclass(frozen=True)
class Diagnosed:
    fault: Fault
    confidence: float
    row: int | None  # of the window; None where only a change tells it
    nearly: bool = False  # the resource is near its limit, but has not reached it


def diagnose(suspect: Suspect, incident: IncidentView) -> Diagnosed:
    found = incident.ranking.hypotheses
    if suspect.entity not in found.entities:
        return Diagnosed(UNKNOWN_FAULT, 1, None)
    odds = found.faults[suspect.span, found.entities.index(suspect.entity)]
    names = np.array([fault.kind for fault in FAULTS])
    chances = (names[:, None] == names) @ odds / odds.sum()
    best = int(np.lexsort((odds.round(DIGITS), chances.round(DIGITS)))[-1])
    if chances[best] < incident.p.min_kind_confidence:
        return Diagnosed(UNKNOWN_FAULT, 1 - float(chances[best]), None)
    own = found.signals_of(suspect.entity)
    shown = found.signs[suspect.span, own]
    telling = (shown * SHOWS[best, : shown.shape[1]]).max(axis=1).round(DIGITS)
    row = _row(int(own[telling.argmax()]), suspect.span, incident) if telling.max() > EVEN_ODDS**2 else None
    deviations = incident.ranking.observations.deviations
    nearly = (
        row is not None and 0 < deviations.exhausted[suspect.span, deviations.position(row)].round(DIGITS) < 1
    )
    return Diagnosed(FAULTS[best], float(chances[best]), row, nearly)


def _row(signal: int, span: int, incident: IncidentView) -> int:
    """Return the row that shows a signal. An exhausted resource is shown by the one nearest its limit."""
    observations, row = incident.ranking.observations, incident.row_of(signal, span)
    if incident.ranking.signals.exhausted[span, signal] < EVEN_ODDS**2:
        return row
    deviations, series = observations.deviations, observations.window.series
    own = series[row].entity, kinds.role(series[row])
    alike = [(series[one].entity, kinds.role(series[one])) == own for one in deviations.rows]
    nearness = deviations.exhausted[span] * abnormal(deviations.score[span], incident.p) * alike
    return int(deviations.rows[nearness.round(DIGITS).argmax()])
