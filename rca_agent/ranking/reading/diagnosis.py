"""The kind of fault that fits a suspect best, and the series that shows it."""

from dataclasses import dataclass

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.model.faults import FAULTS, SHOWS, Fault
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import abnormal
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS
from rca_agent.ranking.reading.incident import Incident


@dataclass(frozen=True)
class Diagnosed:
    fault: Fault
    confidence: float
    row: int | None  # of the window; None where only a change tells it
    nearly: bool = False  # what it is said to run out of is not quite at its limit


def diagnose(suspect: Suspect, incident: Incident) -> Diagnosed:
    found = incident.ranking.hypotheses
    if suspect.entity not in found.entities:
        return Diagnosed(FAULTS[-1], 1, None)
    odds = found.faults[suspect.span, found.entities.index(suspect.entity)]
    names = np.array([fault.kind for fault in FAULTS])
    chances = (names[:, None] == names) @ odds / odds.sum()
    best = int(np.lexsort((odds.round(DIGITS), chances.round(DIGITS)))[-1])
    if chances[best] < incident.p.least_kind:
        return Diagnosed(FAULTS[-1], 1 - float(chances[best]), None)
    own = found.signals_of(suspect.entity)
    shown = found.signs[suspect.span, own]
    telling = (shown * SHOWS[best, : shown.shape[1]]).max(axis=1).round(DIGITS)
    row = _row(int(own[telling.argmax()]), suspect.span, incident) if telling.max() > EVEN_ODDS**2 else None
    moves = incident.ranking.observed.moves
    nearly = row is not None and 0 < moves.exhausted[suspect.span, moves.position(row)].round(DIGITS) < 1
    return Diagnosed(FAULTS[best], float(chances[best]), row, nearly)


def _row(signal: int, span: int, incident: Incident) -> int:
    """What has run out is shown by its climb to the limit."""
    observed, row = incident.ranking.observed, incident.row_of(signal, span)
    if incident.ranking.signals.exhausted[span, signal] < EVEN_ODDS**2:
        return row
    moves, series = observed.moves, observed.window.series
    own = series[row].entity, kinds.role(series[row])
    alike = [(series[one].entity, kinds.role(series[one])) == own for one in moves.rows]
    nearness = moves.exhausted[span] * abnormal(moves.surprise[span], incident.p) * alike
    return int(moves.rows[nearness.round(DIGITS).argmax()])
