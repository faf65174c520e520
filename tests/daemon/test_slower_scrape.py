"""A real Prometheus begins to scrape less often while the daemon runs."""

from contextlib import ExitStack
from itertools import islice

import numpy as np
import pytest
import requests

from benchmarks.daemon_rig import Clock
from connectors.http.errors import Refused
from connectors.prometheus.api.client import Client
from connectors.prometheus.connector import Prometheus
from connectors.prometheus.discovery.slowdown import Slowdowns
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from lab.process import free_address, wait_for
from rca_agent.config import Config
from rca_agent.daemon.service import Service
from tests.daemon.test_restart import calls_of
from tests.prometheus.tools import END, History, gauge

ROWS, CHANGE = 120, 80  # the second is the last row before the change
JOBS = ("web", "carts", "orders", "users", "db")


def history_of(is_scraped, step=15, has_up=True, is_up=lambda job, row: True):
    history, random = History(), np.random.default_rng(0)
    for job in JOBS:
        scraped = [row <= CHANGE or is_scraped(job, row - CHANGE) for row in range(ROWS)]
        answered = [scraped[row] and (row <= CHANGE or is_up(job, row - CHANGE)) for row in range(ROWS)]
        metrics = {
            "process_cpu_seconds_total": (step * random.normal(0.2, 0.002, ROWS).cumsum(), answered),
            "process_resident_memory_bytes": (random.normal(1e8, 1e5, ROWS), answered),
            "up": (np.array(answered, float), np.array(scraped) & has_up),
        }
        for metric, (values, present) in metrics.items():
            samples = gauge(np.where(present, values, np.nan).item, ROWS, step, END - 0.5)
            history.has(metric, samples, job=job, instance=f"{job}:80")
    return history


@pytest.fixture
def follow(tmp_path):
    """`follow(server, rows)` yields the daemon after its refresh at each of these rows after the change."""

    def refreshes(server, rows, step=15):
        clock, settings = Clock(), {"data_dir": tmp_path, "window": "1h"}
        service = Service(Config(sources=[{"url": server.url}], daemon=settings), clock=clock)
        running.callback(service.close)
        for row in (-2, -1, 0, *rows):
            clock.now = END - (ROWS - 1 - CHANGE - row) * step + 5.1
            service.refresh()
            service.backfill()
            if row > 0:
                yield service

    with ExitStack() as running:
        yield refreshes


def assert_complete(window, rows):
    frame = window.batch.frame
    assert len(frame.filter(like="cpu_cores").columns) == len(JOBS)
    assert frame.index[-1] == END - (ROWS - 1 - CHANGE - rows) * window.step
    assert frame.iloc[-rows - 10 :].notna().all(axis=None) and not window.batch.context.gaps
    assert frame.filter(like="cpu_cores").iloc[-rows:].to_numpy() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("step", "factor", "slowed", "has_up"),
    [
        (15, 4, JOBS, True),
        (1, 10, JOBS, True),
        (15, 2, JOBS, True),
        (15, 4, ["db"], True),
        (15, 4, ["db"], False),
    ],
    ids=["fourfold", "tenfold", "twofold", "one job", "pushed"],
)
def test_two_slow_samples_bring_back_the_missed_rows(start, follow, step, factor, slowed, has_up):
    history = history_of(lambda job, row: job not in slowed or row % factor == 0, step, has_up)
    rows = 3 * factor + 1

    *_, service = follow(start(servers.prometheus, history=history), range(1, rows + 1), step)

    assert_complete(service.window, rows)
    assert service.analyze(None).verdict == "no_anomaly" and not service.refresher.problems(service.window)


def test_the_missed_rows_come_back_even_if_a_new_plan_fails_at_first(start, follow, monkeypatch):
    history = history_of(lambda job, row: job != "db" or row % 4 == 0)

    def refuse(*_):
        raise Refused("too many requests")

    refreshes = follow(start(servers.prometheus, history=history), range(1, 26))
    next(refreshes)
    with monkeypatch.context() as broken:
        broken.setattr(Client, "names", refuse)
        list(islice(refreshes, 15))

    *_, service = refreshes

    assert_complete(service.window, 25)


def test_a_survey_leaves_the_notice_of_missed_rows_to_the_window(start, monkeypatch):
    server = start(servers.prometheus, history=history_of(lambda *_: True))
    connector = Prometheus(PrometheusSettings(url=server.url), lambda: END + 5.1)
    told = calls_of(monkeypatch, Slowdowns, "missed")

    connector.survey()
    assert not told
    connector.fetch(END - 60, END, 15)
    assert len(told) == 1


@pytest.mark.parametrize("has_up", [True, False], ids=["a rollout", "a pushed job that ends"])
def test_the_list_of_targets_is_not_fetched_in_vain(start, follow, monkeypatch, has_up):
    history = history_of(lambda job, _: job != "db", has_up=has_up)
    if has_up:
        successor = gauge(lambda row: 1 if row > CHANGE else None, ROWS, end=END - 0.5)
        history.has("up", successor, job="db", instance="db-2:80")
    checked, listed = (calls_of(monkeypatch, Client, name) for name in ("instant", "scrape_intervals"))

    list(follow(start(servers.prometheus, history=history), range(1, 12)))

    assert any('up{job="db"' in query for _, query, _ in checked) and not listed


def test_no_row_is_ever_missing_if_the_server_lists_its_targets(start, follow):
    history, address = history_of(lambda job, row: job != "db" or row % 8 == 0), free_address()
    options = {"address": address, "scrape": {"db": address}, "scrape_interval": "2m"}
    server = start(servers.prometheus, history=history, **options)
    targets = f"{server.url}/api/v1/targets"
    wait_for(lambda: requests.get(targets, timeout=5).json()["data"]["activeTargets"], "the target")

    for row, service in enumerate(follow(server, range(1, 20)), 1):
        assert_complete(service.window, row)
        assert service.analyze(None).verdict == "no_anomaly"


@pytest.mark.parametrize(
    ("history", "most_queries"),
    [
        (history_of(lambda *_: True), 0),
        (history_of(lambda *_: True, is_up=lambda job, _: job != "db"), 8),
        (history_of(lambda *_: True, is_up=lambda job, row: job != "db" or row in (4, 8, 12)), 32),
        (history_of(lambda job, _: job != "db"), 24),
    ],
    ids=["healthy", "down", "flapping", "removed"],
)
def test_a_lost_target_stays_lost_and_costs_few_queries(start, follow, monkeypatch, history, most_queries):
    refreshes = follow(start(servers.prometheus, history=history), range(1, 31))
    queries = next(refreshes).window.batch.context.origins
    asked, listed = (calls_of(monkeypatch, Client, name) for name in ("instant", "scrape_intervals"))

    *_, service = refreshes

    assert service.window.batch.context.origins == queries
    assert sum('job="db"' in query for _, query, _ in asked) <= most_queries and len(listed) <= 1
    assert [cause.entity for cause in service.analyze(None).causes[:1]] == ["db"] * bool(most_queries)
