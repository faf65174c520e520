"""Total effects: how much one variable moves another along all paths."""

import numpy as np

from connectors.arrays import Floats
from connectors.errors import InputError
from rca_agent.discovery.regression import slopes
from rca_agent.discovery.sample import Sample


def total_effects(matrices: Floats) -> Floats:
    """Sum the effects over all paths. In the result, [k, effect, cause] is the response k rows later.

    `matrices` has shape (lags + 1, effect, cause), and its same-time edges must have no cycle. Where no path
    leads, the result is exactly zero.
    """
    identity = np.eye(matrices.shape[1])
    at_once, power = identity + matrices[0], matrices[0]
    for _ in range(len(identity).bit_length()):  # (I + B)(I + B^2)(I + B^4)... = I + B + B^2 + ...
        power = power @ power
        at_once = at_once + at_once @ power
    responses = [at_once]
    for lag in range(1, len(matrices)):
        responses.append(at_once @ sum(matrices[k] @ responses[lag - k] for k in range(1, lag + 1)))
    return np.array([at_once - identity, *responses[1:]])


def adjusted_effect(values: Floats, matrices: Floats, cause: int, effect: int, lag: int) -> float:
    """Return the slope of `effect` on `cause` `lag` rows earlier, adjusted for the parents of `cause`."""
    width = values.shape[1]
    sample = Sample.of(values, len(matrices) - 1 + lag)
    if len(sample.rows) <= (parents := np.flatnonzero(matrices[:, cause])).size + 2:
        raise InputError(f"{len(values)} rows are too few for an effect at lag {lag}.")
    return float(slopes(sample.covariances, effect, np.append(cause, parents) + lag * width)[0])
