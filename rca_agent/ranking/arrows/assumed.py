"""Arrows that only timing supports, between entities that no known calls connect."""

from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import permutations

from rca_agent.ranking.arrows.arrow import LIKELY, PLAUSIBLE, POSSIBLE, Arrow, dependency
from rca_agent.ranking.arrows.doubts import accounts_for, covers
from rca_agent.ranking.arrows.known import Structure
from rca_agent.ranking.arrows.sizes import Sizes
from rca_agent.ranking.evidence.kinds import DOWN, ERRORS, SYMPTOMS, TRAFFIC
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT
from rca_agent.ranking.evidence.signals import Key, Signals, ramp

_MOST_COMPARED = 30  # symptoms; each is compared with each
_ALL_SEEN, _HALF_SEEN = 0.2, 0.4  # weakest visible correlations at which a graph misses few and many ties
_MOST_DOWN = 20  # beyond, each one explains too little to matter


def assumed_arrows(
    others: list[Arrow],
    structure: Structure,
    signals: Signals,
    sizes: Sizes,
    target: Key | None,
    weakest_visible: float,
) -> list[Arrow]:
    abnormal = {key: signal for key, signal in signals.items() if signal.force > FAINT}
    learned = [arrow for arrow in others if arrow.basis == "learned"]
    arrows = [*_from_the_dead(abnormal, signals, structure), *_by_size(abnormal, learned, structure, sizes)]
    if target and not covers(structure, signals, target):
        guessed = (
            *_from_a_surge(abnormal, target),
            *_to_the_alert(abnormal, learned, target, weakest_visible),
        )
        arrows += [one for one in guessed if not structure.connects(one.cause.entity, one.effect.entity)]
    return arrows


def _from_the_dead(abnormal: Signals, signals: Signals, structure: Structure) -> Iterator[Arrow]:
    """When a service dies and others begin to fail, they were calling it.

    If it has known callers whose failures would show, only those count that are tied to a failing one.
    """
    failing = [key for key in abnormal if key.kind == ERRORS]
    for dead in [key for key in abnormal if key.kind == DOWN][:_MOST_DOWN]:
        callers = {
            Key(one, ERRORS) for one, other in structure.calls if other == dead.entity
        } & signals.keys()
        hurt = [caller.entity for caller in callers if caller in abnormal]
        for key in failing:
            tied = not callers or any(structure.connects(caller, key.entity) for caller in hurt)
            if tied and not structure.connects(key.entity, dead.entity):
                yield Arrow(dead, key, "assumed", PLAUSIBLE, PLAUSIBLE)


def _by_size(abnormal: Signals, others: list[Arrow], structure: Structure, sizes: Sizes) -> Iterator[Arrow]:
    symptoms = (key for key in abnormal if key.kind in SYMPTOMS)
    worst = nlargest(_MOST_COMPARED, symptoms, key=lambda key: abnormal[key].strength)
    loose = loose_entities({key.entity for key in worst}, others)
    settled = {entity for entity in loose & structure.mapped if accounts_for(structure, abnormal, entity)}
    for callee, caller in permutations(sorted(loose), 2):
        vote = 0.0 if caller in settled or structure.connects(callee, caller) else sizes.vote(callee, caller)
        if vote > 0:  # where the map ends, this is also the way on to the alert
            carries = vote if caller in structure.mapped else 0.0
            yield from dependency(callee, caller, "assumed", carries, PLAUSIBLE * vote)


def _from_a_surge(abnormal: Signals, target: Key) -> Iterator[Arrow]:
    """A surge at the alerting service is the likeliest source of all other surges."""
    if (surge := Key(target.entity, TRAFFIC)) in abnormal:
        for key in abnormal:
            if key.kind == TRAFFIC and key != surge:
                yield Arrow(surge, key, "assumed", POSSIBLE, LIKELY)


def _to_the_alert(
    abnormal: Signals, others: list[Arrow], target: Key, weakest_visible: float
) -> Iterator[Arrow]:
    """Alerts are set where users are, so the same symptom elsewhere is more often cause than effect."""
    if target.kind not in SYMPTOMS:
        return
    alike = {key.entity for key in abnormal if key.kind == target.kind and abnormal[key].strength > CLEAR}
    loose = loose_entities(alike, others)
    # With little history, a graph that shows other ties may still have missed this one.
    missed = ramp(weakest_visible, _ALL_SEEN, _HALF_SEEN)
    for entity in sorted(alike - {target.entity}):
        if share := POSSIBLE * (1.0 if entity in loose else missed):
            yield Arrow(Key(entity, target.kind), target, "assumed", 0.0, share)


def loose_entities(entities: set[str], arrows: Iterable[Arrow]) -> set[str]:
    """Those that no known or learned arrow ties to any other."""
    ties = (arrow for arrow in arrows if arrow.basis in ("known", "learned") and arrow.cause.kind in SYMPTOMS)
    return entities - {key.entity for arrow in ties for key in (arrow.cause, arrow.effect)}
