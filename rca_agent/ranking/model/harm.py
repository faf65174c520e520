"""Whether anything suffers. Where no alert says so, an unusual series is a fault only as far as it harms."""

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.kinds import TRAFFIC
from rca_agent.ranking.model.propagation import LOAD, OUTAGES, RESOURCES, SYMPTOMS
from rca_agent.ranking.model.signals import Signals
from rca_agent.ranking.model.terms import Terms
from rca_agent.ranking.parameters import Parameters


def is_harm(signals: Signals) -> Mask:
    return np.asarray(signals.of_kind(*SYMPTOMS, *OUTAGES) | (signals.of_kind(TRAFFIC) & (signals.sign < 0)))


def terms(signals: Signals, spans: Floats, measures_symptoms: bool, p: Parameters) -> Terms:
    """In the log odds that anything is wrong. `spans` are their prior log odds."""
    odds = np.exp(spans)[:, None] * ~signals.inferred
    symptoms = signals.evidence * signals.of_kind(*SYMPTOMS) * odds
    harm = (symptoms * _noticed(signals, p)).sum(axis=1).max()
    fell = signals.of_kind(TRAFFIC) * (signals.sign < 0) * np.minimum(signals.relative, 1) ** 2
    ran_out = signals.exhausted * ~signals.of_kind("cpu", "memory")  # those two often rest at their limits
    return {
        "trifle": np.log1p(harm) - np.log1p(symptoms.sum(axis=1).max()),
        "lost": np.log1p((signals.record * np.maximum(fell, ran_out) * odds).max()),
        "unharmed": -np.exp(-harm) * measures_symptoms,
    }


def unless_harmless(signals: Signals, influence: Floats, p: Parameters) -> Floats:
    """More load, and the resources that follow it, count only as far as anything suffers."""
    harm = (signals.abnormal * is_harm(signals) * _noticed(signals, p)).max(axis=1, keepdims=True)
    is_load = signals.of_kind(*LOAD)
    follows_load = (influence * is_load[:, None]).max(axis=1) * signals.of_kind(*RESOURCES)
    return np.asarray(1 - (1 - harm) * np.maximum(is_load, follows_load))


def _noticed(signals: Signals, p: Parameters) -> Floats:
    """From 0 to 1: how far a move is large enough for a user to notice."""
    least = np.where(signals.is_share, p.noticed_share, p.noticed_rise)
    return np.asarray(
        np.minimum(signals.relative / least, 1) * np.fmin(signals.seconds / p.noticed_seconds, 1)
    )
