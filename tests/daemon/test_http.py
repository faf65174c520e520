"""The API and its guard."""

import io
import json
import logging
import time
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rca_agent
from benchmarks.daemon_rig import alert
from connectors.errors import InputError
from connectors.names import format_series, parse_series
from rca_agent.daemon.health.logs import _Formatter
from rca_agent.daemon.interfaces.http import middleware
from rca_agent.daemon.interfaces.http.sessions import COOKIE, SESSION_SECONDS, Sessions
from rca_agent.evaluation.cases import load_case, read_cases

FRONT = 'latency_seconds{service="s0"}'
WEBHOOK = "/api/v1/alerts"


def ids(client, **query):
    return [one["id"] for one in client.get("/api/v1/incidents", params=query).json()["incidents"]]


def test_an_incident_has_no_report_until_it_is_analysed(rig):
    client = rig.client()
    rig.fault(ago=300)
    client.post(WEBHOOK, json={"alerts": [alert(rig.clock.now, service="s0")]})
    assert client.get("/api/v1/incidents/1").json()["report"] is None
    assert client.get("/api/v1/graph").status_code == 404
    rig.work()
    rig.service.learn()
    (listed,) = client.get("/api/v1/incidents").json()["incidents"]
    whole = client.get("/api/v1/incidents/1").json()
    assert listed["report"]["causes"][0]["entity"] == whole["revisions"][0]["cause"] == "s1"
    assert whole["report"]["charts"] and not listed["report"]["charts"]
    assert client.get("/api/v1/graph").json()["edges"]


def test_the_list_filters_and_pages(rig):
    client, now = rig.client(), rig.clock.now
    rig.send(
        alert(now, namespace="Shop"), alert(now, now, namespace="100%"), alert(now, namespace="x' OR 1--")
    )
    rig.service.confirm("1", "Payments")
    assert ids(client) == ["3", "2", "1"]
    assert ids(client, status="open") == ["3", "1"]
    assert ids(client, q="namespace=shop paym") == ids(client, cause="Payments") == ["1"]
    assert (ids(client, q="%"), ids(client, q="' OR")) == (["2"], ["3"])
    assert client.get("/api/v1/incidents?limit=2").json()["next"] == "2"
    assert ids(client, before="2") == ["1"]


def test_a_link_leads_from_an_alert_to_its_newest_incident(rig):
    client, now = rig.client(), rig.clock.now
    for sent in (alert(now, now, service="a b"), alert(now + 7200, service="a b")):
        rig.send({**sent, "fingerprint": "f00"})
        rig.clock.now += 7200
    for path in ("/alerts/f00", "/alerts?alertname=Slow&service=a+b&prometheus_replica=1"):
        assert client.get(path).headers["location"] == "/incidents/2"
    for path in ("/alerts/f01", "/alerts?service=a"):
        assert "Waiting for the alert" in client.get(path).text


def test_analysis_without_an_alert_now_and_long_ago(rig):
    rig.fault(ago=86_400 + 300, lasts=600)
    client = rig.client()
    assert client.post("/api/v1/analyze").json()["verdict"] == "no_anomaly"
    past = client.post("/api/v1/analyze", json={"target": FRONT, "at": rig.clock.now - 86_400}).json()
    assert past["causes"][0]["entity"] == "s1"
    rig.source.down, rig.clock.now = True, rig.clock.now + 60
    assert client.post("/api/v1/analyze").status_code == 503


