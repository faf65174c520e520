"""A daemon that restarts beside a real Prometheus goes on as if it had never stopped."""

import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.daemon_rig import Clock
from connectors.prometheus import snapshot
from connectors.prometheus.api.client import Client
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming import namer
from lab import servers
from rca_agent.config import Config
from rca_agent.daemon import service as service_module
from rca_agent.daemon.service import Service
from rca_agent.daemon.window import rolling
from tests.prometheus.tools import END, History, gauge

ROWS, STOP, RESTART = 120, 100, 112  # the daemon is down between the last two


def time_of(row):
    return END - (ROWS - 1 - row) * 15


@pytest.fixture(scope="module")
def prometheus(start):
    history, random = History(), np.random.default_rng(0)

    def samples(values, first=0, last=ROWS):
        return gauge(lambda row: float(values[row]) if first <= row < last else None, ROWS)

    def pod(name, node="n1", first=0, last=ROWS, burns_from=ROWS):
        labels = {"namespace": "shop", "pod": name, "container": "app", "node": node}
        cores = random.gamma(100, 0.002, ROWS) + 1.5 * (np.arange(ROWS) >= burns_from)
        history.has("container_cpu_usage_seconds_total", samples(15 * cores.cumsum(), first, last), **labels)
        memory = samples(random.normal(2e8, 1e6, ROWS).round(), first, last)
        history.has("container_memory_working_set_bytes", memory, **labels)

    pod("db-0", burns_from=STOP + 2)
    pod("web-5d8f7c9b6d-x2x4z", last=STOP + 4)
    pod("web-6c9f7c9b6d-b2b4z", first=STOP + 3)
    pod("queue-0", last=STOP + 3)
    pod("queue-0", node="n2", first=STOP + 7)
    pod("retired-0", last=STOP + 5)
    pod("new-0", first=STOP + 5)
    # Once cAdvisor has lost this pod, its process's own memory must not take the place of the container's.
    pod("cache-0", last=STOP - 8)
    memory = samples(random.normal(1e8, 1e6, ROWS).round())
    history.has("process_resident_memory_bytes", memory, namespace="shop", pod="cache-0", job="cache")
    return start(servers.prometheus, history=history)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def daemon(prometheus, clock, tmp_path):
    """`daemon(folder, row)` starts one, and has it read up to that row."""

    def start(folder, row, **source):
        settings = {"data_dir": tmp_path / folder, "window": "1h"}
        service = Service(Config(sources=[{"url": prometheus.url, **source}], daemon=settings), clock=clock)
        running.callback(service.close)
        read_up_to(row, service, clock)
        return service

    with ExitStack() as running:
        yield start


def read_up_to(row, service, clock):
    clock.now = time_of(row) + 6
    service.refresh()
    service.window.save()


def run_until_the_stop(daemon, clock, folder):
    service = daemon(folder, STOP - 20)
    for row in range(STOP - 19, STOP + 1):
        read_up_to(row, service, clock)
    return service


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def assert_same_window(one, other):
    frames = [service.window.batch.frame for service in (one, other)]
    pd.testing.assert_frame_equal(*frames, check_like=True, check_exact=True)
    first, second = (service.window.batch.context for service in (one, other))
    assert set(first.placement) == set(second.placement)
    assert replace(first, placement=()) == replace(second, placement=())


def test_series_that_appear_vanish_or_move_meanwhile_give_the_same_answer(daemon, clock, monkeypatch):
    run_until_the_stop(daemon, clock, "restarted").close()
    steady = run_until_the_stop(daemon, clock, "steady")
    for row in range(STOP + 1, RESTART + 1):
        read_up_to(row, steady, clock)
    fetched = calls_of(monkeypatch, Client, "range")

    restarted = daemon("restarted", RESTART)

    assert {given[2].start for given in fetched} == {time_of(STOP - 2)}
    assert_same_window(restarted, steady)
    context = restarted.window.batch.context
    assert {place.node for place in context.placement if place.pod == "queue-0"} == {"n1", "n2"}
    assert [(change.entity, change.kind) for change in context.changes] == [("shop/web", "rollout")]
    assert {"shop/new", "shop/retired"} <= {info.entity for info in context.series.values()}
    target = 'cpu_cores{namespace="shop",pod="db-0",service="db"}'
    report = restarted.analyze(target)
    assert report.top_cause.entity == "db" and report == steady.analyze(target)


