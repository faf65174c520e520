"""From evidence to the probability of each call, in two steps.

First the possible callers of an entity compete, with "nobody" among them (a conditional logit). Then each
call is judged by itself, in the light of the others (a logistic regression), so that there may be several.
`python -m benchmarks.map_fit` fits the weights.
"""

from functools import cache
from importlib.resources import files

import msgspec
import numpy as np
from scipy.special import expit

from rca_agent.dependencies.evidence import Features, structure_of
from rca_agent.dependencies.golden_signals import GoldenSignals
from rca_agent.discovery.arrays import Floats

Weights = dict[str, float]
_SUREST = 1 - 1e-4


@cache
def fitted_weights() -> tuple[Weights, Weights]:
    content = files(__package__).joinpath("weights.json").read_bytes()
    return msgspec.json.decode(content, type=tuple[Weights, Weights])


def first_guess(features: Features, weights: Weights) -> Floats:
    odds = np.exp(np.clip(_scores(features, weights), -40, 40))
    np.fill_diagonal(odds, 0)
    return np.asarray(np.clip(odds / (1 + odds.sum(axis=1, keepdims=True)), 1 - _SUREST, _SUREST))


def probabilities(features: Features, signals: GoldenSignals, weights: tuple[Weights, Weights]) -> Floats:
    """Indexed [callee, caller]."""
    structure = structure_of(first_guess(features, weights[0]), signals)
    return np.asarray(expit(_scores(features | structure, weights[1])) * (1 - np.eye(len(signals.entities))))


def _scores(features: Features, weights: Weights) -> Floats:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))
