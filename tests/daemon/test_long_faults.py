"""A fault that is older than the window, which here is an hour long."""

import pytest

from connectors.errors import SourceError
from rca_agent.daemon.window import longer_window, rolling
from rca_agent.report.model import blamed

HOUR = 3600


@pytest.fixture
def steps(night, monkeypatch):
    """Of each fetch, with its number of rows."""

    def fetch(start, end, step):
        fetched.append((step, (end - start) // step + 1))
        return original(start, end, step)

    fetched, original = [], night.shop.fetch
    monkeypatch.setattr(night.shop, "fetch", fetch)
    return fetched


@pytest.mark.parametrize(("hours", "step"), [(0.9, 60), (2, 60), (8, 240)])
def test_a_long_fault_is_named_with_its_start(night, hours, step):
    night.fault("db", "cpu", -hours * HOUR)
    report = night.rig.service.analyze("web")
    assert blamed(report) == "db"
    assert report.onset.timestamp() == pytest.approx(night.zero - hours * HOUR, abs=2 * step)


def test_what_broke_looks_further_only_while_something_alerts(night, steps):
    night.fault("db", "cpu", -2 * HOUR)
    night.rig.service.analyze()
    assert {step for step, _ in steps} == {15}

    night.fire("HighLatency", "web")
    assert night.causes() == ["db"]
    assert blamed(night.rig.service.analyze()) == "db"


def test_a_fresh_fault_needs_no_longer_window(night, steps):
    night.fault("db", "cpu", -300)
    night.fire("HighLatency", "web")
    assert night.causes() == ["db"]
    assert {step for step, _ in steps} == {15}


def test_a_fault_that_is_over_is_not_dug_up(night):
    night.fault("db", "cpu", -3 * HOUR, -1.5 * HOUR)
    assert night.rig.service.analyze("web").verdict == "no_anomaly"


def test_a_longer_window_is_read_once(night, steps):
    night.fault("db", "cpu", -2 * HOUR)
    night.rig.service.analyze("web")
    night.until(120)
    steps.clear()
    assert blamed(night.rig.service.analyze("web")) == "db"
    assert sum(rows for step, rows in steps if step > 15) <= 5


def test_a_large_system_gets_fewer_rows_and_hours(night, steps, monkeypatch):
    night.rig.work()
    size = night.rig.service.window.batch.frame.size
    monkeypatch.setattr(longer_window, "_MAX_SAMPLES", 5 * size)
    monkeypatch.setattr(rolling, "_LONGER_WINDOW_SAMPLES", size // 3)
    night.rig.service.analyze("web")
    assert {step for step, _ in steps} == {15, 240}
    assert night.rig.service.window._longer[4].span == 4 * HOUR


def test_a_young_source_is_not_asked_for_more(night, steps):
    night.shop.first = night.zero - 600
    night.rig.service.analyze("web")
    assert {step for step, _ in steps} == {15}


def test_the_first_answer_stands_if_the_longer_window_cannot_be_read(night, monkeypatch):
    def fetch(start, end, step):
        if step > 15:
            raise SourceError("the query is too large.")
        return original(start, end, step)

    original = night.shop.fetch
    monkeypatch.setattr(night.shop, "fetch", fetch)
    report = night.rig.service.analyze("web")
    assert report.top_cause is None and report.notes[-1].endswith("the query is too large.")
