"""Each trouble shows on every page and in the API, in readiness where it applies, and clears by itself."""

import sqlite3
import time
from contextlib import closing

import pytest

from benchmarks.daemon_rig import alert, container_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.sources import connect
from lab import servers
from lab.process import wait_for
from rca_agent.daemon.window.rolling import RollingWindow

PAGES = ("/", "/incidents/1", "/graph", "/why", "/status", "/alerts/0123", "/no-such-page")


def assert_shown(client, said):
    assert said in " ".join(client.get("/api/v1/status").json()["problems"])
    assert "rca_agent_problems 0" not in client.get("/metrics").text
    for path in PAGES:
        page = client.get(path).text
        assert "Needs attention" in page and said[1:] in page, path


def assert_well(client):
    assert client.get("/api/v1/status").json()["problems"] == []
    assert client.get("/-/ready").status_code == 200
    assert not [path for path in PAGES if "Needs attention" in client.get(path).text]


@pytest.fixture
def client(rig):
    rig.send(alert(rig.clock.now))
    rig.work()
    return rig.client()


@pytest.mark.parametrize(
    ("left", "said"),
    [
        (lambda frame, since: frame.loc[:since], "the data is stale"),
        (lambda frame, since: frame.iloc[:0, :0], "the source answers, but is empty"),
        (lambda frame, since: frame.iloc[:, :1], "most of the 8 series"),
    ],
)
def test_a_source_that_answers_without_news(rig, client, monkeypatch, left, said):
    fetch, since = rig.source.fetch, rig.clock.now
    assert_well(client)
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(rig.source, "fetch", lambda *span: Batch(left(fetch(*span).frame, since)))
        for _ in range(2):
            rig.work(after=30)
        assert_shown(client, said)
        assert client.get("/-/ready").status_code == 200
    rig.work(after=30)
    assert_well(client)


def test_a_prometheus_without_new_samples_is_stale_within_two_refreshes(rig, start):
    last = time.time() // 15 * 15 - 3600
    prometheus = start(servers.prometheus, history=container_history(pods=3, end=last, rows=120, burning=0))
    for phase in range(1, 30, 7):
        rig.clock.now = last + 30 - 90 + phase
        source = connect([PrometheusSettings(url=prometheus.url)], rig.clock)
        window, stale = RollingWindow(source, rig.service.config.daemon, rig.clock), []
        for _ in range(5):  # three before a second scrape is missed, and two after
            window.refresh()
            stale.append("stale" in (window.freshness.problem or ""))
            rig.clock.now += 30
        assert stale[:3] == [False] * 3 and stale[-1]


@pytest.mark.parametrize(("lag", "stale"), [(90, False), (780, True)])
def test_a_source_that_is_always_late_is_stale_only_past_any_usual_delay(rig, monkeypatch, lag, stale):
    fetch = rig.source.fetch
    monkeypatch.setattr(
        rig.source, "fetch", lambda start, end, step: fetch(start, min(end, rig.clock.now - lag), step)
    )
    for _ in range(3):
        rig.work(after=30)
        assert bool(rig.service.problems()) == stale


@pytest.mark.parametrize("step", ["15s", "5m"])
def test_an_outage_and_the_analysis_that_it_failed(rig, client, step):
    rig.start(step=step).work()
    client, rig.source.down = rig.client(), True
    for _ in range(2):
        rig.work(after=30)
    rig.send(alert(rig.clock.now, None, "Other"))
    rig.work()
    assert_shown(client, "Prometheus is unreachable")
    assert len(rig.service.problems()) == 1
    rig.source.down, rig.clock.now = False, rig.clock.now + 30
    rig.service.collect()
    assert_well(client)


def overwrite(path, table, content=None):
    """Its first page, which is returned."""
    with closing(sqlite3.connect(path)) as db:
        [[size]] = db.execute("PRAGMA page_size")
        [[page]] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,))
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        before = file.read(size)
        file.seek((page - 1) * size)
        file.write(content or bytes(size))
    return before


@pytest.mark.parametrize("table", ["alerts", "incidents", "graphs"])
def test_a_corrupt_store(rig, client, table):
    path = rig.store.database.path
    rig.service.close()
    whole = overwrite(path, table)
    client = rig.start().client()
    unready = wait_for(lambda: client.get("/-/ready").json().get("error"), "the inspection")
    assert "corrupt" in unready and "restore" in unready and client.get("/-/ready").status_code == 503
    assert_shown(client, "the store is corrupt")
    delivery = {"alerts": [alert(rig.clock.now, None, "Other")]}
    assert client.post("/api/v1/alerts", json=delivery).status_code == (200 if table == "graphs" else 503)
    overwrite(path, table, whole)
    wait_for(lambda: client.get("/-/ready").is_success, "the next inspection")
    assert_well(client)
    assert client.post("/api/v1/alerts", json=delivery).status_code == 200


def test_no_alert_is_acknowledged_into_a_file_that_was_removed(rig, client):
    rig.store.database.path.unlink()
    assert client.post("/api/v1/alerts", json={"alerts": [alert(rig.clock.now)]}).status_code == 503
    assert "Restart the daemon" in client.get("/-/ready").json()["error"]
    assert "was removed" in client.get("/status").text
