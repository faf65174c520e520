"""The answer depends on what the series did, and on nothing else."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from benchmarks.simulator import simulate
from rca_agent.window.series import describe
from tests.ranking.shop import ask

SCENARIOS = ("loud_victim", "noisy_neighbour", "bad_replica", "crash", "two_causes")
pytestmark = pytest.mark.filterwarnings("error")
each_case = pytest.mark.parametrize(
    "case", [(name, calls) for name in SCENARIOS for calls in (True, False)], ids=str
)


@cache
def incident(scenario, with_calls):
    simulation = simulate(scenario, services=10, rows=200, seed=1)
    return simulation if with_calls else replace(simulation, topology=[])


def report_on(simulation):
    return ask(simulation.frame, simulation.target, topology=simulation.topology)


@cache
def original(case):
    report = report_on(incident(*case))
    assert report.causes
    return report


def gist(report, rename=str, shift=0):
    causes = [
        (rename(cause.entity), cause.confidence, list(map(rename, cause.path))) for cause in report.causes
    ]
    return causes, report.onset.timestamp() + shift


@each_case
def test_shuffling_columns(case):
    simulation = incident(*case)
    shuffled = simulation.frame.sample(frac=1, axis=1, random_state=0)
    assert report_on(replace(simulation, frame=shuffled, topology=simulation.topology[::-1])) == original(
        case
    )


@each_case
def test_shifting_time(case):
    simulation, shift = incident(*case), -123_456_789
    shifted = simulation.frame.set_axis(simulation.frame.index + shift)
    assert gist(report_on(replace(simulation, frame=shifted))) == gist(original(case), shift=shift)


@each_case
def test_changing_the_unit_of_each_metric(case):
    assert gist(report_on(rescaled(incident(*case)))) == gist(original(case))


def rescaled(simulation):
    names, of_column = np.unique([one.metric for one in describe(simulation.frame)], return_inverse=True)
    factors = 10 ** np.random.default_rng(0).uniform(-6, 6, len(names))
    return replace(simulation, frame=simulation.frame * factors[of_column])


@each_case
def test_renaming_entities(case):
    simulation = incident(*case)
    entities = sorted({one.entity for one in describe(simulation.frame)}, reverse=True)
    pattern = re.compile("|".join(map(re.escape, entities)))

    def rename(text):
        """So that the alphabetical order turns round."""
        return pattern.sub(lambda match: f"e{entities.index(match[0]):03}", text)

    renamed = replace(
        simulation,
        frame=simulation.frame.rename(columns=rename),
        target=rename(simulation.target),
        topology=[(rename(caller), rename(callee)) for caller, callee in simulation.topology],
    )
    assert gist(report_on(renamed)) == gist(original(case), rename)


PRINT_REPORTS = f"""
from benchmarks.simulator import simulate
from rca_agent import analyze

for scenario in {SCENARIOS}:
    one = simulate(scenario, services=10, rows=200)
    print(analyze(one.frame, one.target, topology=one.topology, context=one.context))
    print(analyze(one.frame))
"""


def test_every_process_gives_the_same_answer():
    def printed(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", PRINT_REPORTS]
        return subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2], text=True)

    first = printed("1")
    assert "cause_found" in first
    assert printed("2") == first
