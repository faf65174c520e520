"""What one end of a call shows of the other."""

from collections.abc import Iterator

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.kinds import BACKLOG, CALLING, DOWN, STRAINS, TRAFFIC, role
from rca_agent.ranking.model.inferred.votes import Inference, Lookup, voted
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.propagation import OUTAGES, SYMPTOMS
from rca_agent.ranking.model.signals import abnormal
from rca_agent.ranking.parameters import TINY, Parameters


def busy_callers(known: Lookup, p: Parameters) -> Iterator[Inference]:
    """Blame a callee's added load on its callers, as far as their own load does not account for it."""
    signals, loads, rose = known.signals, known.of_kind(TRAFFIC), _calls_that_rose(known.observations, p)
    for callee, load in loads.items():
        callers, passed_on = known.callers[callee], np.zeros(len(signals.sign))
        for caller, confidence in callers.items():
            if (own := loads.get(caller)) is not None:
                part = signals.relative[:, own] / signals.relative[:, load]
                passed_on += confidence * np.minimum(2 * part, 1) * (signals.sign[:, own] > 0)
            elif (caller, TRAFFIC) not in known.observations.measured:
                passed_on += confidence
        added = np.maximum(1 - passed_on, 0) * (signals.sign[:, load] > 0)
        # Of several callers it is the one whose calls rose or, if nobody counts them, that shows anything.
        odds = {
            caller: confidence
            * rose.get((caller, callee), p.crossing + known.moved(caller, *SYMPTOMS, "cpu", "network"))
            for caller, confidence in callers.items()
        }
        total = sum(odds.values()) + TINY
        for caller, confidence in callers.items():
            share = odds[caller] / total * rose.get((caller, callee), 1)
            yield Inference(caller, CALLING, load, added * confidence * share)


def _calls_that_rose(observations: Observations, p: Parameters) -> dict[tuple[str, str], Floats]:
    """Return, for each (caller, callee) whose calls are counted, the probability by span that they rose."""
    deviations, series = observations.deviations, observations.window.series
    counted = {(one.client or "", one.entity) for one in observations.window.calls if one.kind == TRAFFIC}
    rose: dict[tuple[str, str], Floats] = dict.fromkeys(counted, np.zeros(len(deviations.spans)))
    for position, one in enumerate(series[row] for row in deviations.rows.tolist()):
        if one.client and one.kind == TRAFFIC:
            chance = abnormal(deviations.score[:, position], p) * (deviations.sign[:, position] > 0)
            rose[one.client, one.entity] = np.maximum(rose[one.client, one.entity], chance)
    return rose


def silent_callees(known: Lookup, p: Parameters) -> Iterator[Inference]:
    """Where no series measures the calls to a callee, each caller's own symptoms are a vote on them."""
    signals, observations = known.signals, known.observations
    for kind in SYMPTOMS:
        sufferers = known.of_kind(kind)
        # One that the map knows nothing of may be a callee under another name.
        unmapped = [
            one for entity, one in sufferers.items() if not (known.callers[entity] or known.callees[entity])
        ]
        stranger = signals.abnormal[:, unmapped].max(axis=1, initial=0)
        unexplained = {
            entity: signals.abnormal[:, one] * (1 - np.maximum(_other_reason(entity, kind, known), stranger))
            for entity, one in sufferers.items()
        }
        for callee in dict.fromkeys(one for entity in sufferers for one in known.callees[entity]):
            if any(one.client and role(one) == kind for one in observations.window.series_of(callee)):
                continue
            callers = {
                one: sure
                for one, sure in known.callers[callee].items()
                if (one, kind) in observations.measured
            }
            bad = {
                sufferers[one]: sure * unexplained[one] for one, sure in callers.items() if one in sufferers
            }
            good = sum(sure * (1 - known.moved(one, kind)) for one, sure in callers.items())
            rivals = min(len(known.callees[signals.entities[one]]) for one in bad)
            sees_nothing = (callee, kind) in observations.measured
            prior = p.hidden_callee * (p.hidden_fault if sees_nothing else 1) / rivals
            first, chance = voted(bad, good, prior, signals, p)
            yield Inference(callee, kind, first, chance * (1 - known.moved(callee, kind)), sees_nothing)


def _other_reason(entity: str, kind: str, known: Lookup) -> Floats:
    """Return the probability that an entity's own strain, backlog or change, or a sick callee, causes its
    symptom.
    """
    reasons = [known.moved(one, kind, *OUTAGES) * sure for one, sure in known.callees[entity].items()]
    reasons.append(known.moved(entity, *STRAINS, DOWN, BACKLOG))
    return np.asarray(np.maximum(np.max(reasons, axis=0), known.observations.changed.get(entity, 0)))
