"""Labels, operations and stored findings show only what is harmless, wherever they are read."""

import json
import re
import zlib
from dataclasses import replace

import pytest

from connectors.logs.model import LogComparison, LogEntry, LogPattern, Subject
from connectors.logs.search import compare_logs
from connectors.logs.settings import LogSettings
from connectors.names import format_series, quote
from connectors.prometheus import promql
from connectors.redaction.policy import STRICT, Policy
from connectors.traces.results import OperationChange, OperationComparison
from lab import standin
from rca_agent.config.details import DetailSettings
from rca_agent.daemon.follow_up.cases.saved import saved_text
from rca_agent.daemon.incident import Alert
from rca_agent.daemon.interfaces.mcp.details import of_details
from rca_agent.daemon.redaction import redacted
from rca_agent.daemon.store.codec import pack
from rca_agent.report.details import Details, Logs, Missing, Part
from rca_agent.report.label_redaction import redact_alert_label
from rca_agent.report.redaction import redact_details
from tests.daemon.conftest import Rig
from tests.daemon.shop import Night
from tests.logs.loki_standin import Loki
from tests.logs.samples import INCIDENT, QUIET
from tests.notifications.conftest import ONSET, settled

SECRET, PATH = "Lindqvist", "/reset?to=Lindqvist"


def part(labels, query=""):
    return Part("db", "cpu", labels, 1, None, 0.1, 0.9, "cores", False, query)


def details(**found):
    return Details(0, {"db": "cpu"}, (0, 1), (1, 2), **found)


LINE = f"ERROR cannot save {SECRET}"
PATTERN = LogPattern(
    LINE, "error", 9, 0, True, True, None, 0, LINE, f'{{a="b"}} |= "{LINE}"', f"http://l/{SECRET}"
)
SQL = f"-- name: GetPay\nSELECT * FROM payroll WHERE owner = '{SECRET}'"
UNGUARDED = details(
    parts=[part({"path": PATH}, f"sum(cpu{{path={quote(PATH)}}})")],
    logs=[
        Logs(
            "db",
            LogComparison(
                (PATTERN,),
                notes=(f"The store's answer may be incomplete: {LINE}.",),
                query='{a="b"}',
                link="http://l/all",
            ),
        )
    ],
    traces=[OperationComparison("db", changes=(OperationChange("db", SQL, SQL, "latency", 0.1, 1, 1, 1),))],
    missing=[Missing("logs", None, f"http://l refused the query (400 {LINE}). Check the settings.")],
)


@pytest.mark.parametrize(
    ("label", "value", "expected"),
    [
        ("route", "/api/v1/orders/{id}", "/api/v1/orders/{id}"),
        ("view_path", "orders/<int:id>/", "orders/<int:id>/"),
        ("path", "/users/gallery/orders", "/users/<*>/orders"),
        ("uri", "/reset%3Ftoken%3DZq7", "/<*>"),
        ("span_name", "SELECT id FROM orders WHERE name = 'ann'", "SELECT id FROM orders WHERE name = ?"),
        ("method", "POST", "POST"),
        ("code", "503", "503"),
        ("grpc_code", "DeadlineExceeded", "DeadlineExceeded"),
        ("zip_code", "503", "<*>"),
        ("version", "1.5.0", "1.5.0"),
        ("version", "Zq7hunterX9", "<*>"),
        ("pod", "zork-7d9f8b6c5d-x2x9k", "zork-7d9f8b6c5d-x2x9k"),
        ("instance", "https://app:Zq7@db/health?key=Zq7", "<*>"),
        ("user", "gallery", "<*>"),
        ("client_ip", "81.2.69.142", "<*>"),
        ("queue", "orders", "orders"),
        ("anything", "ann@example.com", "<*>"),
    ],
)
def test_a_parts_label(label, value, expected):
    once = redact_details(details(parts=[part({label: value})]))
    assert once.parts[0].labels[label].removeprefix("https://").removesuffix("/health?<*>") == expected
    assert redact_details(once) == once


@pytest.mark.parametrize(
    ("labels", "query", "expected"),
    [
        (
            {"path": PATH},
            f'sum(a{{path="{PATH}"}}) / sum(b{{path="{PATH}"}}) * 2',
            r'sum by (path) (a{path=~"/reset\\?.*"}) / sum by (path) (b{path=~"/reset\\?.*"}) * 2',
        ),
        (
            {"error": SECRET},
            f'sum(a{{error="{SECRET}"}}) / sum(b)',
            'sum by (error) (a{error=~".+"}) / on () group_left () sum(b)',
        ),
    ],
)
def test_a_parts_query_finds_the_hidden_value_in_prometheus(labels, query, expected):
    assert redact_details(details(parts=[part(labels, query)])).parts[0].query == expected
    assert promql.parse(expected)


def test_a_link_searches_by_the_shown_words_and_survives_the_guard():
    lines = [LogEntry(INCIDENT.start + 1, "ERROR pool exhausted for zork after 5 ms, status 503")]
    with standin.serve(Loki(({"service_name": "db"}, lines))) as url:
        found = compare_logs(LogSettings(type="loki", url=url), Subject("db"), QUIET, INCIDENT)
    assert '|= "ERROR pool exhausted for"' in found.patterns[0].query and "zork" not in repr(found)
    assert redact_details(details(logs=[Logs("db", found)])).logs[0].comparison == found


