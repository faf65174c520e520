"""Every report of every recorded case agrees with its charts, and the check notices when one does not."""

import os
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.simulator import SCENARIOS, simulate
from lab.invariants import violations
from rca_agent import analyze, demo
from rca_agent.evaluation.cases import load_case, read_cases
from rca_agent.report.model import Diagnosis, Unrelated
from tests.ranking.shop import CALLS, TARGET, shop

RECORDED = os.environ.get("RCA_AGENT_CASES")
EVERY = int(os.environ.get("RCA_AGENT_CASES_EVERY", 25))

pytestmark = pytest.mark.filterwarnings("error")


def check(frame, target, **options):
    """As recorded; asked about another series; with holes; and asked once the fault is over."""
    random, rows = np.random.default_rng(0), len(frame) // 6
    step = frame.index[-1] - frame.index[-2]
    calm = frame.iloc[:rows].set_axis(frame.index[-1] + step * np.arange(1, rows + 1))
    for data, asked in [
        (frame, target),
        (frame, random.choice(frame.columns)),
        (frame.mask(random.random(frame.shape) < 0.1), target),
        (pd.concat([frame, calm]), target),
    ]:
        assert violations(analyze(data, asked, **options), data) == []


def check_case(case):
    batch = load_case(case)
    check(batch.frame, case.target, context=batch.context)


def test_the_demo():
    check_case(demo.recorded_incident()[0])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_simulator(scenario):
    case = simulate(scenario, services=10, rows=160)
    check(case.frame, case.target, context=case.context, topology=case.topology)


@pytest.mark.skipif(not RECORDED, reason="no recorded incidents: set RCA_AGENT_CASES")
def test_recorded_incidents():
    for case in read_cases(Path(RECORDED))[::EVERY]:
        check_case(case)


@pytest.fixture(scope="module")
def report():
    return analyze(shop(), TARGET, topology=CALLS)


@pytest.mark.parametrize(
    ("falsified", "message"),
    [
        (lambda one: {"current": one.current * 1.001}, "was never at"),
        (lambda one: {"usual": one.usual * 2}, "outside its usual range"),
        (lambda one: {"movement": "fell"}, "never fell"),
        (lambda one: {"movement": "vanished"}, "has a newest sample"),
        (lambda one: {"measure": "peak"}, "not its peak"),
        (lambda one: {"measure": "latest"}, "not its latest"),
        (lambda one: {"measure": None}, "does not say which"),
        (lambda one: {"latest": one.usual}, "its latest value is not"),
        (lambda one: {"ended": one.onset + timedelta(seconds=150)}, "not back to usual"),
        (lambda one: {"onset": one.onset - timedelta(seconds=60)}, "affected before its cause"),
        (lambda one: {"onset": one.onset - timedelta(seconds=400)}, "not typical"),
    ],
)
def test_a_false_figure_is_found(report, falsified, message):
    victim = report.affected[0]
    assert violations(report) == []
    assert message in " ".join(violations(replace(report, affected=[replace(victim, **falsified(victim))])))


def test_contradictions_are_found(report):
    def found(frame=None, **fields):
        return " ".join(violations(replace(report, **fields), frame))

    assert "both a suspect's and set aside" in found(unrelated=[Unrelated(report.causes[0].evidence[0], "")])
    assert "yet its chart does" in found(target_change="none")
    assert "its cause is not" in found(ended=report.at)
    unfounded = replace(report.causes[0], diagnosis=Diagnosis("cpu", 1, "ran out of CPU", "absent"))
    assert "not among the evidence" in found(causes=[unfounded])
    assert "its chart shows" in found(shop() * 2)


def test_a_missing_end_is_found():
    frame = shop()
    report = analyze(
        pd.concat([frame, frame.iloc[:30].set_axis(frame.index[-30:] + 450)]), TARGET, topology=CALLS
    )
    assert "has no end" in " ".join(
        violations(replace(report, observed=[replace(report.observed[0], ended=None)]))
    )
