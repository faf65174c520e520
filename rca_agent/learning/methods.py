"""The choices of the `method` setting."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from connectors.errors import InputError
from rca_agent.discovery import libraries
from rca_agent.discovery.libraries import Found, weighed
from rca_agent.discovery.lingam_fit import fit_sparse_lingam
from rca_agent.discovery.pc import fit_pc
from rca_agent.discovery.priors import Prior, add_required
from rca_agent.discovery.sample import Sample

_PC_DEPTH = 3
_BOOTSTRAP_PATIENCE = 10  # times the longest that a plain graph may take

Learner = Callable[[Sample, Prior, float, int], Found]
"""From a sample, its prior, the significance level, and the number of series that it was picked among."""


@dataclass(frozen=True)
class Method:
    learn: Learner
    lagged: bool = False
    widest: int = 96  # series in one fit, beyond which partitioning is quicker
    non_gaussian: bool = False  # whether its directions rest on the shape of the noise
    library: str | None = None
    most: int = sys.maxsize  # series in a graph; a library takes about a minute for that many


def _lingam(sample: Sample, prior: Prior, alpha: float, among: int) -> Found:
    return Found(fit_sparse_lingam(sample, prior, among))


def _pc(sample: Sample, prior: Prior, alpha: float, among: int) -> Found:
    return Found(weighed(fit_pc(sample, prior, alpha, _PC_DEPTH), sample))


def _outside(find: Callable[[Sample, float], Found], most_rows: int = sys.maxsize) -> Learner:
    """A library's method, with the prior applied to its result."""

    def learn(sample: Sample, prior: Prior, alpha: float, among: int) -> Found:
        with libraries.silenced():
            found = find(replace(sample, rows=sample.rows[-most_rows:]), alpha)
        matrices, same_time = found.matrices, found.matrices[0] != 0
        hidden = np.False_ if found.confounded is None else found.confounded
        matrices[0, same_time & same_time.T & prior.one_way.T & ~hidden] = 0
        if not sample.lags:  # a required edge has no other lag to go to
            matrices[0, prior.required.T] = 0
        matrices *= ~prior.forbidden
        add_required(matrices, sample, prior)
        return found

    return learn


METHODS = {
    "var-lingam": Method(_lingam, lagged=True, non_gaussian=True),
    "direct-lingam": Method(_lingam, non_gaussian=True),
    "pc": Method(_pc),
    "pc-lagged": Method(_pc, lagged=True),
    "granger": Method(_outside(libraries.granger), lagged=True, widest=40, library="statsmodels"),
    "cross-correlation": Method(_outside(libraries.cross_correlation), lagged=True),
    "ica-lingam": Method(
        _outside(libraries.ica_lingam), widest=20, non_gaussian=True, library="lingam", most=1000
    ),
    "rcd": Method(
        _outside(libraries.rcd, most_rows=300), widest=6, non_gaussian=True, library="lingam", most=400
    ),
    "ges": Method(_outside(libraries.ges), widest=12, library="causallearn", most=1000),
    "fci": Method(_outside(libraries.fci), widest=16, library="causallearn", most=1000),
    "pc-chi-square": Method(_outside(libraries.pc_chi_square), widest=16, library="causallearn", most=1000),
    "reference-var-lingam": Method(
        _outside(libraries.reference_var_lingam),
        lagged=True,
        widest=16,
        non_gaussian=True,
        library="lingam",
        most=400,
    ),
}


def find_method(name: str) -> Method:
    """Refuses a method that is unknown or cannot run here."""
    if name not in METHODS:
        raise InputError(f"{name!r} is not a method. Choose one of {', '.join(METHODS)}.")
    library = METHODS[name].library
    if library and find_spec(library) is None:
        python = ", with Python 3.12 or older" if library == "lingam" else ""
        raise InputError(f"The method {name} needs {library}. Run pip install 'rca-agent[methods]'{python}.")
    return METHODS[name]


def refuse_too_slow(name: str, series: int, bootstrap: int) -> None:
    most = METHODS[name].most
    if series > most:
        raise InputError(
            f"{name} is too slow for {series:,} series, and takes at most {most:,}. "
            "Use fewer series, or the method var-lingam or pc."
        )
    if series * bootstrap > _BOOTSTRAP_PATIENCE * most:
        raise InputError(
            f"{name} is too slow for a bootstrap of {bootstrap:,} on {series:,} series. "
            f"Use at most {_BOOTSTRAP_PATIENCE * most // series:,}, or the method var-lingam or pc."
        )
