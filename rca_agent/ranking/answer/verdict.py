"""Whether anything is wrong at all, and how sure each suspect is."""

from math import log, sqrt

import numpy as np

from rca_agent.ranking.arrows.arrow import PLAUSIBLE, POSSIBLE, REMOTE
from rca_agent.ranking.blame.explain import ancestors
from rca_agent.ranking.blame.walk import Suspect
from rca_agent.ranking.evidence.kinds import DOWN, SYMPTOMS
from rca_agent.ranking.evidence.onset import Anomalies, halving_sum
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT
from rca_agent.ranking.evidence.signals import ramp, strongest
from rca_agent.ranking.rank import Ranking
from rca_agent.window.window import Window

INCIDENT = 1.15  # the least alarm that counts as an incident
UNFELT = 0.7  # a resource that moves is less alarming than a failure that someone feels
SHARPNESS = 6  # odds between two suspects are the ratio of their scores to this power
SUREST = 0.97  # the cause may be something that no series measures
_FEW_ENTITIES = 100  # what INCIDENT allows for


def alarm(suspect: Suspect, ranking: Ranking, window: Window, anomalies: Anomalies) -> float:
    """The strongest signs of this suspect's fault. The target is only one, since it may barely move."""
    signs = [
        anomalies.settled[ranking.signals[key].row] * (1.0 if key.kind in (*SYMPTOMS, DOWN) else UNFELT)
        for key in suspect.signals
    ]
    if window.target is not None and window.series[window.target].entity != suspect.entity:
        signs.append(anomalies.settled[window.target])
    level = halving_sum(np.array(signs)) * _arrival(suspect, ranking, window, anomalies)
    return float(level * sqrt(anomalies.freshness) - _by_chance(ranking))


def _by_chance(ranking: Ranking) -> float:
    """Among hundreds of entities one always looks odd, but not the very one that was asked about."""
    if ranking.focus in ranking.signals and ranking.signals[ranking.focus].strength > CLEAR:
        return 0.0
    in_scope = ranking.routes if ranking.focus is None else None
    searched = {key.entity for key in in_scope} if in_scope else ranking.suspects
    return max(0.0, log(len(searched) / _FEW_ENTITIES) / 2)


def _arrival(suspect: Suspect, ranking: Ranking, window: Window, anomalies: Anomalies) -> float:
    """While the target is quiet, a fault counts only as far as it is on its way there."""
    if window.target is None or anomalies.strength[window.target] >= FAINT:
        return 1.0
    route = ranking.routes.get(suspect.signals[0])
    if ranking.unreached < 1 and (route is None or route.reach <= POSSIBLE):
        return REMOTE
    return 1.0 if strongest(ranking.signals, suspect.entity, (*SYMPTOMS, DOWN)) >= FAINT else POSSIBLE


def independent(suspect: Suspect, first: Suspect, ranking: Ranking) -> bool:
    """A further fault: clear, unexplained, with its own way to the alert and no tie to the first."""
    route = ranking.routes.get(suspect.signals[0])
    if suspect is first or route is None or route.reach < PLAUSIBLE or ranking.unreached == 1:
        return False
    if suspect.explained > 1 - PLAUSIBLE or suspect.score < first.score * (1 - PLAUSIBLE):
        return False
    if ranking.signals[suspect.signals[0]].strength < CLEAR:
        return False
    related = {
        key.entity
        for one in (suspect, first)
        for own in one.signals
        if own.kind in SYMPTOMS or own == one.signals[0]
        for key in ancestors(own, ranking.parents, POSSIBLE)
        if key.entity != one.entity
    }
    # Two that only look slow may share a cause that is not measured.
    inside = any(
        key.kind not in SYMPTOMS and ranking.signals[key].strength > CLEAR
        for key in (*suspect.signals, *first.signals)
    )
    return inside and related.isdisjoint({suspect.entity, first.entity})


def confidences(suspects: list[Suspect], further: list[bool], alarms: list[float]) -> list[float]:
    """The chance that each is a true cause. Independent faults do not compete with each other."""
    odds = [(suspect.score / suspects[0].score) ** SHARPNESS for suspect in suspects]
    rivals = sum(one for one, apart in zip(odds, further, strict=True) if not apart)
    return [
        round((PLAUSIBLE if apart else one / rivals) * SUREST * ramp(level, -FAINT, CLEAR + FAINT), 2)
        for one, apart, level in zip(odds, further, alarms, strict=True)
    ]