def test_known_series_are_not_measured_counted_or_named_again(daemon, monkeypatch):
    daemon("data", STOP - 2).close()
    queries, named = calls_of(monkeypatch, Client, "instant"), calls_of(monkeypatch, namer, "identify")

    restarted = daemon("data", STOP)

    assert restarted.window.end == time_of(STOP) and not named
    assert not [query for _, query, _ in queries if "container_cpu_usage_seconds_total{pod!=" in query]


def test_series_are_counted_again_after_a_long_pause(daemon, monkeypatch):
    daemon("data", 30).close()
    counted = calls_of(monkeypatch, Client, "count")
    daemon("data", STOP)
    assert counted


def test_restored_names_do_not_hide_that_a_query_has_changed(daemon, monkeypatch):
    daemon("data", STOP - 12).close()
    query = Signal.plain_query  # a rate now looks further back, as for a longer scrape interval
    monkeypatch.setattr(Signal, "plain_query", lambda signal, step: query(signal, 20 * step))
    monkeypatch.setattr(rolling, "_MAX_MISMATCH", 1)  # so that the values cannot tell
    monkeypatch.setattr(rolling, "_MAX_MISMATCH_IN_GROUP", 1)

    assert_same_window(daemon("data", STOP - 10), daemon("fresh", STOP - 10))


@pytest.mark.parametrize("fault", ["damaged", "missing", "other version", "other profiles"])
def test_the_samples_are_kept_if_the_names_cannot_be_used(daemon, monkeypatch, tmp_path, fault):
    (profiles := tmp_path / "profiles.yaml").write_text("{}")
    daemon("data", STOP - 12, profiles=[profiles]).close()
    with closing(sqlite3.connect(tmp_path / "data" / "window.db")) as db, db:
        if fault == "damaged":
            [(packed,)] = db.execute("SELECT packed FROM snapshot")
            db.execute("UPDATE snapshot SET packed = ?", (packed[:200] + b"damage" + packed[206:],))
        elif fault == "missing":
            db.execute("DROP TABLE snapshot")
    if fault == "other version":
        monkeypatch.setattr(snapshot, "_code_digest", lambda: b"other")
    elif fault == "other profiles":
        profiles.write_text("cadvisor: {title: Containers}")
    fetched, named = calls_of(monkeypatch, Client, "range"), calls_of(monkeypatch, namer, "identify")

    restarted = daemon("data", STOP - 10, profiles=[profiles])

    assert named and {given[2].start for given in fetched} == {time_of(STOP - 14)}
    assert_same_window(restarted, daemon("fresh", STOP - 10, profiles=[profiles]))
    restarted.close()
    named.clear()
    daemon("data", STOP - 10, profiles=[profiles])
    assert not named


@pytest.mark.parametrize("slow_rows", [ROWS, 30], ids=["another server", "a new interval"])
def test_a_slower_scrape_is_noticed_at_the_restart(
    daemon, start, prometheus, tmp_path, monkeypatch, slow_rows
):
    """The second case starts without the copy, as the manual advises."""
    history, first_slow = History(), STOP - slow_rows
    seconds = gauge(lambda row: 3.0 * row if row < first_slow or row % 4 == 0 else None, ROWS)
    for metric in ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes"):
        history.has(metric, seconds, namespace="shop", pod="db-0", container="app")
    daemon("data", STOP - 2).close()
    if first_slow > 0:
        (tmp_path / "data" / "window.db").unlink()
    monkeypatch.setattr(service_module, "cache_key", lambda _, key=service_module.cache_key: key(same))
    same = Config(sources=[{"url": prometheus.url}], daemon={"window": "1h"})

    window = daemon("data", STOP + 4, url=start(servers.prometheus, history=history).url).window

    assert window.step == 60
    assert window.batch.frame.filter(like="cpu_cores").iloc[-1].tolist() == pytest.approx([0.2])
