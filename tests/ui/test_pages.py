"""States that are slow to reach with a browser."""

import threading

import pytest
from fastapi.testclient import TestClient

from benchmarks.simulator import simulate
from connectors.errors import SourceError
from connectors.protocol import Batch
from connectors.replay import Replay
from connectors.sources import Sources
from lab.process import wait_for
from rca_agent.config import load_config
from rca_agent.daemon.alerts.triggers import WATCHED_SERIES
from rca_agent.daemon.incident import Alert, Delivery, fingerprint_of, utc
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.service import Service

WORLD = simulate("cpu", services=10, rows=120)
NOW = float(WORLD.frame.index[-1])


@pytest.fixture
def service(tmp_path):
    sources = Sources([("recording", Replay(Batch(WORLD.frame)))])
    service = Service(load_config(data_dir=str(tmp_path)), sources, clock=lambda: NOW)
    yield service
    service.close()


@pytest.fixture
def client(service):
    return TestClient(create_app(service), base_url="http://localhost")


def fire(service, namespace="shop"):
    labels = {"alertname": f"Slow-{namespace}", "namespace": namespace}
    alert = Alert(fingerprint_of(labels), "firing", labels, utc(NOW), None, {WATCHED_SERIES: WORLD.target})
    service.receive(Delivery([alert], group=namespace))


def test_pages_without_content_say_what_to_do(client):
    assert "route to paste into Alertmanager" in client.get("/").text
    assert "has not reached the daemon yet" in client.get("/alerts/0123").text
    assert "once there is enough history" in client.get("/graph").text


def test_an_incident_waits_for_its_answer(service, client):
    fire(service)
    waiting = client.get("/incidents/1").text
    assert "Analysing…" in waiting
    service.respond()
    answered = client.get("/incidents/1").text
    assert f"<em>{WORLD.causes[0]}</em>" in answered
    assert client.get("/incidents/1?format=markdown").text.startswith(f"# {WORLD.causes[0]} is")


def test_a_failed_analysis_says_why(service, client, monkeypatch):
    def unreachable(*_):
        raise SourceError("the source is down. Start it.")

    monkeypatch.setattr(Replay, "fetch", unreachable)
    fire(service)
    service.respond()
    for path in ("/", "/incidents/1", "/status"):
        assert "source is down" in client.get(path).text
    assert client.post("/why").status_code == 503


def test_the_status_page_does_not_wait_for_a_source_that_hangs(service, client, monkeypatch):
    released, survey = threading.Event(), Sources.survey
    monkeypatch.setattr(Sources, "survey", lambda sources: released.wait(30) and survey(sources))
    assert "have not answered yet" in client.get("/status").text
    released.set()
    wait_for(lambda: "<h2>recording</h2>" in client.get("/status").text, "the survey")


def test_the_status_page_shows_a_surveys_error_and_recovers(service, client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Sources, "survey", lambda _: {}["no such reply"])
        wait_for(lambda: "(KeyError)" in client.get("/status").text, "the error")
        assert "Needs attention" in client.get("/status").text
    wait_for(lambda: "<h2>recording</h2>" in client.get("/status").text, "the next survey")


def test_a_quiet_time_has_nothing_abnormal(service, client):
    service.collect()
    question = {"series": WORLD.target, "at": utc(WORLD.onset - 120).isoformat()}
    answer = client.post("/why", data=question)
    assert "This series did not change" in answer.text
    assert client.get(f"{answer.url.path}?format=json").json()["verdict"] == "no_anomaly"
    assert "Choose one of" in client.get(f"{answer.url.path}?format=pdf").text


@pytest.mark.parametrize(
    ("path", "form", "status", "said"),
    [
        ("/incidents/9", None, 404, "There is no incident 9"),
        ("/incidents/1?revision=x", None, 404, "no such revision"),
        ("/?before=x", None, 404, "ids are numbers"),
        ("/incidents/1/feedback", {"cause": "a\nb"}, 400, "one line"),
        ("/why", {"at": "noon"}, 400, "is not a time"),
        ("/why", {"at": "0001-01-01T00:00"}, 400, "is not a time"),
        ("/why", {"at": "9999-01-01T00:00"}, 400, "in the future"),
        ("/why", {"series": "no-such-series"}, 400, "no-such-series"),
        ("/why/9", None, 404, "no such answer"),
        ("/alerts/0123?at=noon", None, 400, "is not a time"),
        ("/incidents/1?skip=-1", None, 400, "skip"),
    ],
)
def test_bad_input_gets_a_page_that_explains(service, client, path, form, status, said):
    fire(service)
    response = client.post(path, data=form) if form else client.get(path)
    assert (response.status_code, said in response.text) == (status, True)
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
