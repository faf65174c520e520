"""Runs the method that the settings name."""

from dataclasses import replace

import numpy as np

from connectors.errors import InputError
from rca_agent.config.methods import METHODS
from rca_agent.discovery import libraries
from rca_agent.discovery.lingam_fit import fit_sparse_lingam
from rca_agent.discovery.pc import fit_pc
from rca_agent.discovery.priors import Prior, add_required
from rca_agent.discovery.result import MethodResult, edge_slopes
from rca_agent.discovery.sample import Sample

_PC_DEPTH = 3
_MAX_BOOTSTRAP_WORK = 10  # as a multiple of the work on the largest graph that a method accepts


def run_method(name: str, sample: Sample, prior: Prior, alpha: float, among: int) -> MethodResult:
    """Fit `sample`, whose series were picked `among` that many. `alpha` is the significance level."""
    method = METHODS[name]
    if method.estimator == "lingam":
        return MethodResult(fit_sparse_lingam(sample, prior, among))
    if method.estimator == "pc":
        return MethodResult(edge_slopes(fit_pc(sample, prior, alpha, _PC_DEPTH), sample))
    find = getattr(libraries, name.replace("-", "_"))
    with libraries.silenced():
        found: MethodResult = find(replace(sample, rows=sample.rows[-method.max_rows :]), alpha)
    _apply_prior(found, sample, prior)
    return found


def _apply_prior(found: MethodResult, sample: Sample, prior: Prior) -> None:
    """Apply the prior to a library's result in place, since the libraries take none."""
    matrices, same_time = found.matrices, found.matrices[0] != 0
    hidden = np.False_ if found.confounded is None else found.confounded
    matrices[0, same_time & same_time.T & prior.one_way.T & ~hidden] = 0
    if not sample.lags:  # a required edge has no other lag to go to
        matrices[0, prior.required.T] = 0
    matrices *= ~prior.forbidden
    add_required(matrices, sample, prior)


def refuse_too_slow(name: str, series: int, bootstrap: int) -> None:
    most = METHODS[name].max_series
    if series > most:
        raise InputError(
            f"{name} is too slow for {series:,} series, and takes at most {most:,}. "
            "Use fewer series, or the method var-lingam or pc."
        )
    if series * bootstrap > _MAX_BOOTSTRAP_WORK * most:
        raise InputError(
            f"{name} is too slow for a bootstrap of {bootstrap:,} on {series:,} series. "
            f"Use at most {_MAX_BOOTSTRAP_WORK * most // series:,}, or the method var-lingam or pc."
        )
