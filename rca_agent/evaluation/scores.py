"""From answers to figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from rca_agent.evaluation.rankers import DEPTH, Answer

CONFIDENT = 0.8


@dataclass(frozen=True)
class Outcome:
    """One ranker's answer to one case, beside the truth."""

    case: str
    suite: str
    cause: str | None  # None in a healthy window
    onset: float | None
    fault: str | None
    answer: Answer

    def hit(self, depth: int) -> bool:
        return self.cause in self.answer.entities[:depth]

    @property
    def right(self) -> bool:
        return not self.answer.entities if self.cause is None else self.hit(1)


@dataclass(frozen=True)
class Scores:
    """A figure is None where no case bears on it."""

    cases: int
    top_1: float | None
    top_3: float | None
    avg_5: float | None  # the mean of top-1 to top-5
    false_blame: float | None  # share of healthy windows in which a cause was named
    onset_error: float | None  # median, in seconds
    confident_share: float | None  # of the answers that name a cause, those with a confidence of 0.8 or more
    confident_right: float | None  # of those, the right ones


def score(outcomes: Sequence[Outcome]) -> Scores:
    faulty = [outcome for outcome in outcomes if outcome.cause is not None]
    rated = [outcome for outcome in outcomes if outcome.answer.confidence is not None]
    confident = [outcome for outcome in rated if (outcome.answer.confidence or 0) >= CONFIDENT]
    onset_errors = [
        abs(outcome.answer.onset - outcome.onset)
        for outcome in faulty
        if outcome.answer.onset is not None and outcome.onset is not None
    ]
    return Scores(
        cases=len(outcomes),
        top_1=_mean(outcome.hit(1) for outcome in faulty),
        top_3=_mean(outcome.hit(3) for outcome in faulty),
        avg_5=_mean(outcome.hit(depth) for outcome in faulty for depth in range(1, DEPTH + 1)),
        false_blame=_mean(not outcome.right for outcome in outcomes if outcome.cause is None),
        onset_error=median(onset_errors) if onset_errors else None,
        confident_share=len(confident) / len(rated) if rated else None,
        confident_right=_mean(outcome.right for outcome in confident),
    )


@dataclass(frozen=True)
class Standing:
    """How one ranker did."""

    overall: Scores
    suites: dict[str, Scores]
    misses: list[Outcome]


def standing(outcomes: Sequence[Outcome]) -> Standing:
    """In the overall top-1, top-3 and Avg@5 each suite counts once, however large it is."""
    names = sorted({outcome.suite for outcome in outcomes})
    suites = {name: score([outcome for outcome in outcomes if outcome.suite == name]) for name in names}
    overall = replace(
        score(outcomes),
        top_1=_mean(suite.top_1 for suite in suites.values()),
        top_3=_mean(suite.top_3 for suite in suites.values()),
        avg_5=_mean(suite.avg_5 for suite in suites.values()),
    )
    return Standing(overall, suites, [outcome for outcome in outcomes if not outcome.right])


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
