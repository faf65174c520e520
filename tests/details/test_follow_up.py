"""The daemon's follow-up job, with stores of logs and traces that work, fail, hang or never end."""

import sys
import threading
import tracemalloc
from dataclasses import replace

import pytest

from benchmarks.daemon_rig import alert
from connectors.errors import SourceError
from connectors.logs.model import LogComparison, LogEntry
from lab import standin
from lab.process import free_address, wait_for
from rca_agent.config import Config
from rca_agent.daemon.interfaces.ui.pages import details_version
from rca_agent.details.gather import Gatherer
from rca_agent.report.details import Logs
from tests.daemon.conftest import Rig
from tests.daemon.shop import Night
from tests.logs.loki_standin import Loki
from tests.logs.test_loki import a_million_lines


class LogStore:
    """Counts the readings, and says in each finding which one it is."""

    def __init__(self):
        self.readings, self.before_answering = 0, lambda: None

    def __call__(self, focus):
        self.readings += 1
        self.before_answering()
        for suspect in focus.suspects:
            yield Logs(suspect.entity, LogComparison(incident_lines=self.readings))


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.delenv("RCA_AGENT_TOKEN", raising=False)
    night = Night(Rig(tmp_path))
    night.fault("db", "cpu", -60)
    yield night
    night.rig.service.close()


def reading(night, finders, **more):
    service = night.rig.service
    service.follow_up = replace(service.follow_up, finders=finders, **more)
    return service


def details(night, id="1"):
    return night.store.incident(id).report.details


def fail():
    raise SourceError("the store is down.")


def test_details_follow_the_answer_and_are_renewed_ever_more_rarely(night):
    service = reading(night, {"logs": (store := LogStore())})
    night.fire("HighLatency", "web")
    assert (night.causes(), details(night), store.readings) == (["db"], None, 0)
    for time in range(0, 1200, 30):
        night.until(time)
        service.add_details()
    assert 3 <= store.readings <= 5 < len(night.store.revisions("1"))
    assert details(night).logs[0] == Logs("db", LogComparison(incident_lines=store.readings))
    assert night.store.incidents()[0].report.details == details(night)


def test_a_question_gets_details_too(night):
    service = reading(night, {"logs": LogStore()})
    id = service.ask("web latency")
    assert service.store.analyses.get(id).details is None
    service.add_details()
    assert service.store.analyses.get(id).details.logs[0].entity == "db"


def test_without_a_source_nothing_is_added(night):
    night.fire("HighLatency", "web")
    night.rig.service.add_details()
    assert details(night) is None


def test_work_that_a_restart_cut_short_is_done_afterwards_and_findings_stay(night):
    night.fire("HighLatency", "web")
    with pytest.raises(SystemExit):
        reading(night, {"logs": LogStore()}, wake=sys.exit).add_details()
    night.restart().rig.clock.now += 61
    night.rig.service.collect()
    reading(night, {"logs": LogStore()}).add_details()
    found = details(night)
    assert found.logs and details(night.restart()) == found


def test_a_failing_source_is_named_and_retried_and_takes_nothing_away(night):
    service = reading(night, {"logs": (store := LogStore())})
    night.fire("HighLatency", "web")
    for before_answering, lines, missing in ((fail, [], 1), (lambda: None, [2], 0), (fail, [2], 1)):
        store.before_answering = before_answering
        service.add_details()
        assert [one.comparison.incident_lines for one in details(night).logs[:1]] == lines
        assert [one.reason for one in details(night).missing] == ["the store is down."] * missing
        night.until(100 + 3 * (night.rig.clock() - night.zero))
    assert service.problems() == []


def test_a_waiting_alert_goes_before_any_details(night):
    service = reading(night, {"logs": (store := LogStore())})
    night.fire("HighLatency", "web")
    night.rig.send(alert(night.zero, None, "HighErrors", service="auth"))
    service.add_details()
    assert store.readings == 0


