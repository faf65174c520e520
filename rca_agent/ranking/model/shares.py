"""How much of the alert's delay comes through each suspect, where calls per request can be counted."""

from dataclasses import replace

import numpy as np

from rca_agent.ranking.evidence.kinds import LATENCY, SECONDS, TRAFFIC
from rca_agent.ranking.evidence.statistics import means
from rca_agent.ranking.model.hypotheses import Hypotheses
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.posterior import Posterior, Suspect, in_order
from rca_agent.ranking.model.signals import ALERT, Signals
from rca_agent.ranking.parameters import EVEN_ODDS, MAX_CAUSES, NOTABLE, SURE, Parameters


def with_shares(
    before: Posterior, found: Hypotheses, signals: Signals, observations: Observations, p: Parameters
) -> Posterior:
    """Give each suspect its share of the alert's delay, and move confidence to callers that add to it.

    Counting calls is surer than a learned slope, so these shares replace those of the equations. What a
    caller adds to the first suspect's delay is either a queue's amplification or its own fault.
    """
    if not before.suspects:
        return before
    first, *others = before.suspects
    passed = {
        one.entity: share
        for one in before.suspects[:MAX_CAUSES]
        if (share := _passed_on(one.entity, first.span, found, signals, observations, p)) is not None
    }
    if first.entity not in passed or first.entity in observations.question.entities:
        return before
    shares: dict[str, float] = {}
    for entity in sorted(passed, key=passed.__getitem__):
        felt = found.influence[first.span][:, found.signals_of(entity)].max(axis=1) > EVEN_ODDS
        inherited = [shares[one] for one in shares if felt[found.signals_of(one)].any()]
        own = passed[entity] - sum(inherited)
        if own >= NOTABLE * bool(inherited) and (
            inherited or entity == first.entity or _is_further(entity, others)
        ):
            shares[entity] = own
    sure = {first.entity, *(one.entity for one in others if one.independent and one.confidence >= SURE)}
    left = max(1 - sum(shares.get(entity, 0) for entity in sorted(sure)), 0)

    def gain(one: Suspect) -> float:
        """Return what a suspect lacks of the minimum confidence that its share gives it."""
        least = (
            (first.confidence + one.confidence) * p.own_delay * left * min(shares.get(one.entity, 0), left)
        )
        return 0 if one.entity in sure else max(least - one.confidence, 0)

    def with_share(one: Suspect) -> Suspect:
        confidence = one.confidence + gain(one) - (one is first) * sum(map(gain, others))
        return replace(one, share=shares.get(one.entity), confidence=confidence)

    return replace(before, suspects=in_order([*map(with_share, before.suspects)]))


def _is_further(entity: str, suspects: list[Suspect]) -> bool:
    return any(one.entity == entity and one.independent for one in suspects)


def _passed_on(
    entity: str, span: int, found: Hypotheses, signals: Signals, observations: Observations, p: Parameters
) -> float | None:
    """Return the share of the alert's delay that an entity passes on, or None without both loads and units.

    A delay reaches the alert once for each call per request.
    """
    window, deviations, own = observations.window, observations.deviations, found.signals_of(entity)
    delays = own[(signals.of_kind(LATENCY) & ~signals.inferred)[own]]
    if window.target is None or not delays.size or signals.score[span, ALERT] < p.noise:
        return None
    during, amounts = slice(*deviations.spans[span][:2]), []
    for position in signals.positions[span, [delays[0], ALERT]]:
        end = window.series[deviations.rows[position]]
        if end.kind != LATENCY or end.unit not in SECONDS:
            return None
        loads = [
            load
            for row, one in zip(window.by_entity[end.entity], window.series_of(end.entity), strict=True)
            if (one.client, one.kind, one.unit) == (end.client, TRAFFIC, "per_second")
            if (load := means(window.values[[row]][:, during])[0]) > 0
        ]
        if len(loads) != 1:
            return None
        delay = means(deviations.values[[position], during])[0] - deviations.reference[span, position]
        amounts.append(loads[0] * delay * deviations.level[position] * SECONDS[end.unit])
    return (
        float(np.clip(amounts[0] / amounts[1], 0, 1)) if amounts[1] > 0 and np.isfinite(amounts[0]) else None
    )
