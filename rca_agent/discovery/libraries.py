"""Adapters for the methods that other libraries implement. Each takes a standardised sample."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from connectors.arrays import Floats
from rca_agent.discovery.regression import correlation
from rca_agent.discovery.result import MethodResult, edge_slopes
from rca_agent.discovery.sample import Sample

_BINS = 3
_DEPTH = 3  # variables that a test holds fixed
_ARROWHEAD = 1  # in causal-learn's graph[i, j], the mark at i of the edge between i and j
_SILENCING = threading.RLock()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Hide what the libraries print and warn, which would end up in a report on standard output."""
    with _SILENCING, contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def granger(sample: Sample, alpha: float) -> MethodResult:
    """Test all lags of each cause in the VAR with an F test. An edge gets its most significant lag."""
    from scipy.stats import f
    from statsmodels.regression.linear_model import OLS

    width, lags = sample.width, sample.lags
    past = np.column_stack([sample.design[:, width:], np.ones(len(sample.rows))])
    of_cause = np.arange(lags * width).reshape(lags, width).T
    edges = np.zeros((lags + 1, width, width), bool)
    # Every effect has the same regressors, so one fit serves them all.
    fit = OLS(sample.design[:, :width], past).fit()
    slopes, unscaled = fit.params.reshape(-1, width)[of_cause], fit.normalized_cov_params
    noise = (fit.resid.reshape(-1, width) ** 2).sum(axis=0) / fit.df_resid
    errors = unscaled[of_cause[:, :, None], of_cause[:, None, :]]  # (cause, lag, lag)
    wald = (slopes * np.linalg.solve(errors, slopes)).sum(axis=1) / noise  # (cause, effect)
    causes, effects = np.nonzero(f.sf(wald / lags, lags, fit.df_resid) < alpha)
    strongest = (slopes**2 / np.diagonal(unscaled)[of_cause][:, :, None]).argmax(axis=1)
    edges[1 + strongest[causes, effects], effects, causes] = True
    return MethodResult(edge_slopes(edges, sample))


def cross_correlation(sample: Sample, alpha: float) -> MethodResult:
    """Link each pair at the lag of its peak correlation, which is the weight. Lag 0 is undirected."""
    width = sample.width
    by_lag = sample.by_lag(correlation(sample.covariances)[:width])
    # Two sluggish series correlate more by chance (Bartlett, 1946).
    memory = np.clip(np.outer(np.diagonal(by_lag[1]), np.diagonal(by_lag[1])), 0, 0.999)
    chance = np.sqrt((1 + memory) / (1 - memory) / len(sample.rows))
    sizes = np.abs(by_lag) * (1 - np.eye(width))
    sizes[0] = np.maximum(sizes[0], sizes[0].T)
    peak = np.maximum(sizes.max(axis=0), sizes.max(axis=0).T)
    critical = np.tanh(-NormalDist().inv_cdf(alpha / (2 * (2 * sample.lags + 1))) * chance)
    return MethodResult(by_lag * ((sizes == peak) & (peak > critical)))


def ica_lingam(sample: Sample, alpha: float) -> MethodResult:
    import lingam

    return MethodResult(lingam.ICALiNGAM(random_state=0).fit(sample.design).adjacency_matrix_[None])


def rcd(sample: Sample, alpha: float) -> MethodResult:
    import lingam

    matrix = lingam.RCD(cor_alpha=alpha, ind_alpha=alpha).fit(sample.design).adjacency_matrix_
    confounded = np.isnan(matrix) | np.isnan(matrix.T)
    return MethodResult(np.where(confounded, correlation(sample.covariances), matrix)[None], confounded)


def reference_var_lingam(sample: Sample, alpha: float) -> MethodResult:
    """Run the lingam package's VAR-LiNGAM. It cannot handle gaps, so the rows are simply joined."""
    import lingam

    found = lingam.VARLiNGAM(lags=sample.lags).fit(sample.values[sample.rows]).adjacency_matrices_
    return MethodResult(np.pad(found, [(0, sample.lags + 1 - len(found)), (0, 0), (0, 0)]))


def ges(sample: Sample, alpha: float) -> MethodResult:
    from causallearn.search.ScoreBased.GES import ges

    return _from_marks(ges(sample.design)["G"].graph, sample)


def fci(sample: Sample, alpha: float) -> MethodResult:
    from causallearn.search.ConstraintBased.FCI import fci

    graph, _ = fci(sample.design, alpha=alpha, depth=_DEPTH, max_path_length=_DEPTH, show_progress=False)
    return _from_marks(graph.graph, sample)


def pc_chi_square(sample: Sample, alpha: float) -> MethodResult:
    """Run PC on equally filled bins, so that a dependence need not be linear."""
    from causallearn.search.ConstraintBased.PC import pc

    limits = np.quantile(sample.design, np.arange(1, _BINS) / _BINS, axis=0)
    binned = (sample.design > limits[:, None, :]).sum(axis=0)
    return _from_marks(pc(binned, alpha, "chisq", show_progress=False).G.graph, sample)


def _from_marks(marks: Floats, sample: Sample) -> MethodResult:
    heads = marks == _ARROWHEAD
    return MethodResult(edge_slopes(((marks != 0) & (heads | ~heads.T))[None], sample), heads & heads.T)
