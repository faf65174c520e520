"""Jobs that run at the same time, each held at the point where the other does the most harm."""

import threading
from contextlib import contextmanager

import pytest

from benchmarks.daemon_rig import alert
from lab.process import wait_for
from rca_agent.daemon.answers.analyzer import Analyzer
from rca_agent.daemon.notifications import Notifier
from rca_agent.daemon.store.details import DetailStore
from tests.daemon.shop import dictate
from tests.details.test_follow_up import LogStore, reading
from tests.notifications.conftest import receiver, settled  # noqa: F401


@pytest.fixture
def says(night, monkeypatch):
    answers = dictate(monkeypatch, night.zero - 30)
    answers |= {"web": "db", "catalog": "db", "auth": "auth"}
    return answers


@pytest.fixture
def held(monkeypatch):
    """Runs `job` in a thread, which stands still for the block at its first call of `owner.name`."""

    @contextmanager
    def held(job, owner, name):
        reached, released, original = threading.Event(), threading.Event(), getattr(owner, name)

        def stop_once(*given, **named):
            if not reached.is_set():
                reached.set()
                assert released.wait(60)
            return original(*given, **named)

        monkeypatch.setattr(owner, name, stop_once)
        thread = threading.Thread(target=job)
        thread.start()
        try:
            assert reached.wait(60)
            yield
        finally:
            released.set()
            thread.join()

    return held


def post(night, service, end=None):
    return night.rig.send(alert(night.zero, end, "HighLatency", namespace="shop", service=service))[0]


def test_news_that_arrives_during_a_notification_is_sent(night, says, held):
    night.fire("HighLatency", "web")
    night.rig.service.confirm("1", "db")  # which calls for a look at the incident
    night.rig.clock.now += 30
    says["web"] = "payments"
    with held(night.rig.service.notify, Notifier, "notify"):
        night.rig.work()
        assert night.causes() == ["payments"] and len(night.told()) == 1
    night.rig.service.notify()
    assert night.told() == [("answered", "db"), ("revised", "payments")]


def test_a_message_of_the_old_settings_reaches_the_sender_of_the_new(night, says, held, receiver):  # noqa: F811
    server = receiver()
    settings = {"notifications": {"webhook": {"url": server.url}}}
    service = night.rig.start(**settings).service
    service.notifier.start()
    post(night, "web")
    with held(service.respond, Notifier, "notify"):
        service.reload(lambda: night.rig.config(**settings))
    wait_for(lambda: server.posts, "the message", 20)


def test_a_reload_during_a_slow_request_neither_repeats_nor_overtakes_it(night, says, receiver):  # noqa: F811
    server = receiver()
    server.may_answer.clear()
    settings = {"notifications": {"webhook": {"url": server.url}}}
    service = night.rig.start(**settings).service
    service.notifier.start()
    night.fire("HighLatency", "web")
    wait_for(lambda: server.posts, "the first request", 20)
    for _ in range(2):
        service.reload(lambda: night.rig.config(**settings))
    says["web"] = "payments"
    night.until(60)
    server.may_answer.set()
    settled(service.notifier)
    assert [one.body["event"] for one in server.posts] == ["answered", "revised"]


def test_an_incident_is_analysed_by_one_thread_while_another_takes_the_next(night, says, held):
    post(night, "web")
    with held(night.rig.service.respond, Analyzer, "analyze"):
        night.fire("HighCpu", "auth")
        assert [bool(one.report) for one in night.store.incidents()] == [True, False]
    assert night.causes() == ["db", "auth"] and len(night.store.revisions("1")) == 1


def test_an_alert_that_joins_during_an_analysis_gets_its_own_answer(night, says, held):
    post(night, "web")
    with held(night.rig.service.respond, Analyzer, "analyze"):
        assert post(night, "auth") == "1"
    assert [one.cause for one in night.store.incident("1").alerts] == ["db"]
    night.rig.work()
    assert night.told() == [("answered", "db"), ("answered", "auth")]


def test_an_alert_that_fires_again_during_the_last_look_keeps_its_incident_open(night, says, held):
    post(night, "web")
    night.until(60)
    post(night, "web", end=night.rig.clock.now)
    night.rig.clock.now += 30
    with held(night.rig.service.respond, Analyzer, "analyze"):
        post(night, "web")
    assert night.until(2000).store.incident("1").status == "open"
    assert night.told() == [("answered", "db")]


def test_an_incident_that_is_deleted_during_its_analysis_stays_away(night, says, held):
    night.restart(retention={"age": "1h"})
    post(night, "web", end=night.zero)
    with held(night.rig.service.respond, Analyzer, "analyze"):
        night.rig.clock.now += 4000
        night.rig.service.tidy()
    assert night.until(5000).causes() == [] and night.rig.service.problems() == []


def test_an_answer_that_changes_while_details_are_read_gets_its_own(night, says, held):
    service = reading(night, {"logs": LogStore()})
    night.fire("HighLatency", "web")
    with held(service.add_details, DetailStore, "save"):
        says["web"] = "payments"
        night.until(60)
    assert [one.entity for one in night.store.incident("1").report.details.logs] == ["payments"]
