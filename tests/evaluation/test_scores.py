import pandas as pd
import pytest

from connectors.protocol import Batch
from rca_agent.evaluation.rankers import Answer, n_sigma
from rca_agent.evaluation.scores import Outcome, Scores, score, standing


def outcome(cause, named="", confidence=None, onset=None, suite="one"):
    return Outcome("case", suite, cause, 100.0, None, Answer(tuple(named), confidence, onset))


def test_figures_of_a_worked_example():
    scores = score(
        [
            outcome("a", "abc", 0.9, onset=90),
            outcome("a", "bca", 0.8, onset=130),
            outcome("a", "bcdea", 0.5, onset=400),
            outcome("a"),
            outcome(None, "a", 0.95, onset=0),
            outcome(None),
        ]
    )
    assert scores == Scores(
        cases=6,
        top_1=1 / 4,
        top_3=2 / 4,
        avg_5=pytest.approx((5 + 3 + 1) / 20),
        false_blame=1 / 2,
        onset_error=30,
        confident_share=3 / 4,
        confident_right=pytest.approx(1 / 3),
    )


def test_each_suite_counts_once_and_a_healthy_suite_not_at_all():
    large = [outcome("a", "a", suite="large")] * 9
    result = standing([*large, outcome("a", "b", suite="small"), outcome(None, suite="healthy")])
    assert (result.overall.top_1, result.overall.false_blame, result.overall.cases) == (0.5, 0, 11)
    assert result.suites["healthy"].top_1 is None
    assert [miss.suite for miss in result.misses] == ["small"]


def test_n_sigma_ranks_entities_by_their_highest_score_and_skips_series_without_a_spread():
    quiet = [1.0, 2.0] * 9
    frame = pd.DataFrame(
        {
            'cpu{service="second"}': [*quiet, 5, 5],
            'cpu{service="first"}': [*quiet, 1, 9],
            'memory{service="first"}': [*quiet, 6, 6],
            'cpu{service="calm"}': [*quiet, 1, 2],
            'cpu{service="flat"}': [0.0] * 18 + [1, 1],
            'cpu{service="empty"}': [float("nan")] * 20,
        }
    )
    assert n_sigma(Batch(frame), 18).entities == n_sigma(Batch(frame), None).entities == ("first", "second")
    assert n_sigma(Batch(frame), 0).entities == n_sigma(Batch(frame), 99).entities == ()