def test_confirmed_incidents_export_as_cases_even_when_the_source_has_forgotten(rig, tmp_path):
    def exported(name):
        zipfile.ZipFile(io.BytesIO(client.get("/api/v1/cases").content)).extractall(tmp_path / name)
        return (tmp_path / name / "cases.jsonl").read_text()

    client = rig.client()
    rig.fault(ago=300)
    rig.send(alert(rig.clock.now, None, "HighLatency", service="s0"), alert(rig.clock.now, namespace="other"))
    rig.work()
    assert client.post("/api/v1/incidents/1/feedback", json={"cause": "s1"}).json()["confirmed_cause"] == "s1"
    rig.service.save_cases()
    rig.source.down = True
    exported("one")
    (case,) = read_cases(tmp_path / "one")
    batch = load_case(case)
    report = rca_agent.analyze(batch.frame, case.target, case.at, context=batch.context)
    assert (case.target, case.cause, report.causes[0].entity) == (FRONT, "s1", "s1")
    client.post("/api/v1/incidents/1/feedback", json={"cause": None})
    assert exported("none") == ""


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "says"),
    [
        ("POST", WEBHOOK, b"{", 400, "not a webhook payload"),
        ("POST", WEBHOOK, b'{"alerts": [{"labels": {"a": 1}}]}', 400, "$.alerts[0].labels"),
        ("POST", WEBHOOK, b'{"alerts": [{"labels": {"a": "\xff"}}]}', 400, "not a webhook payload"),
        ("POST", WEBHOOK, b'{"x":' + b"[" * 100_000, 400, "not a webhook payload"),
        ("POST", WEBHOOK, b" " * 200_001, 413, "max_body"),
        ("POST", WEBHOOK, iter([b" " * 200_001]), 413, "max_body"),
        ("GET", WEBHOOK, b"", 405, "docs/reference/api.md"),
        ("GET", "/api/v1/incidents/7", b"", 404, "no incident 7"),
        ("GET", "/api/v1/incidents/" + "9" * 30, b"", 404, "no incident"),
        ("GET", "/api/v1/incidents?status=burning", b"", 400, "'open'"),
        ("POST", "/api/v1/incidents/7/feedback", b'{"cause": "db"}', 404, "no incident 7"),
        ("POST", "/api/v1/incidents/7/feedback", b"{}", 400, "cause"),
        ("POST", "/api/v1/analyze", b'{"target": "latency_secnds"}', 400, "latency_secnds"),
        ("POST", "/api/v1/analyze", b'{"at": "2999-01-01T00:00:00Z"}', 400, "future"),
        ("POST", "/api/v1/analyze", b'{"at": "0001-01-01T00:00:00Z"}', 400, "1970"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str | int) else "",
)
def test_bad_requests_get_one_clear_message(rig, method, path, body, status, says):
    answer = rig.start(max_body=200_000).client().request(method, path, content=body)
    assert answer.status_code == status
    assert says in answer.json()["error"]


