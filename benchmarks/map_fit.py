"""Fits the weights of the dependency map, on simulated systems alone: no recording takes part."""

import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.map_simulator import random_system
from rca_agent.dependencies import evidence, model
from rca_agent.dependencies.golden_signals import golden_signals
from rca_agent.window.series import describe

SYSTEMS = 600
_PENALTY = 15.0  # far more than the simulator needs, since real systems are unlike it


def example(frame, calls):
    signals = golden_signals(describe(frame.columns), frame.to_numpy().T)
    truth = np.array(
        [[(caller, callee) in calls for caller in signals.entities] for callee in signals.entities]
    )
    return evidence.features_of(signals, evidence.var_lingam), signals, truth


def fit(examples):
    features, signals, truths = zip(*examples, strict=True)
    called = np.concatenate([_pairs(truth) for truth in truths])
    rivals = np.concatenate([[len(truth) - 1] * len(truth) for truth in truths])
    callee = np.repeat(np.arange(len(rivals)), rivals)
    shares = called / np.maximum(np.bincount(callee, called), 1)[callee]

    def choice(scores):
        totals = 1 + np.bincount(callee, np.exp(scores))
        return np.log(totals).sum() - shares @ scores, np.exp(scores) / totals[callee] - shares

    def each(scores):
        return np.logaddexp(0, scores).sum() - called @ scores, expit(scores) - called

    first = _minimised(choice, features, _PENALTY)
    structures = map(evidence.structure_of, (model.first_guess(one, first) for one in features), signals)
    return first, _minimised(each, list(map(dict.__or__, features, structures)), 2 * _PENALTY)


def _pairs(matrix):
    return matrix[~np.eye(len(matrix), dtype=bool)]


def _minimised(loss, features, penalty):
    names = list(features[0])
    design = np.array([np.concatenate([_pairs(one[name]) for one in features]) for name in names]).T
    penalties = np.array([0.1 if name.startswith(("constant", "first guess")) else penalty for name in names])
    whitening = np.linalg.inv(np.linalg.cholesky(design.T @ design / 20 + np.diag(penalties))).T

    def objective(point):
        weights = whitening @ point
        value, slopes = loss(design @ weights)
        return value + penalties @ weights**2 / 2, (slopes @ design + penalties * weights) @ whitening

    found = whitening @ minimize(objective, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, found.round(3).tolist(), strict=True))


if __name__ == "__main__":
    with threadpool_limits(1):
        weights = fit([example(*random_system(seed)) for seed in range(SYSTEMS)])
    Path(model.__file__).with_name("weights.json").write_text(json.dumps(weights, indent=2) + "\n")
