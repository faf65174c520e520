"""The weights that make the true causes most probable."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from rca_agent.ranking.model.disturbances import Disturbances
from rca_agent.ranking.model.hypotheses import Hypotheses
from rca_agent.ranking.model.posterior import Posterior, equation_terms, posterior, trouble_terms
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.terms import Terms
from rca_agent.ranking.parameters import Parameters
from rca_agent.ranking.rank import Ranking

HEALTHY = "healthy"
_NAMES = [one.name for one in fields(Parameters)]
FITTED = _NAMES[: _NAMES.index("min_trouble")]
_SUITE_WEIGHT, _HEALTHY_WEIGHT, _SMALL_SUITE = 33, 80, 20  # in cases
_ODDS = ("unmeasured", "target_bias", "untargeted_bias", "linear_bias")  # all other weights are positive
# Of a normal prior: each term counts about at face value, until cases say otherwise.
_PRECISION, _VAGUE = 5.0, 0.1
_CERTAIN = 50.0  # log odds
_UNSEEN = 0.1  # share of faults that the series do not show


@dataclass(frozen=True)
class Label:
    suite: str
    source: str
    causes: tuple[str, ...]  # none in a healthy window; of two, either is right
    recorded: bool = True  # if not, its names mean nothing, and it tells only what the equations are worth
    varied: bool = False  # a changed copy of a recording, which tells nothing of how often trouble is real


class Choice(NamedTuple):
    """Between the hypotheses of one case."""

    terms: Terms
    prior: np.ndarray
    truth: np.ndarray  # the chance of the label if each holds


@dataclass(frozen=True)
class Example:
    label: Label
    hypotheses: Hypotheses
    disturbances: Disturbances | None
    question: Question

    @classmethod
    def of(cls, label: Label, ranking: Ranking) -> Self:
        return cls(label, ranking.hypotheses, ranking.disturbances, ranking.observations.question)

    def posterior(self, p: Parameters) -> Posterior:
        return posterior(self.hypotheses, self.disturbances, self.question, p)

    @cached_property
    def of_cause(self) -> Choice:
        """A fault that the series do not show may be anyone's."""
        found = self.hypotheses
        truth = np.isin(found.entities, self.label.causes)
        return _choice(
            found.terms, found.prior, truth, found.unmeasured, 1 / (len(found.entities) + 1), found.spans
        )

    def of_trouble(self, p: Parameters) -> Choice:
        """A fault whose cause does not stand out says little of whether the series show trouble."""
        terms = trouble_terms(self.hypotheses, self.disturbances, p)
        if not self.label.causes:
            return _choice(terms, np.zeros(()), _UNSEEN**2, {}, 1)
        guess = 1 / (len(self.hypotheses.entities) + 1)
        right = (
            self._right(replace(p, target_bias=_CERTAIN, untargeted_bias=_CERTAIN))
            if self.label.recorded
            else 1
        )
        return _choice(terms, np.zeros(()), right + _UNSEEN * guess, {}, _UNSEEN * guess)

    def of_equations(self, p: Parameters) -> Choice:
        assert self.disturbances
        found, causes = self.disturbances, self.label.causes
        otherwise = self._right(p) + _UNSEEN**2
        terms = equation_terms(found, self.hypotheses, p)
        truth = np.where(
            (found.origins > 0) | (bool(found.restating) or self.question.row is None),
            np.isin(found.entities, causes),
            otherwise,
        )
        return _choice(terms, found.prior, truth, {}, otherwise)

    def _right(self, p: Parameters) -> float:
        """The chance of the label, without the equations."""
        found = posterior(self.hypotheses, None, self.question, p)
        right = sum(one.confidence for one in found.suspects if one.entity in self.label.causes)
        return right if self.label.causes else found.nothing_wrong


def fit(examples: Sequence[Example], start: Parameters, without: Collection[str] = ()) -> Parameters:
    """In stages, each given the ones before. The terms `without` get no weight."""
    faults = [one for one in examples if one.label.recorded and one.label.causes]
    p = _best([(one.of_cause, count) for one, count in _counted(faults)], start, without, _PRECISION)
    # Tables are asked about with no target too, and only then do they bear on the chance of trouble.
    told = [
        one for one in examples if not one.label.varied and (one.question.row is None or one.label.recorded)
    ]
    learned = [
        one for one in examples if one.disturbances and (one.label.causes or one.question.row is not None)
    ]
    for some, choice in (
        (told, Example.of_trouble),
        (learned, Example.of_equations),
        (told, Example.of_trouble),
    ):
        p = _best([(choice(one, p), count) for one, count in _counted(some)], p, without, _VAGUE)
    return p


def _counted(examples: Sequence[Example]) -> list[tuple[Example, float]]:
    """Each suite counts alike, unless it is small."""
    suites = Counter(one.label.suite for one in examples)
    share = {name: _SUITE_WEIGHT / max(count, _SMALL_SUITE) for name, count in suites.items()}
    share[HEALTHY] = _HEALTHY_WEIGHT / max(suites[HEALTHY], _HEALTHY_WEIGHT)
    return [(one, share[one.label.suite]) for one in examples]


def _choice(
    terms: Terms, prior: np.ndarray, truth: ArrayLike, other: Terms, otherwise: float, odds: ArrayLike = 0
) -> Choice:
    """The hypotheses, and the `other` ones that compete with them all, whose prior log odds are `odds`."""

    def joined(first: ArrayLike, second: ArrayLike) -> np.ndarray:
        return np.append(np.broadcast_to(first, prior.shape), np.broadcast_to(second, np.shape(odds)))

    both = {name: joined(terms.get(name, 0), other.get(name, 0)) for name in (*terms, *other)}
    return Choice(both, joined(prior, odds), joined(truth, otherwise))


def _best(
    cases: Sequence[tuple[Choice, float]], start: Parameters, without: Collection[str], precision: float
) -> Parameters:
    if not cases:
        return start
    choices, counts = [choice for choice, _ in cases], np.array([count for _, count in cases])
    names = list({name: None for one in choices for name in one.terms})
    terms = np.column_stack(
        [np.concatenate([one.terms.get(name, 0 * one.truth) for one in choices]) for name in names]
    )
    prior, truth = (
        np.concatenate([one.prior for one in choices]),
        np.concatenate([one.truth for one in choices]),
    )
    sizes = [len(one.prior) for one in choices]
    case, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes[:-1]])
    is_odds = np.isin(names, _ODDS)
    centre, precisions = np.where(is_odds, 0, 1.0), np.where(is_odds, precision**2 / _PRECISION, precision)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = terms @ weights + prior
        odds = np.exp(scores - np.maximum.reduceat(scores, firsts)[case])
        total, right = np.add.reduceat(odds, firsts), np.add.reduceat(odds * truth, firsts) + 1e-300
        slope = (odds * ((counts / total)[case] - truth * (counts / right)[case])) @ terms
        away = weights - centre
        return counts @ np.log(total / right) + precisions @ away**2 / 2, slope + precisions * away

    first = [getattr(start, name) for name in names]
    bounds = [
        (None if name in _ODDS else 0, 0 if name in without else None) if name in FITTED else (fixed, fixed)
        for name, fixed in zip(names, first, strict=True)
    ]
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return replace(start, **dict(zip(names, best.round(2).tolist(), strict=True)))
