"""The log odds of each suspect and each onset before any fitted weight."""

from collections import Counter

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.moves import MIN_INCIDENT, Moves
from rca_agent.ranking.model.propagation import MAYBE_SYMPTOMS
from rca_agent.ranking.model.signals import Question
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window

_HALF_HOUR, _NO_SPIKE = 1800.0, 0.25


def of_entities(window: Window, entities: list[str], question: Question, p: Parameters) -> Floats:
    """An entity that is known only through probes, or only by the symptom that alerts, is no suspect."""
    target = None if window.target is None else window.series[window.target]
    restated = target and (question.kind in MAYBE_SYMPTOMS or "alertname" in target.labels) and target.name
    own = Counter(one.entity for one in window.series if not one.probe and one.name != restated)
    searched = len(question.entities or own)
    # Among a handful of series a coincidence is rare, and among thousands of entities it is the rule.
    odds = np.log1p(np.sqrt(p.fleet) / len(window.series)) - np.log1p(searched / p.fleet)
    return np.array([odds if entity in own else -np.inf for entity in entities])


def of_onsets(moves: Moves, step: float, question: Question) -> Floats:
    """People ask soon after a fault. With no alert, two rows may be one spike that a rate has smeared."""
    spike = (moves.lengths == MIN_INCIDENT) & (question.row is None)
    return np.asarray(np.log(np.where(spike, _NO_SPIKE, 1)) - np.log1p(moves.lengths * step / _HALF_HOUR))
