"""A wrong or partial topology gives the answer that none gives, and a right one still helps."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.simulator import simulate
from tests.ranking.shop import CALLS, END, TARGET, ask, column, culprit, shop

CHAIN = [("web", "api"), ("api", "db"), ("api", "cache"), ("web", "auth")]
USUAL = {"web": 0.1, "api": 0.06, "db": 0.02, "cache": 0.01, "auth": 0.02}
TOPOLOGIES = {
    "none": [],
    "true": CHAIN,
    "misspelt": [(caller.upper(), f"{callee}-svc") for caller, callee in CHAIN],
    "unknown name": [(caller, callee.replace("db", "postgres")) for caller, callee in CHAIN],
    "called by another": [*CHAIN[:1], ("batch", "db")],
    "all reversed": [call[::-1] for call in CHAIN],
    **{f"without {call}": [other for other in CHAIN if other != call] for call in CHAIN[:2]},
    **{f"only {call}": [call] for call in CHAIN},
    **{f"{call} reversed": [one[::-1] if one == call else one for one in CHAIN] for call in CHAIN[:2]},
}


def without_ties(fault):
    """The series are independent until the fault at db, so that nothing can be learned."""
    random, during = np.random.default_rng(0), np.arange(240) >= 220
    columns = {}
    for service, usual in USUAL.items():
        share = during * {"db": 1, "api": 0.8, "web": 0.6}.get(service, 0)
        levels = {
            "latency_seconds": usual + 0.4 * share * (fault == "slow"),
            "error_ratio": 0.002 + 0.4 * share * (fault != "slow"),
            "cpu_cores": 0.3,
        }
        for metric, level in levels.items():
            dead = during & (fault == "dead") & (service == "db")
            columns[column(metric, service)] = np.where(dead, np.nan, level * random.normal(1, 0.05, 240))
    return pd.DataFrame(columns, END + 15 * np.arange(240))


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("fault", ["slow", "failing", "dead"])
def test_the_victim_is_not_blamed(fault, topology):
    target = TARGET if fault == "slow" else column("error_ratio", "web")
    assert culprit(ask(without_ties(fault), target, topology=TOPOLOGIES[topology])) == "db"


@pytest.mark.parametrize("scenario", ["cpu", "errors", "network_delay"])
def test_the_calls_to_the_cause_may_be_missing_or_reversed(scenario):
    case = simulate(scenario, services=10, seed=1)
    (cause,) = case.causes
    others = [call for call in case.topology if call[1] != cause]
    for calls in (others, others + [call[::-1] for call in case.topology if call[1] == cause]):
        assert culprit(ask(case.frame, case.target, topology=calls, context=case.context)) == cause


def test_a_contradicted_call_is_named_and_a_right_one_is_not():
    reversed_call = [("db", "cart") if call == ("cart", "db") else call for call in CALLS]
    report = ask(shop(), TARGET, topology=reversed_call)
    assert culprit(report) == "db"
    assert "contradict them: db → cart." in report.notes[-1]
    assert not ask(shop(), TARGET, topology=CALLS).notes
