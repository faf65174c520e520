"""Random linear models with known graphs, for the estimators' benchmarks and tests."""

import numpy as np

NOISES = {
    "uniform": lambda random, shape: random.uniform(-1, 1, shape),
    "laplace": lambda random, shape: random.laplace(size=shape),
    "skewed": lambda random, shape: random.exponential(size=shape) - 1,
    "near-gaussian": lambda random, shape: random.standard_t(20, shape),
    "gaussian": lambda random, shape: random.normal(size=shape),
}


def linear_model(width, rows=1000, *, lags=0, parents=2.0, noise="uniform", seed=0):
    """A standardised table, and the true edges as a mask (lags + 1, effect, cause).

    A variable has `parents` same-time parents on average, and about one at each lag.
    """
    random = np.random.default_rng(seed)

    def weights(chance):
        sizes = random.uniform(0.4, 0.9, (width, width)) * random.choice([-1, 1], (width, width))
        return sizes * (random.random((width, width)) < chance)

    same_time = np.tril(weights(2 * parents / max(1, width - 1)), -1)
    same_time /= np.maximum(1, np.linalg.norm(same_time, axis=1, keepdims=True))  # keeps dense graphs tame
    mixing = np.linalg.inv(np.eye(width) - same_time)
    lagged = np.array([weights(1 / width) / 2 for _ in range(lags)]).reshape(lags, width, width)
    while lags and _growth(mixing @ lagged) > 0.9:
        lagged *= 0.9

    values = NOISES[noise](random, (rows + 50, width)) @ mixing.T
    for_the_past = mixing @ lagged
    for row in range(lags, len(values) if lags else 0):
        values[row] += sum(for_the_past[lag] @ values[row - lag - 1] for lag in range(lags))
    shuffle = random.permutation(width)
    values = values[50:, shuffle]
    edges = np.array([same_time, *lagged])[:, shuffle][:, :, shuffle] != 0
    return np.ascontiguousarray((values - values.mean(axis=0)) / values.std(axis=0)), edges


def _growth(autoregression):
    lags, width, _ = autoregression.shape
    companion = np.vstack([np.hstack(list(autoregression)), np.eye((lags - 1) * width, lags * width)])
    return np.abs(np.linalg.eigvals(companion)).max()
