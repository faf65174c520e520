"""The size of a result, its honesty, and where it puts foreign text."""

import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from mcp.types import CallToolResult, TextContent

from connectors.context import Origin
from connectors.logs.model import LogComparison, LogPattern
from connectors.traces.results import ExampleTrace, OperationChange, OperationComparison
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon.incident import Alert, Incident
from rca_agent.daemon.interfaces.mcp.answers import of_incident, of_report
from rca_agent.daemon.interfaces.mcp.tools import Tools
from rca_agent.demo import answer
from rca_agent.report.details import Details, Logs, Missing, Move, Part, Recurrence
from tests.report import samples

MARK = "zq"
HIDDEN = "\U000e0041\u200b\u202e\ufe0f\x1b"  # a tag letter, and others that a person cannot see


class Stored:
    def __init__(self, incident, problems=()):
        self.incident, self.problems = lambda id, alert: incident, lambda: list(problems)


def details_of(text, count, query):
    part = Part(text, text, {text: text}, 0.99, 0.2, 0.1, 0.9, "seconds", True, query)
    pattern = LogPattern(text, "error", 70, 0, False, True, None, samples.START, text + "7", query, text)
    change = OperationChange(text, text, text, "latency", 0.01, 0.5, 1, 9, (ExampleTrace(text, text, 1),) * 3)
    move = Move(text, text, "rose", samples.START, Origin(query))
    return Details(
        samples.START,
        {text: text},
        (0, 1),
        (1, 2),
        [Recurrence(move, [1, 7], "well", move)] * count,
        [part] * count,
        [Logs(text, LogComparison((pattern,) * count, notes=(text,)))],
        [OperationComparison(text, text, 9, 9, (change,) * count, text)],
        [Missing("logs", text, text)] * count,
    )


def incident_of(text, count, query, verdict="cause_found"):
    """Every text that a system can choose is `text`, and every list has `count` items."""
    report = samples.report(text, others=count, remark=text)
    charts = {name: replace(chart, origin=Origin(query)) for name, chart in report.charts.items()}
    first = report.causes[0]
    moved = [replace(first.evidence[0], series=f"{text}{n}", instance=text) for n in range(count)]
    charts |= dict.fromkeys((one.series for one in moved), charts[first.series])
    cause = replace(first, evidence=moved, links=first.links * count, changes=first.changes * count)
    cause = replace(cause, series=moved[0].series)
    report = replace(
        report,
        verdict=verdict,
        target=moved[-1].series,
        causes=[cause, *[replace(cause, independent=True)] * count],
        affected=moved,
        notes=[text] * count,
        charts=charts,
        details=details_of(text, count, query),
    )
    labels = {"alertname": text, **{f"{text}{n}": text for n in range(min(count, 5))}}
    alert = Alert(text, "firing", labels, report.at, None, {"summary": text}, text, verdict, text, 0.5)
    return Incident("1", "open", report.at, [alert] * count, report, 1, text, text, count)


texts = st.builds(
    lambda piece, times: MARK + piece * times,
    st.text(st.sampled_from(f'a "\\\n漢😀{HIDDEN}') | st.characters(codec="utf-8"), max_size=5),
    st.integers(1, 600),
)
verdicts = st.sampled_from(["cause_found", "cause_unknown", "no_anomaly", "insufficient_data"])


@settings(max_examples=30, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(texts, st.integers(1, 60), texts, verdicts)
@example(MARK, 300, "up", "cause_found")
@example(MARK + "a" * 100_000, 2, "a" * 100_000, "cause_found")
@example(MARK + HIDDEN * 500, 20, "a" * 900, "cause_found")
def test_any_incident_fits_in_8_kb_with_its_foreign_text_set_apart(text, count, query, verdict):
    shown = Tools(Stored(incident_of(text, count, query, verdict), [text] * count)).get_incident("1").text()
    sent = CallToolResult(content=[TextContent(type="text", text=shown)]).model_dump_json(by_alias=True)
    assert len(sent.encode()) < 8000
    assert not set(HIDDEN) & set(shown)

    result = json.loads(shown)
    data = result.pop("data")
    assert MARK not in json.dumps(result) and "untrusted" in result["notice"]
    assert result["verdict"] == verdict
    assert result.get("confidence") == (0.87 if verdict == "cause_found" else None)
    causes = "causes" if verdict == "cause_found" else "unproven_suspects"
    assert len(data[causes]) + data.get(f"{causes}_omitted", 0) == count + 1
    assert len(data["alerts"]) + data.get("alerts_omitted", 0) == count
    evidence = data[causes][0]["evidence"][0]
    assert evidence.get("promql") == query or ("promql" not in evidence and evidence["promql_omitted"])


def test_a_storm_keeps_the_queries_of_the_first_cause_and_of_the_target():
    query = "sum(rate(requests{" + 'label=~"a|b",' * 40 + "}[1m]))"
    data = json.loads(of_incident(incident_of("payments", 100, query)).text())["data"]
    assert data["causes"][0]["evidence"][0]["promql"] == data["target"]["promql"] == query
    assert data["log_patterns"][0]["example"] == "payments7" and data["log_patterns"][0]["change"] == "new"
    assert data["affected_parts"][0]["promql"] == query
    assert "takes 500 ms of each request" in data["trace_operations"][0]["summary"]
    assert data["detail_notes"][0].startswith("Could not read the logs")


def test_the_demo_keeps_its_whole_story():
    report = answer(AnalysisSettings())
    data = json.loads(of_report(report).text())["data"]
    cause = data["causes"][0]
    assert cause["evidence"][0]["promql"] == report.charts[report.causes[0].diagnosis.series].origin.query
    assert (cause["path"][0]["from"], cause["path"][-1]["to"]) == (cause["entity"], "frontend")
    assert "…" not in data["summary"] and "path_omitted" not in cause


@pytest.mark.parametrize(
    ("confidence", "shown", "meaning"),
    [(0.9999, 0.99, "likely, but not certain"), (0.6, 0.6, "only possible"), (0.2, 0.2, "only a guess")],
)
def test_confidence_is_never_rounded_to_certainty(confidence, shown, meaning):
    report = samples.report()
    result = json.loads(
        of_report(replace(report, causes=[replace(report.causes[0], confidence=confidence)])).text()
    )
    assert result["confidence"] == result["data"]["causes"][0]["confidence"] == shown
    assert meaning in result["meaning"]


def test_the_diagnosis_comes_with_the_runbook_and_only_whole_checks():
    check, runbook = "Run `" + "x" * 900 + "`.", "https://wiki.example/slow"
    report = samples.diagnosed(checks=[check, "y" * 4000])
    alert = Alert("f", "firing", {}, report.at, annotations={"runbook_url": runbook})
    data = json.loads(of_incident(Incident("1", "open", report.at, [alert], report)).text())["data"]
    diagnosis, [evidence, *_] = data["causes"][0]["diagnosis"], data["causes"][0]["evidence"]
    assert (diagnosis["kind"], diagnosis["checks"], diagnosis["checks_omitted"]) == ("limit", [check], 1)
    assert (evidence["series"], data["runbook"]) == (diagnosis["series"], runbook)


@pytest.mark.parametrize(("kind", "offered"), [("limit", True), ("lock", False)])
def test_no_checks_are_offered_for_a_kind_that_a_person_has_overruled(kind, offered):
    report = samples.diagnosed()
    incident = Incident("1", "open", report.at, [], report, confirmed_cause="db", confirmed_kind=kind)
    assert ("kubectl" in of_incident(incident).text()) == offered
