"""Arrows that only timing supports, for entities whose calls are not known."""

from collections.abc import Iterable

from rca_agent.ranking.arrows import LIKELY, PLAUSIBLE, POSSIBLE, Arrow
from rca_agent.ranking.kinds import DOWN, ERRORS, SYMPTOMS, TRAFFIC
from rca_agent.ranking.known import Structure
from rca_agent.ranking.signals import CLEAR, FAINT, Key, Signals

_MOST_DOWN = 20  # beyond, each one explains too little to matter


def assumed_arrows(
    others: list[Arrow], structure: Structure, signals: Signals, target: Key | None
) -> list[Arrow]:
    mapped = structure.mapped
    abnormal = [key for key, signal in signals.items() if signal.force > FAINT]
    down = [key for key in abnormal if key.kind == DOWN and key.entity not in mapped][:_MOST_DOWN]
    # When a service dies and others begin to fail, they were calling it.
    arrows = [
        Arrow(dead, key, "assumed", PLAUSIBLE, PLAUSIBLE)
        for dead in down
        for key in abnormal
        if key.kind == ERRORS and key.entity != dead.entity
    ]
    if target is None or target.entity in mapped:
        return arrows
    # A surge at the alerting service is the likeliest source of all other surges.
    if (surge := Key(target.entity, TRAFFIC)) in abnormal:
        arrows += (
            Arrow(surge, key, "assumed", POSSIBLE, LIKELY)
            for key in abnormal
            if key.kind == TRAFFIC and key != surge
        )
    # Alerts are set where users are, so the same symptom elsewhere is more often the cause than the effect.
    if target.kind in SYMPTOMS:
        alike = {key.entity for key in abnormal if key.kind == target.kind and signals[key].strength > CLEAR}
        for entity in sorted(loose_entities(alike - {target.entity}, others)):
            arrows.append(Arrow(Key(entity, target.kind), target, "assumed", 0.0, POSSIBLE))
    return arrows


def loose_entities(entities: set[str], arrows: Iterable[Arrow]) -> set[str]:
    """Those that no known or learned arrow ties to any other."""
    ties = (arrow for arrow in arrows if arrow.basis in ("known", "learned") and arrow.cause.kind in SYMPTOMS)
    return entities - {key.entity for arrow in ties for key in (arrow.cause, arrow.effect)}
