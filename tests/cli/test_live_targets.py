"""Targets that only a server can answer, through the command line."""

import numpy as np
import pytest

from connectors.errors import InputError
from lab import servers
from rca_agent.cli.inputs import load
from rca_agent.cli.options import Request
from rca_agent.config import load_config
from rca_agent.targets import AmbiguousTarget
from rca_agent.window.series import describe
from tests.prometheus.tools import END, counter, gauge

ROWS, EARLIER, FAULT = 160, range(60, 80), 140
NOISE = np.random.default_rng(0).normal(1, 0.03, (4, ROWS))


def time_of(row):
    return END - 15 * (ROWS - 1 - row)


def latency(number, slow=True):
    return (
        np.array([2 if slow and (row in EARLIER or row >= FAULT) else 0.1 for row in range(ROWS)])
        * NOISE[number]
    )


def alerts(name, state, rows, labels='job="app"'):
    return {
        f'ALERTS{{alertname="{name}",alertstate="{state}",{labels}}}': gauge(
            lambda row: 1 if row in rows else None, ROWS
        )
    }


HISTORY = {'job:latency_seconds:mean{job="app"}': gauge(latency(0).item, ROWS)}
for number, (job, instance) in enumerate([("app", "a:1"), ("app", "a:2"), ("mail", "m:1")]):
    labels = f'{{job="{job}",instance="{instance}",code="200"}}'
    HISTORY[f"http_request_duration_seconds_count{labels}"] = counter(10, ROWS)
    HISTORY[f"http_request_duration_seconds_sum{labels}"] = gauge(
        (150 * latency(number, job == "app")).cumsum().item, ROWS
    )
HISTORY |= alerts("Slow", "pending", [62, 63, 142, 143]) | alerts(
    "Slow", "firing", [*range(64, 80), *range(144, ROWS)]
)
HISTORY |= (
    alerts("Watchdog", "firing", range(ROWS))
    | alerts("Blip", "pending", [20])
    | alerts("Old", "firing", [100])
)
for instance in ("a:1", "a:2"):
    HISTORY |= alerts("Each", "firing", range(150, ROWS), f'instance="{instance}",job="app"')
MEAN = "rate(http_request_duration_seconds_sum{0}[1m]) / rate(http_request_duration_seconds_count{0}[1m])"
RULES = [
    {"alert": "Slow", "expr": "job:latency_seconds:mean > 1"},
    {"alert": "Each", "expr": MEAN.format("") + " > 1"},
    {"alert": "Quiet", "expr": "job:latency_seconds:mean > 100"},
]


@pytest.fixture(scope="module")
def server(start):
    return start(servers.prometheus, history=HISTORY, rules=RULES)


def ask(server, target, at=END):
    return load(Request(at=str(at)), load_config(None, server.url, window="40m"), target)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ('latency_seconds{service="app"}', 'latency_seconds{service="app"}'),
        ("app", None),
        ("Slow", 'latency_mean_seconds{alertname="Slow",service="app"}'),
        (
            'latency_mean_seconds{alertname="Slow",service="app"}',
            'latency_mean_seconds{alertname="Slow",service="app"}',
        ),
        ("Quiet", 'latency_mean_seconds{alertname="Quiet",service="app"}'),
        (
            'Each{instance="a:2"}',
            'http_request_duration_mean_seconds{alertname="Each",instance="a:2",service="app"}',
        ),
        ("job:latency_seconds:mean", 'latency_mean_seconds{origin="query",service="app"}'),
        (
            MEAN.format('{job="app"}') + " > 1",
            'http_request_duration_mean_seconds{origin="query",service="app"}',
        ),
    ],
)
def test_analyze_answers_and_its_export_answers_alike(server, run, answer, target, name):
    live = ["--prometheus", server.url, "--window", "40m", "--at", END, "--target", target]

    report = answer("analyze", *live)
    run("export", "cases", *live)
    again = answer("analyze", "cases")

    for one in (report, again):
        # A target with replicas has the name of one of them, and its chart says that it shows all.
        joined = one["target"] and one["charts"][one["target"]]["joined"]
        asked = describe([one["target"]])[0].shared_name if joined else one["target"]
        assert (asked, one["onset"], one["causes"][0]["entity"]) == (name, report["onset"], "app")


@pytest.mark.parametrize(("target", "count"), [("Each", 2), (MEAN.format(""), 3)])
def test_each_choice_is_a_target(server, target, count):
    with pytest.raises(AmbiguousTarget) as raised:
        ask(server, target)

    assert len({ask(server, choice).target for choice in raised.value.choices}) == count


def test_a_wrong_query_is_explained_by_the_server(server):
    with pytest.raises(InputError, match=r"parse error.*Correct it\.$"):
        ask(server, "sum(rate(up[1m])")


def test_alerts_that_are_over_are_past_incidents(server):
    spans = ask(server, None).batch.context.past_incidents

    # Backfilled series have no end marker, so each lingers for five minutes.
    assert spans == ((time_of(58), time_of(120)),)


def test_what_fires_at_the_time_asked_about_is_alerting(server):
    def alerting(target, at=END):
        return {(one.since, one.entity) for one in ask(server, target, at).batch.context.alerting}

    assert alerting(None) == {(time_of(142), "app"), (time_of(150), "app")}  # but not Watchdog
    assert alerting("Slow") - alerting(None) == {(time_of(142), "")}
    assert alerting("Old") == alerting(None)
    assert alerting(None, at=time_of(130)) == set()


def test_the_alert_asked_about_is_not_in_the_past(server):
    assert ask(server, "Old").batch.context.past_incidents == ()


def test_an_alert_that_has_only_just_fired_is_not_taken_for_its_last_firing(server):
    assert ask(server, "Slow", at=time_of(143)).batch.context.past_incidents == ((time_of(58), time_of(120)),)
