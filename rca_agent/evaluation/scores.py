"""Turns the rankers' answers into accuracy scores with confidence intervals."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import NormalDist, fmean, median

from rca_agent.evaluation.rankers import DEPTH, Answer
from rca_agent.report.model import FaultKind

CONFIDENT = 0.8
LEVEL = 0.95  # of the intervals
_BAND_EDGES = (0.0, 0.4, 0.6, CONFIDENT, 0.9, 1.0)

Interval = tuple[float, float]


@dataclass(frozen=True)
class Outcome:
    """One ranker's answer to one case, with the case's labels."""

    case: str
    suite: str
    cause: str | None  # None in a healthy window
    onset: float | None
    fault: str | None
    answer: Answer
    kind: FaultKind | None = field(default=None, kw_only=True)  # what went wrong at `cause`

    def hit(self, depth: int) -> bool:
        """Whether the true cause is among the first `depth` entities."""
        return self.cause in self.answer.entities[:depth]

    @property
    def right(self) -> bool:
        return not self.answer.entities if self.cause is None else self.hit(1)

    @property
    def kind_right(self) -> bool | None:
        """Whether the diagnosis is right. None if the entity is wrong, or either side has no kind."""
        is_scored = self.hit(1) and self.kind not in (None, "unknown") and self.answer.kind
        return self.answer.kind == self.kind if is_scored else None


def best_ranked(causes: Sequence[str], answer: Answer) -> str | None:
    """Choose which of several simultaneous true causes is scored: the one that the answer ranks highest."""
    return next((entity for entity in (*answer.entities, *causes) if entity in causes), None)


@dataclass(frozen=True)
class Scores:
    """The scores of a group of cases. A score is None if it applies to none of them."""

    cases: int
    onset_error: float | None  # median, in seconds
    intervals: dict[str, Interval]  # of each mean below, by its name
    top_1: float | None = None
    top_3: float | None = None
    avg_5: float | None = None  # the mean of top-1 to top-5
    silence: float | None = None  # share of faults for which no cause was named
    false_blame: float | None = None  # share of healthy windows in which a cause was named
    confident_share: float | None = None  # of the answers that name a cause, those of confidence 0.8 or more
    confident_right: float | None = None  # of those, the right ones
    brier: float | None = None  # of the answers that name a cause, the mean of (confidence - right)²
    kind_right: float | None = None  # of the faults whose entity is right, those whose kind is right too


@dataclass(frozen=True)
class Band:
    """A calibration bin: the answers with a confidence from `low` to below `high`, and their accuracy."""

    low: float
    high: float
    answers: int
    confidence: float  # the mean confidence
    right: float  # the share of right answers
    interval: Interval  # of `right`


@dataclass(frozen=True)
class Summary:
    """All results of one ranker."""

    overall: Scores
    suites: dict[str, Scores]
    faults: dict[str, Scores]  # by kind of fault
    calibration: list[Band]
    misses: list[Outcome]


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    return Summary(
        overall=score(outcomes, equal_suite_weights=True),
        suites=_scores_by(lambda outcome: outcome.suite, outcomes),
        faults=_scores_by(lambda outcome: outcome.cause and outcome.fault, outcomes),
        calibration=_calibration(outcomes),
        misses=[outcome for outcome in outcomes if not outcome.right],
    )


def score(outcomes: Sequence[Outcome], equal_suite_weights: bool = False) -> Scores:
    """Score the outcomes. With `equal_suite_weights`, suites count equally in the scores of faults."""
    faulty = [outcome for outcome in outcomes if outcome.cause is not None]
    sizes = Counter(outcome.suite for outcome in faulty)
    weights = [1 / sizes[outcome.suite] for outcome in faulty] if equal_suite_weights else None
    confidences = _confidences(outcomes)
    estimates = {
        "top_1": _estimate((outcome.hit(1) for outcome in faulty), weights),
        "top_3": _estimate((outcome.hit(3) for outcome in faulty), weights),
        "avg_5": _estimate((fmean(map(outcome.hit, range(1, DEPTH + 1))) for outcome in faulty), weights),
        "silence": _estimate((not outcome.answer.entities for outcome in faulty), weights),
        "false_blame": _estimate(not outcome.right for outcome in outcomes if outcome.cause is None),
        "confident_share": _estimate(confidence >= CONFIDENT for confidence, _ in confidences),
        "confident_right": _estimate(right for confidence, right in confidences if confidence >= CONFIDENT),
        "brier": _estimate((confidence - right) ** 2 for confidence, right in confidences),
        "kind_right": _estimate(outcome.kind_right for outcome in faulty if outcome.kind_right is not None),
    }
    onset_errors = [
        abs(outcome.answer.onset - outcome.onset)
        for outcome in faulty
        if outcome.answer.onset is not None and outcome.onset is not None
    ]
    return Scores(
        cases=len(outcomes),
        onset_error=median(onset_errors) if onset_errors else None,
        intervals={name: found[1] for name, found in estimates.items() if found},
        **{name: found[0] for name, found in estimates.items() if found},
    )


def _scores_by(group: Callable[[Outcome], str | None], outcomes: Sequence[Outcome]) -> dict[str, Scores]:
    names = sorted({name for outcome in outcomes if (name := group(outcome))})
    return {name: score([outcome for outcome in outcomes if group(outcome) == name]) for name in names}


def _confidences(outcomes: Sequence[Outcome]) -> list[tuple[float, bool]]:
    """List (confidence, whether it is right) for each answer that has a confidence."""
    return [(one.answer.confidence, one.right) for one in outcomes if one.answer.confidence is not None]


def _calibration(outcomes: Sequence[Outcome]) -> list[Band]:
    bands = []
    for low, high in pairwise(_BAND_EDGES):
        inside = [pair for pair in _confidences(outcomes) if low <= pair[0] and (pair[0] < high or high == 1)]
        if hits := _estimate(right for _, right in inside):
            bands.append(Band(low, high, len(inside), fmean(stated for stated, _ in inside), *hits))
    return bands


def _estimate(
    values: Iterable[float], weights: Sequence[float] | None = None
) -> tuple[float, Interval] | None:
    """Return the mean of values from 0 to 1, with Wilson's interval at Kish's effective sample size.

    Unlike a bootstrap, it claims no certainty after a few hits in a row. It errs on the wide side for values
    between 0 and 1, since those vary less than hits and misses of the same mean.
    """
    if not (values := list(values)):
        return None
    mean = fmean(values, weights)
    size = sum(weights) ** 2 / sum(weight**2 for weight in weights) if weights else len(values)
    shrinkage = NormalDist().inv_cdf((1 + LEVEL) / 2) ** 2 / size
    centre = (mean + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * mean * (1 - mean) + shrinkage**2 / 4) / (1 + shrinkage)
    return mean, (max(centre - half_width, 0.0), min(centre + half_width, 1.0))
