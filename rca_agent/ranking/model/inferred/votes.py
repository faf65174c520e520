"""Entities that share a callee, node or zone vote on whether it causes their symptoms."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.signals import Signals
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.parameters import DIGITS, Parameters


@dataclass(frozen=True)
class Inference:
    entity: str
    kind: str
    source: int  # the signal that shows it
    chance: Floats  # (spans,): that the source's move is this entity's doing
    outside: bool = False  # the entity measures this itself, and sees nothing


class Lookup:
    """The signals by entity and kind, and the confidence in each call by both of its ends."""

    def __init__(self, signals: Signals, observations: Observations, structure: Structure) -> None:
        self.signals, self.observations, self.structure = signals, observations, structure
        self.index = {
            (entity, kinds.NAMES[signals.kinds[one]]): one for one, entity in enumerate(signals.entities)
        }
        self.callers: dict[str, dict[str, float]] = defaultdict(dict)
        self.callees: dict[str, dict[str, float]] = defaultdict(dict)
        for one in structure.map.dependencies:
            if one.directed and one.caller != one.callee:
                self.callers[one.callee][one.caller] = self.callees[one.caller][one.callee] = one.confidence

    def of_kind(self, kind: str) -> dict[str, int]:
        """Return the signal of that kind for each entity that has one."""
        return {entity: one for (entity, name), one in self.index.items() if name == kind}

    def moved(self, entity: str, *names: str) -> Floats:
        """Return (spans,): the probability that any of the entity's signals of these kinds has moved."""
        own = [self.index[entity, name] for name in names if (entity, name) in self.index]
        return np.asarray(self.signals.abnormal[:, own].max(axis=1, initial=0))


def voted(
    bad: Mapping[int, Floats], good: Floats | float, prior: float, signals: Signals, p: Parameters
) -> tuple[int, Floats]:
    """Return the clearest affected signal, and the probability by span that the shared place causes it.

    `bad` has the probability that each signal suffers for no other reason, and `good` counts the healthy
    ones. Each further signal that suffers at the same time would otherwise be a coincidence.
    """
    first = max(bad, key=lambda one: (bad[one] * signals.score[:, one]).max().round(DIGITS))
    together = sum(chance * signals.timing[:, one, first] for one, chance in bad.items())
    odds = logit(prior) - np.log(p.coincidence) * np.maximum(together - 1, 0) - p.vote * good
    return first, expit(odds) * bad[first]
