"""What kinds, calls and placement add to learning in a fleet."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.edges import f1, links
from benchmarks.simulator import simulate
from rca_agent import discover

SERVICES, ROWS = 40, 400
MACHINE = 'node_cpu_utilization{node="n1"}'


def name(metric, service):
    return f'{metric}{{service="s{service}"}}'


def fleet(slope):
    """Each service's CPU adds `slope` times its noise to the service's latency."""
    cpu, latency, load = np.random.default_rng(0).exponential(size=(3, SERVICES, ROWS))
    metrics = {"cpu_cores": cpu, "latency_seconds": latency + slope * cpu, "requests_per_second": load}
    return pd.DataFrame(
        {name(metric, i): rows[i] for metric, rows in metrics.items() for i in range(SERVICES)}
    )


REPEATED = {(name("cpu_cores", i), name("latency_seconds", i)) for i in range(SERVICES)}


def test_a_weak_edge_is_found_where_it_repeats_and_not_alone():
    frame = fleet(0.1)
    assert f1(links(discover(frame).edges), REPEATED) > 0.85
    assert not links(discover(frame.iloc[:, ::SERVICES]).edges)


def test_an_expected_edge_needs_evidence():
    assert len(links(discover(fleet(0)).edges)) < 3


def test_a_repeated_edge_can_be_forbidden():
    rule = {"cause": "cpu*", "effect": "latency*"}
    assert not links(discover(fleet(0.1), settings={"forbidden": [rule]}).edges) & REPEATED


@pytest.mark.parametrize("required", [False, True])
def test_the_resources_of_two_services_are_linked_only_on_request(required):
    frame, pair = fleet(0), (name("cpu_cores", 0), name("cpu_cores", 1))
    frame[pair[1]] += frame[pair[0]]
    frame[MACHINE] = np.random.default_rng(1).exponential(size=ROWS)
    rules = [{"cause": pair[0], "effect": pair[1]}] * required
    found = links(discover(frame, settings={"required": rules}).edges)
    assert (pair in found, pair[::-1] in found) == (required, False)


@pytest.mark.parametrize("services", [3, SERVICES])
@pytest.mark.parametrize("measured", [False, True])
def test_a_noisy_neighbour_is_found_whether_or_not_its_machine_is_measured(services, measured):
    frame, noisy, victim = fleet(0), name("cpu_cores", 0), name("latency_seconds", 1)
    frame = frame.loc[:, np.arange(frame.shape[1]) % SERVICES < services].copy()
    frame[MACHINE] = frame[noisy] + np.random.default_rng(1).exponential(size=ROWS)
    frame[victim] += frame[MACHINE]
    found = links(discover(frame if measured else frame.drop(columns=MACHINE)).edges)
    assert found >= ({(noisy, MACHINE), (MACHINE, victim)} if measured else {(noisy, victim)})


def test_placement_reveals_the_edges_of_machines():
    case = simulate("healthy", series=400, rows=720, seed=3)
    truth = links(case.edges)
    alone, placed = (
        f1(links(discover(case.frame, context=one).edges), truth) for one in (None, case.context)
    )
    assert placed > alone > 0.6
