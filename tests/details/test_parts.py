"""Which part, on real servers and with the queries that the connector itself writes."""

import numpy as np
import pytest

from connectors.prometheus.api.client import Client
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from rca_agent.details import queries
from rca_agent.details.finders import find_parts
from rca_agent.details.focus import focus_on
from rca_agent.details.terms import Terms, terms_of
from rca_agent.report.detail_words import part_sentence, part_title
from tests.details.histories import END, STEP, TODAY, History, report_on, stepped

ROUTES = {("GET", "/cart"): 30, ("GET", "/checkout"): 10, ("POST", "/checkout"): 5, ("POST", "/pay"): 5}
ODD = '/a"b\\c<i>.*'
SLOW, FAILING = stepped(0.04, 2), stepped(0, 0.5)


def shop():
    history = History()

    def service(name, versions=("1.4.0", "1.5.0"), routes=ROUTES, behave=lambda **_: {}):
        for number, version in enumerate(versions):
            for (method, handler), rate in routes.items():
                labels = {"method": method, "handler": handler, "version": version}
                settings = {"rate": rate} | behave(**labels, number=number)
                history.requests(**settings, **labels, job=name, instance=f"{name}-{number}:80")

    def where(settings, **wanted):
        return lambda **labels: settings if wanted.items() <= labels.items() else {}

    service("canary", behave=where({"seconds": SLOW}, method="POST", handler="/checkout", version="1.5.0"))
    service("route", behave=where({"seconds": SLOW, "failing": FAILING}, handler="/pay"))
    service("release", behave=where({"failing": FAILING}, version="1.5.0"))
    service("replica", ("1.4.0", "1.5.0", "1.5.0"), behave=where({"seconds": SLOW}, number=2))
    service("surge", behave=where({"rate": stepped(5, 80)}, handler="/pay"))
    service("drop", behave=where({"rate": stepped(30, 1)}, handler="/cart"))
    service("odd", routes={("GET", ODD): 5, ("GET", "/"): 20}, behave=where({"seconds": SLOW}, handler=ODD))
    service("new", behave=where({"rate": stepped(None, 5), "seconds": 2}, version="1.5.0"))
    service("spread", behave=where({"seconds": SLOW, "failing": FAILING}))
    service("busy", behave=lambda method, handler, **_: {"rate": stepped(1, 4) * ROUTES[method, handler]})
    service(
        "lopsided",
        routes={("GET", "/"): 90, ("GET", "/b"): 10},
        behave=where({"seconds": SLOW, "failing": FAILING}),
    )
    service(
        "heavy", behave=lambda handler, **_: {"seconds": stepped(1, 3) * (1 if handler == "/pay" else 0.005)}
    )
    service(
        "both",
        routes={("GET", "/"): 50, ("GET", "/b"): 10},
        behave=lambda handler, **_: {"failing": stepped(0, 0.9 if handler == "/" else 0.17)},
    )
    service("mix", behave=where({"rate": stepped(5, 50), "seconds": 1}, handler="/pay"))
    service("rare", behave=where({"failing": stepped(0, 0.0002)}, handler="/cart"))
    lives = [np.where((TODAY < END - 500) == is_old, 9, np.nan) for is_old in (True, False)]
    service("rolled", behave=lambda number, **_: {"rate": lives[number], "seconds": SLOW})
    for code, seconds in (("200", SLOW), ("404", 0.01)):
        history.counter("http_request_duration_seconds_count", 10, code=code, job="quick-refusals")
        history.counter("http_request_duration_seconds_sum", 10 * seconds, code=code, job="quick-refusals")
    service("steady", behave=where({"rate": stepped(30, 31.5)}, handler="/cart"))
    service("codes", behave=where({"failing": stepped(0.01, 0.01)}))
    for name in [name for name in history if 'job="codes"' in name and 'code="500"' in name]:
        history[name.replace('"500"', '"503"')] = list(
            zip(TODAY.tolist(), (stepped(0, 3) * STEP).cumsum(), strict=True)
        )
    for job, growth in (("locked", (40, 1, 1)), ("crowded", (5, 5, 5))):
        for database, times in zip(("orders", "users", "mail"), growth, strict=True):
            history.gauge(
                "pg_locks_count", stepped(4, 4 * times), datname=database, job=job, instance=f"{job}:9187"
            )
    for pod, grows in (("leaky-5d8f7c9b6d-bbbbb", 3), ("leaky-5d8f7c9b6d-ccccc", 1), ("leaky-db-0", 9)):
        for container in ("app", "proxy"):
            size = stepped(1e8, 1e8 * (grows if container == "app" else 1))
            history.gauge(
                "container_memory_working_set_bytes", size, namespace="a", pod=pod, container=container
            )
    return history


