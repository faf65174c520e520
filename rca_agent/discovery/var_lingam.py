"""VAR-LiNGAM (Hyvarinen, Zhang, Shimizu and Hoyer, 2010): LiNGAM for time series."""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from connectors.arrays import Floats, Indices
from connectors.errors import InputError
from rca_agent.discovery.bootstrap import BootstrapResult, VARBootstrapResult, draw
from rca_agent.discovery.diagnostics import hsic
from rca_agent.discovery.effects import adjusted_effect, total_effects
from rca_agent.discovery.lingam_fit import choose_lags, fit_lingam
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.sample import Sample, Table
from rca_agent.executor import Executor, LocalExecutor

_CRITERIA = ("aic", "bic", "fpe", "hqic", None)


class VARLiNGAM:
    """Same-time and lagged effects between series with non-Gaussian noise.

    `criterion` picks the number of lags from 1 to `lags`; None takes them all. Without `prune`, every lagged
    coefficient is kept. `prior_knowledge[effect, cause]` is 1 (an edge at some lag), 0 (none at any lag) or
    -1 (unknown). `random_state` seeds the bootstrap.
    """

    causal_order_: list[int]
    adjacency_matrices_: Floats
    """(lags + 1, effect, cause), in the units of the data."""
    residuals_: Floats
    """(rows - lags, variables): what the past leaves unexplained."""

    def __init__(
        self,
        lags: int = 1,
        criterion: str | None = "bic",
        prune: bool = True,
        *,
        prior_knowledge: ArrayLike | None = None,
        random_state: int | None = None,
    ) -> None:
        if lags < 0:
            raise InputError(f"lags cannot be negative, but is {lags}.")
        if criterion not in _CRITERIA:
            raise InputError(f"criterion must be one of {_CRITERIA}, not {criterion!r}.")
        self.lags, self.criterion, self.prune = lags, criterion, prune
        self.prior_knowledge, self.random_state = prior_knowledge, random_state

    def fit(self, X: ArrayLike) -> Self:
        """Learn from a table of shape (rows, variables), oldest row first."""
        self._fit(Table.of(X))
        return self

    def bootstrap(
        self, X: ArrayLike, n_sampling: int, *, executor: Executor | None = None
    ) -> BootstrapResult:
        """Fit `X`, and then `n_sampling` resamples of it with the same lags. The executor changes nothing."""
        if n_sampling < 1:
            raise InputError(f"n_sampling must be at least 1, not {n_sampling}.")
        table = Table.of(X)
        sample, prior = self._fit(table)
        seed = int(np.random.default_rng(self.random_state).integers(1 << 62))
        refit = partial(_refit, Sample(sample.values, sample.rows, sample.lags), prior, self.prune, seed)
        fits, rows = zip(*(executor or LocalExecutor()).map(refit, range(n_sampling)), strict=True)
        result = VARBootstrapResult if self.lags else BootstrapResult
        return result(table.in_raw_units(np.array(fits)), np.array(rows))

    def effects(self, *, total: bool = False, standardized: bool = False) -> Floats:
        """Return direct or `total` effects, shaped like `adjacency_matrices_`, in raw or standard units."""
        matrices = total_effects(self.adjacency_matrices_) if total else self.adjacency_matrices_
        return matrices / self._spread[:, None] * self._spread if standardized else matrices

    def estimate_total_effect(self, X: ArrayLike, from_index: int, to_index: int, from_lag: int = 0) -> float:
        """Return the change of one variable per unit of another, `from_lag` rows earlier, along all paths."""
        table, order = self._same_columns(X), self.causal_order_
        if from_index not in order or to_index not in order or from_lag < 0:
            raise InputError(f"Indices must lie from 0 to {len(order) - 1}, and from_lag cannot be negative.")
        if not from_lag and order.index(from_index) > order.index(to_index):
            return 0.0
        effect = adjusted_effect(table.values, self.adjacency_matrices_, from_index, to_index, from_lag)
        return float(effect * table.spread[to_index] / table.spread[from_index])

    def get_error_independence_p_values(self, X: ArrayLike | None = None) -> Floats:
        """Return HSIC's p-value for each pair of noises, in `X` or the fitted data. The diagonal is 0."""
        if X is None:
            noise = self.residuals_ - self.residuals_ @ self.adjacency_matrices_[0].T
        else:
            table, matrices = self._same_columns(X), self.adjacency_matrices_
            design = Sample.of(table.values * table.spread, len(matrices) - 1).design
            noise = design[:, : len(table.names)] - design @ np.hstack(list(matrices)).T
        return hsic(noise)[1] * (1 - np.eye(noise.shape[1]))

    def _fit(self, table: Table) -> tuple[Sample, Prior]:
        prior = Prior.of(self.prior_knowledge, table.names, self.lags)
        sample = table.sample(self.lags)
        if self.criterion and self.lags > 1 and (lags := choose_lags(sample, self.criterion)) < self.lags:
            sample = Sample.of(table.values, lags)
        fit = fit_lingam(sample, prior, prune_lags=self.prune)
        self._spread = table.spread
        self.causal_order_ = fit.order.tolist()
        self.adjacency_matrices_ = table.in_raw_units(fit.matrices)
        self.residuals_ = fit.residuals * table.spread
        return sample, prior

    def _same_columns(self, X: ArrayLike) -> Table:
        table = Table.of(X)
        if len(table.names) != len(self.causal_order_):
            raise InputError(f"The model has {len(self.causal_order_)} columns, not {len(table.names)}.")
        return table


def _refit(sample: Sample, prior: Prior, prune: bool, seed: int, number: int) -> tuple[Floats, Indices]:
    resample = draw(sample, seed, number, blocks=sample.lags > 0)
    return fit_lingam(resample, prior, prune_lags=prune).matrices, resample.rows
