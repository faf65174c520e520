"""A backfilled Kubernetes cluster is diagnosed from its URL alone."""

from dataclasses import replace

import pandas as pd
import pytest

import rca_agent
from lab.cluster import CALLS, CAUSES, STEP, Shop
from tests.prometheus.tools import END, source

SLOW = """sum by(destination_workload, namespace)(rate(istio_request_duration_milliseconds_sum{reporter="destination"}[1m]))
  / sum by(destination_workload, namespace)(rate(istio_request_duration_milliseconds_count{reporter="destination"}[1m])) > 90"""  # noqa: E501
FAILING = """sum by(destination_workload)(rate(istio_requests_total{reporter="destination",response_code=~"5.."}[1m]))
  / sum by(destination_workload)(rate(istio_requests_total{reporter="destination"}[1m])) > 0.02"""  # noqa: E501
ALERT = {
    "alertname": "Frontend",
    "destination_workload": "frontend",
    "namespace": "shop",
    "cluster": "external",
}


@pytest.fixture(scope="module")
def shops():
    """One after another, an hour apart."""
    return {fault: Shop(END - 3000 * hour, fault, seed=hour) for hour, fault in enumerate(CAUSES)}


@pytest.fixture(scope="module")
def server(backfilled, shops):
    history = {}
    for shop in reversed(shops.values()):
        for name, samples in shop.history.items():
            history.setdefault(name, []).extend(samples)
    return backfilled(history)


def fetch(connector, shop):
    return connector.fetch(shop.times[1], shop.times[-1], STEP)


@pytest.mark.parametrize("fault", CAUSES)
def test_the_cause_is_named_first(server, shops, fault):
    connector, shop = source(server), shops[fault]
    batch = fetch(connector, shop)
    rule = FAILING if fault == "oom loop" else SLOW
    alerting = connector.alerting_series(ALERT, rule, shop.times[1], shop.times[-1], STEP).frame

    report = rca_agent.analyze(
        batch.frame.join(alerting),
        target=alerting.columns[0],
        context=replace(batch.context, scope=connector.scope(ALERT)),
    )

    assert batch.context.gaps == ()
    assert report.causes[0].entity == CAUSES[fault]
    expected_change = {"bad rollout": {"rollout"}, "oom loop": {"oom_kill"}}.get(fault, set())
    assert {change.kind for change in report.causes[0].changes} == expected_change


def test_context_holds_calls_placement_and_changes(server, shops):
    shop = shops["bad rollout"]
    context = fetch(source(server), shop).context

    assert set(context.calls) == {(f"shop/{a}", f"shop/{b}") for a, callees in CALLS.items() for b in callees}
    assert {(p.entity, p.pod, p.node) for p in context.placement} == {
        (f"shop/{pod.service}", pod.name, pod.node) for pod in shop.pods
    }
    assert [(change.time, change.entity, change.kind, change.detail) for change in context.changes] == [
        (
            shop.onset - rows * STEP,
            f"shop/{service}",
            "rollout",
            f"image {service}:2.0, new ReplicaSet {shop.pods_of(service)[-1].owner}",
        )
        for rows, service in ((3, "reports"), (1, "carts"))
    ]


def test_refreshes_add_up_to_one_fetch(server, shops):
    """Across a rollout: the same names, values and changes."""
    shop, connector = shops["bad rollout"], source(server)
    whole = fetch(source(server), shop)
    cuts = [shop.times[1], *shop.times[130:142:2], shop.times[-1] + STEP]

    parts = [connector.fetch(start, end - STEP, STEP) for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007

    pd.testing.assert_frame_equal(pd.concat(part.frame for part in parts).sort_index(axis=1), whole.frame)
    assert tuple(change for part in parts for change in part.context.changes) == whole.context.changes