@pytest.fixture(scope="module", params=["prometheus", "victoria-metrics"])
def source(request, start):
    if request.param == "prometheus":
        server = start(servers.prometheus, history=shop())
    else:
        servers.import_history(server := start(servers.victoria_metrics), shop())
    settings = PrometheusSettings(url=server.url)
    return settings, connect([settings]).fetch(END - 600, END, STEP)


def parts(source, *about):
    settings, batch = source
    reader = queries.DetailQueries([settings], batch.frame.columns, STEP)
    return list(find_parts(focus_on(report_on(batch, *about), 3), reader.break_down))


@pytest.mark.parametrize(
    ("about", "title"),
    [
        (("latency_seconds", "canary"), "Only POST /checkout on version 1.5.0"),
        (("latency_p95_seconds", "canary"), "Only POST /checkout on version 1.5.0"),
        (("latency_seconds", "route"), "Only POST /pay"),
        (("error_ratio", "route"), "Only POST /pay"),
        (("error_ratio", "release"), "Only version 1.5.0"),
        (("error_ratio", "both"), "Mostly GET /"),
        (("error_ratio", "codes"), "Only status 503"),
        (("latency_seconds", "replica"), "Only instance replica-2:80"),
        (("latency_seconds", "new"), "Only version 1.5.0"),
        (("latency_seconds", "odd"), f"Only GET {ODD}"),
        (("requests_per_second", "surge"), "Only POST /pay"),
        (("requests_per_second", "drop", "fell"), "Only GET /cart"),
        (("memory_bytes", "leaky"), "Only pod leaky-5d8f7c9b6d-bbbbb with container=app"),
        (("locks", "locked"), "Only database orders"),
    ],
)
def test_the_part_that_holds_the_change_is_named_and_its_query_gives_its_figure(source, about, title):
    [part] = parts(source, *about)
    assert part_title(part) == title
    [sample] = Client(source[0]).instant(part.query, END)
    assert float(sample.value[1]) == pytest.approx(part.current, rel=0.2)


def test_the_figures_are_the_parts_own(source):
    [part] = parts(source, "latency_p95_seconds", "canary")
    assert (part.usual, part.current, part.traffic_share) == pytest.approx((0.04, 2, 0.05), rel=0.1)
    assert "mean latency" in part_sentence(part)


@pytest.mark.parametrize(
    "about",
    [
        ("latency_seconds", "spread"),
        ("latency_p95_seconds", "spread"),
        ("error_ratio", "spread"),
        ("requests_per_second", "busy"),
        ("latency_seconds", "lopsided"),  # one route has nine in ten requests
        ("error_ratio", "lopsided"),
        ("latency_seconds", "heavy"),  # all take three times as long, and one route always took most time
        ("latency_seconds", "mix"),  # no route is slower, but a slow one is asked more
        ("error_ratio", "rare"),  # two failures on the busiest route
        ("latency_seconds", "rolled"),  # the new version has all the traffic
        ("latency_seconds", "quick-refusals"),
        ("requests_per_second", "steady"),
        ("locks", "crowded"),
    ],
    ids=lambda about: " ".join(about),
)
def test_a_change_in_proportion_to_traffic_names_no_part(source, about):
    assert parts(source, *about) == []


def test_too_many_series_are_joined_over_replicas_and_then_refused(source, monkeypatch):
    monkeypatch.setattr(queries, "MAX_SERIES", 8)
    assert part_title(*parts(source, "latency_seconds", "replica")) == "Only version 1.5.0"
    monkeypatch.setattr(queries, "MAX_SERIES", 7)
    [missing] = parts(source, "latency_seconds", "replica")
    assert (missing.source, missing.entity) == ("parts", "replica")


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("(sum(a) or vector(0)) / sum(b) * 100", [Terms("a{}", "b{}", 100)]),
        (
            "histogram_quantile(0.9, sum(h)) / 1000",
            [Terms("histogram_sum(h{})", "histogram_count(h{})", 0.001)],
        ),
        ("1 - sum(a) / sum(b)", []),
        ("count(a)", []),
        ("not PromQL (", []),
    ],
)
def test_other_forms_of_query(query, terms):
    assert terms_of(query) == terms
