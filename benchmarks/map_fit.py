"""Fits the networks of the dependency map, on simulated systems alone: no recording takes part."""

import re
import warnings
from dataclasses import dataclass
from itertools import chain, starmap

import msgspec
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.map_simulator import lookalike_system, random_system
from rca_agent.dependencies.features import graph_features, pair_features
from rca_agent.dependencies.golden_signals import GoldenSignals, raw_signals
from rca_agent.dependencies.model import WEIGHTS, Network, StoredNetwork, design_matrix
from rca_agent.window.series import describe

SYSTEMS, LOOKALIKES = 6000, 800
_ROUNDS = 3
_MEMBERS, _UNITS = 3, 32  # networks that are averaged in each round, and the hidden units of each
_PENALTY, _EPOCHS = 0.03, 8
_ABSENT_KEPT = 0.25  # most pairs have no call, and a sample of those teaches as much


@dataclass(frozen=True)
class Example:
    signals: GoldenSignals
    called: np.ndarray  # [callee, caller]

    @classmethod
    def of(cls, frame, calls):
        signals = raw_signals(describe(frame.columns), frame.to_numpy().T).cleaned()
        names = signals.entities
        return cls(signals, np.array([[(caller, callee) in calls for caller in names] for callee in names]))


def fit(examples):
    random = np.random.default_rng(0)
    own = features = [pair_features(one.signals) for one in examples]
    for _ in range(_ROUNDS):
        names = list(features[0])
        members = [_member(features, names, examples, random) for _ in range(_MEMBERS)]
        yield (stored := _averaged(members, names))
        network = Network.of(stored)
        features = [
            pairs | graph_features(network.chances(latest, len(one.called)), one.signals, pairs)
            for pairs, latest, one in zip(own, features, examples, strict=True)
        ]


def _member(features, names, examples, random):
    rows, labels = [], []
    for found, one in zip(features, examples, strict=True):
        kept = one.called | (random.random(one.called.shape) < _ABSENT_KEPT)
        np.fill_diagonal(kept, False)
        rows.append(design_matrix(found, names, len(kept))[kept.ravel()])
        labels.append(one.called[kept])
    model = MLPClassifier(
        (_UNITS,), alpha=_PENALTY, batch_size=512, warm_start=True, random_state=random.integers(2**31)
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, epochs in ((4e-3, _EPOCHS), (4e-4, 2)):
            model.set_params(learning_rate_init=rate, max_iter=epochs)
            model.fit(np.concatenate(rows), np.concatenate(labels))
    return model


def _averaged(members, names):
    """Their units side by side give the mean of their log odds."""

    def joined(arrays):
        return np.hstack(arrays).astype(float).round(3).tolist()

    return StoredNetwork(
        dict(zip(names, joined([one.coefs_[0] for one in members]), strict=True)),
        joined([one.intercepts_[0] for one in members]),
        joined([one.coefs_[1][:, 0] / len(members) for one in members]),
        round(float(np.mean([one.intercepts_[1] for one in members]) + np.log(_ABSENT_KEPT)), 3),
    )


def save(networks):
    """With a line for each feature."""
    WEIGHTS.write_text(re.sub(r'(?<=[{,])"', '\n"', msgspec.json.encode(networks).decode()) + "\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        systems = chain(map(random_system, range(SYSTEMS)), map(lookalike_system, range(LOOKALIKES)))
        examples = starmap(Example.of, systems)
        save(list(fit([one for one in examples if len(one.called) > 1])))