def test_overload_gets_503(rig, monkeypatch):
    client, payload = rig.client(), {"alerts": [alert(rig.clock.now)]}
    monkeypatch.setattr(middleware, "MAX_WEBHOOKS", 0)
    assert client.post(WEBHOOK, json=payload).status_code == 503
    monkeypatch.setattr(middleware, "MAX_WEBHOOKS", 1)
    assert [client.post(WEBHOOK, json=payload).status_code for _ in range(2)] == [200, 200]


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/api/v1/incidents", {"Host": "rebound.example"}, 403),
        ("GET", "/api/v1/incidents", {"Host": "rca.example:8790"}, 200),
        ("GET", "/api/v1/incidents", {"Host": "[::1]:8790"}, 200),
        ("GET", "/api/v1/incidents", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("GET", "/api/v1/incidents", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", WEBHOOK, {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
        ("POST", WEBHOOK, {"Origin": "http://localhost:3000"}, 403),
        ("POST", WEBHOOK, {"Origin": "null"}, 403),
        ("POST", WEBHOOK, {"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
        ("POST", WEBHOOK, {"Origin": "http://localhost"}, 200),
        ("POST", WEBHOOK, {"Host": "rca-agent.monitoring.svc"}, 200),
    ],
)
def test_other_sites_can_neither_read_nor_drive_it(rig, method, path, headers, status):
    client = rig.start(allowed_hosts=["RCA.example"]).client()
    assert client.request(method, path, headers=headers, json={"alerts": []}).status_code == status


def test_beyond_loopback_it_needs_a_token_unless_told_otherwise(rig):
    with pytest.raises(InputError, match="needs a token"):
        rig.start(listen=":8790")
    assert rig.start(listen=":8790", allow_unauthenticated=True).service.tokens == {}


def test_a_token_file_may_be_saved_by_any_editor(rig, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    assert rig.start(token_file=tmp_path / "token").service.tokens == {"full": "sesame"}


def test_with_a_token_only_the_probes_are_open(rig, monkeypatch):
    monkeypatch.setenv("RCA_AGENT_TOKEN", "sesame\n")
    client = rig.start().client()
    for path in ("/api/v1/incidents", "/metrics"):
        for shown, status in (("", 401), ("Bearer sesam", 401), ("Bearer sesame", 200)):
            assert client.get(path, headers={"Authorization": shown}).status_code == status
    assert client.post(WEBHOOK, json={"alerts": []}).status_code == 401
    assert client.get("/-/ready").status_code == client.get("/-/healthy").status_code == 200


def test_a_browser_signs_in_and_out(rig, monkeypatch):
    monkeypatch.setenv("RCA_AGENT_TOKEN", "sesame")
    client = rig.start().client()
    assert client.get("/alerts?a=b").headers["location"] == "/login?next=%2Falerts%3Fa%3Db"
    assert "failed=1" in client.post("/login", data={"token": "sésame"}).headers["location"]
    for asked, page in (
        ("/graph?q=a", "/graph?q=a"),
        ("//a.example", "/"),
        ("/\\a.example", "/"),
        ("/\t/a", "/"),
    ):
        answer = client.post("/login", data={"token": "sesame", "next": asked})
        assert answer.headers["location"] == page
    assert "HttpOnly" in answer.headers["set-cookie"] and "sesame" not in answer.headers["set-cookie"]
    assert client.get("/api/v1/incidents").status_code == 200
    client.post("/logout")
    assert client.get("/api/v1/incidents").status_code == 401


def test_a_cookie_counts_for_a_week_and_only_as_the_token_signed_it(rig, monkeypatch):
    def cookie(token, age):
        with monkeypatch.context() as earlier:
            earlier.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: int(time.time() - age))
            return Sessions(rig.folder).begin(token)

    def status(value):
        return client.get("/api/v1/incidents", headers={b"Cookie": f"{COOKIE}={value}".encode()}).status_code

    monkeypatch.setenv("RCA_AGENT_TOKEN", "sesame")
    client, good = rig.start().client(), cookie("sesame", SESSION_SECONDS - 3600)
    assert status(good) == 200
    for bad in ("", "é.é.é", "9" + good, cookie("sesame", SESSION_SECONDS + 60), cookie("other", 0)):
        assert status(bad) == 401


@pytest.mark.parametrize("as_json", [False, True])
def test_a_label_cannot_forge_a_log_line(as_json):
    record = logging.makeLogRecord(
        {"msg": "analysed", "levelname": "INFO", "fields": {"cause": "a\nb\x1b[2J"}}
    )
    line = _Formatter(as_json).format(record)
    assert line.isprintable() and r'"a\nb\u001b[2J"' in line


TEXT = st.text(st.characters() | st.sampled_from('"\\{}=,/\0\ud800'), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
TIME = st.builds(
    "{}{}".format, st.datetimes().map(lambda t: t.isoformat()), st.sampled_from(["Z", "+23:59", "-12:00"])
)
LABEL = (
    st.sampled_from(["alertname", "service", "pod", "namespace", "job", "__name__", "client", "server"])
    | TEXT
)
FIELDS = {
    "status": st.sampled_from(["firing", "resolved"]),
    "startsAt": TIME,
    "endsAt": TIME,
    "fingerprint": TEXT,
    "annotations": st.dictionaries(st.just("watched_series") | TEXT, TEXT, max_size=1),
    "generatorURL": TEXT.map("http://[?g0.expr=%{}".format),
}
ALERT = st.fixed_dictionaries(
    {"labels": st.dictionaries(LABEL, TEXT, min_size=1, max_size=4)}, optional=FIELDS
)
DAMAGED = st.builds(
    lambda one, key, value: {**one, key: value}, ALERT, st.sampled_from([*FIELDS, "labels"]), JSON
)
PAYLOAD = st.fixed_dictionaries(
    {"alerts": st.lists(ALERT | DAMAGED, min_size=1, max_size=2)}, optional={"groupKey": TEXT}
)


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )


def test_no_payload_gives_a_500(rig, examples):
    statuses = set()

    @seeded(examples)
    @given((PAYLOAD | JSON).map(lambda value: json.dumps(value).encode()) | st.binary())
    def post(body):
        answer = client.post(WEBHOOK, content=body)
        statuses.add(answer.status_code)
        for id in answer.json().get("incidents", ()):
            assert client.get(f"/api/v1/incidents/{id}").json()["alerts"]

    with rig.start(window="5m").client() as client:
        post()
    assert statuses == {200, 400}
    rig.work()
    assert [
        one.error for one in rig.store.incidents(limit=examples) if one.error and "internal" in one.error
    ] == []


def test_no_series_name_gives_a_crash(rig, examples):
    @seeded(examples)
    @given(
        TEXT,
        st.dictionaries(LABEL.filter(lambda key: key != "__name__"), TEXT.filter(bool), max_size=3),
        TEXT,
    )
    def ask(metric, labels, tail):
        assert parse_series(format_series("up", labels)) == ("up", labels)
        body = json.dumps({"target": format_series(metric, labels) + tail})
        assert client.post("/api/v1/analyze", content=body).status_code in (200, 400)

    with rig.start(window="5m").client() as client:
        ask()