def test_a_source_that_hangs_holds_up_neither_alerts_nor_other_sources(night):
    stuck, seen, release = LogStore(), [], threading.Event()
    stuck.before_answering = lambda: release.wait(60)
    service = reading(
        night,
        {"traces": stuck, "logs": LogStore()},
        gatherer=Gatherer(deadline=1),
        wake=lambda: seen.append(night.store.incident("1").report),
    )
    night.fire("HighLatency", "web")
    service.add_details()
    assert [one.details.pending for one in seen] == [["traces", "logs"], ["traces"], []]
    assert len(set(map(details_version, seen))) == 3  # an open page follows
    night.fault("auth", "cpu", 100)
    second = night.until(160).fire("HighLatency", "auth")
    service.add_details()
    release.set()
    assert details(night, second).logs[0].entity == "auth"
    assert "an earlier query" in details(night, second).missing[0].reason
    assert stuck.readings == 1


def test_findings_on_a_former_suspect_are_not_shown_under_the_next(night):
    night.fire("HighLatency", "web")
    reading(night, {"logs": LogStore()}).add_details()
    stale = replace(details(night), suspects={"gone": "cpu"}, logs=[Logs("gone", LogComparison())])
    night.store.details.save(night.store.details.read_request(1), stale)
    assert details(night).logs == []


def test_an_alert_is_answered_while_the_job_waits_for_a_source(night):
    stuck, asked, release = LogStore(), threading.Event(), threading.Event()
    stuck.before_answering = lambda: (asked.set(), release.wait(60))
    job = threading.Thread(target=reading(night, {"logs": stuck}).add_details)
    night.fire("HighLatency", "web")
    job.start()
    assert asked.wait(60)
    night.fault("auth", "cpu", 100)
    night.until(160).fire("HighLatency", "auth")
    assert night.causes() == ["db", "auth"] and job.is_alive()
    assert "Still reading the logs." in night.rig.client().get("/incidents/1").text
    release.set()
    job.join()


def configure(night, url, timeout, **kinds):
    service = night.rig.service
    stores = {name: {"type": kind, "url": url, "timeout": timeout} for name, kind in kinds.items()}
    service.reload(lambda: Config(daemon=service.config.daemon, **stores))


def page_after_the_job(night):
    """The job must keep to a bounded memory."""
    tracemalloc.start()
    night.rig.service.add_details()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    return night.rig.client().get("/incidents/1").text


@pytest.mark.parametrize(("logs", "traces"), [("loki", "jaeger"), ("opensearch", "tempo")])
@pytest.mark.parametrize("misbehave", [None, standin.hanging, standin.endless])
def test_with_broken_stores_the_answer_comes_first_and_the_pages_say_so(night, logs, traces, misbehave):
    asked = []
    with standin.serve(lambda request: asked.append(request) or misbehave(request)) as url:
        configure(night, url if misbehave else free_address(), 0.5, logs=logs, traces=traces)
        night.fire("HighLatency", "web")
        assert (night.causes(), asked) == (["db"], [])
        page, client = page_after_the_job(night), night.rig.client()
        wait_for(lambda: client.get("/status").text.count("cannot be read") == 2, "the status page")
    assert "Could not read the logs" in page and "Could not read the traces" in page
    assert "<em>db</em>" in page and "the likely cause" in page


@pytest.mark.parametrize("floods", [False, True])
def test_the_page_shows_a_stores_new_line_or_that_it_sent_a_million(night, floods):
    lines = [LogEntry(night.zero - time, "INFO served") for time in range(1200, 0, -5)]
    lines += [
        LogEntry(night.zero - time, f"ERROR <script>disk full, password=hunter{time}") for time in range(50)
    ]
    loki = Loki(({"service_name": "db", "namespace": "shop"}, lines))

    def answer(request):
        return (a_million_lines if floods and request.path.endswith("range") else loki)(request)

    with standin.serve(answer) as url:
        configure(night, url, 30, logs="loki")
        night.fire("HighLatency", "web")
        page, client = page_after_the_job(night), night.rig.client()
        wait_for(lambda: f"Logs: {url}" in client.get("/status").text, "the status page")
    assert ("Could not read the logs" if floods else "ERROR &lt;script&gt;disk full") in page
    assert "hunter" not in page + client.get("/api/v1/incidents/1").text and "INFO served" not in page
