"""Which signals and further alerts a suspect accounts for."""

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.shifts import shifted
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.ranking.parameters import EVEN_ODDS, NEGLIGIBLE, SURE


def effects_of(suspect: Suspect, incident: IncidentView) -> Floats:
    """Return the probability that the suspect causes each signal."""
    hypotheses, signals = incident.ranking.hypotheses, incident.ranking.signals
    effects = np.array([*(entity == suspect.entity for entity in signals.entities), False], float)
    for _ in range(2):
        effects = np.maximum(effects, (effects[:, None] * hypotheses.influence[suspect.span]).max(axis=0))
    rows = incident.ranking.observations.deviations.rows[signals.positions[suspect.span]]
    return np.asarray(np.maximum(effects, np.isin(rows, _downstream(suspect, incident))))


def explained_symptoms(suspect: Suspect, incident: IncidentView) -> list[str]:
    """Return the incident's further alerts that the suspect reaches, unless an unrelated one does so more
    surely.
    """
    hypotheses, symptoms = incident.ranking.hypotheses, incident.ranking.observations.question.symptoms
    downstream, reach = _downstream(suspect, incident), np.zeros(len(symptoms))
    if symptoms and suspect.entity in hypotheses.entities:
        reach = hypotheses.reach_others[suspect.span, hypotheses.entities.index(suspect.entity)]
        felt = hypotheses.owner[effects_of(suspect, incident)[:ALERT] > SURE]
        series = incident.ranking.observations.window.series
        apart = np.not_equal.outer(hypotheses.entities, [series[row].entity for row in symptoms.values()])
        apart[felt] = False
        reach = reach * (reach >= SURE * (hypotheses.reach_others * apart).max(axis=(0, 1)))
    pairs = zip(symptoms.items(), reach, strict=True)
    return [name for (name, row), chance in pairs if chance > incident.p.min_explained or row in downstream]


def _downstream(suspect: Suspect, incident: IncidentView) -> list[int]:
    """Return the rows that the suspect's disturbed equation has shifted."""
    if suspect.origin is None or not (equations := incident.ranking.observations.equations):
        return []
    moved = shifted(equations.moved, incident.p) > EVEN_ODDS
    return [*equations.rows[moved & (np.abs(equations.effects[:, suspect.origin]) > NEGLIGIBLE)].tolist()]
