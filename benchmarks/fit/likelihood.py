"""The weights that make the true causes most probable."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from rca_agent.ranking.model.hypotheses import TERMS, Hypotheses
from rca_agent.ranking.model.posterior import posterior
from rca_agent.ranking.parameters import Parameters

HEALTHY = "healthy"
_SUITE_WEIGHT, _HEALTHY_WEIGHT, _SMALL_SUITE = 33, 80, 20  # in cases
_IS_ODDS = np.isin(TERMS, ("nothing_wrong", "unmeasured"))
# A normal prior: each term counts about at face value until the cases say otherwise.
_CENTRE, _PRECISION = np.where(_IS_ODDS, 0, 1.0), np.where(np.isin(TERMS, "nothing_wrong"), 0.1, 5)
_FALSE_BLAME = 0.03  # allowed among the fitted windows, which leaves room for those not seen


@dataclass(frozen=True)
class Label:
    suite: str
    source: str
    causes: tuple[str, ...]  # none in a healthy window; of two, either is right


@dataclass(frozen=True)
class Example:
    label: Label
    hypotheses: Hypotheses


def fit(examples: Sequence[Example], start: Parameters, without: Collection[str] = ()) -> Parameters:
    """Each suite counts alike, unless it is small. The terms `without` get no weight."""
    terms, prior, truth = (np.concatenate(parts) for parts in zip(*map(_rows, examples), strict=True))
    sizes = [one.hypotheses.terms[..., 0].size + 2 for one in examples]
    case, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes[:-1]])
    suites = Counter(one.label.suite for one in examples)
    share = {name: _SUITE_WEIGHT / max(count, _SMALL_SUITE) for name, count in suites.items()}
    share[HEALTHY] = _HEALTHY_WEIGHT / max(suites[HEALTHY], _HEALTHY_WEIGHT)
    counts = np.array([share[one.label.suite] for one in examples])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = terms @ weights + prior
        odds = np.exp(scores - np.maximum.reduceat(scores, firsts)[case])
        total, right = np.add.reduceat(odds, firsts), np.add.reduceat(odds * truth, firsts) + 1e-300
        slope = (odds * ((counts / total)[case] - truth * (counts / right)[case])) @ terms
        away = weights - _CENTRE
        return counts @ np.log(total / right) + _PRECISION @ away**2 / 2, slope + _PRECISION * away

    first = [getattr(start, term) for term in TERMS]
    bounds = [
        (None if odds else 0, 0 if term in without else None)
        for term, odds in zip(TERMS, _IS_ODDS, strict=True)
    ]
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    fitted = replace(start, **dict(zip(TERMS, best.round(2).tolist(), strict=True)))
    return replace(fitted, least_odds=_least_odds(examples, fitted))


def _rows(example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each hypothesis: its terms, its prior, and the chance of the label if it holds.

    A fault that the series do not show may be anyone's.
    """
    found, causes = example.hypotheses, example.label.causes
    onsets = len(found.terms)
    others = [1 / (len(found.entities) + 1), 0] if causes else [0, 1]
    return (
        np.vstack([found.terms.reshape(-1, len(TERMS)), found.others]),
        np.append(found.prior, [0, 0]),
        np.append(np.tile([entity in causes for entity in found.entities], onsets), others),
    )


def _least_odds(examples: Sequence[Example], p: Parameters) -> float:
    healthy = (one.hypotheses for one in examples if one.label.suite == HEALTHY)
    odds = [posterior(found, p).odds for found in healthy if not found.alerted]
    return round(max(float(np.quantile(odds or [1], 1 - _FALSE_BLAME)), 1), 2)
