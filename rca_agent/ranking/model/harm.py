"""Measure harm to users. Without an alert, an unusual series is a fault only as far as it does harm."""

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
    """Return the terms on harm in the log odds that anything is wrong. `spans` has each span's prior log
    odds.
    """
    odds = np.exp(spans)[:, None] * ~signals.inferred
    symptoms = signals.evidence * signals.of_kind(*SYMPTOMS) * odds
    harm = (symptoms * _noticed(signals, p)).sum(axis=1).max()
    fell = signals.of_kind(TRAFFIC) * (signals.sign < 0) * np.minimum(signals.relative, 1) ** 2
    ran_out = signals.exhausted * ~signals.of_kind("cpu", "memory")  # those two often rest at their limits
    return {
        "negligible_symptoms": np.log1p(harm) - np.log1p(symptoms.sum(axis=1).max()),
        "lost_capacity": np.log1p((signals.novelty * np.maximum(fell, ran_out) * odds).max()),
        "no_harm": -np.exp(-harm) * measures_symptoms,
    }


def unless_harmless(signals: Signals, influence: Floats, p: Parameters) -> Floats:
    """Return (spans, signals) weights: more load, and the resources that follow it, count only with harm."""
    harm = (signals.abnormal * is_harm(signals) * _noticed(signals, p)).max(axis=1, keepdims=True)
    is_load = signals.of_kind(*LOAD)
    follows_load = (influence * is_load[:, None]).max(axis=1) * signals.of_kind(*RESOURCES)
    return np.asarray(1 - (1 - harm) * np.maximum(is_load, follows_load))


def _noticed(signals: Signals, p: Parameters) -> Floats:
    """Return (spans, signals): how far each deviation is large enough for a user to notice, from 0 to 1."""
    least = np.where(signals.is_share, p.noticed_share, p.noticed_rise)
    return np.asarray(
        np.minimum(signals.relative / least, 1) * np.fmin(signals.seconds / p.noticed_seconds, 1)
    )
