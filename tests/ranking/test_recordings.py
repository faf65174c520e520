"""Accuracy on recorded incidents, which are not part of the project."""

import os
from pathlib import Path

import pytest

import rca_agent
from rca_agent.evaluation.cases import INDEX, load_case, read_cases
from rca_agent.evaluation.rankers import answer_of
from rca_agent.evaluation.scores import Outcome, standing
from tests.ranking.shop import check

FOLDER = Path(os.environ.get("RCA_AGENT_CASES") or Path(__file__).parents[3] / "shared" / "incidents")
# The best top-1 of BARO, N-sigma and VARLiNGAM with PageRank, which were told the true onset.
BEST_OF_OTHERS = {
    "bookinfo": 0.73, "kubernetes": 0.76, "nezha": 0.71, "petshop": 0.27, "sockshop": 0.70, "twins": 0.08,
}  # fmt: skip

pytestmark = [
    pytest.mark.skipif(not (FOLDER / INDEX).exists(), reason="no recorded incidents: set RCA_AGENT_CASES"),
    pytest.mark.filterwarnings("error"),
]


def outcome(case):
    batch = load_case(case)
    report = rca_agent.analyze(batch.frame, case.target, case.at, context=batch.context)
    check(report, set(batch.frame.columns), formats=["json"])
    return Outcome(case.id, case.suite, case.cause, case.onset, case.fault, answer_of(report))


def test_recorded_incidents_are_answered_rightly_and_honestly():
    """One test, so that parallel workers do not each answer every case."""
    result = standing([outcome(case) for case in read_cases(FOLDER)])
    assert result.overall.top_1 >= 0.88
    assert result.overall.top_3 >= 0.97
    for suite in result.suites.keys() & BEST_OF_OTHERS.keys():
        assert result.suites[suite].top_1 >= BEST_OF_OTHERS[suite], suite
    assert result.overall.false_blame <= 0.1
    assert result.overall.confident_right >= 0.85
    assert result.overall.confident_share >= 0.5
