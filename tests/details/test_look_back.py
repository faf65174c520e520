"""The look-back, on a real Prometheus that holds today, yesterday and the same day last week."""

import json
from dataclasses import replace
from urllib.parse import parse_qs, urlencode

import numpy as np
import pytest
import requests

from benchmarks.daemon_rig import alert
from connectors.context import Origin
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers, standin
from rca_agent import analyze
from rca_agent.config import Config
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.service import Service
from rca_agent.details.complete import analyze_live
from rca_agent.details.focus import focus_on
from rca_agent.details.look_back import look_back
from rca_agent.details.queries import DetailQueries
from rca_agent.details.second_look.result import NOT_SEARCHED
from rca_agent.report.detail_words import recurrences
from rca_agent.report.model import blamed
from tests.details.histories import DAY, END, ONSET, STEP, History, report_on

TIMES = np.concatenate([np.arange(END - 1800, END + 601, STEP) - days * DAY for days in (7, 1, 0)])
TIMES = TIMES[TIMES <= END]
PODS = {7: "5d8f7c9b6d-bbbbb", 1: "6c9f8d7b5c-ccccc", 0: "7b6c5d4f8b-ddddd"}  # rolled out in between


def during(days_ago, delay=0, lasts=600):
    since = TIMES - (ONSET - days_ago * DAY + delay)
    return (since >= 0) & (since < lasts)


def containers(history, workload, cores):
    for days_ago, suffix in PODS.items():
        lives = np.where(np.abs(TIMES - (END - days_ago * DAY)) < 3600, cores, np.nan)
        labels = {"namespace": "shop", "pod": f"{workload}-{suffix}", "container": "app"}
        history.counter("container_cpu_usage_seconds_total", lives, **labels)


def slow(history, service, when):
    history.requests(10, 0.04 + 0.8 * when, job=service, namespace="shop", instance=f"{service}:80")


ALWAYS = during(0) | during(1) | during(7)
JOBS = {
    "nightly": 0.2 + 2 * ALWAYS,
    "late": 0.2 + 2 * (during(0) | during(1, delay=200)),
    "weekly": 0.2 + 2 * (during(0) | during(7)),
    "fresh": 0.2 + 2 * during(0),
    "grown": 0.2 + 0.5 * ALWAYS + 2 * during(0),
    "higher": np.where(TIMES > END - 3600, 3, 0.2) + 2 * ALWAYS,
    "longer": 0.2 + 2 * (during(0) | during(1, lasts=45)),
    "elsewhen": 0.2 + 2 * (during(0) | during(1, delay=-1200, lasts=300)),
    "ramp": 0.2 + sum(np.clip(TIMES - ONSET + days * DAY, 0, None) * during(days) for days in (0, 7)) / 100,
    "nightly-db": 0.2 + 2 * during(0),  # its pods begin like those of `nightly`
}


@pytest.fixture(scope="module")
def source(start):
    history = History(TIMES)
    for workload, cores in JOBS.items():
        containers(history, workload, cores)
    for service, when in {"today": during(0), "daily": ALWAYS, "once": during(0) | during(7)}.items():
        slow(history, service, when)
    slow(history, "young", np.where(TIMES > END - 3600, during(0), np.nan))
    settings = PrometheusSettings(url=start(servers.prometheus, history=history).url)
    return settings, connect([settings]).fetch(END - 600, END, STEP)


@pytest.mark.parametrize(
    ("suspect", "target", "expected"),
    [
        ("nightly", "today", ([1, 7], "well")),
        ("late", "today", ([1], "well")),
        ("weekly", "today", ([7], "well")),
        ("ramp", "today", ([7], "well")),
        ("nightly", "daily", ([1, 7], "moved")),
        ("nightly", "once", ([1, 7], "moved")),
        ("nightly", "young", ([1, 7], "unknown")),
        *(
            (suspect, "today", None)
            for suspect in ("fresh", "grown", "higher", "longer", "elsewhen", "nightly-db")
        ),
    ],
)
def test_only_the_same_move_at_the_same_hour_recurs(source, suspect, target, expected):
    settings, batch = source
    report = report_on(batch, "cpu_cores", suspect, target=("latency_seconds", target))
    found = look_back(focus_on(report, 3), DetailQueries([settings], batch.frame.columns, STEP).fetch)
    assert {one.move.entity: (one.days_ago, one.target) for one in found}.get(suspect) == expected


