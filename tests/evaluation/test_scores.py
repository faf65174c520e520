import pytest
from scipy.stats import binomtest

from rca_agent.evaluation.rankers import Answer
from rca_agent.evaluation.scores import Outcome, Scores, score, summarise
from rca_agent.evaluation.text import tables


def outcome(cause, named="", confidence=None, onset=None, suite="one", fault=None):
    return Outcome("case", suite, cause, 100.0, fault, Answer(tuple(named), confidence, onset))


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
        intervals=scores.intervals,
        silence=1 / 4,
        brier=pytest.approx((0.1**2 + 0.8**2 + 0.5**2 + 0.95**2) / 4),
        top_1=1 / 4,
        top_3=2 / 4,
        avg_5=pytest.approx((5 + 3 + 1) / 20),
        false_blame=1 / 2,
        onset_error=30,
        confident_share=3 / 4,
        confident_right=pytest.approx(1 / 3),
    )


def test_the_kind_is_scored_where_the_entity_is_right_and_unknown_is_a_miss():
    def diagnosed(true, named, entity="a"):
        return Outcome("case", "one", "a", None, None, Answer((entity,), kind=named), kind=true)

    judged = [diagnosed("cpu", "cpu"), diagnosed("cpu", "lock"), diagnosed("cpu", "unknown")]
    others = [diagnosed("cpu", "cpu", "b"), diagnosed(None, "cpu"), diagnosed("unknown", "unknown")]
    assert score(judged + others).kind_right == pytest.approx(1 / 3)
    assert score([diagnosed("cpu", None)]).kind_right is None


def test_each_suite_counts_once_and_a_healthy_suite_not_at_all():
    large = [outcome("a", "a", suite="large")] * 9
    result = summarise([*large, outcome("a", "b", suite="small"), outcome(None, suite="healthy")])
    assert (result.overall.top_1, result.overall.false_blame, result.overall.cases) == (0.5, 0, 11)
    assert result.suites["healthy"].top_1 is None
    assert [miss.suite for miss in result.misses] == ["small"]


@pytest.mark.parametrize(("hits", "cases"), [(0, 1), (3, 3), (7, 20), (140, 150)])
def test_the_interval_of_a_share_is_wilsons(hits, cases):
    scores = score([outcome("a", "a")] * hits + [outcome("a", "b")] * (cases - hits))
    assert scores.intervals["top_1"] == pytest.approx(binomtest(hits, cases).proportion_ci(method="wilson"))


def test_a_small_suite_widens_the_overall_interval():
    large = [outcome("a", "a", suite="large"), outcome("a", "b", suite="large")] * 100
    small = [outcome("a", "a", suite="small"), outcome("a", "b", suite="small")]
    low, high = summarise(large + small).overall.intervals["top_1"]
    assert low < 0.25 and high > 0.75
    assert score(large + small).intervals["top_1"][0] > 0.4


def test_tables_show_any_rankers_by_kind_of_fault_and_confidence_against_hits():
    ours = summarise(
        [
            outcome("a", "a", 1.0, fault="lock"),
            outcome("a", "b", 0.9, fault="lock"),
            outcome("a", "a", 0.45, fault="leak"),
            outcome(None, "a", 0.95, fault="rollout"),
        ]
    )
    assert {fault: scores.top_1 for fault, scores in ours.faults.items()} == {"leak": 1, "lock": 0.5}
    assert [(band.low, band.answers, band.right) for band in ours.calibration] == [
        (0.4, 1, 1),
        (0.9, 3, 1 / 3),
    ]
    plain = summarise([outcome("a", "b", fault="lock")] * 2 + [outcome("a", fault="leak")])
    rows = [line.split() for line in tables({"ours": ours, "plain": plain}).splitlines()]
    assert ["lock", "2", "0.50", "(0.09-0.91)", "0.00", "(0.00-0.66)"] in rows
    assert ["0.9", "to", "1.0", "3", "0.95", "0.33", "0.06-0.79"] in rows
    assert "plain missed 3 cases" in tables({"plain": plain})
