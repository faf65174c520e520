"""Turns features into the probability of each call, by iterative classification (Neville and Jensen, 2000).

A small neural network scores each call by itself. Further networks score it again, given the latest scores of
all the other calls, so that callers compete for a callee. `python -m benchmarks.map_fit` fits them.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np

from connectors.arrays import Floats
from rca_agent.dependencies.features import Features, graph_features
from rca_agent.dependencies.golden_signals import GoldenSignals

WEIGHTS = files("rca_agent.dependencies") / "weights.json"


class StoredNetwork(msgspec.Struct):
    """A network as weights.json stores it, with one hidden layer of rectified linear units."""

    inputs: dict[str, list[float]]  # by feature, its weight in each unit
    biases: list[float]
    outputs: list[float]
    intercept: float


@dataclass(frozen=True)
class Network:
    names: list[str]
    inputs: Floats
    biases: Floats
    outputs: Floats
    intercept: float

    @classmethod
    def of(cls, stored: StoredNetwork) -> "Network":
        arrays = (list(stored.inputs.values()), stored.biases, stored.outputs)
        inputs, biases, outputs = (np.array(values, np.float32) for values in arrays)
        return cls(list(stored.inputs), inputs, biases, outputs, stored.intercept)

    def chances(self, features: Features, count: int) -> Floats:
        """Return the probability of each call among `count` entities, indexed [callee, caller]."""
        hidden = design_matrix(features, self.names, count) @ self.inputs
        hidden += self.biases
        log_odds = np.maximum(hidden, 0, out=hidden) @ self.outputs + self.intercept
        return np.asarray((1 + np.tanh(log_odds / 2)).reshape(count, count) / 2 * (1 - np.eye(count)))


def design_matrix(features: Features, names: list[str], count: int) -> Floats:
    """Stack the named features to shape (count * count, names), with a row for each pair of entities."""
    columns = np.empty((len(names), count, count), np.float32)
    for position, name in enumerate(names):
        columns[position] = features[name]
    return columns.reshape(len(names), -1).T


def probabilities(features: Features, signals: GoldenSignals) -> Floats:
    """Run all networks in turn, and return the probability of each call, indexed [callee, caller]."""
    first, *later = _networks()
    chances = first.chances(features, len(signals.entities))
    for network in later:
        chances = network.chances(features | graph_features(chances, signals, features), len(chances))
    return chances


@cache
def _networks() -> list[Network]:
    return list(map(Network.of, msgspec.json.decode(WEIGHTS.read_bytes(), type=list[StoredNetwork])))