def daemon_on(start, folder, slow_when):
    """`web` calls `batch`, whose nightly job is the only other thing that moves."""
    history = History(TIMES)
    containers(history, "batch", JOBS["nightly"])
    slow(history, "web", slow_when)
    config = Config(
        sources=[{"url": start(servers.prometheus, history=history).url}],
        topology={"calls": {"web": ["batch"]}},
        daemon={"data_dir": folder, "window": "30m", "step": "15s"},
    )
    return Service(config, clock=lambda: END + 20)


def answers(service, names=("Slow",)):
    """To an alert: the first, and the one after the look-back."""
    rule = " / ".join(f"rate(http_request_duration_seconds_{part}[45s])" for part in ("sum", "count"))
    source = {"generatorURL": f"/graph?{urlencode({'g0.expr': f'{rule} > 0.5'})}"}
    fired = [alert(ONSET + 60, None, name, job="web", namespace="shop") | source for name in names]
    id, *_ = service.receive(parse_webhook(json.dumps({"alerts": fired}).encode(), service.clock())).incidents
    for _ in range(2):
        while service.respond():
            pass
        yield service.store.incident(id).report
        service.add_details()


def test_a_coincidence_does_not_stay_the_answer(start, tmp_path):
    service = daemon_on(start, tmp_path, during(0))
    first, second = answers(service, ("Slow", "BudgetBurns"))
    asked = service.ask('latency_seconds{service="web"}')
    assert first.top_cause.entity == service.store.analyses.get(asked).top_cause.entity == "batch"
    service.add_details()
    batch = service.history()
    target = service.store.analyses.get(asked).target

    def again(usual):
        return analyze(batch.frame, target, context=replace(batch.context, usual=tuple(usual)))

    at_once = analyze_live(again(()), again, lambda _: NOT_SEARCHED, batch, service.config, wait=True)
    for report in (second, service.store.analyses.get(asked), at_once):
        assert (report.verdict, blamed(report)) in (("cause_unknown", None), ("cause_found", "web"))
        assert recurrences(report)[0].startswith("Treated as a coincidence: the CPU of batch moved like this")
    assert not service.respond()
    [incident] = service.store.incidents()
    assert [one.cause for one in incident.alerts] == [blamed(second)] * 2
    service.close()


def test_a_fault_of_every_night_stays_the_answer_and_is_called_so(start, tmp_path):
    service = daemon_on(start, tmp_path, ALWAYS)
    first, second = answers(service)
    assert first.top_cause.entity == second.top_cause.entity == "batch"
    assert recurrences(second) == [
        "This happens every day: the CPU of batch moved like this at the same hour yesterday and a week ago, "
        "and so did the HTTP request duration mean of web."
    ]
    service.close()


@pytest.mark.parametrize("misbehave", [standin.hanging, lambda _: standin.Reply(500, b"no blocks")])
def test_a_store_that_cannot_give_old_samples_costs_only_the_look_back(source, misbehave):
    settings, batch = source

    def answer(request):
        form = parse_qs(request.body.decode())
        if float(form.get("end", [END])[0]) < END - 3600:
            return misbehave(request)
        return standin.Reply(body=requests.post(settings.url + request.path, form, timeout=30).content)

    report = report_on(batch, "cpu_cores", "nightly", target=("latency_seconds", "today"))
    with standin.serve(answer) as url:
        charts = {
            name: replace(one, origin=Origin(one.origin.query, url)) for name, one in report.charts.items()
        }
        config = Config(sources=[{"url": url, "timeout": 1}])
        found = analyze_live(
            replace(report, charts=charts), None, lambda _: NOT_SEARCHED, batch, config, wait=True
        )
    assert found.causes == report.causes
    assert [one.source for one in found.details.missing] == ["look_back"]
