"""Weigh the hypotheses against each other."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rca_agent.ranking.model.hypotheses import TERMS, Hypotheses
from rca_agent.ranking.parameters import Parameters

EVEN_ODDS = 0.5
SURE = 0.8
_WORTH_NAMING = 1 / 3  # odds against there being no measured cause, where a series alerts
_ALONE = [TERMS.index(term) for term in ("own", "resource", "change")]


@dataclass(frozen=True)
class Suspect:
    entity: str
    number: int  # in `Hypotheses.entities`
    onset: int  # the likeliest
    confidence: float
    independent: bool = False


@dataclass(frozen=True)
class Posterior:
    suspects: list[Suspect]  # likeliest first
    unmeasured: float
    nothing_wrong: float
    alerted: bool
    odds: float  # against `nothing_wrong`: of any cause if a series alerts, else of the best suspect

    def verdict(self, p: Parameters) -> Literal["cause_found", "cause_unknown", "no_anomaly"]:
        """Between naming a cause and saying that all is well lies a doubt, which is told as one."""
        if self.odds <= 1:
            return "no_anomaly"
        best = self.suspects[0].confidence if self.suspects else 0.0
        needed = _WORTH_NAMING if self.alerted else p.least_odds
        return "cause_found" if best > needed * (self.unmeasured + self.nothing_wrong) else "cause_unknown"


def posterior(found: Hypotheses, p: Parameters) -> Posterior:
    weights = np.array([getattr(p, term) for term in TERMS])
    scores, others = found.terms @ weights + found.prior, found.others @ weights
    highest = max(scores.max(initial=-np.inf), others.max())
    odds, other_odds = np.exp(scores - highest).sum(axis=0), np.exp(others - highest)
    chances = odds / (total := odds.sum() + other_odds.sum())
    suspects = [
        Suspect(found.entities[number], number, int(scores[:, number].argmax()), float(chances[number]))
        for number in np.argsort(-np.log(chances + 1e-300).round(3), kind="stable").tolist()
        if np.isfinite(found.prior[0, number])
    ]

    # Faults with ways of their own to the alert do not compete with each other.
    alone = found.terms[:, :, _ALONE] @ weights[_ALONE] - p.nothing_wrong
    faulty = (1 + np.tanh(alone / 2)) / 2
    further = [one for one in suspects[1:] if faulty[one.onset, one.number] > EVEN_ODDS]
    further = [one for one in further if _is_apart(one, suspects[0], found)]
    rivals = 1 - sum(one.confidence for one in further)
    suspects = [replace(one, confidence=one.confidence / rivals) for one in suspects if one not in further]
    for one in further:
        confidence = min(float(faulty[one.onset, one.number]), suspects[0].confidence)
        suspects.append(replace(one, confidence=confidence, independent=True))
    suspects.sort(key=lambda one: -round(one.confidence, 4))
    unmeasured, nothing_wrong = (other_odds / total / rivals).tolist()
    wrong = 1 - nothing_wrong if found.alerted else max((one.confidence for one in suspects), default=0)
    return Posterior(suspects, unmeasured, nothing_wrong, found.alerted, wrong / max(nothing_wrong, 1e-300))


def _is_apart(one: Suspect, first: Suspect, found: Hypotheses) -> bool:
    """Whether both surely reach the alert at one onset, and neither by way of the other."""
    own, firsts = (np.flatnonzero(found.owner == suspect.number) for suspect in (one, first))
    reach, influence = found.reach[first.onset], found.influence[first.onset]
    tie = max(influence[np.ix_(own, firsts)].max(), influence[np.ix_(firsts, own)].max())
    return bool(min(reach[own].max(), reach[firsts].max()) > SURE and tie < EVEN_ODDS)