def test_a_link_that_holds_hidden_words_gives_way_to_that_of_all_lines():
    [pattern] = redact_details(UNGUARDED).logs[0].comparison.patterns
    assert (pattern.template, pattern.count, pattern.link) == ("ERROR cannot save <*>", 9, "http://l/all")


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.delenv("RCA_AGENT_TOKEN", raising=False)
    night = Night(Rig(tmp_path))
    night.fault("db", "cpu", -60)
    night.fire("HighLatency", "web")
    yield night
    night.rig.service.close()


def all_that_is_shown(night):
    client, found = night.rig.client(), night.store.incident("1")
    pages = [client.get(path).text for path in ("/incidents/1", "/api/v1/incidents/1", "/api/v1/incidents")]
    files = [saved_text(found, format) for format in ("text", "markdown", "html", "json")]
    return [*pages, *files, repr(of_details(found.report))]


def test_findings_are_guarded_before_they_are_stored(night):
    service = night.rig.service
    finders = {
        name: lambda _, name=name: iter(getattr(UNGUARDED, name)) for name in ("parts", "logs", "traces")
    }
    service.follow_up = replace(service.follow_up, finders=finders)
    service.add_details()
    with night.store.database.read() as db:
        [stored] = db.execute("SELECT findings FROM details").fetchone()
    assert b"cannot save" in zlib.decompress(stored) and SECRET.encode() not in zlib.decompress(stored)


def test_stored_findings_are_guarded_by_the_settings_in_force(night):
    with night.store.database.write() as db:
        db.execute("UPDATE details SET findings = ?, periods = ?", (pack(UNGUARDED), pack([])))
    assert all("cannot save" in text and SECRET not in text for text in all_that_is_shown(night))

    service, config = night.rig.service, night.rig.service.config
    service.reload(lambda: config.model_copy(update={"details": DetailSettings(raw_examples=True)}))
    assert night.store.incident("1").report.details.logs[0].comparison.patterns[0].example == LINE
    service.reload(lambda: config)
    assert SECRET not in "".join(all_that_is_shown(night))


@pytest.mark.parametrize("include_logs", [False, True])
def test_no_channel_gets_a_secret_and_sql_only_when_asked_for(receiver, notifier, incident, include_logs):
    hook, chat, plain = receiver(), receiver(), incident()
    sender = notifier(webhook={"url": hook.url}, slack={"url": chat.url}, include_logs=include_logs)
    alerts = [Alert("f", "firing", {"alertname": "Slow", "path": PATH}, ONSET)]
    sender.notify(replace(plain, alerts=alerts, report=replace(plain.report, details=UNGUARDED)))
    settled(sender)
    for sent in (json.dumps(server.posts[0].body) for server in (hook, chat)):
        assert SECRET not in sent and "/reset" in sent and "SELECT" in sent
        assert ("payroll" in sent) == include_logs


@pytest.mark.parametrize(
    ("label", "value", "expected"),
    [
        ("team", "Zork Platform", "Zork Platform"),
        ("name", "postgresql@14-main.service", "postgresql@14-main.service"),
        ("route", "/zork/{id}", "/zork/{id}"),
        ("path", "/zork/Zq7hunterX9?to=ann", "/zork/<*>"),
        ("user_id", "ann", "<*>"),
        ("recipient", "ann@example.com", "<*>"),
        ("target", "postgres://app:Zq7@db", "<*>"),
    ],
)
def test_an_alerts_label(label, value, expected):
    assert redact_alert_label(label, value, STRICT).removeprefix("postgres://") == expected


def test_an_alerts_hidden_value_leaves_its_annotations_and_its_series(incident):
    plain, series = incident(), format_series("Slow", {"path": PATH})
    alert = Alert("f", "firing", {"path": PATH}, ONSET, annotations={"summary": f"{PATH} is slow"})
    report = replace(plain.report, target=series, charts={series: plain.report.charts["cpu"]})
    found = redacted(replace(plain, alerts=[alert], report=report), Policy())
    assert SECRET not in repr(found)
    assert found.alerts[0].annotations == {"summary": "/reset?<*> is slow"}
    assert found.report.charts[found.report.target] == plain.report.charts["cpu"]


def test_an_alerts_hidden_value_leaves_its_links(incident):
    links = {
        "dashboard": "https://grafana.example/d/7?var-user=ann%40example.com",
        "logs": "https://grafana.example/explore?q=user%3D%22ann%40example.com%22",
    }
    alert = Alert("f", "firing", {"user": "ann@example.com"}, ONSET, annotations=links)
    assert redacted(replace(incident(), alerts=[alert]), Policy()).alerts[0].annotations == {
        name: link.replace("ann%40example.com", "<*>") for name, link in links.items()
    }


@pytest.mark.parametrize(
    "matcher", ['user=~"ann@example[.]com|bob"', 'user = "ann@example.com"', 'user!="bob"']
)
def test_a_hidden_labels_values_leave_the_alerts_expression(incident, matcher):
    rule = f'logins{{job=~"web|api",{matcher}}} > 3'
    alert = Alert("f", "firing", {"user": "ann@example.com"}, ONSET, expression=rule)
    expression = redacted(replace(incident(), alerts=[alert]), Policy()).alerts[0].expression
    assert re.fullmatch(r'logins\{job=~"web\|api",user(=~|=|!=)"<\*>"\} > 3', expression)
